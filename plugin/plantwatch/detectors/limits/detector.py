"""The `limits` detector: what each tag may do by itself, and when states switch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.contract import Detector, Fit, Scores
from plantwatch.detectors.limits.frozen import Frozen
from plantwatch.detectors.limits.guard import Guard
from plantwatch.detectors.limits.ranges import Ranges, States
from plantwatch.detectors.limits.rates import Rates
from plantwatch.detectors.limits.repeats import Repeats
from plantwatch.detectors.limits.rules import Rules
from plantwatch.detectors.resolution import cold_rounding, rounding_table, track_rounding
from plantwatch.detectors.training import Training
from plantwatch.progress import progress, track
from plantwatch.store import under

GUARDS: tuple[type[Guard], ...] = (Ranges, States, Rates, Frozen, Repeats, Rules)


class Limits(Detector):
    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        self._rounding = arrays["rounding"]
        guards = (kind(tags, under(f"{kind.name}/", arrays)) for kind in GUARDS)
        self._guards = [guard for guard in guards if guard.checks]
        self._owners = [(guard, n) for guard in self._guards for n in range(len(guard.checks))]
        self.checks = [guard.checks[n] for guard, n in self._owners]

    @classmethod
    def fit(cls, settings: Any, training: Training) -> Fit:
        arrays: Arrays = {"rounding": rounding_table(training.profile)}
        by_fold: list[Arrays] = [{} for _ in training.fold_edges()[1:]]
        for kind in track(GUARDS, "Learning limits"):
            whole, folds = kind.fit(training)
            for target, part in zip((arrays, *by_fold), (whole, *folds), strict=False):
                target |= {f"{kind.name}/{key}": array for key, array in part.items()}

        def held_out() -> Iterator[tuple[int, Floats]]:
            detectors = [cls(training.tags, arrays | fold) for fold in by_fold]
            with progress("Calibrating limits", len(training.values)) as advance:
                for rows, restart in training.blocks():
                    detector = detectors[training.fold_of(rows.start)]
                    if restart:
                        state = detector.cold_state()
                    yield rows.start, detector.score(training.values[rows], state).score
                    advance(rows.stop - rows.start)

        return Fit({}, arrays, held_out())

    @classmethod
    def load(cls, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> Self:
        return cls(tags, arrays)

    def cold_state(self) -> Arrays:
        state = {guard.name: guard.cold_state() for guard in self._guards}
        return state | {"rounding": cold_rounding(self._rounding.shape[1])}

    def score(self, values: Floats, state: Arrays) -> Scores:
        values = np.ascontiguousarray(values)
        steps = track_rounding(values, self._rounding, state["rounding"])
        parts = [guard.score(values, steps, state[guard.name]) for guard in self._guards]
        return Scores(np.concatenate([values[:, :0], *parts], axis=1))

    def explain(self, check: int, row: int, values: Floats, scores: Scores) -> str:
        guard, own = self._owners[check]
        return guard.explain(own, values[row])

    def detectable_offsets(self) -> Iterable[tuple[int, str, float]]:
        first = 0
        for guard in self._guards:
            for n, offset in enumerate(guard.detectable_offsets()):
                yield first + n, guard.checks[n].tags[0], offset
            first += len(guard.checks)
