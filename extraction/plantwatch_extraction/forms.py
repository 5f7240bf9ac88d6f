"""General physical forms. The rules and the model only choose the tags that fill them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from plantwatch.errors import in_words
from plantwatch.invariants.equation import Equation, Term, number, over, tag
from plantwatch_extraction.conventions import unit_quantity
from plantwatch_extraction.documents.document import Citation
from plantwatch_extraction.instruments import Instrument


@dataclass(frozen=True)
class Relation:
    form: str
    """A word for the invariant's name."""
    equation: Equation
    description: str
    """For the operator."""

    def because(self, reason: str, citation: Citation) -> "Hypothesis":
        return Hypothesis(self, reason, citation)


@dataclass(frozen=True)
class Hypothesis:
    relation: Relation
    reason: str
    citation: Citation


def listing(instruments: Sequence[Instrument]) -> str:
    return in_words([instrument.label for instrument in instruments])


def _terms(instruments: Sequence[Instrument]) -> tuple[Term, ...]:
    return tuple(tag(instrument.tag) for instrument in instruments)


def _rate(instrument: Instrument) -> Term:
    return over("d", tag(instrument.tag), 1)


def _times(*terms: Term) -> Term:
    return reduce(lambda left, right: Term("*", (left, right)), terms)


def follows(target: Instrument, inputs: Sequence[Instrument]) -> Relation:
    """y = a x + b: a valve and its command, a measurement and its setpoint, a total."""
    equation = Equation(tag(target.tag), _terms(inputs))
    return Relation("follows", equation, f"{target.label} follows {listing(inputs)}.")


def first_order_lag(target: Instrument, inputs: Sequence[Instrument]) -> Relation:
    """dy/dt = (k x - y) / T"""
    equation = Equation(_rate(target), (*_terms(inputs), over("lag", tag(target.tag), 1)))
    return Relation("lag", equation, f"{target.label} responds gradually to {listing(inputs)}.")


def balance(target: Instrument, inputs: Sequence[Instrument]) -> Relation:
    """dy/dt = sum of a x: a level and its flows, or anything else that accumulates."""
    description = f"{target.label} rises and falls with {listing(inputs)}."
    return Relation("balance", Equation(_rate(target), _terms(inputs)), description)


def mass_balance(levels: Sequence[Instrument], flows: Sequence[Instrument]) -> Relation:
    """Tanks that share their flows. Each flow is averaged over the step, as the volume is."""
    averaged = (over("mean", term, 2) for term in _terms(flows))
    equation = Equation(_rate(levels[0]), (*averaged, *map(_rate, levels[1:])))
    description = f"{levels[0].label} rises and falls with {listing([*flows, *levels[1:]])}."
    return Relation("balance", equation, description)


def energy_balance(target: Instrument, inputs: Sequence[Instrument]) -> Relation:
    """dT/dt = a F (T_source - T) + b Q - c T. Flows and valves carry heat; the rest add it."""
    own = over("lag", tag(target.tag), 1)
    sources = [item for item in inputs if item.quantity == "temperature"]
    carriers = [item for item in inputs if item.quantity == "flow" and sources]
    carried = [
        _times(flow, Term("-", (source, own)))
        for flow in _terms(carriers)
        for source in _terms(sources)
    ]
    direct = [item for item in inputs if not (carried and item in (*sources, *carriers))]
    equation = Equation(_rate(target), (*carried, *_terms(direct), own))
    return Relation("heat", equation, f"{target.label} is heated or cooled by {listing(inputs)}.")


def conversion(target: Instrument, inputs: Sequence[Instrument]) -> Relation:
    """A change of unit. A flow goes with the square root of a differential pressure."""
    terms = tuple(
        Term("sqrt", (term,))
        if target.quantity == "flow" and unit_quantity(item.unit) == "pressure"
        else term
        for item, term in zip(inputs, _terms(inputs), strict=True)
    )
    description = f"{target.label} is {listing(inputs)} in another unit."
    return Relation("conversion", Equation(tag(target.tag), terms), description)


def pump_curve(
    suction: Instrument, discharge: Instrument, flow: Instrument, inputs: Sequence[Instrument]
) -> Relation:
    """p_out = p_in + on (h - k F^2), where `inputs` are the pump's states."""
    squared = Term("^", (tag(flow.tag),), number=2.0)
    equation = Equation(tag(discharge.tag), (tag(suction.tag), *_terms(inputs), squared))
    description = f"{discharge.label} is {suction.label} plus the pump's head at {flow.label}."
    return Relation("head", equation, description)


def switching(target: Instrument, sensor: Instrument, limits: Sequence[float | str]) -> Relation:
    """On at one side of a limit, which is a number or a tag. Between two, it stays as it was."""
    reading = tag(sensor.tag)
    low, *high = (tag(limit) if isinstance(limit, str) else number(limit) for limit in limits)
    terms = [Term("<", (reading, low))]
    if high:
        between = Term(">=", (reading, low)), Term("<=", (reading, high[0]))
        terms += [_times(over("lag", tag(target.tag), 1), *between), _times(*between)]
    passes = " and ".join(str(limit) for limit in (low, *high))
    description = f"{target.label} switches when {sensor.label} passes {passes}."
    return Relation("switching", Equation(tag(target.tag), tuple(terms)), description)
