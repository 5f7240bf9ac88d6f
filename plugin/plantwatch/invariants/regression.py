"""Least squares of an equation on a sample of history, fold by fold."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import Training
from plantwatch.invariants.equation import Equation
from plantwatch.tails import FOLDS

_SAMPLE_CELLS = 20_000_000
_RANK_TOLERANCE = 1e-11


def rows_for(equations: int) -> int:
    """How many rows to sample for each, so that the work for a large plant stays bounded."""
    return int(np.clip(20_000_000 // max(equations, 1), 1_000, 20_000))


def samples(equations: Sequence[Equation], training: Training, most_rows: int) -> Iterator[Floats]:
    """For each equation, its target and then its terms, by rows thinned to `most_rows`."""
    width = max((len(equation.terms) + 1 for equation in equations), default=1)
    size = max(1, 2 * _SAMPLE_CELLS // (width * min(most_rows, len(training.values))))
    for first in range(0, len(equations), size):
        batch = [(one.target, *one.terms) for one in equations[first : first + size]]
        terms = {term: n for n, term in enumerate(dict.fromkeys(t for one in batch for t in one))}
        sample = training.sample(list(terms), most_rows)
        for one in batch:
            yield sample[[terms[term] for term in one]]


def least_squares(y: Floats, x: Floats) -> Floats:
    """The intercept, then a coefficient for each row of `x`: 0 for one that is constant."""
    if not len(y):
        return np.zeros(len(x) + 1)
    x = np.ascontiguousarray(x)
    mean = x.mean(axis=1)
    centred = x - mean[:, None]
    gram = centred @ centred.T
    scale = np.sqrt(np.diag(gram))
    scale[scale <= 1e-13 * np.abs(mean) * np.sqrt(len(y))] = np.inf
    cross = centred @ (y - y.mean()) / scale
    beta = np.linalg.lstsq(gram / np.outer(scale, scale), cross, _RANK_TOLERANCE)[0] / scale
    return np.concatenate([[y.mean() - beta @ mean], beta])


def predict(beta: Floats, x: Floats) -> Floats:
    predicted: Floats = beta[0] + beta[1:] @ x
    return predicted


def folds(rows: int) -> list[slice]:
    return [slice(a, b) for a, b in pairwise((np.arange(FOLDS + 1) * rows // FOLDS).tolist())]


def held_out_residuals(y: Floats, x: Floats) -> Floats:
    """Each fold's residuals, with coefficients from the other folds."""
    parts = [
        y[fold] - predict(least_squares(np.delete(y, fold), np.delete(x, fold, 1)), x[:, fold])
        for fold in folds(len(y))
    ]
    return np.concatenate(parts)
