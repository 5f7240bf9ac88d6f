"""Following the checks row by row: when alarms open and close, and which tags are to blame.

An alarm opens when a check reaches its level, and owns every related check that follows. It closes
once all of those have stayed below `CLEAR` for a short while. An unrelated check that breaks while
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


class Wiring(NamedTuple):
    """Which tags each check blames, in compressed rows."""

    starts: Ints
    tags: Ints
    weights: Floats
    exposure: Floats
    """By tag: grows with the checks that name it, so a popular tag is not always the suspect."""
    violation: Bools


class Tracked(NamedTuple):
    """The running state. Each open alarm has a slot."""

    owner: Ints
    """By check: its alarm's slot, or -1."""
    open: Bools
    quiet: Ints
    """By slot: steps since its checks were last above `CLEAR`."""
    violated: Bools
    blame: Floats
    """Slots by tags."""
    settled: Ints
    """One count: steps since an unrelated check last broke."""

    @classmethod
    def cold(cls, checks: int, tags: int) -> "Tracked":
        return cls(
            np.full(checks, -1),
            np.zeros(MOST_OPEN, np.bool_),
            np.zeros(MOST_OPEN, np.int64),
            np.zeros(MOST_OPEN, np.bool_),
            np.zeros((MOST_OPEN, tags)),
            np.zeros(1, np.int64),
        )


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
    slots: each open alarm's own score).
    """
    for t in range(row, len(plant)):
        if np.isnan(plant[t]) or (plant[t] < 1 and not state.open.any()):
            continue
        changed = _assign(ratios[t], wiring, state)
        for slot in range(MOST_OPEN):
            if state.open[slot]:
                peak = _blame(slot, ratios[t], wiring, state)
                if len(shares):
                    state.blame[slot] += shares[t]
                state.quiet[slot] = 0 if peak >= CLEAR else state.quiet[slot] + 1
                if state.quiet[slot] < hold:
                    peaks[t, slot] = peak
                    continue
                changed = True
                state.open[slot] = False
                for check in range(len(state.owner)):
                    if state.owner[check] == slot:
                        state.owner[check] = -1
        alarm[t] = state.open.any()
        if alarm[t]:
            _rank(state, suspects[t])
        if changed:
            return t + 1
    return len(plant)


@compiled
def _assign(ratios: Floats, wiring: Wiring, state: Tracked) -> bool:
    """Give each newly broken check to an alarm, and tell whether that opened one."""
    opened = False
    state.settled[0] += 1
    for check in range(len(ratios)):
        if not ratios[check] >= 1:
            continue
        slot = state.owner[check]
        if slot < 0:
            slot = _related(check, wiring, state)
        if slot < 0:
            fresh = state.settled[0] > _SETTLE and not state.open.all()
            if fresh or not state.open.any():
                opened = True
                slot = np.argmin(state.open)
                state.open[slot], state.quiet[slot], state.violated[slot] = True, 0, False
                state.blame[slot] = 0
            else:  # blame builds up with time, so the newest alarm has the least
                slot = np.argmin(np.where(state.open, state.blame.sum(axis=1), np.inf))
            state.settled[0] = 0
        state.owner[check] = slot
        state.violated[slot] |= wiring.violation[check]
    return opened


@compiled
def _related(check: int, wiring: Wiring, state: Tracked) -> int:
    """The open alarm that already suspects one of the check's tags, or -1."""
    for slot in range(MOST_OPEN):
        if state.open[slot]:
            if wiring.starts[check] == wiring.starts[check + 1]:
                return slot
            most = state.blame[slot].max()
            for entry in range(wiring.starts[check], wiring.starts[check + 1]):
                if most > 0 and state.blame[slot, wiring.tags[entry]] >= most / 2:
                    return slot
    return -1


@compiled
def _blame(slot: int, ratios: Floats, wiring: Wiring, state: Tracked) -> float:
    """Add this row's evidence to an alarm's blame, and give the alarm's own score."""
    peak = 0.0
    for tag in range(state.blame.shape[1]):
        state.blame[slot, tag] *= _FADE
    for check in range(len(ratios)):
        owned = state.owner[check] == slot
        if owned and ratios[check] > peak:
            peak = ratios[check]
        if ratios[check] > _NOTABLE and (owned or state.owner[check] < 0):
            evidence = np.log(min(ratios[check], 10.0) / _NOTABLE)
            for entry in range(wiring.starts[check], wiring.starts[check + 1]):
                tag = wiring.tags[entry]
                state.blame[slot, tag] += evidence * wiring.weights[entry] / wiring.exposure[tag]
    return peak


@compiled
def _rank(state: Tracked, suspects: Ints) -> None:
    """The most blamed tags, with every open alarm given equal weight."""
    total = np.zeros(state.blame.shape[1])
    for slot in range(MOST_OPEN):
        most = state.blame[slot].max()
        if state.open[slot] and most > 0:
            for tag in range(len(total)):
                total[tag] = max(total[tag], state.blame[slot, tag] / most)
    rank_tags(total, suspects)


@compiled
def rank_tags(blame: Floats, suspects: Ints) -> None:
    """Fill `suspects` with the tags that carry a fair part of the blame, using `blame` up."""
    least = blame.max() / 5
    for place in range(len(suspects)):
        tag = np.argmax(blame)
        suspects[place] = tag if blame[tag] > least else -1
        blame[tag] = 0
