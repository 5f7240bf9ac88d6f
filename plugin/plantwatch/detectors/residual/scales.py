"""Watching a deviation on several time scales at once.

Each lane is an exponential average of the deviation (for offsets) or of its size (for noise), with
its own limit, and the score is the highest lane. Only the first lane sees a spike in full.

Slow lanes find small offsets, but would hold an alarm long after a large one. So they forget an
event that has plainly ended: when the faster lanes of the whole plant were far over their limits,
and are now calm.
"""

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled, inlined, single
from plantwatch.extremes import higher

SPANS = np.array([1.0, 4, 4, 16, 16, 64, 64, 256])
SIZES = np.array([False, False, True, False, True, False, True, False])
LANES = len(SPANS)
SIZE, CLIP = LANES, LANES + 1  # rows of the table, after each lane's inverse limit
_TINY, _HUGE = 1e-15, 1e15  # keep squares within single precision, and lanes from denormals
_RATES = (2 / (SPANS + 1)).astype(single)
_SCORE = 2  # a row of the inputs, after those for offsets and for sizes
_GROUPS = 3  # of faster lanes: spans 1, up to 4, and up to 16
_FAR, _FAR_STEPS = 1.8, 3  # an event is plain once a score was above this for so many steps
_CALM, _CALM_STEPS = 0.85, 3  # and over once all are below this for so many


def cold_lanes(checks: int) -> Arrays:
    """`events` is, by group: the steps that it was far over its limits, and calm since."""
    lanes = np.zeros((LANES, checks), single)
    return {"lanes": lanes, "events": np.zeros((2, _GROUPS), np.int64)}


class Scales:
    """Lanes count in units of their check's clip, so that single precision serves any tag."""

    def __init__(self, table: Floats) -> None:
        with np.errstate(all="ignore"):
            self._scaling = np.array([1 / table[CLIP], table[SIZE] / table[CLIP], table[0]])
            self._gains = np.nan_to_num(table[:LANES] * table[CLIP]).astype(single)
        self._clip = table[CLIP].copy()

    def score(self, deviations: Floats, state: Arrays) -> Floats:
        """Rows by checks, from deviations given as checks by rows."""
        scores = np.empty(deviations.shape[::-1])
        _score(deviations, self._scaling, self._gains, state["lanes"], state["events"], scores)
        return scores

    def slowest(self, state: Arrays) -> Floats:
        """Each check's score in the slower of its two slowest offset lanes that is in use."""
        slow, slowest = (np.abs(state["lanes"]) * self._gains)[~SIZES][-2:]
        ratios: Floats = np.where(self._gains[-1] > 0, slowest, slow)
        return ratios

    def measure(self, deviations: Floats, state: Arrays) -> tuple[Floats, Floats]:
        """Lanes by checks: the peak, and the sum of squares. No event is forgotten."""
        peaks, squares = _measure(deviations, self._scaling, state["lanes"])
        units = np.nan_to_num(self._clip, posinf=0)
        return peaks * units, squares * units**2


@compiled
def _score(
    deviations: Floats, scaling: Floats, gains: Floats, lanes: Floats, events: Ints, scores: Floats
) -> None:
    checks = len(deviations)
    row, inputs = np.empty(checks), np.empty((3, checks), single)
    for t in range(len(scores)):
        _take(deviations, t, scaling, row, inputs)
        flags = 0
        for check in range(checks):
            score = inputs[_SCORE, check] = single(abs(row[check]) * scaling[2, check])
            flags |= _flags(score)
        flags |= _advance(1, 2, inputs, gains, lanes) << 2
        flags |= _advance(3, 2, inputs, gains, lanes) << 4
        _advance(5, 3, inputs, gains, lanes)
        for check in range(checks):
            instant, averaged = abs(row[check]) * scaling[2, check], inputs[_SCORE, check]
            scores[t, check] = averaged if averaged > single(instant) else instant
        for group in range(_GROUPS):
            events[0, group] += flags >> 2 * group & 1
            events[1, group] = 0 if flags >> 2 * group & 2 else events[1, group] + 1
            if events[1, group] == _CALM_STEPS:
                for lane in range(2 * group + 1, LANES if events[0, group] >= _FAR_STEPS else 0):
                    for check in range(checks):
                        lanes[lane, check] = 0.0
                events[0, group] = 0


@inlined
def _take(deviations: Floats, t: int, scaling: Floats, row: Floats, inputs: Floats) -> None:
    """Fill in a row, and what the lanes average: its clipped value, and its size less the usual."""
    for check in range(len(row)):
        row[check] = deviations[check, t]
    for check in range(len(row)):
        x = row[check] * scaling[0, check] + _TINY
        x = 1.0 if x > 1 else x
        x = -1.0 if x < -1 else x
        inputs[0, check], inputs[1, check] = x, abs(x) - scaling[1, check]


@inlined
def _advance(first: int, count: int, inputs: Floats, gains: Floats, lanes: Floats) -> int:
    """Move a few lanes, raise the scores to them, and give the flags of all checks together.

    With more lanes in one loop, the compiler would not vectorise it.
    """
    flags = np.int32(0)
    for check in range(lanes.shape[1]):
        score = inputs[_SCORE, check]
        for lane in range(first, first + count):
            score = higher(score, _moved(lanes, lane, check, inputs) * gains[lane, check])
        inputs[_SCORE, check] = score
        flags = np.int32(flags | _flags(score))
    return int(flags)


@inlined
def _moved(lanes: Floats, lane: int, check: int, inputs: Floats) -> float:
    """Move a lane towards its input if that is known, and give how far it then stands out."""
    step = _RATES[lane] * (inputs[int(SIZES[lane]), check] - lanes[lane, check])
    average: float = lanes[lane, check] + (step if step == step else single(0))
    lanes[lane, check] = average
    return average if SIZES[lane] else abs(average)


@inlined
def _flags(score: float) -> int:
    return (1 if score > single(_FAR) else 0) | (2 if score > single(_CALM) else 0)


@compiled
def _measure(deviations: Floats, scaling: Floats, lanes: Floats) -> tuple[Floats, Floats]:
    checks = len(deviations)
    peaks, squares = np.zeros(lanes.shape, single), np.zeros(lanes.shape, single)
    row, inputs = np.empty(checks), np.empty((3, checks), single)
    for t in range(deviations.shape[1]):
        _take(deviations, t, scaling, row, inputs)
        for check in range(checks):
            inputs[_SCORE, check] = -higher(-abs(row[check] * scaling[0, check]), -_HUGE)
        for lane in range(LANES):
            for check in range(checks):
                instant = inputs[_SCORE, check]
                seen = _moved(lanes, lane, check, inputs) if lane else instant
                seen = higher(single(0), seen + single(0) * instant)
                squares[lane, check] += seen * seen
                peaks[lane, check] = higher(peaks[lane, check], seen)
    return peaks, squares
