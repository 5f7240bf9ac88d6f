"""Irregular updates in, blocks of aligned rows out: for live sources and history alike.

Steps are the multiples of the period since 1970. Step t takes each tag's latest value stamped no
later than t, unless that is older than the tag's `stale`. A step closes once every tag has
reported for it, or source time has passed it by the allowed lateness.

An outage is not held through, since a frozen value breaks its invariants. Unless its `stale` is
set, a tag that has been reporting at every step is unknown as soon as it misses one that others
report in, or misses two.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plantwatch.arrays import Arrays, Bools, Floats, Ints, compiled
from plantwatch.blocks import Block
from plantwatch.config import Config, PlantSettings
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.live.jumps import Jumps
from plantwatch.live.samples import BELIEVED, COMPLETE, NEVER, ON_CHANGE, RETAINED, Samples, flatten
from plantwatch.live.source import Updates

_MOST_OPEN_CELLS = 50_000_000
_BLOCK_CELLS = 1 << 20
# A tag earns a point for each step that it is heard in, and pays for each silence.
_FIRST_CREDIT, _STEADY, _MOST_CREDIT, _SILENCE_COST = 12, 20, 100, 10
# Places in `_State.cursor`.
_NEXT, _CLOCK, _WAITING, _LATE, _RESTART = range(5)


def stale_ns(config: Config, tag: str | None = None) -> int:
    """How long a tag's value is held, or by default any tag's."""
    own = config.tags[tag].stale if tag in config.tags else None
    seconds = own or config.plant.stale
    return round(seconds * SECOND) if seconds else 5 * config.plant.period_ns


def lateness_ns(plant: PlantSettings) -> int:
    return 2 * plant.period_ns if plant.lateness is None else round(plant.lateness * SECOND)


def long_gap_ns(config: Config) -> int:
    """A longer silence of every tag is left out and restarts windows; a shorter one gives rows."""
    return max(60 * config.plant.period_ns, stale_ns(config))


class _Rules(NamedTuple):
    period: int
    lateness: int
    long_gap: int
    ahead: int
    """A sample further ahead of source time than this, or further `behind`, is set aside."""
    behind: int
    stale: Ints
    stale_is_set: Bools
    expected: Bools


class _State(NamedTuple):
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


class Aligner:
    """Aligns `tags` to the plant's grid.

    `sources` lists the columns that each source delivers; by default one delivers them all. With
    `ordered`, for a sorted file, every timestamp is believed. Otherwise a jump in time is followed
    only once the stream bears it out (see `Jumps`).
    """

    def __init__(
        self,
        config: Config,
        tags: Sequence[str],
        sources: Sequence[Sequence[int]] | None = None,
        *,
        ordered: bool = False,
    ) -> None:
        sources = [range(len(tags))] if sources is None else sources
        period, lateness = config.plant.period_ns, 0 if ordered else lateness_ns(config.plant)
        ring = (lateness // period + 3, len(tags) + len(sources))
        if ring[0] * ring[1] > _MOST_OPEN_CELLS:
            raise PlantwatchError(
                f"{config.path}: plant.lateness: {ring[0]:,} open steps of {len(tags):,} tags are "
                f"more than the limit of {_MOST_OPEN_CELLS:,} values"
            )
        source = np.full(len(tags), -1)
        for number, columns in enumerate(sources):
            source[list(columns)] = number
        self._ordered = ordered
        self._rules = _Rules(
            period,
            lateness,
            long_gap_ns(config),
            lateness + period,
            max(300 * SECOND, 10 * period, 2 * lateness),
            np.array([stale_ns(config, tag) for tag in tags], np.int64),
            np.array([bool(config.plant.stale or config.tag(tag).stale) for tag in tags], np.bool_),
            source >= 0,
        )
        self._state = _State(
            np.array([0, NEVER, 0, 0, 1]),
            np.full(ring[1], NEVER),
            np.full(ring[1], np.nan),
            np.full(ring, NEVER),
            np.full(ring, np.nan),
            np.full(ring[1], NEVER),
            np.zeros(len(tags), np.bool_),
            source.clip(0),
            np.full(len(sources), NEVER),
            np.full(len(tags), _FIRST_CREDIT),
            np.zeros(len(tags), np.bool_),
        )
        self._jumps = Jumps(period, self._rules.ahead, self._rules.long_gap, int(sum(source >= 0)))

    @property
    def clock(self) -> int | None:
        """Source time: the latest timestamp that was believed."""
        clock = int(self._state.cursor[_CLOCK])
        return None if clock == NEVER else clock

    @property
    def rejected(self) -> Counter[str]:
        """Values that came after their step had closed, and values from a bad clock."""
        return Counter(late=int(self._state.cursor[_LATE]), clock=self._jumps.rejected)

    def add(
        self, updates: Updates | Sequence[Updates], source: int = 0, now: int | None = None
    ) -> list[Block]:
        """The steps that these updates close. `now`, the wall clock, only helps to judge jumps."""
        batch = [updates] if isinstance(updates, Updates) else updates
        return self.add_samples(flatten(batch, source, len(self._rules.stale)), now)

    def add_samples(self, samples: Samples, now: int | None = None) -> list[Block]:
        cursor = self._state.cursor
        blocks = self._feed(samples)
        while jump := self._jumps.confirmed(int(cursor[_CLOCK]), self._state.newest, now):
            if jump.start < cursor[_CLOCK]:
                blocks += self._close_all()
                self._forget_after(jump.start)
            blocks += self._feed(jump.samples)
        return blocks

    def finish(self) -> list[Block]:
        """Close the steps that are still open, as at the end of a file."""
        last = self._jumps.last_run(int(self._state.cursor[_CLOCK]))
        return self._feed(last) + self._close_all()

    def export_state(self) -> Arrays:
        return {name: array.copy() for name, array in self._state._asdict().items()} | (
            self._jumps.export_state()
        )

    def restore_state(self, arrays: Arrays) -> None:
        """Resume from an aligner of the same tags, sources, period and lateness."""
        for name, array in self._state._asdict().items():
            array[...] = arrays[name]
        self._jumps.restore_state(arrays)

    def _forget_after(self, time: int) -> None:
        """Source time went back. What was heard after `time` must not outrank what comes now."""
        state = self._state
        state.held_value[: len(state.on_change)][~state.on_change] = np.nan
        state.held_time[state.held_time >= time] = time - 1
        state.newest[:] = state.complete[:] = state.cursor[_CLOCK] = NEVER
        state.cursor[_RESTART] = 1

    def _close_all(self) -> list[Block]:
        return self._feed(flatten([], 0, 0), final=True) if self.clock is not None else []

    def _feed(self, samples: Samples, final: bool = False) -> list[Block]:
        period, tags = self._rules.period, len(self._rules.stale)
        if self._ordered:
            samples["flags"] |= BELIEVED
        aside = np.zeros(len(samples), np.int64)
        most = max(1, _BLOCK_CELLS // max(1, tags))
        blocks, done, room = [], 0, min(most, 4 + len(samples) // max(1, tags))
        while done >= 0:
            rows = np.empty((room, tags))
            done, count, first, restart = _align(
                samples, done, final, self._rules, self._state, aside, rows
            )
            if count:
                times = np.arange(first, first + count) * period
                kept = rows[:count] if 2 * count > room else rows[:count].copy()
                blocks.append(Block(times, kept, bool(restart)))
            if count == room:
                room = min(most, 4 * room)
        if aside.any():
            self._jumps.hold(samples[aside != 0], aside[aside != 0])
        return blocks


@compiled
def _align(
    samples: Samples,
    start: int,
    final: bool,
    rules: _Rules,
    state: _State,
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
        clock, ended = cursor[_CLOCK], at == len(samples)
        time, flags = (clock, 0) if ended else (samples[at]["time"], np.int64(samples[at]["flags"]))
        if flags & RETAINED:
            time = time if clock == NEVER else min(time, clock)
        elif not (ended or flags & BELIEVED or clock - rules.behind <= time <= clock + rules.ahead):
            aside[at] = clock | 1
            continue
        elif clock == NEVER and not ended:
            clock = cursor[_CLOCK] = time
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
                    first, restart, cursor[_RESTART] = cursor[_NEXT], cursor[_RESTART], 0
                _close(now, slot, rules, state, rows[count])
                count += 1
                cursor[_NEXT], cursor[_WAITING] = cursor[_NEXT] + 1, 0
            if gap:
                if count:
                    return at, count, first, restart
                cursor[_NEXT], cursor[_WAITING], cursor[_RESTART] = -(-time // period), 0, 1
            cursor[_CLOCK] = time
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
                cursor[_LATE] += 1
            held_time[column], held_value[column] = time, value
            held_time[alive] = max(held_time[alive], time)
        elif column < tags and not flags & RETAINED:
            cursor[_LATE] += 1
    return -1, count, first, restart


@compiled
def _close(now: int, slot: int, rules: _Rules, state: _State, row: Floats) -> None:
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
