"""Fixed coefficients for each invariant: once on all the history, and once without each fold."""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.residual.sensitivity import sensitivities
from plantwatch.detectors.training import FOLDS, Training
from plantwatch.invariants.equation import Equation
from plantwatch.invariants.regression import folds, least_squares, predict, samples

_ROWS = 20_000
_ROWS_IN_ALL = 20_000_000
OUTLYING = 6.0  # root mean squares; rows further out than this are left out of a second fit
_PROBES = 64


def fit_equations(equations: Sequence[Equation], training: Training) -> tuple[Arrays, Floats]:
    """The model's arrays, and its `fit` array again for each held-out fold."""
    rows = int(np.clip(_ROWS_IN_ALL // max(len(equations), 1), _ROWS // 10, _ROWS))
    probes = training.values[np.linspace(0, len(training.values) - 1, _PROBES).astype(np.int64)]
    probes = np.where(np.isnan(probes), training.profile.mean, probes)
    fits, spreads, gains = [np.empty((FOLDS + 1, 3, 0))], [], []
    for equation, sample in zip(equations, samples(equations, training, rows), strict=True):
        known = ~np.isnan(sample).any(axis=0)
        usual = _usual(sample, known)
        fit = np.empty((FOLDS + 1, 3, len(sample)))
        residual = np.empty(len(known))
        for n, fold in enumerate([*folds(len(known)), slice(0)]):
            rest = np.delete(sample, fold, 1)
            fit[n, 0] = _fit(rest[:, np.delete(usual, fold)])
            fit[n, 1] = np.fmin.reduce(rest, axis=1, initial=np.inf)
            fit[n, 2] = np.fmax.reduce(rest, axis=1, initial=-np.inf)
            residual[fold] = sample[0, fold] - predict(fit[n, 0], sample[1:, fold])
        fits.append(np.nan_to_num(fit, posinf=0, neginf=0))
        spreads.append(_spread(residual[usual], sample[0, usual]))
        gains += sensitivities(equation, fit[-1, 0], probes, training.columns).values()
    joined = np.concatenate(fits, axis=2)
    arrays = {
        "fit": joined[-1].copy(),
        "spread": np.reshape(spreads, (-1, 2)).T.copy(),
        "gains": np.reshape(gains, (-1, 2)).T.astype(float, order="C"),
    }
    return arrays, joined[:-1]


def _fit(sample: Floats) -> Floats:
    return least_squares(sample[0], sample[1:])


def _usual(sample: Floats, known: np.ndarray) -> np.ndarray:
    """The known rows, less the few so far off that they would bend the fit."""
    if not known.any():
        return known
    residual = sample[0] - predict(_fit(sample[:, known]), sample[1:])
    usual: np.ndarray = np.abs(residual) <= OUTLYING * np.sqrt(np.mean(residual[known] ** 2))
    return usual


def _spread(residual: Floats, target: Floats) -> tuple[float, float]:
    """Root mean square and mean size. An exact fit keeps a thousandth of the target's spread."""
    if not len(residual):
        return 1.0, 0.0
    floor = max(1e-3 * float(target.std()), 1e-6 * float(np.abs(target).max()), 1e-100)
    return max(float(np.sqrt(np.mean(residual**2))), floor), float(np.abs(residual).mean())
