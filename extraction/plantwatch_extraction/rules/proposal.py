"""Every rule, the surest first, since the last hypotheses go if there are too many."""

from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.rules import balances, devices, loops
from plantwatch_extraction.rules.associations import Associations
from plantwatch_extraction.rules.network import network_relations
from plantwatch_extraction.rules.switching import switching_rules
from plantwatch_extraction.survey import Survey

_RULES = (
    devices.actuators,
    devices.conversions,
    devices.machines,
    balances.mass_balances,
    balances.totals,
    loops.setpoints,
    loops.described_loops,
    loops.lettered_loops,
    loops.rates,
    balances.energy_balances,
    loops.derived_demands,
    balances.pressures,
    devices.neighbouring_sensors,
)


def propose_by_rules(survey: Survey) -> list[Hypothesis]:
    plant = Associations(survey)
    stated = [*network_relations(survey), *switching_rules(survey)]
    return stated + [hypothesis for rule in _RULES for hypothesis in rule(plant)]
