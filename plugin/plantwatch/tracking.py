"""Following the checks row by row: when alarms open and close, and which tags are to blame.

An alarm opens when a check reaches its level, and owns every related check that follows. It closes
once all of those have stayed below `CLEAR` for a short while. An unrelated check that breaks after
an alarm has settled opens another, so that one bad probe cannot hide an attack.
"""

from typing import NamedTuple

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints, compiled

CLEAR = 0.7
MOST_OPEN = 4
_SETTLE = 16  # steps in which unrelated checks still count as the spread of one event
_FADE = 0.98  # of blame, each step
_NOTABLE = 0.6  # a check below this share of its level blames nobody
_DAMNING = 10.0  # and one above this blames no harder


class Wiring(NamedTuple):
    """Which tags each check blames, and how much, in compressed rows."""

    starts: Ints
    tags: Ints
    weights: Floats
    violation: Bools


class Tracked(NamedTuple):
    """The running state. Each open alarm has a slot."""

    owner: Ints
    """By check: its alarm's slot, or -1."""
    age: Ints
    """By slot: the steps that its alarm has been open, or 0 where the slot is free."""
    quiet: Ints
    """By slot: steps since its checks were last above `CLEAR`."""
    violated: Bools
    blame: Floats
    """Slots by tags."""
    most: Floats
    """By slot: the highest blame."""
    merit: Floats
    """By slot: that of the row that its evidence comes from."""
    settled: Ints
    """One count: steps since an unrelated check last broke."""

    @classmethod
    def cold(cls, checks: int, tags: int) -> "Tracked":
        return cls(
            owner=np.full(checks, -1),
            age=np.zeros(MOST_OPEN, np.int64),
            quiet=np.zeros(MOST_OPEN, np.int64),
            violated=np.zeros(MOST_OPEN, np.bool_),
            blame=np.zeros((MOST_OPEN, tags)),
            most=np.zeros(MOST_OPEN),
            merit=np.zeros(MOST_OPEN),
            settled=np.zeros(1, np.int64),
        )


# These use plain loops throughout: array expressions take numba several times as long to compile.


@compiled
def follow(
    row: int,
    ratios: Floats,
    plant: Floats,
    shares: Floats,
    hold: int,
    wiring: Wiring,
    state: Tracked,
    alarm: Bools,
    suspects: Ints,
    peaks: Floats,
) -> int:
    """Go on from `row` through the first row at which an alarm opens or closes; give the next row.

    `ratios` is rows by checks, each score over its level, and `plant` their maximum. `shares` is
    blame that detectors gave, or has no rows. It fills `alarm`, `suspects`, and `peaks` (rows by
    slots: each open alarm's own score). The caller frees the checks of an alarm that closed.
    """
    total = np.empty(state.blame.shape[1])
    for t in range(row, len(plant)):
        if np.isnan(plant[t]) or (plant[t] < 1 and _youngest(state.age) < 0):
            continue
        changed = _assign(ratios[t], wiring, state)
        total.fill(0)
        for slot in range(MOST_OPEN):
            if not state.age[slot]:
                continue
            for tag in range(len(total)):
                state.blame[slot, tag] *= _FADE
                state.blame[slot, tag] += shares[t, tag] if len(shares) else 0.0
            peak = _blame(slot, ratios[t], wiring, state)
            state.quiet[slot] = 0 if peak >= CLEAR else state.quiet[slot] + 1
            if state.quiet[slot] < hold:
                alarm[t], peaks[t, slot] = True, peak
                state.age[slot] += 1
                for tag in range(len(total) if state.most[slot] else 0):
                    total[tag] = max(total[tag], state.blame[slot, tag] / state.most[slot])
            else:
                changed, state.age[slot] = True, 0
        rank_tags(total, suspects[t])
        if changed:
            return t + 1
    return len(plant)


@compiled
def _youngest(age: Ints) -> int:
    """The slot of the alarm that opened last, or -1."""
    found = -1
    for slot in range(MOST_OPEN):
        if age[slot] and (found < 0 or age[slot] < age[found]):
            found = slot
    return found


@compiled
def _assign(ratios: Floats, wiring: Wiring, state: Tracked) -> bool:
    """Give each newly broken check to an alarm, and tell whether that opened one."""
    opened = False
    state.settled[0] += 1
    for check in range(len(ratios)):
        if not ratios[check] >= 1:
            continue
        slot = state.owner[check]
        first, end = wiring.starts[check], wiring.starts[check + 1]
        for other in range(MOST_OPEN if slot < 0 else 0):  # one that suspects any of its tags?
            related = first == end
            for entry in range(first, end):
                least = state.most[other] / (5 if entry == first else 2)
                related |= state.blame[other, wiring.tags[entry]] > least
            if related and state.age[other]:
                slot = other
        if slot < 0:
            slot = _youngest(state.age)
            for free in range(MOST_OPEN if slot < 0 or state.settled[0] > _SETTLE else 0):
                if not state.age[free]:
                    opened, slot = True, free
                    state.age[free], state.quiet[free], state.most[free] = 1, 0, 0.0
                    state.violated[free], state.merit[free] = False, 0.0
                    state.blame[free].fill(0)
                    break
            state.settled[0] = 0
        state.owner[check] = slot
        state.violated[slot] |= wiring.violation[check]
    return opened


@compiled
def _blame(slot: int, ratios: Floats, wiring: Wiring, state: Tracked) -> float:
    """Add this row's evidence to an alarm's blame, and give the alarm's own score."""
    peak = 0.0
    for check in range(len(ratios)):
        owned = state.owner[check] == slot
        if owned and ratios[check] > peak:
            peak = ratios[check]
        if ratios[check] > _NOTABLE and (owned or state.owner[check] < 0):
            evidence = np.log(min(ratios[check], _DAMNING) / _NOTABLE)
            for entry in range(wiring.starts[check], wiring.starts[check + 1]):
                state.blame[slot, wiring.tags[entry]] += evidence * wiring.weights[entry]
    state.most[slot] = 0.0
    for tag in range(state.blame.shape[1]):
        state.most[slot] = max(state.most[slot], state.blame[slot, tag])
    return peak


@compiled
def best_row(
    slot: int, rows: Ints, peaks: Floats, ratios: Floats, stated: Ints, owner: Ints, merit: Floats
) -> tuple[int, float]:
    """The row that explains an alarm better than any before, or -1; and the alarm's peak in `rows`.

    The best is the worst, of those that broke one of the `stated` checks if any did.
    """
    best, peak = -1, 0.0
    for row in rows:
        peak, broken = max(peak, peaks[row, slot]), False
        for check in stated:
            broken |= owner[check] == slot and ratios[row, check] >= 1
        worth = broken + 1 - 1 / (1 + np.log1p(peaks[row, slot]))
        if worth > merit[slot]:
            best, merit[slot] = row, worth
    return best, peak


@compiled
def rank_tags(blame: Floats, suspects: Ints) -> None:
    """Fill `suspects` with the tags that carry a fair part of the blame, using `blame` up."""
    least = 0.0
    for place in range(len(suspects)):
        suspects[place], highest = -1, least
        for tag in range(len(blame)):
            if blame[tag] > highest:
                suspects[place], highest = tag, blame[tag]
        if suspects[place] >= 0:
            blame[suspects[place]], least = 0.0, max(least, highest / 5)
