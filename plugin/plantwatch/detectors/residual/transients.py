"""Allowing a larger error while the expected value is on the move.

A valve lags its command, and a level its setpoint, so many relations are tight at rest and loose
just after a change. Each deviation is divided by sqrt(1 + (tolerance * motion)²), where the motion
is how far the expected value is from its own recent average. Training picks the tolerance and the
length of that average by maximum likelihood; where normal transients show no such error, it is 0.
"""

import numpy as np

from plantwatch.arrays import Floats, Ints, compiled, inlined

RATES = np.array([1, 1 / 8, 1 / 64, 1 / 256])
_TOLERANCES = np.geomspace(1 / 64, 4, 5)
_WORTHWHILE = 0.05  # in log variance


def cold_motion(checks: int) -> Floats:
    """By check: the recent average, and how much of it still rests on an unknown past."""
    return np.array([[np.nan], [1.0]]).repeat(checks, axis=1)


@compiled
def calm(deviations: Floats, expected: Floats, table: Floats, state: Floats) -> None:
    """Shrink `deviations` in place. `table` has each check's rate, tolerance and usual motion.

    The unknown past counts as a large but usual motion.
    """
    rows = deviations.shape[1]
    motion = np.empty(rows)
    for check in range(len(deviations)):
        rate, weight, usual = table[0, check], table[1, check] ** 2, table[2, check]
        if not weight:
            continue
        average, cold = state[0, check], state[1, check]
        for t in range(rows):
            x = expected[check, t]
            moved, average = _follow(x, average, rate)
            motion[t] = moved + cold * usual
            if cold and x == x:
                cold = cold * (1 - rate) ** 2 if cold > 1e-12 else 0.0
        state[0, check], state[1, check] = average, cold
        for t in range(rows):
            deviations[check, t] /= np.sqrt(1 + weight * motion[t])


@compiled
def motions_at(expected: Floats, kept: Ints, averages: Floats) -> Floats:
    """Checks by `RATES` by the `kept` rows. `averages`, checks by rates, starts as NaN."""
    motions = np.empty((len(expected), len(RATES), len(kept)))
    for check in range(len(expected)):
        a, b, c, d = averages[check, 0], averages[check, 1], averages[check, 2], averages[check, 3]
        done = 0
        for t in range(expected.shape[1]):
            x = expected[check, t]
            (p, a), (q, b) = _follow(x, a, RATES[0]), _follow(x, b, RATES[1])
            (r, c), (s, d) = _follow(x, c, RATES[2]), _follow(x, d, RATES[3])
            if done < len(kept) and t == kept[done]:
                for n, motion in enumerate((p, q, r, s)):
                    motions[check, n, done] = motion
                done += 1
        averages[check, 0], averages[check, 1], averages[check, 2], averages[check, 3] = a, b, c, d
    return motions


@inlined
def _follow(x: float, average: float, rate: float) -> tuple[float, float]:
    """The squared distance of `x` from its average, and the next average."""
    moved = (x - average) ** 2
    if moved == moved:
        return moved, (1 - rate) * average + rate * x
    return 0.0, x if x == x else average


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
