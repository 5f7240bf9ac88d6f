"""One run of the boiler: its operators, its load and its attackers."""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.errors import PlantwatchError
from plantwatch_simulators.boiler.attacks import SCENARIOS, conceal, describe, plan_attacks
from plantwatch_simulators.boiler.process import DRAWS, run_boiler
from plantwatch_simulators.boiler.tags import COLUMN, TAGS
from plantwatch_simulators.synthetic import EPOCH, Simulation, count_rows

_WARM_UP = 3600
_SETPOINTS = np.array([[0.03, 390.0, 1000.0, 31.0], [0.10, 460.0, 1120.0, 32.0]])
# What the real hour leaves unexplained in these computed tags, beyond the sensors' noise.
_JITTER = {
    "P4_ST_PO": 0.6,
    "P1_B2016": 0.001,
    "P1_B4022": 0.003,
    "P1_B4005": 0.01,
    "P1_B400B": 5.0,
    "P1_PCV01D": 0.014,
    "P1_LCV01D": 0.09,
    "P1_FCV03D": 0.03,
    "P1_FCV01D": 0.02,
}
_ORIFICE = 63.8  # l/h for a differential pressure of 1 mmH2O


def simulate_boiler(
    seconds: float,
    *,
    seed: int = 0,
    attacks: int | Sequence[str] = 0,
    calm: int = 0,
    start: int = EPOCH,
) -> Simulation:
    """A synthetic run from `start`, in nanoseconds since 1970.

    `attacks` is scenario names, or how many to draw; none is drawn twice before all have been.
    They are spread over all but the first `calm` seconds.
    Runs that differ only in their attacks share their operators, load and noise.
    """
    rows = count_rows(seconds, 1)
    operators, grid, noise, attacker = np.random.default_rng([seed, start]).spawn(4)
    names = _scenario_names(attacks, attacker)
    values = np.zeros((_WARM_UP + rows, len(TAGS)))
    pushes = np.zeros((len(values), 8))
    spans = plan_attacks(pushes[_WARM_UP:], calm, names, attacker)
    _change_setpoints(values[:, :4], operators)
    _change_load(values[:, COLUMN["P4_ST_PO"]], grid)
    run_boiler(values, noise.standard_normal((len(values), DRAWS)), pushes)

    values, pushes = values[_WARM_UP:], pushes[_WARM_UP:]
    for name, span in zip(names, spans, strict=True):
        conceal(values, name, span, attacker)
    for tag, size in _JITTER.items():
        column = values[:, COLUMN[tag]]
        free = (column != 0) & (column != 100)  # an output on its limit is exact
        column[:] = np.abs(column + free * size * noise.standard_normal(rows))
    for meter in ("P1_FT01", "P1_FT02", "P1_FT03"):
        values[:, COLUMN[meter]] = (values[:, COLUMN[f"{meter}Z"]] / _ORIFICE) ** 2
    done = [describe(name, span, pushes) for name, span in zip(names, spans, strict=True)]
    return Simulation.of(TAGS, values.round(4, out=values), done, start, 1)


def _scenario_names(attacks: int | Sequence[str], random: np.random.Generator) -> list[str]:
    if isinstance(attacks, int):
        rounds = range(0, attacks, len(SCENARIOS))
        return [str(name) for _ in rounds for name in random.permutation(list(SCENARIOS))][:attacks]
    for name in attacks:
        if name not in SCENARIOS:
            raise PlantwatchError(f"{name!r} is not one of the boiler's scenarios, AP01 to AP22")
    return list(attacks)


def _change_setpoints(setpoints: Floats, random: np.random.Generator) -> None:
    """Every few hours an operator moves some of the four setpoints, over a minute or less."""
    now, row = random.uniform(*_SETPOINTS), 0
    while row < len(setpoints):
        new = np.where(random.random(4) < 0.6, random.uniform(*_SETPOINTS), now)
        stretch = setpoints[row : row + int(random.integers(3600, 4 * 3600))]
        share = np.minimum(np.arange(1, len(stretch) + 1) / random.integers(10, 60), 1.0)
        stretch[:] = now + share[:, None] * (new - now)
        now, row = new, row + len(stretch)


def _change_load(power: Floats, random: np.random.Generator) -> None:
    """The grid asks for a new load every minute or two, and the turbine follows with a lag."""
    now, row = 327.0, 0
    while row < len(power):
        new = np.clip(random.normal(327, 37), 240, 410)
        stretch = power[row : row + int(random.integers(30, 150))]
        stretch[:] = new + (now - new) * np.exp(-np.arange(1, len(stretch) + 1) / 25)
        now, row = stretch[-1], row + len(stretch)
    power += 0.5 * random.standard_normal(len(power))
