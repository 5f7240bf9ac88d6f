"""The unscented Kalman filter, for any transition f and measurement h.

    z' = f(z, u) + noise of covariance Q        x = h(z) + noise of covariance R

It uses 2n sigma points of equal weight (kappa = 0), so no covariance can turn negative, and draws
them again after adding Q. With D for the deviations of the measured points, the innovation's
covariance is S = R + D'D. It is never formed: by Woodbury's identity, a step factors only
I + D R^-1 D', whose size is set by the state.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from plantwatch.arrays import Bools, Floats, compiled

_LEAST_VARIANCE = 1e-20


class UnscentedFilter:
    def __init__(
        self,
        transition: Callable[[Floats, Any], Floats],
        measurement: Callable[[Floats], Floats],
        measurement_noise: Floats,
    ) -> None:
        """Both functions take a state in each row."""
        self._transition, self._measurement = transition, measurement
        self._precision: Floats = np.linalg.inv(measurement_noise).astype(np.float64)
        self._marginal = (b"", self._precision)

    def step(
        self, mean: Floats, covariance: Floats, control: Any, noise: Floats, x: Floats, out: Floats
    ) -> float:
        """Move `mean` and `covariance` on in place, with Q as `noise`, and correct them by `x`.

        Gives the squared Mahalanobis distance of the known part of `x` from its prediction. The
        two rows of `out` get that prediction, and how much of the distance would go with each
        value if it were unknown.
        """
        moved = self._transition(_sigma_points(mean, covariance), control)
        points = _predict(moved, noise, mean)
        precision = self._precision_without(np.isnan(x))
        return _correct(points, self._measurement(points), precision, x, mean, covariance, out)

    def _precision_without(self, unknown: Bools) -> Floats:
        """The inverse of R for the known values alone, with zeros for the others."""
        pattern, precision = self._marginal
        if pattern != unknown.tobytes():
            lost = self._precision[unknown]
            precision = self._precision - lost.T @ np.linalg.solve(lost[:, unknown], lost)
            precision[unknown] = precision[:, unknown] = 0
            self._marginal = unknown.tobytes(), precision
        return precision


@compiled
def _cholesky(matrix: Floats, least: float) -> Floats:
    """From [A | B], give [U | U'^-1 B], where U is upper triangular and U'U = A.

    A pivot that rounding took under `least` is raised to it, so this cannot fail.
    """
    size, width = matrix.shape
    upper, column, above = np.zeros((size, width)), np.empty(size), np.zeros(width)
    for i in range(size):
        for k in range(i):
            column[k] = upper[k, i]
        if i:
            np.dot(column[:i], upper[:i], above)
        pivot = matrix[i, i] - above[i]
        upper[i, i] = np.sqrt(max(pivot, least))
        scale = 1.0 / upper[i, i] if pivot > least else 0.0
        for j in range(np.uint64(i + 1), np.uint64(width)):
            upper[i, j] = (matrix[i, j] - above[j]) * scale
    return upper


@compiled
def _sigma_points(mean: Floats, covariance: Floats) -> Floats:
    size, upper = len(mean), _cholesky(covariance, _LEAST_VARIANCE)
    points, reach = np.empty((2 * size, size)), np.sqrt(size)
    for i in range(size):
        for j in range(size):
            points[i, j] = mean[j] + reach * upper[i, j]
            points[size + i, j] = mean[j] - reach * upper[i, j]
    return points


@compiled
def _deviations(points: Floats, mean: Floats) -> Floats:
    """Set `mean`, and give rows whose cross-products are the points' covariance."""
    count, size = points.shape
    deviations, weight = np.empty((count, size)), 1.0 / np.sqrt(count)
    for j in range(size):
        mean[j] = 0.0
    for i in range(count):
        for j in range(size):
            mean[j] += points[i, j] * (1.0 / count)
    for i in range(count):
        for j in range(size):
            deviations[i, j] = (points[i, j] - mean[j]) * weight
    return deviations


@compiled
def _predict(moved: Floats, noise: Floats, mean: Floats) -> Floats:
    deviations = _deviations(moved, mean)
    return _sigma_points(mean, deviations.T @ deviations + noise)


@compiled
def _correct(
    points: Floats,
    measured: Floats,
    precision: Floats,
    x: Floats,
    mean: Floats,
    covariance: Floats,
    out: Floats,
) -> float:
    count, size, values = len(points), len(mean), len(x)
    states, spread = _deviations(points, mean), _deviations(measured, out[0])
    weighted = spread @ precision
    gram = weighted @ spread.T
    joined = np.empty((count, count + size + values))
    for i in range(count):
        gram[i, i] += 1.0
        for j in range(count):
            joined[i, j] = gram[i, j]
        for j in range(size):
            joined[i, count + j] = states[i, j]
        for j in range(values):
            joined[i, count + size + j] = weighted[i, j]
    solved = _cholesky(joined, 0.5)
    # With these two parts Z and W: the new P is Z'Z, the gain is Z'W, and S^-1 is R^-1 - W'W.
    z, w = solved[:, count : count + size].copy(), solved[:, count + size :].copy()
    np.dot(z.T, z, covariance)
    innovation = np.zeros(values)
    for j in range(values):
        if not np.isnan(x[j]):
            innovation[j] = x[j] - out[0, j]
    mix = w @ innovation
    mean += mix @ z
    pull, own = precision @ innovation - mix @ w, np.diag(precision).copy()
    for i in range(count):
        for j in range(values):
            own[j] -= w[i, j] ** 2
    for j in range(values):
        out[1, j] = pull[j] ** 2 / own[j] if own[j] > 0 else 0.0
    return max(float(pull @ innovation), 0.0)
