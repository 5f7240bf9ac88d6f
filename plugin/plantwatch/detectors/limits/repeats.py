"""A signal that repeats its own recent past digit for digit, as a recording played back does.

Each run of five successive values leaves a fingerprint in a small table. A noisy signal almost
never finds its fingerprint already there. Tags that do so in training are not watched, and a
small change counts for little where values arrive more coarsely rounded than in training.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors.limits.guard import Guard
from plantwatch.detectors.training import Training

_CELLS = 2**17  # for all tags together, so that the running state stays small
_SLOTS = (64, 2048)
_HEADER = 6  # the last five values, and the count of repeats
_ROWS = 100_000
_FADE = 0.8
_DISTINCT = 40  # rounding steps in a change that counts in full
_MOST_IN_TRAINING = 6


class Repeats(Guard):
    name = "repeat"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = self.one_for_each_tag("does not repeat itself exactly", "violation")

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        profile = training.profile
        columns = np.flatnonzero(profile.lively)
        slots = np.array([np.clip(_CELLS // max(len(columns), 1), *_SLOTS)])
        trial = cls(
            training.tags, {"columns": columns, "slots": slots, "limits": np.ones(len(columns))}
        )
        state, most = trial.cold_state(), np.zeros(len(columns))
        for rows, _ in training.blocks():
            if rows.start < _ROWS:
                values = training.values[rows]
                scores = trial.score(values, np.zeros(values.T.shape), state)
                most = np.fmax(most, np.fmax.reduce(scores))
        kept = most <= _MOST_IN_TRAINING
        return {"columns": columns[kept], "slots": slots, "limits": 2 * most[kept] + 4}, []

    def cold_state(self) -> Floats:
        return np.zeros((len(self.columns), _HEADER + self.arrays["slots"][0]))

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        return _score(values, steps, self.columns, self.arrays["limits"], state).T

    def explain(self, check: int, row: Floats) -> str:
        return f"{self.tags[self.columns[check]]} is repeating its earlier values digit for digit."


@compiled
def _score(values: Floats, steps: Floats, columns: Ints, limits: Floats, state: Floats) -> Floats:
    scores = np.empty((len(columns), len(values)))
    slots = state.shape[1] - _HEADER
    for n, column in enumerate(columns):
        a, b, c, d, e = state[n, 0], state[n, 1], state[n, 2], state[n, 3], state[n, 4]
        count = state[n, 5]
        for t in range(len(values)):
            x = values[t, column]
            if x == x and x != e:
                a, b, c, d, e = b, c, d, e, x
                mark = a + 0.6180339887 * b + 0.3247179572 * c + 0.2207440846 * d + 0.1673039783 * e
                bits = np.float64(mark).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
                slot = _HEADER + (np.int64(bits >> np.uint64(32)) * slots >> 32)
                if state[n, slot] == mark:
                    weight = min(abs(e - d) / (_DISTINCT * steps[column, t]), 1.0)
                    count = (count + weight) * (_FADE + (1 - _FADE) * weight)
                else:
                    count = min(count, 2 * limits[n]) * _FADE if count > 1e-3 else 0.0
                state[n, slot] = mark
            elif x == x:
                count *= 0.98 * (count > 1e-3)
            scores[n, t] = count / limits[n] + 0.0 * x
        state[n, 0], state[n, 1], state[n, 2], state[n, 3], state[n, 4] = a, b, c, d, e
        state[n, 5] = count
    return scores
