"""From every check's held-out peaks to the level at which each raises the plant alarm.

Each check gets a tail model (see `tails`), so that a peak in any check has a rarity on one scale.
All checks then share one rarity: the one that the plant as a whole passes as often as the user
allows. It is measured with each fold judged by tails from the other folds, so checks that rise
together count once, and is extrapolated where the history is shorter than the allowed interval.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import FOLDS
from plantwatch.tails import Tail

MONTH = 30 * 86400.0
P = {"cap": 1.5, "extra": 0.0}


@dataclass(frozen=True)
class Calibration:
    levels: Floats
    """For each check, the score that makes a plant score of 1.0. Never below its own limit."""
    surprises: int
    """Folds that would have raised the alarm, had the levels come from the other folds alone."""


def calibrate(peaks: Floats, seconds: float, false_alarms_per_month: float) -> Calibration:
    """`peaks` is bins by checks, over `seconds` of history."""
    bins, checks = peaks.shape
    if not checks:
        return Calibration(np.empty(0), 0)
    tail = Tail.fit(peaks)
    allowed = false_alarms_per_month * seconds / MONTH
    folds = np.array_split(np.arange(bins), FOLDS)
    plant = np.concatenate([_plant_rarity(peaks, fold) for fold in folds])

    # Read the rarity off the held-out bins as far up as they are reliable, and extrapolate the rest.
    rank = int(np.clip(allowed / 2, min(FOLDS, bins), max(bins // 4, 1)))
    measured = float(np.sort(plant)[-rank]) + np.log(rank / allowed)
    independent = np.log(tail.passed * checks / allowed)
    rarity = float(np.clip(measured, np.log(tail.passed / allowed), P["cap"] * max(independent, 1)))
    rarity += P["extra"]
    surprises = sum(bool(len(fold)) and plant[fold].max() > rarity for fold in folds)
    return Calibration(np.maximum(tail.peak(rarity), 1.0), int(surprises))


def _plant_rarity(peaks: Floats, fold: np.ndarray) -> Floats:
    """The rarest peak over its own limit in each bin of a fold, by the other folds' tails."""
    held = peaks[fold]
    rarity = Tail.fit(np.delete(peaks, fold, axis=0)).rarity(held)
    return np.max(rarity, axis=1, where=held > 0.5, initial=0.0)
