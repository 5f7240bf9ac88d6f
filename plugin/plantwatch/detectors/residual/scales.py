"""Watching a deviation on several time scales at once.

Each lane is an exponential average of the deviation (for offsets) or of its size (for noise), with
its own limit, and the score is the highest lane. Only the first lane sees a spike in full.

Slow lanes find small offsets, but would hold an alarm long after a large one. So they forget an
event that has plainly ended: when the faster lanes of the whole plant were far over their limits,
and are now calm.
"""

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled

SPANS = np.array([1.0, 4, 4, 16, 16, 64, 64, 256])
SIZES = np.array([False, False, True, False, True, False, True, False])
LANES = len(SPANS)
SIZE, CLIP = LANES, LANES + 1  # rows of the table, after each lane's inverse limit
_RATES = 2 / (SPANS + 1)
_GROUPS = 3  # of faster lanes: spans 1, up to 4, and up to 16
_FAR, _FAR_STEPS = 1.8, 3  # an event is plain once a score was above this for so many steps
_CALM, _CALM_STEPS = 0.85, 3  # and over once all are below this for so many


def cold_lanes(checks: int) -> Arrays:
    """`events` is, by group: the steps that it was far over its limits, and calm since."""
    return {"lanes": np.zeros((LANES, checks)), "events": np.zeros((2, _GROUPS), np.int64)}


def score_lanes(deviations: Floats, table: Floats, state: Arrays) -> Floats:
    """Rows by checks, from deviations given as checks by rows."""
    return _score(deviations, table, state["lanes"], state["events"])


# Each loop over checks is short and free of branches, so that it is vectorised.


@compiled
def _score(deviations: Floats, table: Floats, lanes: Floats, events: Ints) -> Floats:
    checks, rows = deviations.shape
    scores, inputs = np.empty((rows, checks)), np.empty((2, checks))
    for t in range(rows):
        for check in range(checks):
            scores[t, check] = deviations[check, t]
        _clip(scores, t, table, inputs)
        for check in range(checks):
            scores[t, check] = abs(scores[t, check]) * table[0, check]
        for lane in range(1, LANES):
            if not SIZES[lane] and lane // 2 < _GROUPS:
                group, far, busy = lane // 2, 0, 0
                for check in range(checks):
                    far += scores[t, check] > _FAR
                    busy += scores[t, check] > _CALM
                events[0, group] += far > 0
                events[1, group] = 0 if busy else events[1, group] + 1
                if events[1, group] == _CALM_STEPS:
                    if events[0, group] >= _FAR_STEPS:
                        lanes[lane:].fill(0)
                    events[0, group] = 0
            _advance(lanes, lane, inputs)
            for check in range(checks):
                ratio = _seen(lanes[lane, check], lane) * table[lane, check]
                scores[t, check] = ratio if ratio > scores[t, check] else scores[t, check]
    return scores


@compiled
def _seen(average: float, lane: int) -> float:
    return max(average, 0.0) if SIZES[lane] else abs(average)


@compiled
def _clip(deviations: Floats, t: int, table: Floats, inputs: Floats) -> None:
    """What the lanes average: the clipped deviation, and its size less the usual."""
    for check in range(inputs.shape[1]):
        x, most = deviations[t, check], table[CLIP, check]
        inputs[0, check] = most if x > most else -most if x < -most else x
    for check in range(inputs.shape[1]):
        inputs[1, check] = abs(inputs[0, check]) - table[SIZE, check]


@compiled
def _advance(lanes: Floats, lane: int, inputs: Floats) -> None:
    rate, kind = _RATES[lane], int(SIZES[lane])
    for check in range(lanes.shape[1]):
        step = rate * (inputs[kind, check] - lanes[lane, check])
        lanes[lane, check] += step if step == step else 0.0


@compiled
def measure_lanes(deviations: Floats, table: Floats, lanes: Floats, squares: Floats) -> Floats:
    """Each lane's peak over rows (by checks) of deviations, adding to its sum of `squares`."""
    highest, inputs = np.zeros(lanes.shape), np.empty((2, lanes.shape[1]))
    for t in range(len(deviations)):
        _clip(deviations, t, table, inputs)
        for check in range(lanes.shape[1]):
            lanes[0, check] = deviations[t, check]
        for lane in range(LANES):
            if lane:
                _advance(lanes, lane, inputs)
            for check in range(lanes.shape[1]):
                known = inputs[0, check] == inputs[0, check]
                seen = _seen(lanes[lane, check], lane) if known else 0.0
                squares[lane, check] += seen * seen
                highest[lane, check] = max(highest[lane, check], seen)
    return highest
