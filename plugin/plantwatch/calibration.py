"""From every check's held-out peaks to the level at which each raises the plant alarm.

Each check gets a tail model (see `tails`), so that a peak in any check has a rarity on one scale.
All checks then share one rarity: the one that the plant as a whole passes as often as the user
allows. It is measured with each fold judged by tails from the other folds, so checks that rise
together count once, and is extrapolated where the history is shorter than the allowed interval.
"""

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.durations import MONTH
from plantwatch.tails import FOLDS, Tail

_LEAST_SLOPE = 0.06  # about that of Gaussian noise under a limit of six deviations
_CAP = 1.1  # times the rarity that independent checks would need: more says that history shifts


def calibrate(peaks: Floats, seconds: float, false_alarms_per_month: float) -> Floats:
    """For each check, the score that makes a plant score of 1.0; never below its own limit.

    `peaks` is bins by checks, over `seconds` of history.
    """
    bins, checks = peaks.shape
    if not checks:
        return np.empty(0)
    allowed = false_alarms_per_month * seconds / MONTH
    folds = _folds(bins)
    tails = [Tail.fit(np.delete(peaks, fold, axis=0), _LEAST_SLOPE) for fold in folds]
    plant = np.concatenate(
        [
            np.nanmax(tail.rarity(peaks[fold]), axis=1, initial=-10.0)
            for fold, tail in zip(folds, tails, strict=True)
        ]
    )
    # Read the rarity off the held-out bins as far up as they are reliable; extrapolate the rest.
    rank = int(np.clip(allowed / 2, min(FOLDS, bins), max(bins // 4, 1)))
    measured = np.sort(plant)[-rank] + np.log(rank / allowed)
    times = np.exp(-np.clip(measured, -np.log(allowed), _CAP * max(np.log(checks / allowed), 1)))
    return np.maximum(Tail.fit(peaks, _LEAST_SLOPE).peak(times), 1.0)


def surprises(peaks: Floats) -> Floats:
    """Bins by checks: each peak that is sizeable and far above any in the other folds, else 0."""
    peaks = np.nan_to_num(peaks)
    found = np.zeros_like(peaks)
    for fold in _folds(len(peaks)):
        elsewhere = np.delete(peaks, fold, axis=0).max(axis=0, initial=0)
        found[fold] = peaks[fold] * (peaks[fold] > np.maximum(3 * elsewhere, 0.4))
    return found


def _folds(bins: int) -> list[Ints]:
    return [fold for fold in np.array_split(np.arange(bins), FOLDS) if len(fold)]
