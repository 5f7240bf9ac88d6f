"""The `residual` detector: each invariant with fixed coefficients, on several time scales.

A tag that no equation predicts well would go unwatched, so each steady one is also compared with
its own usual level. Those checks know no physics, and only call the plant unfamiliar.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.contract import Check, Detector, Fit, Scores
from plantwatch.detectors.residual import scales
from plantwatch.detectors.residual.comparison import DEVIATION, EXPECTED, OBSERVED, Comparison
from plantwatch.detectors.residual.fitting import fit_equations
from plantwatch.detectors.residual.jumps import cold_jump, hold_jump, jumping_columns
from plantwatch.detectors.residual.lane_limits import smallest_offsets
from plantwatch.detectors.residual.learning import Rehearsal
from plantwatch.detectors.residual.setpoints import allow_for_setpoints, setpoint_gains
from plantwatch.detectors.residual.transients import calm, cold_motion
from plantwatch.detectors.resolution import cold_rounding, rounding_table, track_rounding
from plantwatch.detectors.training import Training
from plantwatch.errors import some_of
from plantwatch.invariants.equation import Equation, parse_equation, tag

_STEADY = 0.5  # a tag that wanders more than this has no usual level
_DRIFTING = 0.85  # of the slowest limit


class Residual(Detector):
    def __init__(self, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> None:
        self.checks, self._equations = _watched(parameters)
        self._arrays = arrays
        self._comparison = Comparison(self._equations, tags, arrays["gains"][1])
        self._scales = scales.Scales(arrays["lanes"])
        self._period = float(parameters["period"])
        self._jumping = jumping_columns(self._equations, tags)

    @classmethod
    def fit(cls, settings: Any, training: Training) -> Fit:
        profile, names = training.profile, np.array(training.tags)
        parameters = {
            "invariants": [
                [one.name, one.equation, one.description] for one in training.invariants
            ],
            "levels": names[profile.lively & (training.wander < _STEADY)].tolist(),
            "period": training.period,
        }
        equations = _watched(parameters)[1]
        arrays, by_fold = fit_equations(equations, training)
        comparison = Comparison(equations, training.tags, arrays["gains"][1])
        rehearsal = Rehearsal(comparison, by_fold, training, arrays.pop("floor"))
        arrays |= rehearsal.arrays | {
            "rounding": rounding_table(profile),
            "setpoints": setpoint_gains(training),
        }
        return Fit(parameters, arrays, rehearsal.scores())

    @classmethod
    def load(cls, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> Self:
        return cls(tags, parameters, arrays)

    def cold_state(self) -> Arrays:
        return {
            "terms": self._comparison.table.cold_memory(),
            "rounding": cold_rounding(self._arrays["rounding"].shape[1]),
            "motion": cold_motion(len(self.checks)),
            "setpoints": np.full(len(self._arrays["setpoints"]), np.nan),
            "jump": cold_jump(len(self._arrays["setpoints"])),
            **scales.cold_lanes(len(self.checks)),
        }

    def score(self, values: Floats, state: Arrays) -> Scores:
        arrays, values = self._arrays, np.ascontiguousarray(values)
        nodes = self._comparison.table.evaluate(values, state["terms"])
        steps = track_rounding(values, arrays["rounding"], state["rounding"])
        planes = self._comparison.compare(nodes, arrays["fit"], steps)
        deviations, expected, observed = planes[DEVIATION], planes[EXPECTED], planes[OBSERVED]
        calm(deviations, expected, arrays["transients"], state["motion"])
        allow_for_setpoints(
            deviations, values, arrays["setpoints"], self._period, state["setpoints"]
        )
        score = self._scales.score(deviations, state)
        hold_jump(score, deviations, values, self._jumping, self._period, state["jump"])
        return Scores(score, {"expected": expected.T, "observed": observed.T})

    def explain(self, check: int, row: int, values: Floats, scores: Scores) -> str:
        equation, description = self._equations[check], self.checks[check].description
        observed, expected = (scores.fields[name][row, check] for name in ("observed", "expected"))
        sudden = abs(observed - expected) * self._arrays["lanes"][0, check] >= 1
        lasting = "" if sudden else ", and has been off for some time"
        if equation.terms:
            seen = f"{equation.target} is {observed:.5g}, expected {expected:.5g}{lasting}"
            return f"{equation} is broken: {seen}. {description}".rstrip()
        return f"{equation.target} is {observed:.5g}, usually about {expected:.5g}{lasting}."

    def detectable_offsets(self) -> Iterable[tuple[int, str, float]]:
        offsets, gains = (
            smallest_offsets(self._arrays["lanes"]),
            iter(self._arrays["gains"][0]),
        )
        for check, equation in enumerate(self._equations):
            for name, gain in zip(equation.tags, gains, strict=False):
                if gain > 0:
                    yield check, name, offsets[check] / gain

    def health_faults(self, state: Arrays) -> Iterable[str]:
        near = np.flatnonzero(self._scales.slowest(state) > _DRIFTING)
        if names := [self.checks[check].name for check in near.tolist()]:
            yield f"drifting from what was trained: {some_of(names, 3)}; check the instruments"


def _watched(parameters: dict[str, Any]) -> tuple[list[Check], list[Equation]]:
    checks, equations = [], []
    for name, text, description in parameters["invariants"]:
        equations.append(equation := parse_equation(text))
        checks.append(Check(name, equation.tags, description, str(equation)))
    for name in parameters["levels"]:
        equations.append(Equation(tag(name), ()))
        checks.append(
            Check(f"{name} level", (name,), f"{name} keeps its usual level.", "", "unfamiliar")
        )
    return checks, equations
