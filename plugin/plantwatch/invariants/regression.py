"""Least squares of an equation on a sample of history, fold by fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats, Ints, at, reordered
from plantwatch.detectors.training import Training
from plantwatch.invariants.equation import Equation
from plantwatch.tails import fold_edges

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


@dataclass(frozen=True)
class Sums:
    """What least squares needs of each of several sets of rows. The target is the first series."""

    counts: Floats
    means: Floats
    products: Floats
    """Sets by series by series, about the means."""

    @classmethod
    def of(cls, sample: Floats, edges: Ints | None = None) -> "Sums":
        """Of the rows between `edges`, which default to those of the folds."""
        edges = fold_edges(sample.shape[1]) if edges is None else edges
        return cls(np.diff(edges).astype(float), *_sums(np.ascontiguousarray(sample), edges))

    def left_out(self) -> "Sums":
        """Without each set in turn, and last of them all together."""
        weights = (1 - np.eye(len(self.counts) + 1, len(self.counts))) * self.counts
        counts = weights.sum(axis=1)
        means = weights @ self.means / np.maximum(counts, 1)[:, None]
        apart = self.means - means[:, None]
        between = (apart * weights[:, :, None]).transpose(0, 2, 1) @ apart
        return Sums(counts, means, np.tensordot(weights > 0, self.products, 1) + between)

    def correlations(self) -> tuple[Floats, Floats]:
        """Of the terms; and the length of each about its mean, infinite where it is constant."""
        scale = np.sqrt(np.einsum("sii->si", self.products)[:, 1:])
        scale[scale <= 1e-13 * np.abs(self.means[:, 1:]) * np.sqrt(self.counts)[:, None]] = np.inf
        return self.products[:, 1:, 1:] / scale[:, None] / scale[:, :, None], scale

    def coefficients(self) -> Floats:
        """By set: the intercept, then one for each term; 0 for a term that is constant."""
        correlations, scale = self.correlations()
        sizes, axes = np.linalg.eigh(correlations)
        sizes[sizes <= _RANK_TOLERANCE * sizes[:, -1:]] = np.inf
        along = np.einsum("sij,si->sj", axes, self.products[:, 0, 1:] / scale) / sizes
        beta = np.einsum("sij,sj->si", axes, along) / scale
        intercept = self.means[:, 0] - np.einsum("si,si->s", beta, self.means[:, 1:])
        return np.concatenate([intercept[:, None], beta], axis=1)


@reordered
def _sums(sample: Floats, edges: Ints) -> tuple[Floats, Floats]:
    sets, width = len(edges) - 1, len(sample)
    means, products = np.zeros((sets, width)), np.zeros((sets, width, width))
    for n in range(sets):
        first, end = at(edges[n]), at(edges[n + 1])
        for i in range(width if end > first else 0):
            total = 0.0
            for t in range(first, end):
                total += sample[i, t] - sample[i, first]
            means[n, i] = sample[i, first] + total / (end - first)
            for j in range(i + 1):
                total, a, b = 0.0, means[n, i], means[n, j]
                for t in range(first, end):
                    total += (sample[i, t] - a) * (sample[j, t] - b)
                products[n, i, j] = products[n, j, i] = total
    return means, products


def least_squares(y: Floats, x: Floats) -> Floats:
    """The intercept, then a coefficient for each row of `x`: 0 for one that is constant."""
    beta: Floats = Sums.of(np.vstack([y, x]), np.array([0, len(y)])).coefficients()[0]
    return beta


def predict(beta: Floats, x: Floats) -> Floats:
    predicted: Floats = beta[0] + beta[1:] @ x
    return predicted


def folds(rows: int) -> list[slice]:
    return [slice(a, b) for a, b in pairwise(fold_edges(rows).tolist())]


def residuals(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """With each fold's coefficients from the other folds; and with one fit of them all."""
    *others, whole = Sums.of(np.vstack([y, x])).left_out().coefficients()
    held = [predict(beta, x[:, fold]) for beta, fold in zip(others, folds(len(y)), strict=True)]
    return y - np.concatenate(held), y - predict(whole, x)


def held_out_residuals(y: Floats, x: Floats) -> Floats:
    return residuals(y, x)[0]
