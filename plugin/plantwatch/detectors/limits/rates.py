"""A measurement that changes far more in one step than it ever did in training."""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors.limits.guard import Guard, without_each
from plantwatch.detectors.training import Training

_MARGIN = 3.0  # times the largest change


class Rates(Guard):
    name = "rate"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = self.one_for_each_tag("changes no faster than usual", "unfamiliar")

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        columns = np.flatnonzero(training.profile.lively)
        largest = np.tile(training.profile.movement[columns], (len(training.fold_edges()) - 1, 1))
        for rows, _ in training.blocks():
            changes = np.abs(np.diff(training.values[rows], axis=0))
            fold = largest[training.fold_of(rows.start)]
            np.fmax(fold, np.fmax.reduce(changes, initial=0)[columns], out=fold)
        folds = [{"largest": part} for part in without_each(largest, np.maximum)]
        return {"columns": columns, "largest": largest.max(axis=0)}, folds

    def cold_state(self) -> Floats:
        return np.full(len(self.columns), np.nan)

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        return _score(values, steps, self.columns, self.arrays["largest"], state)

    def explain(self, check: int, row: Floats) -> str:
        column = self.columns[check]
        return (
            f"{self.tags[column]} jumped to {row[column]:.5g}; in training it never changed by "
            f"more than {self.arrays['largest'][check]:.3g} in a step."
        )


@compiled
def _score(values: Floats, steps: Floats, columns: Ints, largest: Floats, last: Floats) -> Floats:
    scores = np.empty((len(values), len(columns)))
    for t in range(len(values)):
        for n in range(len(columns)):
            x = values[t, columns[n]]
            change, last[n] = abs(x - last[n]) - steps[columns[n], t], x
            scores[t, n] = 0.0 if change <= 0 else min(change / (_MARGIN * largest[n]), 1e100)
    return scores
