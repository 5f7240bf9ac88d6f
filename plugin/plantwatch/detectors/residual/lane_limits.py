"""Each lane's limit, from held-out deviations: the larger of a Gaussian one and a measured one."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.residual.scales import CLIP, LANES, SIZE, SIZES, SPANS, Scales, cold_lanes
from plantwatch.detectors.training import Training
from plantwatch.tails import Peaks, Tail

_MARGIN = 1.5  # over the peak that the history itself reaches
_SHARE = 0.1  # of the plant's false alarms, for one lane
_CLIP_AT = 4.0  # root mean squares
_SPANS_NEEDED = 5  # in the history, for a lane to be used
_LONGEST = 3 * 86400.0  # seconds; a small offset holds the alarm for about a span after it ends
_FEW_SAMPLES = 8.0  # a spread from this many independent samples is doubled
_DRIFT = 8.0  # times the drift seen between folds, of which there are only five samples
_INSTANT = 1.1  # a lone sample is weaker evidence than its size suggests
_LOOSEST = 2.0
_SKEW = 1.15  # of a mean size, against a Gaussian


def fit_lanes(
    blocks: Iterable[tuple[int, Floats]],
    training: Training,
    scale: Floats,
    size: Floats,
    drift: Floats,
) -> Floats:
    """The table that `Scales` takes, from each block's first row and its deviations.

    By check, `scale` is the deviation's root mean square and `size` its mean magnitude.
    """
    table = np.zeros((LANES + 2, len(scale)))
    table[SIZE], table[CLIP] = size, _CLIP_AT * scale
    peaks, count = Peaks(len(training.values), LANES * len(scale)), np.zeros(len(scale))
    scales, state, squares = Scales(table), cold_lanes(len(scale)), np.zeros((LANES, len(scale)))
    for row, deviations in blocks:
        count += (deviations == deviations).sum(axis=1)
        for first, end in peaks.pieces(row, deviations.shape[1]):
            highest, more = scales.measure(np.ascontiguousarray(deviations[:, first:end]), state)
            squares += more
            peaks.add(row + first, highest.reshape(1, -1))

    usable = (SPANS[:, None] * _SPANS_NEEDED <= count) & (
        SPANS[:, None] <= max(_LONGEST / training.period, 16)
    )
    spread = np.sqrt(squares * np.where(SIZES, 2, 1)[:, None] / np.maximum(count, 1))
    gaussian = _gaussian_limits(
        np.where(usable, spread, 0), count, scale, size, drift, training.false_alarms
    )
    tail, allowed = Tail.fit(peaks.values), training.false_alarms
    measured = np.maximum(tail.peak(allowed * _SHARE), _MARGIN * tail.peak(max(allowed, 1)))
    limits = np.maximum(gaussian, measured.reshape(LANES, -1))
    limits[0] *= _INSTANT
    table[:LANES] = np.where(usable, 1 / limits, 0)
    table[CLIP] = np.maximum(table[CLIP], 2.5 * gaussian[3])  # so that the slow lanes can be passed
    return table


def _gaussian_limits(
    spread: Floats, count: Floats, scale: Floats, size: Floats, drift: Floats, allowed: float
) -> Floats:
    from scipy.special import ndtri

    # Averaging cannot do better than on independent rows, whatever a short history suggests.
    spread = np.maximum(spread, np.outer(np.where(SIZES, 0.6, 1) / np.sqrt(SPANS), scale))
    # A deviation that averaging does not shrink wanders slowly, so the history holds few samples.
    memory = (SPANS[:, None] * (spread / scale) ** 2)[~SIZES].max(axis=0)
    samples = np.maximum(count, 1) / np.maximum(SPANS[:, None] / 4, memory)
    chances = len(scale) * np.maximum(count, 1) / np.sqrt(SPANS[:, None])
    sigmas = -ndtri(np.minimum(allowed / chances, 1e-3))
    limits: Floats = np.hypot(sigmas * spread * (1 + _FEW_SAMPLES / samples), _DRIFT * drift)
    # A slow swing raises the mean size as it does the mean, so it must be allowed as much there.
    limits[SIZES] = _SKEW * np.maximum(limits[SIZES], limits[np.roll(SIZES, -1)] - size)
    return limits


def loosen_second_best(table: Floats, scale: Floats, targets: Sequence[Hashable]) -> None:
    """Widen the limits of an equation whose target has a tighter one.

    It leaves out a cause that the other has, and that cause may do more than history showed.
    """
    best: dict[Hashable, float] = {}
    for target, error in zip(targets, scale, strict=True):
        best[target] = min(best.get(target, np.inf), error)
    with np.errstate(invalid="ignore"):
        table[:LANES] /= np.fmin(np.sqrt(scale / [best[target] for target in targets]), _LOOSEST)


def smallest_offsets(table: Floats) -> Floats:
    """The steady deviation that scores 1.0 in each check."""
    with np.errstate(divide="ignore"):
        offsets: Floats = 1 / table[:LANES][~SIZES].max(axis=0)
    return offsets
