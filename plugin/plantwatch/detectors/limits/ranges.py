"""A tag well outside its training range, or in a state never seen."""

from collections.abc import Iterable, Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors.limits.guard import Guard, without_each
from plantwatch.detectors.training import Training

_MARGIN = 0.75  # of the range
_WANDERING = 10.0  # more ranges, for a tag that only drifted in training
_SETPOINT_MARGIN = 0.25  # of the value, for a tag that never moved
_UNSEEN = 2.0  # the score of a state never seen


class Ranges(Guard):
    name = "range"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = self.one_for_each_tag("stays near its training range", "unfamiliar")

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        profile = training.profile
        columns = np.flatnonzero((profile.known > 0) & ~profile.discrete & ~profile.totaliser)
        parts = training.fold_values()
        lows = np.array([np.fmin.reduce(part, initial=np.nan)[columns] for part in parts])
        highs = np.array([np.fmax.reduce(part, initial=np.nan)[columns] for part in parts])
        low, high = profile.low[columns], profile.high[columns]
        wander = training.wander[columns] ** 2
        margin = (high - low) * (_MARGIN + _WANDERING * wander) + profile.resolution[columns]
        margin = np.where(high > low, margin, _SETPOINT_MARGIN * np.abs(high))
        return {"columns": columns, "low": low, "high": high, "margin": margin}, [
            {"low": low, "high": high}
            for low, high in zip(
                without_each(lows, np.fmin), without_each(highs, np.fmax), strict=True
            )
        ]

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        arrays = self.arrays
        return _excess(values, steps, self.columns, arrays["low"], arrays["high"], arrays["margin"])

    def explain(self, check: int, row: Floats) -> str:
        column, low, high = self.columns[check], self.arrays["low"], self.arrays["high"]
        return (
            f"{self.tags[column]} is {row[column]:.5g}; in training it stayed between "
            f"{low[check]:.5g} and {high[check]:.5g}."
        )

    def detectable_offsets(self) -> Iterable[float]:
        return list(self.arrays["margin"] + (self.arrays["high"] - self.arrays["low"]) / 2)


@compiled
def _excess(
    values: Floats, steps: Floats, columns: Ints, low: Floats, high: Floats, margin: Floats
) -> Floats:
    scores = np.empty((len(values), len(columns)))
    for t in range(len(values)):
        for n, column in enumerate(columns):
            x = values[t, column]
            beyond = max(low[n] - x, x - high[n]) - steps[column, t] / 2
            scores[t, n] = 0.0 if beyond <= 0 else min(beyond / margin[n], 1e100)
    return scores


class States(Guard):
    name = "state"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = self.one_for_each_tag("takes only known states", "unfamiliar")

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        # A state seen once is known, so held-out folds say nothing more about this limit.
        columns = np.flatnonzero(training.profile.discrete)
        return {"columns": columns, "states": training.profile.states[columns]}, []

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        return _unseen(values, self.columns, self.arrays["states"])

    def explain(self, check: int, row: Floats) -> str:
        column, states = self.columns[check], self.arrays["states"][check]
        seen = ", ".join(f"{state:g}" for state in states[~np.isnan(states)])
        return f"{self.tags[column]} is {row[column]:g}; in training it was only ever {seen}."


@compiled
def _unseen(values: Floats, columns: Ints, states: Floats) -> Floats:
    """A few whole numbers may also be a setting, or a coarse measurement, so those get a margin."""
    scores = np.empty((len(values), len(columns)))
    for n, column in enumerate(columns):
        count = 0
        for state in range(states.shape[1]):
            count += not np.isnan(states[n, state])
        low, high = states[n, 0], states[n, count - 1]
        margin = max(high - low, _SETPOINT_MARGIN * max(abs(low), abs(high)))
        coded = low >= 0 and high <= 8 and count <= 4
        for t in range(len(values)):
            x = values[t, column]
            nearest = abs(x - low)
            for state in range(count):
                nearest = min(nearest, abs(x - states[n, state]))
            if coded:
                scores[t, n] = _UNSEEN if nearest > 0.5 else 0.0 * x
            else:
                beyond = max(low - x, x - high)
                scores[t, n] = 0.0 if beyond <= 0 else min(beyond / margin, 1e100)
    return scores
