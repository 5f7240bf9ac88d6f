"""Two well-known detectors to run beside plantwatch's. They see the same rows, and no labels.

Each alarms where its score passes the 99.9th percentile of normal rows that its fit did not see.
Unknown values are filled with the training mean, since neither can do without them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from plantwatch.arrays import Bools, Floats

QUANTILE = 0.999
Peer = Callable[[Floats], Bools]


def pca(normal: Floats) -> Peer:
    """Hotelling's T² on the components that hold 90% of the variance, and Q on the rest."""
    folds = np.array_split(np.arange(len(normal)), 5)
    held_out = [_fit_pca(np.delete(normal, rows, axis=0))(normal[rows]) for rows in folds]
    limits, statistics = np.quantile(np.concatenate(held_out), QUANTILE, axis=0), _fit_pca(normal)
    return lambda values: (statistics(values) > limits).any(axis=1)


def _fit_pca(normal: Floats) -> Callable[[Floats], Floats]:
    standard, moving = _standardiser(normal)
    rows = standard(normal)[:, moving]
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    variances, axes = variances[::-1], axes[:, ::-1]
    kept = int(np.searchsorted(np.cumsum(variances) / variances.sum(), 0.9)) + 1

    def statistics(values: Floats) -> Floats:
        squares = (standard(values)[:, moving] @ axes) ** 2
        return np.c_[(squares[:, :kept] / variances[:kept]).sum(1), squares[:, kept:].sum(1)]

    return statistics


def half_space_trees(normal: Floats) -> Peer:
    """river's, with its default trees, learning one window of history and nothing afterwards."""
    from river.anomaly import HalfSpaceTrees

    standard, _ = _standardiser(normal)
    sample = standard(normal[:: 1 + len(normal) // 10_000])
    learnt, held_out = np.split(sample, [round(0.8 * len(sample))])
    limits = {n: (c.min(), c.max()) for n, c in enumerate(learnt.T) if c.min() < c.max()}
    trees = HalfSpaceTrees(window_size=len(learnt), limits=limits, seed=0)
    for row in learnt.tolist():
        trees.learn_one({n: row[n] for n in limits})

    @cache  # the tampered copies of a recording share nearly all of their rows
    def score(packed: bytes) -> float:
        row = np.frombuffer(packed).tolist()
        return trees.score_one({n: row[n] for n in limits})

    def scores(rows: Floats) -> Floats:
        return np.array([score(row.tobytes()) for row in rows])

    limit = np.quantile(scores(held_out), QUANTILE)
    return lambda values: scores(standard(values)) > limit


def _standardiser(normal: Floats) -> tuple[Callable[[Floats], Floats], Bools]:
    mean, deviation = np.nanmean(normal, axis=0), np.nanstd(normal, axis=0)
    moving = deviation > 1e-9 * np.abs(mean)
    return lambda values: np.nan_to_num((values - mean) / np.where(moving, deviation, 1)), moving


PEERS = {"pca": pca, "river": half_space_trees}
