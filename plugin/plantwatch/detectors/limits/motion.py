"""A tag that sits, or moves, unlike in training, on any time scale."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np

from plantwatch.arrays import Arrays, Bools, Floats, Ints, compiled
from plantwatch.detectors import scales
from plantwatch.detectors.contract import Check
from plantwatch.detectors.limits.guard import Guard
from plantwatch.detectors.training import Training
from plantwatch.profile import Profile

_ROWS = 20_000


class _Motion(Guard):
    differenced: ClassVar[bool]
    promise: ClassVar[str]

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = [
            Check(f"{tag} {self.name}", (tag,), f"{tag} {self.promise}.", "", "unfamiliar")
            for tag in (tags[column] for column in self.columns)
        ]

    @staticmethod
    def suits(training: Training) -> Bools:
        profile: Profile = training.profile
        return ~profile.discrete & (profile.changing > 0.05)

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        columns = np.flatnonzero(cls.suits(training))
        centre = training.profile.mean[columns] * (not cls.differenced)
        steps = np.zeros((len(training.tags), len(training.values[:512])))

        def deviations() -> Iterator[tuple[int, bool, Floats]]:
            for rows, restart in training.blocks():
                if restart:
                    last = np.full(len(columns), np.nan)
                block = training.values[rows]
                yield (
                    rows.start,
                    restart,
                    _deviate(block, steps, columns, centre, cls.differenced, last),
                )

        sums = np.zeros((3, len(columns)))
        for _, _, block in deviations():
            size = np.nan_to_num(np.abs(block))
            sums += [(block == block).sum(axis=1), (size * size).sum(axis=1), size.sum(axis=1)]
        squares, size = sums[1:] / np.maximum(sums[0], 1)
        scale = np.maximum(np.sqrt(squares), training.profile.resolution[columns] / 2)
        lanes = scales.fit_lanes(deviations(), len(training.values), scale, size)
        return {"columns": columns, "centre": centre, "lanes": lanes}, []

    def cold_state(self) -> Floats:
        last = np.full((1, len(self.columns)), np.nan)
        return np.vstack([last, scales.cold_lanes(len(self.columns))])

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        centre = self.arrays["centre"]
        deviations = _deviate(values, steps, self.columns, centre, self.differenced, state[0])
        return scales.score_lanes(deviations, self.arrays["lanes"], state[1:])


STEADY = 0.5


class Levels(_Motion):
    name = "level"
    differenced = False
    promise = "stays around its usual level"

    @staticmethod
    def suits(training: Training) -> Bools:
        """Only a tag whose mean is alike in every fold has a usual level."""
        parts = (training.values[a:b] for a, b in pairwise(training.fold_edges()))
        thinned = [part[:: len(part) // _ROWS + 1] for part in parts]
        with np.errstate(all="ignore"):
            means = [np.nansum(part, axis=0) / (part == part).sum(axis=0) for part in thinned]
            steady: Bools = np.std(means, axis=0) < STEADY * training.profile.deviation
        return steady & _Motion.suits(training)

    def explain(self, check: int, row: Floats) -> str:
        column = self.columns[check]
        return (
            f"{self.tags[column]} is {row[column]:.5g}, and has been further from its usual "
            f"{self.arrays['centre'][check]:.5g} than ever in training."
        )

    def detectable_offsets(self) -> Iterable[float]:
        return list(scales.smallest_offsets(self.arrays["lanes"]))


class Rates(_Motion):
    name = "rate"
    differenced = True
    promise = "changes no faster than in training"

    def explain(self, check: int, row: Floats) -> str:
        column = self.columns[check]
        return (
            f"{self.tags[column]} is {row[column]:.5g}, and changing faster than ever in training."
        )


@compiled
def _deviate(
    values: Floats, steps: Floats, columns: Ints, centre: Floats, differenced: bool, last: Floats
) -> Floats:
    deviations = np.empty((len(columns), len(values)))
    for n, column in enumerate(columns):
        for t in range(len(values)):
            x = values[t, column]
            deviation = x - (last[n] if differenced else centre[n])
            slack = steps[column, t] * (1.0 if differenced else 0.5)
            last[n] = x
            deviations[n, t] = deviation - min(max(deviation, -slack), slack)
    return deviations
