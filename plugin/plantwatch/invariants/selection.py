"""Forward selection of regressors, judged on contiguous folds that the fit did not see."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints, compiled
from plantwatch.tails import FOLDS, fold_edges

_MOST_TERMS = 6
_TRIED = 8  # of the best-fitting candidates, at each step
_LEAST_GAIN = 0.05  # of the held-out squared error, for one more term
_RIDGE = 1e-9
_HELPED = FOLDS - 1  # folds in which a term must lower the error
_ALIKE = 0.7  # correlation of two features that are tried as a pair


@dataclass(frozen=True)
class Selection:
    chosen: list[int]
    error: float
    """Held-out mean squared error, as a share of the target's variance."""
    runners_up: list[int]


class Moments:
    """Cross products of standardised features in each fold. The last feature is the intercept."""

    def __init__(self, features: Floats) -> None:
        """`features` is features by rows, with nothing unknown."""
        count, self.rows = features.shape
        scaled = np.ones((count + 1, self.rows))
        np.subtract(features, features.mean(axis=1, keepdims=True), out=scaled[:count])
        self.deviation: Floats = np.sqrt(np.einsum("ij,ij->i", scaled, scaled) / self.rows)
        scaled /= np.where(self.deviation > 0, self.deviation, 1)[:, None]
        parts = [scaled[:, a:b] for a, b in pairwise(fold_edges(self.rows))]
        self.folds: Floats = np.stack([part @ part.T for part in parts]) / self.rows
        self.total: Floats = self.folds.sum(axis=0)
        self._alike: tuple[Ints, ...] | None = None

    def errors(self, target: int, sets: Ints) -> Floats:
        """Folds by sets: the held-out error with each row of `sets` as the regressors."""
        return _errors(self.folds, target, np.ascontiguousarray(sets))

    def select(
        self, target: int, allowed: Bools, cost: Floats, floor: float, start: list[int]
    ) -> Selection:
        """Add to `start` while held-out error falls enough, and is above `floor`.

        `cost`, a little above 1 for elaborate features, settles near ties in favour of plain ones.
        """
        candidates = np.flatnonzero(allowed & (self.deviation[:-1] > 0))
        chosen, runners_up = list(start), []
        error = self.errors(target, np.array([chosen], np.int64))[:, 0]
        least_gain = max(_LEAST_GAIN, 20 / self.rows)
        while len(chosen) < _MOST_TERMS and error.sum() > floor:
            for tried in self._proposals(target, chosen, candidates):
                runners_up += tried[:3].ravel().tolist()
                errors = self.errors(target, np.array([[*chosen, *added] for added in tried]))
                left = (errors.sum(axis=0) + floor) / (error.sum() + floor)
                helped = (errors < error[:, None] * (1 - least_gain / 2)).sum(axis=0)
                # A gain in few folds is often luck with a setpoint or a drift, unless it is large.
                steady = helped >= np.where(left < 0.3, 2, _HELPED)
                if (worthy := steady & (left < (1 - least_gain) ** tried.shape[1])).any():
                    best = np.where(worthy, left * cost[tried].prod(axis=1), np.inf).argmin()
                    chosen, error = [*chosen, *tried[best].tolist()], errors[:, best]
                    break
            else:
                break
        found = Selection(chosen, float(error.sum()), runners_up)
        return self._pruned(target, found, len(start), floor)

    def _proposals(self, target: int, chosen: list[int], candidates: Ints) -> Iterator[Ints]:
        """The single features that would fit best; then, should none do, the best pairs.

        A setpoint and its measurement each tell nothing about a controller's output, and their
        difference tells all.
        """
        total = self.total
        inner = total[chosen][:, chosen] + _RIDGE * np.eye(len(chosen))
        basis = np.linalg.inv(np.linalg.cholesky(inner)) @ total[chosen]
        spare = total[candidates, candidates] - (basis[:, candidates] ** 2).sum(axis=0)
        candidates, norm = candidates[spare > 1e-8], np.sqrt(spare[spare > 1e-8])
        if not len(candidates):
            return
        cross = (total[target, candidates] - basis[:, target] @ basis[:, candidates]) / norm
        yield candidates[np.argsort(-np.abs(cross))[:_TRIED], None]
        if len(chosen) + 2 > _MOST_TERMS or len(candidates) < 2:
            return
        first, second = self._partners(candidates)
        a, b = candidates[first], candidates[second]
        alike = (total[a, b] - (basis[:, a] * basis[:, b]).sum(axis=0)) / norm[first] / norm[second]
        gains = cross[first] ** 2 + (cross[second] - alike * cross[first]) ** 2 / np.maximum(
            1 - alike**2, 1e-6
        )
        if len(gains):
            yield np.column_stack([a, b])[np.argsort(-gains)[:_TRIED]]

    def _partners(self, candidates: Ints) -> tuple[Ints, Ints]:
        """Positions in `candidates` of the pairs that are much alike."""
        if self._alike is None:
            self._alike = np.nonzero(np.triu(np.abs(self.total) > _ALIKE, 1))
        position = np.full(len(self.total), -1)
        position[candidates] = np.arange(len(candidates))
        first, second = position[self._alike[0]], position[self._alike[1]]
        both = (first >= 0) & (second >= 0)
        return first[both], second[both]

    def _pruned(self, target: int, found: Selection, kept: int, floor: float) -> Selection:
        """Without the early picks that later ones made needless."""
        chosen, error = found.chosen, found.error
        while len(chosen) > kept + 1:
            sets = [chosen[:n] + chosen[n + 1 :] for n in range(kept, len(chosen))]
            errors = self.errors(target, np.array(sets)).sum(axis=0)
            if (errors.min() + floor) * (1 - _LEAST_GAIN) > error + floor:
                break
            chosen, error = sets[errors.argmin()], float(errors.min())
        return Selection(chosen, error, found.runners_up)


@compiled
def _errors(folds: Floats, target: int, sets: Ints) -> Floats:
    size = sets.shape[1] + 1
    errors, columns = np.empty((FOLDS, len(sets))), np.empty(size + 1, np.int64)
    held, system = np.empty((FOLDS, size + 1, size + 1)), np.empty((size, size + 1))
    columns[size - 1], columns[size] = folds.shape[1] - 1, target  # the intercept, and the target
    for n in range(len(sets)):
        for i in range(size - 1):
            columns[i] = sets[n, i]
        for fold in range(FOLDS):
            for i in range(size + 1):
                for j in range(size + 1):
                    held[fold, i, j] = folds[fold, columns[i], columns[j]]
        for fold in range(FOLDS):
            for i in range(size):
                for j in range(size + 1):
                    system[i, j] = _RIDGE * (i == j)
                    for other in range(FOLDS):
                        system[i, j] += held[other, i, j] * (other != fold)
            _eliminate(system)
            error = held[fold, size, size]
            for i in range(size):
                error -= 2 * system[i, size] * held[fold, i, size]
                for j in range(size):
                    error += system[i, size] * held[fold, i, j] * system[j, size]
            errors[fold, n] = max(error, 1e-13)
    return errors


@compiled
def _eliminate(system: Floats) -> None:
    """Solve a positive definite system in place, leaving the answer in its last column."""
    for k in range(len(system)):
        for j in range(system.shape[1] - 1, k - 1, -1):
            system[k, j] /= system[k, k]
        for i in range(len(system)):
            for j in range(system.shape[1] - 1, k if i != k else len(system), -1):
                system[i, j] -= system[i, k] * system[k, j]
