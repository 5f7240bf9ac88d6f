"""Conservation: of a vessel's contents, of heat, and of a total over its parts."""

from collections.abc import Iterator

from plantwatch_extraction import forms
from plantwatch_extraction.conventions import has, plain_unit
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.rules.associations import Associations

_MOST_PARTS = 6


def _measured(plant: Associations, quantity: str) -> list[Instrument]:
    return [i for i in plant.instruments if (i.role, i.quantity) == ("measurement", quantity)]


def mass_balances(plant: Associations) -> Iterator[Hypothesis]:
    for level in _measured(plant, "level"):
        flows = plant.related(level, lambda i: (i.role, i.quantity) == ("measurement", "flow"))
        # A flow that is there in two units gives two balances, and is in neither twice.
        replaced = {plant.sources[flow.tag] for flow in flows if flow.tag in plant.sources}
        converted = [flow for flow in flows if flow.tag not in replaced]
        raw = [flow for flow in flows if flow.tag not in plant.sources]
        for chosen in (converted, raw):
            if 0 < len(chosen) <= _MOST_PARTS:
                why = plant.why(level, chosen[0], "A level changes with the flows in and out")
                yield forms.balance(level, sorted(chosen, key=lambda i: i.tag)).because(*why)


def pressures(plant: Associations) -> Iterator[Hypothesis]:
    laws = {"flow": "A pressure goes with the flow", "level": "A pressure goes with the head"}
    for pressure in _measured(plant, "pressure"):
        for quantity, law in laws.items():
            for other in plant.closest(pressure, quantity, most=1):
                if pressure.place & other.place:
                    why = plant.why(pressure, other, law)
                    yield forms.follows(pressure, [other]).because(*why)


def energy_balances(plant: Associations) -> Iterator[Hypothesis]:
    for item in _measured(plant, "temperature"):
        sources = plant.closest(item, "temperature", most=1)
        carriers = plant.closest(item, "flow", most=1)
        heaters = [o for o in plant.closest(item, "power", most=1) if item.place & o.place]
        if inputs := [*sources, *carriers * bool(sources), *heaters]:
            why = plant.why(item, inputs[0], "A temperature changes with the heat carried to it")
            yield forms.energy_balance(item, inputs).because(*why)


def totals(plant: Associations) -> Iterator[Hypothesis]:
    for total in plant.instruments:
        if total.quantity and has(r"total|sum|combined|overall", total.description):
            for role in dict.fromkeys((total.role, "measurement")):
                parts = [
                    other
                    for other in plant.of_quantity(total.name.area, total.quantity, role, 100)
                    if other is not total and plain_unit(other.unit) == plain_unit(total.unit)
                ]
                if 1 < len(parts) <= _MOST_PARTS:
                    reason = f"One is described as a total of {total.quantity}, the rest as parts."
                    yield forms.follows(total, parts).because(reason, total.citation)
