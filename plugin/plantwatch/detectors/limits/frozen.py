"""A signal that stops moving for far longer than it ever did in training.

Values at which a tag rests in normal operation, such as the flow of a stopped pump or the end of a
valve's travel, do not count. Limits are learned for several rounding steps, since a coarsely
rounded signal rests longer.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors.contract import Check
from plantwatch.detectors.limits.guard import Guard, without_each
from plantwatch.detectors.training import Training

_BANDS = np.array([0, 1 / 16, 1 / 2, 4])  # rounding steps, in a tag's mean changes
_RESTS = 4
_ROWS = 20_000
PATIENCE = 2.0
EXTRA = 3.0


class Frozen(Guard):
    name = "frozen"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = [
            Check(f"{tag} frozen", (tag,), f"{tag} keeps moving.")
            for tag in (tags[column] for column in self.columns)
        ]

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        profile = training.profile
        columns = np.flatnonzero(profile.lively)
        thinned = training.values[:: len(training.values) // _ROWS + 1]
        rests = np.array([_rests(thinned[:, column]) for column in columns]).reshape(-1, _RESTS)
        rests = np.column_stack(
            [rests, profile.low[columns], profile.high[columns], np.zeros(len(columns))]
        )
        bands = np.outer(profile.movement[columns], _BANDS)
        longest = np.array(
            [
                _longest_rests(training.values[a:b], columns, rests, bands)
                for a, b in pairwise(training.fold_edges())
            ]
        )
        whole, *folds = (
            PATIENCE * part + EXTRA
            for part in (longest.max(axis=0), *without_each(longest, np.maximum))
        )
        arrays = {"columns": columns, "rests": rests, "bands": bands, "limits": whole}
        return arrays, [{"limits": limits} for limits in folds]

    def cold_state(self) -> Floats:
        return np.array([[np.nan], [0.0]]).repeat(len(self.columns), axis=1)

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        rests, bands, limits = (self.arrays[name] for name in ("rests", "bands", "limits"))
        return _score(values, steps, self.columns, rests, bands, limits, state)

    def explain(self, check: int, row: Floats) -> str:
        column = self.columns[check]
        longest = (self.arrays["limits"][check, 0] - EXTRA) / PATIENCE + 1
        return (
            f"{self.tags[column]} is frozen at {row[column]:.5g}; in training it never held a "
            f"value for more than {longest:.0f} step{'' if longest == 1 else 's'}."
        )


def _rests(series: Floats) -> Floats:
    """The few values that each take up a large share of the rows, and far more than is usual."""
    found, counts = np.unique(series[~np.isnan(series)], return_counts=True)
    rests = np.full(_RESTS, np.nan)
    if len(found):
        top = np.argsort(-counts)[:_RESTS]
        top = top[counts[top] > max(0.02 * len(series), 20 * np.median(counts))]
        rests[: len(top)] = found[top]
    return rests


@compiled
def _resting(x: float, rests: Floats, n: int, tolerance: float) -> bool:
    found = False
    for place in range(rests.shape[1]):
        found |= abs(x - rests[n, place]) <= tolerance + 1e-6 * abs(x)
    return found


@compiled
def _longest_rests(values: Floats, columns: Ints, rests: Floats, bands: Floats) -> Floats:
    """Checks by bands: the most steps in a row that stayed within a band of their first."""
    longest, runs = np.zeros(bands.shape), np.zeros(bands.shape)
    anchors = np.full(bands.shape, np.nan)
    for t in range(len(values)):
        for n, column in enumerate(columns):
            x = values[t, column]
            for band in range(bands.shape[1]):
                if abs(x - anchors[n, band]) <= bands[n, band]:
                    runs[n, band] += 1
                    if runs[n, band] > longest[n, band] and not _resting(x, rests, n, 0.0):
                        longest[n, band] = runs[n, band]
                else:
                    anchors[n, band], runs[n, band] = x, 0
    return longest


@compiled
def _score(
    values: Floats,
    steps: Floats,
    columns: Ints,
    rests: Floats,
    bands: Floats,
    limits: Floats,
    state: Floats,
) -> Floats:
    scores = np.zeros((len(values), len(columns)))
    for t in range(len(values)):
        for n, column in enumerate(columns):
            x = values[t, column]
            if x != state[0, n]:
                state[0, n], state[1, n], scores[t, n] = x, 0, 0.0 * x
                continue
            state[1, n] += 1
            step = steps[column, t]
            if state[1, n] > 1 and not _resting(x, rests, n, step / 2):
                for band in range(bands.shape[1]):
                    if step <= bands[n, band]:
                        scores[t, n] = state[1, n] / limits[n, band]
                        break
    return scores
