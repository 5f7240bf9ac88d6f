"""Watching a deviation on several time scales at once.

Each lane is an exponential average of the deviation (for offsets) or of its size (for noise), with
its own limit, and the score is the highest lane. Slow lanes find small offsets, but would hold an
alarm long after a large one. So when a faster lane has seen an event plainly and then sees it gone,
the slower lanes forget it.
"""

from collections.abc import Iterable

import numpy as np

from plantwatch.arrays import Floats, compiled
from plantwatch.detectors.training import Training
from plantwatch.tails import Peaks, Tail

SPANS = np.array([1.0, 4, 4, 16, 16, 64, 64, 256])
SIZES = np.array([False, False, True, False, True, False, True, False])
LANES = len(SPANS)
_RATES = 2 / (SPANS + 1)
K = np.array([1.5, 1e9, 2.5, 1.0, 3, 3, 3])
SIGMAS = 4.5
TIMES = 0.1
CLIP = 4.0
SPANS_NEEDED = 5
SMALL = 8.0
W = 0.25
FLOOR = 0.0
DRIFT = 8.0
INSTANT = 1.3
SKEW = 1.15
WHITE = 1.0


def cold_lanes(checks: int) -> Floats:
    return np.zeros(LANES * checks + 8)


def fit_lanes(
    blocks: Iterable[tuple[int, bool, Floats]],
    training: Training,
    scale: Floats,
    size: Floats,
    drift: Floats,
) -> Floats:
    """Limits from held-out deviations: each block's first row, whether it restarts, and its values.

    `scale` is the root mean square of each deviation, and `size` its mean magnitude. The result is
    each lane's inverse limit by check, then `size`.
    """
    checks = len(scale)
    peaks, squares, count = (
        Peaks(len(training.values), LANES * checks),
        np.zeros((LANES, checks)),
        np.zeros(checks),
    )
    averages = np.zeros((LANES, checks))
    for row, restart, deviations in blocks:
        averages *= not restart
        for first, end in peaks.pieces(row, deviations.shape[1]):
            highest = _measure(
                deviations[:, first:end].T.copy(), size, CLIP * scale, averages, squares, count
            )
            peaks.add(row + first, highest.reshape(1, -1))
    spread = np.sqrt(squares / np.maximum(count, 1))
    # Averaging cannot do better than on independent rows, whatever a short history suggests.
    spread = np.maximum(spread, np.outer(np.where(SIZES, 0.6, WHITE) / np.sqrt(SPANS), scale))
    # A deviation that averaging does not shrink wanders slowly, so the history holds few samples.
    usable = SPANS[:, None] * SPANS_NEEDED <= count
    memory = np.max(
        np.where(usable & ~SIZES[:, None], SPANS[:, None] * (spread / scale) ** 2, 1), axis=0
    )
    samples = np.maximum(count, 1) / np.maximum(SPANS[:, None] * W, memory)
    gaussian = np.maximum(SIGMAS * spread * (1 + SMALL / samples), FLOOR * scale)
    gaussian = np.hypot(gaussian, DRIFT * drift)
    # A slow swing raises the mean size as it does the mean, so it must be allowed as much there.
    gaussian[SIZES] = SKEW * np.maximum(gaussian[SIZES], gaussian[np.roll(SIZES, -1)] - size)
    limits = np.maximum(
        gaussian,
        Tail.fit(peaks.values).peak(min(training.false_alarms * TIMES, 1)).reshape(LANES, checks),
    )
    limits[0] *= INSTANT
    limits[SPANS[:, None] * SPANS_NEEDED > count] = np.inf
    return np.vstack([1 / limits, size, np.maximum(CLIP * scale, 2.5 * gaussian[3])])


@compiled
def _measure(
    deviations: Floats, size: Floats, clip: Floats, averages: Floats, squares: Floats, count: Floats
) -> Floats:
    highest = np.zeros_like(averages)
    for t in range(len(deviations)):
        for check in range(len(size)):
            count[check] += not np.isnan(deviations[t, check])
        for lane in range(LANES):
            rate, sized = _RATES[lane], SIZES[lane]
            for check in range(len(size)):
                x, old = deviations[t, check], averages[lane, check]
                x = min(max(x, -clip[check]), clip[check]) if lane else x
                new = old + rate * ((abs(x) - size[check] if sized else x) - old)
                known = not np.isnan(x)
                averages[lane, check] = new if known else old
                seen = (max(new, 0.0) if sized else abs(new)) if known else 0.0
                squares[lane, check] += seen * seen * (2.0 if sized else 1.0)
                highest[lane, check] = max(highest[lane, check], seen)
    return highest


def score_lanes(deviations: Floats, table: Floats, state: Floats) -> Floats:
    return _score_lanes(deviations, table, state, K)


@compiled
def _score_lanes(deviations: Floats, table: Floats, memory: Floats, k: Floats) -> Floats:
    """Rows by checks, from deviations given as checks by rows."""
    checks, rows = deviations.shape
    scores = np.empty((rows, checks))
    state = memory[8:].reshape(LANES, checks)
    clip, censor, plain, gone, wait, groups = k[0], k[1], k[2], k[3], k[4], int(k[5])
    top = np.zeros(4)
    for t in range(rows):
        top[:] = 0
        for check in range(checks):
            x = deviations[check, t]
            if np.isnan(x):
                scores[t, check] = np.nan
                continue
            best = ratio = abs(x) * table[0, check]
            x = min(max(x, -table[LANES + 1, check]), table[LANES + 1, check])
            size = abs(x) - table[LANES, check]
            for group in range(4):
                lane = 2 * group + 1
                top[group] = max(top[group], best)
                if group and ratio > censor:
                    x = size = 0.0
                state[lane, check] += _RATES[lane] * (x - state[lane, check])
                ratio = abs(state[lane, check]) * table[lane, check]
                if group < 3:
                    state[lane + 1, check] += _RATES[lane] * (size - state[lane + 1, check])
                    ratio = max(ratio, state[lane + 1, check] * table[lane + 1, check])
                best = max(best, ratio)
            scores[t, check] = best
        for group in range(groups):
            if top[group] > plain:
                memory[group] += 1
            memory[4 + group] = memory[4 + group] + 1 if top[group] < gone else 0
            if memory[4 + group] >= wait:
                if memory[group] >= k[6]:
                    state[2 * group + 1 :] = 0
                memory[group] = 0
    return scores


def smallest_offsets(table: Floats) -> Floats:
    """The steady deviation that scores 1.0 in each check."""
    with np.errstate(divide="ignore"):
        offsets: Floats = 1 / table[:LANES][~SIZES].max(axis=0)
    return offsets
