"""Doubling every limit for a minute or two after operators move a setpoint.

Relations are at their loosest then, and a history seldom holds the largest move. The stir is the
sum of each setpoint's squared distance from its recent average, in its own deviations. Where
setpoints move all the time, only a stir that was rare in training counts in full.
"""

import numpy as np

from plantwatch.arrays import Floats, compiled
from plantwatch.detectors.training import Training

_RECENT = 60.0  # seconds
_LEAST_STIR = 0.05  # that counts in full
_RARE = 0.95  # a quantile
_WIDEST = 2.0


def setpoint_gains(training: Training) -> Floats:
    """By tag: what turns a setpoint's move into stir, of which 1 counts in full; else 0."""
    profile = training.profile
    setpoint = profile.varies & ~profile.lively & ~profile.discrete & ~profile.totaliser
    gains = np.divide(1, profile.deviation, out=np.zeros(len(setpoint)), where=setpoint)
    stir = _stir(training.values, gains, training.period, np.full(len(gains), np.nan))
    return gains / float(np.sqrt(max(np.quantile(stir, _RARE), _LEAST_STIR)))


@compiled
def allow_for_setpoints(
    deviations: Floats, values: Floats, gains: Floats, period: float, averages: Floats
) -> None:
    """Shrink `deviations` (checks by rows) in place. `averages` starts as NaN for each tag."""
    shrink = _stir(values, gains, period, averages)
    stirred = False
    for t in range(len(shrink)):
        stirred |= shrink[t] > 0
        shrink[t] = 1 / (1 + (_WIDEST - 1) * min(shrink[t], 1.0))
    for check in range(len(deviations) if stirred else 0):
        for t in range(len(shrink)):
            deviations[check, t] *= shrink[t]


@compiled
def _stir(values: Floats, gains: Floats, period: float, averages: Floats) -> Floats:
    stir, rate = np.zeros(len(values)), min(period / _RECENT, 1.0)
    for tag in range(len(gains)):
        for t in range(len(values) if gains[tag] else 0):
            x = values[t, tag]
            if x == x:
                move = (1 - rate) * (x - averages[tag]) if averages[tag] == averages[tag] else 0.0
                move = move if abs(move) * gains[tag] > 1e-3 else 0.0
                stir[t] += (move * gains[tag]) ** 2
                averages[tag] = x - move
    return stir
