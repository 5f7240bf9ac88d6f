"""Allowing a larger error while the expected value is on the move.

A valve lags its command, and a level its setpoint, so many relations are tight at rest and loose
just after a change. Each deviation is divided by sqrt(1 + (tolerance * motion)²), where the motion
is how far the expected value is from its own recent average. Training picks the tolerance and the
length of that average by maximum likelihood; where normal transients show no such error, it is 0.
"""

import numpy as np

from plantwatch.arrays import Floats, compiled

RATES = np.array([1, 1 / 8, 1 / 64, 1 / 256])
_TOLERANCES = np.geomspace(1 / 64, 4, 5)
WORTHWHILE = 0.05  # in log variance


@compiled
def motion_of(expected: Floats, rates: Floats, averages: Floats) -> Floats:
    """Checks by rows, like `expected`. A check whose rate is 0 has none."""
    motion = np.zeros(expected.shape)
    for check in range(len(expected)):
        average = averages[check]
        for t in range(expected.shape[1] if rates[check] else 0):
            step = expected[check, t] - average
            if not np.isnan(step):
                motion[check, t] = step
                average += rates[check] * step
            elif np.isnan(average):
                average = expected[check, t]
        averages[check] = average
    return motion


@compiled
def calm(deviations: Floats, motion: Floats, tolerances: Floats) -> None:
    for check in range(len(deviations)):
        for t in range(deviations.shape[1] if tolerances[check] else 0):
            deviations[check, t] /= np.sqrt(1 + (tolerances[check] * motion[check, t]) ** 2)


def fit_transient(residual: Floats, motions: Floats, scale: float) -> tuple[float, float, Floats]:
    """A rate, a tolerance and the calmed residual, from one check's motions at each of `RATES`."""
    squares = (residual / scale) ** 2 + 0.1
    best, lowest = (0.0, 0.0, residual), np.log(squares.mean()) - WORTHWHILE
    for rate, motion in zip(RATES, motions, strict=True):
        variances = 1 + np.outer(_TOLERANCES**2, (motion / scale) ** 2)
        loss = np.log(variances).mean(axis=1) + np.log((squares / variances).mean(axis=1))
        if loss[n := loss.argmin()] < lowest:
            best, lowest = (rate, _TOLERANCES[n] / scale, residual / np.sqrt(variances[n])), loss[n]
    return best
