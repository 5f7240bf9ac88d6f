"""Forward selection of regressors, judged on contiguous folds that the fit did not see."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.detectors.training import FOLDS

MOST_TERMS = 6
_TRIED = 8  # of the best-fitting candidates, at each step
LEAST_GAIN = 0.05  # of the held-out squared error, for one more term
RIDGE = 1e-9
HELPED = 4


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
        parts = [scaled[:, a:b] for a, b in pairwise(np.arange(FOLDS + 1) * self.rows // FOLDS)]
        self.folds: Floats = np.stack([part @ part.T for part in parts]) / self.rows
        self.total: Floats = self.folds.sum(axis=0)

    def errors(self, target: int, sets: Ints) -> Floats:
        """Folds by sets: the held-out error with each row of `sets` as the regressors."""
        columns = np.pad(sets, ((0, 0), (0, 1)), constant_values=len(self.total) - 1)
        held = self.folds[:, columns[:, :, None], columns[:, None, :]]
        cross = self.folds[:, columns, target]
        rest = held.sum(axis=0) - held + RIDGE * np.eye(columns.shape[1])
        beta = np.linalg.solve(rest, (cross.sum(axis=0) - cross)[..., None])[..., 0]
        gain = np.einsum("fsi,fsi->fs", beta, 2 * cross - np.einsum("fsij,fsj->fsi", held, beta))
        errors: Floats = np.maximum(self.folds[:, target, target, None] - gain, 1e-13)
        return errors

    def select(
        self, target: int, allowed: Bools, cost: Floats, floor: float, start: list[int]
    ) -> Selection:
        """Add to `start` while held-out error falls enough, and is above `floor`.

        `cost`, a little above 1 for elaborate features, settles near ties in favour of plain ones.
        """
        count = len(self.total) - 1
        allowed = allowed & (self.deviation[:count] > 0)
        spare, cross = np.diag(self.total)[:count].copy(), self.total[target, :count].copy()
        basis = np.empty((0, count))
        chosen: list[int] = []
        runners_up: list[int] = []
        error = self.errors(target, np.array([start], np.int64))[:, 0]
        least_gain = max(LEAST_GAIN, 20 / self.rows)
        while len(chosen) < MOST_TERMS:
            if len(chosen) < len(start):
                pick = start[len(chosen)]
            else:
                gains = np.where(allowed & (spare > 1e-8), cross**2 / np.maximum(spare, 1e-8), 0)
                tried = np.argsort(-gains)[: min(_TRIED, np.count_nonzero(gains))]
                if error.sum() <= floor or not len(tried):
                    break
                runners_up += tried[:3].tolist()
                errors = self.errors(target, np.array([[*chosen, one] for one in tried]))
                left = (errors.sum(axis=0) + floor) / (error.sum() + floor)
                helped = (errors < error[:, None] * (1 - least_gain / 2)).sum(axis=0)
                # A gain in few folds is often luck with a setpoint or a drift, unless it is large.
                worthy = (left < 1 - least_gain) & (helped >= np.where(left < 0.3, 2, HELPED))
                if not worthy.any():
                    break
                best = np.where(worthy, left * cost[tried], np.inf).argmin()
                pick, error = int(tried[best]), errors[:, best]
            chosen.append(pick)
            norm = np.sqrt(max(spare[pick], 1e-12))
            direction = (self.total[pick, :count] - basis[:, pick] @ basis) / norm
            cross -= direction * cross[pick] / norm
            spare -= direction**2
            basis = np.vstack([basis, direction])
        return self._pruned(
            target, Selection(chosen, float(error.sum()), runners_up), len(start), floor
        )

    def _pruned(self, target: int, found: Selection, kept: int, floor: float) -> Selection:
        """Without the early picks that later ones made needless."""
        chosen, error = found.chosen, found.error
        while len(chosen) > kept + 1:
            sets = [chosen[:n] + chosen[n + 1 :] for n in range(kept, len(chosen))]
            errors = self.errors(target, np.array(sets)).sum(axis=0)
            if (errors.min() + floor) * (1 - LEAST_GAIN) > error + floor:
                break
            chosen, error = sets[errors.argmin()], float(errors.min())
        return Selection(chosen, error, found.runners_up)
