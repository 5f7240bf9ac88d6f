"""Watching a deviation on several time scales at once.

Each lane is an exponential average of the deviation (for offsets) or of its size (for noise), with
its own limit, and the score is the highest lane. Only the first lane sees a spike in full.

Slow lanes find small offsets, but would hold an alarm long after a large one. So they forget an
event that has plainly ended: when the faster lanes of the whole plant were far over their limits,
and are now calm.
"""

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled, inlined
from plantwatch.extremes import higher

SPANS = np.array([1.0, 4, 4, 16, 16, 64, 64, 256])
SIZES = np.array([False, False, True, False, True, False, True, False])
LANES = len(SPANS)
SIZE, CLIP = LANES, LANES + 1  # rows of the table, after each lane's inverse limit
_RATES = 2 / (SPANS + 1)
_INSTANT = 2  # a row of the inputs, after those for offsets and for sizes
_GROUPS = 3  # of faster lanes: spans 1, up to 4, and up to 16
_FAR, _FAR_STEPS = 1.8, 3  # an event is plain once a score was above this for so many steps
_CALM, _CALM_STEPS = 0.85, 3  # and over once all are below this for so many


def cold_lanes(checks: int) -> Arrays:
    """`events` is, by group: the steps that it was far over its limits, and calm since."""
    return {
        "lanes": np.zeros((LANES, checks)),
        "events": np.zeros((2, _GROUPS), np.int64),
    }


def score_lanes(deviations: Floats, table: Floats, state: Arrays) -> Floats:
    """Rows by checks, from deviations given as checks by rows."""
    scores = np.empty(deviations.shape[::-1])
    _score(deviations, table, state["lanes"], state["events"], scores)
    return scores


@compiled
def _score(deviations: Floats, table: Floats, lanes: Floats, events: Ints, scores: Floats) -> None:
    inputs = np.empty((3, len(deviations)))
    for t in range(len(scores)):
        _take(deviations, t, table, inputs)
        flags = 0
        for check in range(len(deviations)):
            score = scores[t, check] = inputs[_INSTANT, check] * table[0, check]
            flags |= _flags(score)
        flags |= _advance(1, 2, inputs, table, lanes, scores, t) << 2
        flags |= _advance(3, 2, inputs, table, lanes, scores, t) << 4
        _advance(5, 3, inputs, table, lanes, scores, t)
        for group in range(_GROUPS):
            events[0, group] += flags >> 2 * group & 1
            events[1, group] = 0 if flags >> 2 * group & 2 else events[1, group] + 1
            if events[1, group] == _CALM_STEPS:
                for lane in range(2 * group + 1, LANES if events[0, group] >= _FAR_STEPS else 0):
                    for check in range(len(deviations)):
                        lanes[lane, check] = 0.0
                events[0, group] = 0


@inlined
def _take(deviations: Floats, t: int, table: Floats, inputs: Floats) -> None:
    """What the lanes see: the clipped deviation, its size less the usual, and its full size."""
    for check in range(len(deviations)):
        inputs[_INSTANT, check] = deviations[check, t]
    for check in range(len(deviations)):
        x, most = inputs[_INSTANT, check], table[CLIP, check]
        clipped = -higher(-higher(x, -most), -most)
        inputs[0, check], inputs[1, check] = clipped, abs(clipped) - table[SIZE, check]
        inputs[_INSTANT, check] = abs(x)


@inlined
def _advance(
    first: int, count: int, inputs: Floats, table: Floats, lanes: Floats, scores: Floats, t: int
) -> int:
    """Move a few lanes, raise the scores to them, and give the flags of all checks together.

    With more lanes in one loop, the compiler would not vectorise it.
    """
    flags = 0
    for check in range(lanes.shape[1]):
        score = scores[t, check]
        for lane in range(first, first + count):
            score = higher(score, _moved(lanes, lane, check, inputs) * table[lane, check])
        scores[t, check] = score
        flags |= _flags(score)
    return flags


@inlined
def _moved(lanes: Floats, lane: int, check: int, inputs: Floats) -> float:
    """Move a lane towards its input if that is known, and give how far it then stands out."""
    step = _RATES[lane] * (inputs[int(SIZES[lane]), check] - lanes[lane, check])
    average: float = lanes[lane, check] + (step if step == step else 0.0)
    lanes[lane, check] = average
    return average if SIZES[lane] else abs(average)


@inlined
def _flags(score: float) -> int:
    return (1 if score > _FAR else 0) | (2 if score > _CALM else 0)


@compiled
def measure_lanes(deviations: Floats, table: Floats, lanes: Floats, squares: Floats) -> Floats:
    """Each lane's peak over deviations (checks by rows), adding to its sum of `squares`."""
    highest, inputs = np.zeros(lanes.shape), np.empty((3, len(deviations)))
    for t in range(deviations.shape[1]):
        _take(deviations, t, table, inputs)
        for lane in range(LANES):
            for check in range(len(deviations)):
                instant = inputs[_INSTANT, check]
                seen = _moved(lanes, lane, check, inputs) if lane else instant
                seen = higher(0.0, seen + 0.0 * instant)
                squares[lane, check] += seen * seen
                highest[lane, check] = higher(highest[lane, check], seen)
    return highest
