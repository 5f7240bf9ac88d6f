"""A measurement that changes far more in one step, or far more abruptly, than it did in training.

A change is abrupt by as much as it stands out from both the change before and the one after. A
temperature may climb fast, but it gathers and loses speed, where a falsified value just steps.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, at, compiled, inlined
from plantwatch.detectors.limits.guard import Guard, without_each
from plantwatch.detectors.training import Training
from plantwatch.extremes import higher
from plantwatch.tails import FOLDS

_MARGIN = 3.0  # times the most in training
_SIZE, _ABRUPTNESS = range(2)


class Rates(Guard):
    name = "rate"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = self.one_for_each_tag("changes no faster than usual", "unfamiliar")
        self._gains = 1 / (_MARGIN * arrays["most"])

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        columns = np.flatnonzero(training.profile.lively)
        movement, resolution = training.profile.movement, training.profile.resolution
        least = np.array([movement, np.maximum(movement / 4, resolution)])[:, columns]
        most = np.tile(least, (FOLDS, 1, 1))
        for rows, restart in training.blocks():
            if restart:
                state = _cold(len(columns))
            _measure(training.values[rows], columns, state, most[training.fold_of(rows.start)])
        folds = [{"most": part} for part in without_each(most, np.maximum)]
        return {"columns": columns, "most": most.max(axis=0)}, folds

    def cold_state(self) -> Floats:
        return _cold(len(self.columns))

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        return _score(values, steps, self.columns, self._gains, state)

    def explain(self, check: int, row: Floats) -> str:
        column, most = self.columns[check], self.arrays["most"][:, check]
        return (
            f"{self.tags[column]} jumped to {row[column]:.5g}; in training it never changed by "
            f"more than {most[_SIZE]:.3g} in a step, or {most[_ABRUPTNESS]:.3g} off its trend."
        )


def _cold(checks: int) -> Floats:
    """By check: the last value, and the last two changes."""
    return np.full((3, checks), np.nan)


@inlined
def _advance(x: float, state: Floats, n: int) -> tuple[float, float]:
    """The size of the change to `x`, and the abruptness of the change before it."""
    after, change, before = x - state[0, n], state[1, n], state[2, n]
    state[0, n], state[1, n], state[2, n] = x, after, change
    above, below = change - higher(before, after), higher(-before, -after)
    return abs(after), higher(0.0, higher(above, -below - change))


@compiled
def _measure(values: Floats, columns: Ints, state: Floats, most: Floats) -> None:
    for t in range(len(values)):
        for n in range(len(columns)):
            size, abruptness = _advance(values[t, at(columns[n])], state, n)
            most[_SIZE, n] = higher(most[_SIZE, n], size)
            most[_ABRUPTNESS, n] = higher(most[_ABRUPTNESS, n], abruptness + 0.0 * size)


@compiled
def _score(values: Floats, steps: Floats, columns: Ints, gains: Floats, state: Floats) -> Floats:
    scores = np.empty((len(values), len(columns)))
    for t in range(len(values)):
        for n in range(len(columns)):
            size, abruptness = _advance(values[t, at(columns[n])], state, n)
            step = steps[at(columns[n]), t]
            ratio = higher((size - step) * gains[0, n], (abruptness - 2 * step) * gains[1, n])
            scores[t, n] = -higher(-higher(ratio, 0.0), -1e100)
    return scores
