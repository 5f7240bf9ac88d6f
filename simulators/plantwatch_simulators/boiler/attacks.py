"""The boiler scenarios AP01 to AP22 of HAI's manual.

Durations follow the published attacks. The manual gives no sizes: a setpoint moves by a share of
the range that operators use, and an output by a few times its valve's stiction.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.durations import rough_duration
from plantwatch.errors import PlantwatchError, counted
from plantwatch_simulators.boiler.process import FLOW, HEAT, LEVEL, NOISE, PRESSURE, SENSOR
from plantwatch_simulators.boiler.tags import COLUMN, TAGS
from plantwatch_simulators.synthetic import Attack

SHORTEST_SLOT = 2400  # seconds for an attack, and for the plant to settle after it

# The points that can be pushed, in the order of `run_boiler`, with the smallest and largest push.
_POINTS = (
    ("P1_B2016", 0.04, 0.2),
    ("P1_B3004", 10.0, 60.0),
    ("P1_B3005", 20.0, 120.0),
    ("P1_B4002", 0.8, 1.5),
    ("P1_PCV01D", 3.0, 12.0),
    ("P1_LCV01D", 2.0, 8.0),
    ("P1_FCV03D", 2.0, 8.0),
    ("P1_FCV01D", 4.0, 15.0),
)
_OUTPUT = 4
Shape = Literal["trapezoid", "step", "bursts", "creep"]


@dataclass(frozen=True)
class Scenario:
    point: int
    shape: Shape
    concealed: tuple[str, ...] = ()
    replayed: bool = False
    """Concealed sensors repeat their recent past, rather than stay at their last value."""


SCENARIOS = {
    "AP01": Scenario(PRESSURE, "trapezoid"),
    "AP02": Scenario(PRESSURE, "trapezoid", ("P1_PIT01",)),
    "AP03": Scenario(PRESSURE, "trapezoid", ("P1_PIT01", "P1_FT01Z")),
    "AP04": Scenario(_OUTPUT + PRESSURE, "step"),
    "AP05": Scenario(_OUTPUT + PRESSURE, "step", ("P1_PIT01",)),
    "AP06": Scenario(PRESSURE, "bursts"),
    "AP07": Scenario(_OUTPUT + PRESSURE, "bursts"),
    "AP08": Scenario(FLOW, "trapezoid"),
    "AP09": Scenario(FLOW, "trapezoid", ("P1_FT03Z",)),
    "AP10": Scenario(FLOW, "trapezoid", ("P1_FT03Z", "P1_LIT01")),
    "AP11": Scenario(_OUTPUT + FLOW, "trapezoid"),
    "AP12": Scenario(_OUTPUT + FLOW, "step", ("P1_FT03Z",)),
    "AP13": Scenario(_OUTPUT + FLOW, "bursts"),
    "AP14": Scenario(LEVEL, "trapezoid"),
    "AP15": Scenario(LEVEL, "trapezoid", ("P1_LIT01",), replayed=True),
    "AP16": Scenario(_OUTPUT + LEVEL, "step"),
    "AP17": Scenario(_OUTPUT + LEVEL, "step", ("P1_LIT01",), replayed=True),
    "AP18": Scenario(_OUTPUT + LEVEL, "bursts"),
    "AP19": Scenario(_OUTPUT + HEAT, "step"),
    "AP20": Scenario(_OUTPUT + HEAT, "step", ("P1_TIT01",), replayed=True),
    "AP21": Scenario(_OUTPUT + HEAT, "bursts"),
    "AP22": Scenario(HEAT, "creep"),
}


def plan_attacks(
    pushes: Floats, first: int, names: list[str], random: np.random.Generator
) -> list[slice]:
    """Give each named scenario its own stretch of `pushes` after `first`, and return its rows."""
    slot = (len(pushes) - first) // max(len(names), 1)
    if names and slot < SHORTEST_SLOT:
        needed = rough_duration(len(names) * SHORTEST_SLOT)
        raise PlantwatchError(
            f"{counted(len(names), 'attack needs', 'attacks need')} a run of {needed}; "
            "ask for fewer, or for a longer run"
        )
    spans = []
    for number, name in enumerate(names):
        scenario = SCENARIOS[name]
        length = int(np.clip(random.lognormal(np.log(140), 0.55), 40, 540))
        if scenario.shape == "creep":
            length = int(random.integers(600, 720))
        start = first + number * slot + int(random.integers(720, slot - length - 600))
        _, smallest, largest = _POINTS[scenario.point]
        size = random.choice([-1, 1]) * smallest * (largest / smallest) ** random.random()
        spans.append(slice(start, start + length))
        pushes[spans[-1], scenario.point] = size * _profile(scenario.shape, length, random)
    return spans


def _profile(shape: Shape, length: int, random: np.random.Generator) -> Floats:
    seconds = np.arange(length)
    if shape == "bursts":
        width, count = int(random.integers(4, 10)), max(2, length // 30)
        starts = np.linspace(0, length - width, count).astype(int)
        return np.isin(seconds, starts[:, None] + np.arange(width)).astype(float)
    if shape == "creep":
        return (seconds + 1) / length
    if shape == "trapezoid":
        return np.minimum(np.minimum(seconds + 1, length - seconds) / (length / 4), 1.0)
    return np.ones(length)


def conceal(values: Floats, name: str, rows: slice, random: np.random.Generator) -> None:
    """Falsify the record of a scenario's sensors. The controllers still see the truth.

    The false signal joins the true one at the start, and fades back into it before the end.
    """
    scenario, length = SCENARIOS[name], rows.stop - rows.start
    weight = np.minimum(np.arange(length)[::-1] / (length / 6), 1.0)
    for tag in scenario.concealed:
        column = values[:, COLUMN[tag]]
        last = column[rows.start - 3 : rows.start].mean()
        if scenario.replayed:
            past = column[rows.start - length : rows.start]
            false = past + last - column[rows.start - length - 3 : rows.start - length].mean()
        else:
            false = last + NOISE[COLUMN[tag] - SENSOR] * random.standard_normal(length)
        column[rows] += weight * (false - column[rows])


def describe(name: str, rows: slice, pushes: Floats) -> Attack:
    scenario = SCENARIOS[name]
    tag = _POINTS[scenario.point][0]
    size = max(pushes[rows, scenario.point], key=abs)
    text = f"{tag} {'raised' if size > 0 else 'lowered'} by {abs(size):.3g} {TAGS[tag].unit}"
    text += {"bursts": " in bursts", "creep": " slowly"}.get(scenario.shape, "")
    if scenario.point < _OUTPUT:
        text += " inside the controller"
    if scenario.concealed:
        how = "replayed" if scenario.replayed else "held steady"
        text += f", with {' and '.join(scenario.concealed)} {how}"
    return Attack(rows, name, (tag, *scenario.concealed), text)
