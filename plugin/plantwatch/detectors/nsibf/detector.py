"""Neural system identification and Bayesian filtering (Feng and Tian, KDD 2021).

Networks learn the plant as a state-space model. An unscented Kalman filter tracks its state, and
each measurement x is scored, before it corrects the state, by the Mahalanobis distance

    sqrt((x - expected)' S^-1 (x - expected))

One check takes the latest distance, and the others its mean over trailing steps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.blas import one_thread
from plantwatch.detectors.contract import Check, Detector, Fit, Scores
from plantwatch.detectors.nsibf.search import search
from plantwatch.detectors.nsibf.settings import NsibfSettings, Score
from plantwatch.detectors.nsibf.system import System
from plantwatch.detectors.training import BLOCK_ROWS, Training
from plantwatch.progress import track
from plantwatch.tails import FOLDS

_POOLED_STEPS = (1, 4, 16)
_QUANTILE = 0.995  # of held-out scores: a check's own limit
_CEILING = 3.0  # times the limit, on a distance in a pool, so that an alarm ends soon
_PROBE = 1e4  # deviations: so large an offset that the noise beside it does not count


@dataclass(frozen=True)
class _Scores(Scores):
    expected: Floats = field(kw_only=True)
    """Rows by the plant's tags."""


class Nsibf(Detector):
    def __init__(self, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> None:
        self.system = System.from_arrays(arrays)
        self._tags, self._limits = tags, arrays["limits"]
        self._score: Score = parameters["score"]
        self._sensors = self.system.features.columns[: self.system.features.sensors]
        self._pools = _pools(self.system)
        self._offsets = arrays["offsets"]
        # No check needs any one tag, so none names tags; suspects come from `Scores.blame`.
        self.checks = [
            Check(f"{self._score}-{n}", (), f"Sensors follow the learnt dynamics over {_span(n)}.")
            for n in self._pools * self.system.windows.stack
        ]

    @classmethod
    def fit(cls, settings: NsibfSettings, training: Training) -> Fit:
        found, notes = search(settings, training)
        system, pools = found.system, _pools(found.system)
        runs = [
            (stretch, *_distances(unseen, training.values[stretch], settings.score))
            for unseen, stretch in track(found.trials, "Filtering held-out rows")
        ]
        ceiling = _CEILING * _limit(np.concatenate([distance for _, _, distance in runs]))
        pooled = [_pool(run[2], pools, ceiling, np.full(pools[-1], np.nan)) for run in runs]
        limits = np.array([_limit(column) for column in np.concatenate(pooled).T])
        held_out = [
            (stretch.start + int(rows[0]), np.repeat(means / limits, system.windows.stack, axis=0))
            for (stretch, rows, _), means in zip(runs, pooled, strict=True)
        ]
        held_out = [(row, scores[: len(training.values) - row]) for row, scores in held_out]
        columns, sensors = system.features.columns, system.features.sensors
        actuators = len(set(columns[sensors:].tolist()))
        notes.append(f"Sensors: {sensors}. Actuators: {actuators}.")
        probed = [stretch for _, stretch in found.trials[:: max(len(runs) // FOLDS, 1)]]
        units = [_unit_offsets(system, training.values[stretch]) for stretch in probed]
        offsets = limits[0] * np.median(units, axis=0)
        arrays = system.arrays() | {"limits": limits, "offsets": offsets}
        return Fit({"score": settings.score}, arrays, held_out, notes)

    @classmethod
    def load(cls, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> Self:
        return cls(tags, parameters, arrays)

    def cold_state(self) -> Arrays:
        return self.system.cold_state() | {
            "distances": np.full(self._pools[-1], np.nan),
            "latest": np.full((1, 1 + len(self.checks) + 2 * len(self._sensors)), np.nan),
        }

    def score(self, values: Floats, state: Arrays) -> Scores:
        features, checks = self.system.features, len(self.checks)
        with one_thread():
            found = self.system.run(values, state, self._score)
        means = _pool(found.distance, self._pools, _CEILING * self._limits[0], state["distances"])
        expected = found.expected * features.scale[: features.sensors]
        expected += features.centre[: features.sensors]
        shares = found.shares + 1e-300
        shares /= shares.sum(axis=1, keepdims=True)
        # A stack's result stands until the next stack ends.
        results = np.hstack([found.distance[:, None], means / self._limits, expected, shares])
        results = np.concatenate([state["latest"], results])
        state["latest"][:] = results[-1]
        results = results[np.searchsorted(found.rows, np.arange(len(values)), side="right")]
        results[np.isnan(results[:, 0]) | np.isnan(values[:, self._sensors]).all(axis=1)] = np.nan
        by_tag = np.zeros((2, *values.shape))
        by_tag[:, :, self._sensors] = np.split(results[:, 1 + checks :], 2, axis=1)
        fields = {"distance": results[:, [0] * checks]}
        return _Scores(results[:, 1 : 1 + checks], fields, by_tag[1], expected=by_tag[0])

    def explain(self, check: int, row: int, values: Floats, scores: Scores) -> str:
        span = _span(self._pools[check] * self.system.windows.stack)
        text = (
            f"Over {span}, the sensors are at {scores.score[row, check]:.2g} times their "
            "limit of distance from the learnt dynamics"
        )
        if isinstance(scores, _Scores) and scores.blame is not None:
            tag = int(np.nan_to_num(scores.blame[row]).argmax())
            text += (
                f"; {self._tags[tag]} carries {scores.blame[row, tag]:.0%} of it, reading "
                f"{values[row, tag]:.5g} where {scores.expected[row, tag]:.5g} was expected"
            )
        return f"{text}."

    def detectable_offsets(self) -> Iterator[tuple[int, str, float]]:
        """As the offset begins: the filter may follow it afterwards."""
        for column, offset in zip(self._sensors, self._offsets.tolist(), strict=True):
            if self._score == "filter" and offset > 0:
                yield 0, self._tags[column], offset


def _span(steps: int) -> str:
    return "the latest step" if steps == 1 else f"the last {steps} steps"


def _pools(system: System) -> Ints:
    """How many measurements each check averages."""
    return np.unique(np.maximum(np.array(_POOLED_STEPS) // system.windows.stack, 1))


def _limit(scores: Floats) -> float:
    known = scores[~np.isnan(scores)]
    return max(float(np.quantile(known, _QUANTILE)), 1e-3) if len(known) else 1.0


def _distances(system: System, values: Floats, score: Score) -> tuple[Ints, Floats]:
    """The last row and the distance of each measurement in a stretch, from a cold start."""
    state, firsts = system.cold_state(), range(0, len(values), BLOCK_ROWS)
    found = (system.run(values[first : first + BLOCK_ROWS], state, score) for first in firsts)
    distances = np.concatenate([block.distance for block in found])
    return np.arange(system.windows.reach, len(values), system.windows.stack), distances


def _unit_offsets(system: System, values: Floats) -> Floats:
    """By sensor: the sudden offset that gives a distance of 1, at the end of these normal rows."""
    features, stack, state = system.features, system.windows.stack, system.cold_state()
    before, last = np.split(values[-1 - system.windows.reach :], [-stack])
    system.run(before, state)
    offsets = _PROBE * features.scale[: features.sensors]
    for sensor, column in enumerate(features.columns[: features.sensors]):
        moved = last.copy()
        moved[:, column] = features.centre[sensor] + offsets[sensor]
        copy = {name: array.copy() for name, array in state.items()}
        offsets[sensor] /= system.run(moved, copy).distance[0]
    return offsets


@compiled
def _pool(distances: Floats, pools: Ints, ceiling: float, recent: Floats) -> Floats:
    """Trailing means, where most of a pool is known. `recent` is newest first."""
    means = np.full((len(distances), len(pools)), np.nan)
    for t in range(len(distances)):
        for age in range(len(recent) - 1, 0, -1):
            recent[age] = recent[age - 1]
        recent[0] = means[t, 0] = distances[t]
        for check in range(1, len(pools)):
            total, count = 0.0, 0
            for age in range(pools[check]):
                if not np.isnan(recent[age]):
                    total += min(recent[age], ceiling)
                    count += 1
            if 2 * count > pools[check]:
                means[t, check] = total / count
    return means
