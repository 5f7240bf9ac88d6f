"""Fixed coefficients for each equation: once on all the history, and once without each fold."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Arrays, Bools, Floats, Ints
from plantwatch.detectors.residual.sensitivity import sensitivities
from plantwatch.detectors.training import Training
from plantwatch.invariants.equation import Equation
from plantwatch.invariants.regression import Sums, least_squares, predict, rows_for, samples
from plantwatch.tails import FOLDS, fold_edges

OUTLYING = 6.0  # root mean squares; rows further out than this are left out of a second fit
_PROBES = 64
_CHANGE_ERROR = 0.02  # of a change's deviation
_RARE, _RARE_ROWS = 0.005, 40  # a share of the rows, but at most this many


def fit_equations(equations: Sequence[Equation], training: Training) -> tuple[Arrays, Floats]:
    """The model's arrays, and its `fit` array again for each held-out fold.

    `fit` has a coefficient, a low and a high for each term. The target's is the intercept.
    """
    probes = training.values[np.linspace(0, len(training.values) - 1, _PROBES).astype(np.int64)]
    probes = np.where(np.isnan(probes), training.profile.mean, probes)
    fits, floors = [np.empty((FOLDS + 1, 3, 0))], []
    gains: list[tuple[float, float]] = []
    drawn = samples(equations, training, rows_for(len(equations)))
    for equation, sample in zip(equations, drawn, strict=True):
        usual = _usual(sample)
        fit = np.empty((FOLDS + 1, 3, len(sample)))
        edges = np.searchsorted(np.flatnonzero(usual), fold_edges(len(usual)))
        kept = sample.compress(usual, axis=1)
        fit[:, 0] = Sums.of(kept, edges).left_out().coefficients()
        fit[:, 1:] = _familiar(kept, edges)
        # What only one fold visited was never tested against a fit from elsewhere.
        fit[-1, 1], fit[-1, 2] = fit[:, 1].max(axis=0), fit[:, 2].min(axis=0)
        fits.append(fit)
        gains += sensitivities(equation, fit[-1, 0], probes, training.columns).values()
        floors.append(_floor(equation, kept[0], training))
    joined = np.concatenate(fits, axis=2)
    arrays = {
        "fit": joined[-1].copy(),
        "floor": np.array(floors, dtype=float),
        "gains": np.reshape(gains, (-1, 2)).T.astype(float, order="C"),
    }
    return arrays, joined[:-1]


def _floor(equation: Equation, target: Floats, training: Training) -> float:
    """The least error to expect, however exact the fit. A state can only be a whole state off."""
    discrete = all(training.profile.discrete[training.columns[tag]] for tag in equation.target.tags)
    if not len(target):
        return 1.0
    least = np.ptp(target) * (0.05 if discrete else 3e-4)
    if equation.target.op == "d":  # the slope between two changes differs with the operating point
        least = max(least, _CHANGE_ERROR * target.std())
    return float(max(least, 1e-6 * np.abs(target).max(), 1e-100))


def _familiar(sample: Floats, edges: Ints) -> Floats:
    """The range of each term, less the ends so thinly visited that the fit knows little of them:
    without each fold in turn, and then with all."""
    middle = slice(_RARE_ROWS + 1, -_RARE_ROWS - 1)  # of a sorted fold, which can hold no end
    ends = [np.delete(np.sort(sample[:, a:b]), middle, axis=1) for a, b in pairwise(edges)]
    ranges = np.zeros((FOLDS + 1, 2, len(sample)))
    for n, held in enumerate([*np.diff(edges), 0]):
        if rows := sample.shape[1] - held:
            rare = int(min(_RARE * rows, _RARE_ROWS))
            ranges[n] = np.sort(np.hstack(ends[:n] + ends[n + 1 :]), axis=1)[:, [rare, -1 - rare]].T
    return ranges


def _usual(sample: Floats) -> Bools:
    """The known rows, less the few so far off that they would bend the fit."""
    known = np.asarray(~np.isnan(sample).any(axis=0))
    if not known.any():
        return known
    kept = sample.compress(known, axis=1)
    residual = sample[0] - predict(least_squares(kept[0], kept[1:]), sample[1:])
    usual: Bools = np.abs(residual) <= OUTLYING * np.sqrt(np.mean(residual[known] ** 2))
    return usual
