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
_WORTHWHILE = 0.05  # in log variance


def cold_motion(checks: int) -> Floats:
    """By check: the recent average, and how much of it still rests on an unknown past."""
    return np.array([[np.nan], [1.0]]).repeat(checks, axis=1)


@compiled
def motion_of(expected: Floats, rates: Floats, usual: Floats, state: Floats) -> Floats:
    """Squared, and checks by rows. The unknown past counts as a large but `usual` motion."""
    motion = np.zeros(expected.shape)
    for check in range(len(expected)):
        rate, average, cold = rates[check], state[0, check], state[1, check]
        for t in range(expected.shape[1] if rate else 0):
            x = expected[check, t]
            if x == x:
                average = average if average == average else x
                motion[check, t] = (x - average) ** 2 + cold * usual[check]
                average += rate * (x - average)
                cold = cold * (1 - rate) ** 2 if cold > 1e-12 else 0.0
        state[0, check], state[1, check] = average, cold
    return motion


@compiled
def calm(deviations: Floats, expected: Floats, table: Floats, state: Floats) -> None:
    """Shrink `deviations` in place. `table` has each check's rate, tolerance and usual motion."""
    motion = motion_of(expected, table[0], table[2], state)
    for check in range(len(deviations)):
        weight = table[1, check] ** 2
        for t in range(deviations.shape[1] if weight else 0):
            deviations[check, t] /= np.sqrt(1 + weight * motion[check, t])


def fit_transient(residual: Floats, motions: Floats, scale: float) -> tuple[list[float], Floats]:
    """One check's column of the table, and its calmed residual, from its motion at each rate."""
    squares = (residual / scale) ** 2 + 0.1
    best, lowest = ([0.0, 0.0, 0.0], residual), np.log(squares.mean()) - _WORTHWHILE
    for rate, motion in zip(RATES, motions, strict=True):
        variances = 1 + np.outer((_TOLERANCES / scale) ** 2, motion)
        loss = np.log(variances).mean(axis=1) + np.log((squares / variances).mean(axis=1))
        if loss[n := loss.argmin()] < lowest:
            column = [rate, _TOLERANCES[n] / scale, np.quantile(motion, 0.95)]
            best, lowest = (column, residual / np.sqrt(variances[n])), loss[n]
    return best
