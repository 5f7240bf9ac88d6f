"""The aligner's compiled loop: samples enter a ring of open steps, and leave it as rows."""

from typing import NamedTuple

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints, compiled
from plantwatch.live.samples import BELIEVED, COMPLETE, NEVER, ON_CHANGE, RETAINED, Samples

# A tag earns a point for each step that it is heard in, and pays for each silence.
FIRST_CREDIT, _STEADY, _MOST_CREDIT, _SILENCE_COST = 12, 20, 100, 10
# Places in `State.cursor`: the next step to close, source time, the first tag that this step waits
# for, the count of late values, and whether the next row restarts windows.
_NEXT, CLOCK, _WAITING, LATE, RESTART = range(5)


class Rules(NamedTuple):
    period: int
    lateness: int
    long_gap: int
    ahead: int
    """A sample further ahead of source time than this, or further `behind`, is set aside."""
    behind: int
    stale: Ints
    stale_is_set: Bools
    expected: Bools


class State(NamedTuple):
    """Columns are the tags, then one for each source that notes when it was alive."""

    cursor: Ints
    held_time: Ints
    held_value: Floats
    open_time: Ints
    """A ring of the open steps, by columns."""
    open_value: Floats
    newest: Ints
    on_change: Bools
    source: Ints
    complete: Ints
    credit: Ints
    silent: Bools


@compiled
def align(
    samples: Samples,
    start: int,
    final: bool,
    rules: Rules,
    state: State,
    aside: Ints,
    rows: Floats,
) -> tuple[int, int, int, int]:
    """Take samples from `start` until `rows` is full or a long gap comes.

    Gives the sample to go on from (-1 after the last), the number of rows, the first row's step
    and whether it restarts. For a sample that is set aside, `aside` gets source time, made odd.
    """
    cursor, held_time, held_value, open_time, open_value, newest = state[:6]
    on_change, owner, complete = state.on_change, state.source, state.complete
    period, tags, slots = rules.period, len(rules.stale), len(open_time)
    count, first, restart = 0, 0, 0
    for at in range(start, len(samples) + 1):
        clock, ended = cursor[CLOCK], at == len(samples)
        time, flags = (clock, 0) if ended else (samples[at]["time"], np.int64(samples[at]["flags"]))
        if flags & RETAINED:
            time = time if clock == NEVER else min(time, clock)
        elif not (ended or flags & BELIEVED or clock - rules.behind <= time <= clock + rules.ahead):
            aside[at] = clock | 1
            continue
        elif clock == NEVER and not ended:
            clock = cursor[CLOCK] = time
            cursor[_NEXT], cursor[_WAITING] = -(-time // period), 0
            for column in range(tags):  # a seed is no newer than the stream's start
                held_time[column] = min(held_time[column], time - 1)

        if clock != NEVER and (ended or time > clock):
            gap = time - clock > rules.long_gap
            due = clock + period if gap or (ended and final) else time - rules.lateness
            while True:
                now, slot = cursor[_NEXT] * period, cursor[_NEXT] % slots
                if now >= due:
                    tag = cursor[_WAITING]
                    while tag < tags and (
                        not rules.expected[tag]
                        or complete[owner[tag]] >= now
                        or (open_time[slot, tag] != NEVER and newest[tag] >= now)
                    ):
                        tag += 1
                    cursor[_WAITING] = tag
                    if tag < tags or now > clock:
                        break
                if count == len(rows):
                    return at, count, first, restart
                if count == 0:
                    first, restart, cursor[RESTART] = cursor[_NEXT], cursor[RESTART], 0
                _close(now, slot, rules, state, rows[count])
                count += 1
                cursor[_NEXT], cursor[_WAITING] = cursor[_NEXT] + 1, 0
            if gap:
                if count:
                    return at, count, first, restart
                cursor[_NEXT], cursor[_WAITING], cursor[RESTART] = -(-time // period), 0, 1
            cursor[CLOCK] = time
        if ended:
            break

        column, source, value = samples[at]["column"], samples[at]["source"], samples[at]["value"]
        if flags & COMPLETE:
            complete[source] = max(complete[source], time)
            continue
        if column < tags:
            on_change[column], owner[column] = flags & ON_CHANGE != 0, source
            value = value if np.isfinite(value) else np.nan
        if not flags & RETAINED:
            newest[column] = max(newest[column], time)
        elif held_time[column] != NEVER and not flags & ON_CHANGE:
            continue  # it may be older than what is held
        step = -(-time // period)
        alive = column if flags & RETAINED or np.isnan(value) else tags + source
        if clock != NEVER and step >= cursor[_NEXT]:
            slot = step % slots
            if time >= open_time[slot, column]:
                open_time[slot, column], open_value[slot, column] = time, value
            open_time[slot, alive] = max(open_time[slot, alive], time)
        elif time >= held_time[column]:  # too late for its own step, but the best for the next
            if time > held_time[column] and column < tags and not flags & RETAINED:
                cursor[LATE] += 1
            held_time[column], held_value[column] = time, value
            held_time[alive] = max(held_time[alive], time)
        elif column < tags and not flags & RETAINED:
            cursor[LATE] += 1
    return -1, count, first, restart


@compiled
def _close(now: int, slot: int, rules: Rules, state: State, row: Floats) -> None:
    """Take an open step's values as the held ones, and fill `row` with those that are valid."""
    held_time, held_value, open_time, open_value = state[1:5]
    owner, credit, silent, tags = state.source, state.credit, state.silent, len(row)
    grace = 2 * rules.period
    for column in range(len(held_time)):
        if open_time[slot, column] != NEVER:
            grace = rules.period
            held_time[column] = open_time[slot, column]
            held_value[column] = open_value[slot, column]
            open_time[slot, column] = NEVER
    for tag in range(tags):
        heard = held_time[tag]
        if state.on_change[tag]:
            heard = max(heard, held_time[tags + owner[tag]])
        was_silent, silent[tag] = silent[tag], heard <= now - rules.period
        if not silent[tag]:
            credit[tag] = min(_MOST_CREDIT, max(0, credit[tag] + 1 - _SILENCE_COST * was_silent))
        outage = heard <= now - grace and credit[tag] >= _STEADY and not rules.stale_is_set[tag]
        row[tag] = np.nan if outage or heard < now - rules.stale[tag] else held_value[tag]
