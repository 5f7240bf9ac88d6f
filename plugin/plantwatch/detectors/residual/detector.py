"""The `residual` detector: each invariant with fixed coefficients, on several time scales.

    deviation = observed - expected, less the slack

The slack is what coarser rounding than in training could explain, plus part of whatever the
expected value owes to terms outside their training range: there a fit is only a guess.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors import scales
from plantwatch.detectors.contract import Check, Detector, Fit, Scores
from plantwatch.detectors.residual.fitting import fit_equations
from plantwatch.detectors.resolution import cold_rounding, rounding_table, track_rounding
from plantwatch.detectors.training import Training
from plantwatch.invariants.equation import Equation, over, parse_equation, tag
from plantwatch.invariants.terms import TermTable
from plantwatch.progress import progress

EXTRAPOLATION = 0.5
FOREIGN = 0.0
STEADY = 0.5
NOISE = True


def _watched(parameters: dict[str, Any]) -> tuple[list[Check], list[Equation]]:
    """The invariants, then each steady tag against its mean, then each tag's changes against theirs."""
    checks, equations = [], []
    for name, text, description in parameters["invariants"]:
        equations.append(equation := parse_equation(text))
        checks.append(Check(name, equation.tags, description, str(equation)))
    for name in parameters["levels"]:
        equations.append(Equation(tag(name), ()))
        checks.append(
            Check(f"{name} level", (name,), f"{name} keeps its usual level.", "", "unfamiliar")
        )
    for name in parameters["noises"]:
        equations.append(Equation(over("d", tag(name), 1), ()))
        checks.append(Check(f"{name} motion", (name,), f"{name} moves as usual.", "", "unfamiliar"))
    return checks, equations


class Residual(Detector):
    def __init__(self, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> None:
        self._arrays = arrays
        self.checks, self._equations = _watched(parameters)
        equations = self._equations
        self._table = TermTable([t for one in equations for t in (one.target, *one.terms)], tags)
        self._terms = np.cumsum([0, *(len(one.terms) + 1 for one in equations)])
        columns = {name: column for column, name in enumerate(tags)}
        self._tags = np.array([columns[name] for one in equations for name in one.tags], np.int64)
        self._tag_starts = np.cumsum([0, *(len(one.tags) for one in equations)])
        self._width = len(tags)

    @classmethod
    def fit(cls, settings: Any, training: Training) -> Fit:
        profile, names = training.profile, np.array(training.tags)
        moving = profile.lively
        parameters = {
            "invariants": [
                [one.name, one.equation, one.description] for one in training.invariants
            ],
            "levels": names[moving & (training.wander < STEADY)].tolist(),
            "noises": names[moving & NOISE].tolist(),
        }
        arrays, by_fold = fit_equations(_watched(parameters)[1], training)
        arrays["rounding"] = rounding_table(profile)
        detector = cls(training.tags, parameters, arrays)
        scale, size, drift, arrays["agility"] = arrays.pop("spread")
        held_out = detector._held_out(training, by_fold, "Setting residual limits")
        arrays["lanes"] = scales.fit_lanes(held_out, len(training.values), scale, size, drift)

        def scores() -> Iterator[tuple[int, Floats]]:
            for row, restart, deviations in detector._held_out(training, by_fold, "Calibrating"):
                if restart:
                    lanes = scales.cold_lanes(len(detector.checks))
                yield row, scales.score_lanes(deviations, arrays["lanes"], lanes)

        return Fit(parameters, arrays, scores())

    def _held_out(
        self, training: Training, by_fold: Floats, task: str
    ) -> Iterator[tuple[int, bool, Floats]]:
        """Deviations over the history, each fold with the fit of the others."""
        starts = set(training.starts.tolist())
        with progress(task, len(training.values)) as advance:
            for rows, nodes in training.evaluate(self._table):
                fold = training.fold_of(rows.start)
                if rows.start in starts:
                    last = np.full(len(self.checks), np.nan)
                steps = np.zeros((self._width, nodes.shape[1]))
                yield (
                    rows.start,
                    rows.start in starts,
                    self._compare(nodes, by_fold[fold], steps, last)[0],
                )
                advance(nodes.shape[1])

    @classmethod
    def load(cls, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> Self:
        return cls(tags, parameters, arrays)

    def cold_state(self) -> Arrays:
        return {
            "terms": self._table.cold_memory(),
            "lanes": scales.cold_lanes(len(self.checks)),
            "expected": np.full(len(self.checks), np.nan),
            "rounding": cold_rounding(self._width),
        }

    def score(self, values: Floats, state: Arrays) -> Scores:
        values = np.ascontiguousarray(values)
        nodes = self._table.evaluate(values, state["terms"])
        steps = track_rounding(values, self._arrays["rounding"], state["rounding"])
        deviations, expected, observed = self._compare(
            nodes, self._arrays["fit"], steps, state["expected"]
        )
        score = scales.score_lanes(deviations, self._arrays["lanes"], state["lanes"])
        return Scores(score, {"expected": expected.T, "observed": observed.T})

    def _compare(
        self, nodes: Floats, fit: Floats, steps: Floats, last: Floats
    ) -> tuple[Floats, Floats, Floats]:
        rounding = (self._tag_starts, self._tags, self._arrays["gains"][1])
        return _compare(
            nodes,
            self._terms,
            self._table.index,
            fit,
            steps,
            *rounding,
            EXTRAPOLATION,
            FOREIGN,
            self._arrays["agility"],
            last,
        )

    def explain(self, check: int, row: int, values: Floats, scores: Scores) -> str:
        equation = self._equations[check]
        observed, expected = (scores.fields[name][row, check] for name in ("observed", "expected"))
        plain = abs(observed - expected) * self._arrays["lanes"][0, check] >= 1
        return (
            f"{equation} is broken: {equation.target} is {observed:.5g}, expected {expected:.5g}"
            f"{'' if plain else ', and has been off for some time'}. {self.checks[check].description}"
        ).rstrip()

    def detectable_offsets(self) -> Iterable[tuple[int, str, float]]:
        offsets = scales.smallest_offsets(self._arrays["lanes"])
        for check, equation in enumerate(self._equations):
            gains = self._arrays["gains"][0, self._tag_starts[check] :]
            for name, gain in zip(equation.tags, gains, strict=False):
                if gain > 0:
                    yield check, name, offsets[check] / gain


@compiled
def _compare(
    nodes: Floats,
    starts: Ints,
    index: Ints,
    fit: Floats,
    steps: Floats,
    tag_starts: Ints,
    tags: Ints,
    gains: Floats,
    extrapolation: float,
    foreign: float,
    agility: Floats,
    last: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Deviation, expected and observed, each checks by rows.

    `fit` has a coefficient, a low and a high for each term; a target's place holds the intercept.
    """
    checks, rows = len(starts) - 1, nodes.shape[1]
    deviations, expected = np.empty((checks, rows)), np.empty((checks, rows))
    observed = np.empty((checks, rows))
    for check in range(checks):
        target = index[starts[check]]
        reach = fit[2, starts[check]] - fit[1, starts[check]]
        for t in range(rows):
            expected[check, t], deviations[check, t] = fit[0, starts[check]], 0.0
        for entry in range(starts[check] + 1, starts[check + 1]):
            node, beta, low, high = index[entry], fit[0, entry], fit[1, entry], fit[2, entry]
            doubt = extrapolation * abs(beta) + foreign * reach / max(high - low, 1e-100)
            for t in range(rows):
                x = nodes[node, t]
                expected[check, t] += beta * x
                deviations[check, t] += doubt * max(low - x, x - high, 0.0)
        for entry in range(tag_starts[check], tag_starts[check + 1]):
            tag, half = tags[entry], gains[entry] / 2
            for t in range(rows):
                deviations[check, t] += half * steps[tag, t]
        for t in range(rows):
            observed[check, t] = nodes[target, t]
            residual, slack = nodes[target, t] - expected[check, t], deviations[check, t]
            deviations[check, t] = residual - min(max(residual, -slack), slack)
        if agility[check]:
            for t in range(rows):
                motion = agility[check] * (
                    expected[check, t] - (expected[check, t - 1] if t else last[check])
                )
                deviations[check, t] /= np.sqrt(1 + motion * motion)
            last[check] = expected[check, rows - 1]
    return deviations, expected, observed
