"""A signal that stops moving for far longer than it ever did in training.

Zero and the ends of its range do not count: pumps stop and valves open fully.
A few other very common values get a limit of their own. Limits are learned for several rounding
steps, since a coarsely rounded signal rests longer.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, at, compiled
from plantwatch.detectors.limits.guard import Guard, without_each
from plantwatch.detectors.training import Training

_BANDS = np.array([0, 1 / 256, 1 / 32, 1 / 4, 4])  # rounding steps, in a tag's mean changes
_ENDS, _COMMON = 3, 4  # places in a tag's row of rests
_AT_AN_END = 0.002  # of the range
_FEW = 0.9  # of the rows, on the common values
_ROWS = 5_000
_PATIENCE = np.array([2.0, 3.0])[:, None]  # times the longest rest: at other values, at common ones
_GRACE = 3.0  # steps


class Frozen(Guard):
    name = "frozen"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = self.one_for_each_tag("keeps moving", "violation")

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        profile = training.profile
        columns = np.flatnonzero(profile.lively)
        thinned = training.values[training.thinned(_ROWS)]
        rests = np.zeros((len(columns), _ENDS + _COMMON))
        rests[:, 1], rests[:, 2] = profile.low[columns], profile.high[columns]
        for row, column in zip(rests, columns, strict=True):
            row[_ENDS:] = common = _common_values(thinned[:, column])
            for end in (1, 2):  # noise may carry a signal just past its stop
                near = common[np.abs(common - row[end]) < _AT_AN_END * (row[2] - row[1])]
                row[end] = near[0] if len(near) else row[end]
        bands = np.outer(profile.movement[columns], _BANDS)
        parts = training.fold_values()
        runs = np.full((2, *bands.shape), np.nan)
        longest = np.array([_longest_rests(part, columns, rests, bands, runs) for part in parts])
        # A tag that is nearly always on one of a few values may come to rest on the next.
        few = (thinned[:, columns, None] == rests[:, _ENDS:]).any(axis=2).mean(axis=0) > _FEW
        longest[:, few, 0] = longest[:, few, 1]
        whole, *folds = (
            _PATIENCE * part + _GRACE
            for part in (longest.max(axis=0), *without_each(longest, np.maximum))
        )
        arrays = {"columns": columns, "rests": rests, "bands": bands, "limits": whole}
        return arrays, [{"limits": limits} for limits in folds]

    def cold_state(self) -> Floats:
        """By check: the last value, and how many steps have repeated it."""
        return np.array([[np.nan], [0.0]]).repeat(len(self.columns), axis=1)

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        rests, bands, limits = self.arrays["rests"], self.arrays["bands"], self.arrays["limits"]
        return _score(values, steps, self.columns, rests, bands, limits, state)

    def explain(self, check: int, row: Floats) -> str:
        column = self.columns[check]
        return f"{self.tags[column]} is frozen at {row[column]:.5g}, far longer than in training."


def _common_values(series: Floats) -> Floats:
    """The few values that each take up a large share of the rows, padded with NaN."""
    found, counts = np.unique(series[~np.isnan(series)], return_counts=True)
    top = np.argsort(-counts)[:_COMMON]
    common = found[top[counts[top] > 0.02 * len(series)]]
    return np.pad(common, (0, _COMMON - len(common)), constant_values=np.nan)


@compiled
def _kind(x: float, rests: Floats, n: int, tolerance: float) -> int:
    """-1 at zero or an end of the range, 1 at a common value, else 0."""
    for place in range(rests.shape[1]):
        if abs(x - rests[n, place]) <= tolerance + 1e-7 * abs(x):
            return -1 if place < _ENDS else 1
    return 0


@compiled
def _longest_rests(
    values: Floats, columns: Ints, rests: Floats, bands: Floats, state: Floats
) -> Floats:
    """Checks by kinds by bands: the most steps that stayed within a band of their first."""
    longest = np.zeros((len(columns), 2, len(_BANDS)))
    runs, anchors = state[0], state[1]
    for t in range(len(values)):
        for n in range(len(columns)):
            x = values[t, at(columns[n])]
            for band in range(len(_BANDS)):
                still = abs(x - anchors[n, band]) <= bands[n, band]
                runs[n, band] = runs[n, band] + 1 if still else 0.0
                anchors[n, band] = anchors[n, band] if still else x
                if runs[n, band] > longest[n, 0, band]:
                    kind = _kind(x, rests, n, 0.0)
                    if kind >= 0:
                        longest[n, kind, band] = max(longest[n, kind, band], runs[n, band])
                        longest[n, 1, band] = max(longest[n, 1, band], runs[n, band])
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
        for n in range(len(columns)):
            x = values[t, at(columns[n])]
            if x != state[0, n]:
                state[0, n], state[1, n], scores[t, n] = x, 0, 0.0 * x
                continue
            state[1, n] += 1
            if state[1, n] == 1:
                continue
            step = steps[columns[n], t]
            kind = _kind(x, rests, n, step / 2)
            kind = 1 if kind == 0 and step > 0 else kind  # rounding merges values
            for band in range(len(_BANDS) if kind >= 0 else 0):
                if step <= bands[n, band]:
                    scores[t, n] = state[1, n] / limits[n, kind, band]
                    break
    return scores
