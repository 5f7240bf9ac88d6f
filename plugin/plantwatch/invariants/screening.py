"""Which tags are worth trying for each target, so that mining grows gently with the plant."""

from collections.abc import Iterator

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.detectors.training import Training

SMALL_PLANT = 128
"""Up to this many varying tags, every one is tried for every target."""
_NEIGHBOURS = 12
_ROWS = 3000
_BATCH = 512


def neighbourhoods(training: Training, usable: Ints) -> Iterator[tuple[list[int], list[int]]]:
    """Pairs of targets, and the tags to try for them (the targets included)."""
    if len(usable) <= SMALL_PLANT:
        yield usable.tolist(), usable.tolist()
        return
    rows = np.unique(np.linspace(1, len(training.values) - 1, _ROWS).astype(np.int64))
    now, before = (training.values[np.ix_(rows - back, usable)] for back in (0, 1))
    levels, changes, slow = _unit(now), _unit(now - before), _unit(np.diff(now, axis=0))
    # Levels alone would pair every drifting tag with every other, so each view names its own few.
    views = [(levels, levels), (changes, changes), (changes, levels), (slow, slow)]
    for first in range(0, len(usable), _BATCH):
        batch = slice(first, first + _BATCH)
        nearest = [_nearest(np.abs(a[:, batch].T @ b)) for a, b in views]
        for target, ranked in zip(usable[batch], np.stack(nearest, axis=2), strict=True):
            tags = dict.fromkeys([int(target), *usable[ranked.ravel()].tolist()])
            yield [int(target)], list(tags)[: _NEIGHBOURS + 1]


def _unit(columns: Floats) -> np.ndarray:
    """Centred columns of length one, with unknown values at the mean."""
    known = ~np.isnan(columns)
    mean = np.nansum(columns, axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, columns - mean, 0)
    scaled: np.ndarray = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return scaled.astype(np.float32)


def _nearest(likeness: Floats) -> Ints:
    best = np.argpartition(-likeness, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(likeness, best, 1)), 1)
