"""Fixed coefficients for each invariant: once on all the history, and once without each fold."""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.residual.sensitivity import sensitivities
from plantwatch.detectors.training import FOLDS, Training
from plantwatch.invariants.equation import Equation, over
from plantwatch.invariants.regression import folds, least_squares, predict, samples

_ROWS = 20_000
_ROWS_IN_ALL = 20_000_000
OUTLYING = 6.0  # root mean squares; rows further out than this are left out of a second fit
_PROBES = 64
AGILE = 0.05


def fit_equations(equations: Sequence[Equation], training: Training) -> tuple[Arrays, Floats]:
    """The model's arrays, and its `fit` array again for each held-out fold."""
    rows = int(np.clip(_ROWS_IN_ALL // max(len(equations), 1), _ROWS // 10, _ROWS))
    probes = training.values[np.linspace(0, len(training.values) - 1, _PROBES).astype(np.int64)]
    probes = np.where(np.isnan(probes), training.profile.mean, probes)
    moving = [
        Equation(e.target, (*e.terms, *(over("d", t, 1) for t in e.terms))) for e in equations
    ]
    fits, spreads, gains = [np.empty((FOLDS + 1, 3, 0))], [], []
    for equation, sample in zip(equations, samples(moving, training, rows), strict=True):
        sample, changes = np.split(sample, [len(equation.terms) + 1])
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
        motion = np.nan_to_num(np.abs(fit[-1, 0, 1:] @ changes))
        agility = _agility(
            residual[known], motion[known], _spread(residual[usual], sample[0, usual])[0]
        )
        calmed = residual / np.sqrt(1 + (agility * motion) ** 2)
        spreads.append((*_spread(calmed[usual], sample[0, usual]), _drift(calmed[usual]), agility))
        gains += sensitivities(equation, fit[-1, 0], probes, training.columns).values()
    joined = np.concatenate(fits, axis=2)
    arrays = {
        "fit": joined[-1].copy(),
        "spread": np.reshape(spreads, (-1, 4)).T.copy(),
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


def _agility(residual: Floats, motion: Floats, scale: float) -> float:
    """How fast the error grows with the motion of the expected value, by maximum likelihood."""
    if not motion.any() or not AGILE:
        return 0.0
    squares, motions = residual**2 + (scale / 3) ** 2, motion**2
    tried = np.concatenate([[0], np.geomspace(1 / 64, 4, 9) / scale])
    variances = 1 + tried[:, None] ** 2 * motions
    loss = np.log(variances).mean(axis=1) + np.log((squares / variances).mean(axis=1))
    return float(tried[loss.argmin()]) if loss.min() < loss[0] - AGILE else 0.0


def _drift(residual: Floats) -> float:
    """How much the residual's mean differs between folds, beyond what its noise explains."""
    if len(residual) < 2 * FOLDS:
        return 0.0
    means = [residual[fold].mean() for fold in folds(len(residual))]
    return float(np.sqrt(max(np.var(means) - 2 * residual.var() * FOLDS / len(residual), 0)))


def _spread(residual: Floats, target: Floats) -> tuple[float, float]:
    """Root mean square and mean size. An exact fit keeps a thousandth of the target's spread."""
    if not len(residual):
        return 1.0, 0.0
    floor = max(1e-3 * float(target.std()), 1e-6 * float(np.abs(target).max()), 1e-100)
    return max(float(np.sqrt(np.mean(residual**2))), floor), float(np.abs(residual).mean())
