"""Control loops: a measurement tracks its setpoint, and responds to what the controller moves."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from plantwatch_extraction import forms
from plantwatch_extraction.conventions import QUANTITY_WORDS, has
from plantwatch_extraction.forms import Hypothesis, Relation
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.rules.associations import Associations
from plantwatch_extraction.rules.devices import feedback_of

_FEW = 3


def setpoints(plant: Associations) -> Iterator[Hypothesis]:
    for setpoint in plant.instruments:
        if setpoint.role == "setpoint":
            for item in plant.closest(setpoint, setpoint.quantity):
                why = plant.why(setpoint, item, f"A controlled {item.quantity} tracks its setpoint")
                yield forms.follows(item, [setpoint]).because(*why)
                yield forms.first_order_lag(item, [setpoint]).because(*why)
                # The text may name the signal that the one in the setpoint's unit is made from.
                if item.tag in plant.sources and plant.passage_on(setpoint, item):
                    yield forms.follows(plant[plant.original(item)], [setpoint]).because(*why)


def rates(plant: Associations) -> Iterator[Hypothesis]:
    for change in plant.instruments:
        if change.role == "change":
            for item in plant.closest(change, change.quantity):
                law = f"One is described as the change of {item.quantity}, which the other measures"
                yield forms.balance(item, [change]).because(*plant.why(change, item, law))


def described_loops(plant: Associations) -> Iterator[Hypothesis]:
    for group, citation in plant.groups:
        commands = [item for item in group if item.role == "command" and not item.is_state]
        measured = [item for item in group if item.role == "measurement"]
        reason = "The document describes them as one control loop."
        for item in measured if commands else ():
            # An actuator with another first letter is a feed-forward from another loop.
            own = [command for command in commands if command.quantity == item.quantity]
            drivers = commands if item.quantity == "level" else own or commands
            for relation in _responses(item, drivers, plant):
                yield relation.because(reason, citation)
        for first, second in pairwise(commands):
            if first.quantity == second.quantity:
                reason = "One controller drives both, as in a split range."
                yield forms.follows(second, [first]).because(reason, citation)


def lettered_loops(plant: Associations) -> Iterator[Hypothesis]:
    """By ISA-5.1, FCV101 controls the flow that FT101 measures."""
    described = {item.tag for group, _ in plant.groups for item in group}
    for command in plant.instruments:
        if command.role == "command" and not command.is_state and command.tag not in described:
            for item in plant.closest(command, command.quantity, most=1):
                why = plant.why(command, item, f"One controls the {item.quantity} of the other")
                for relation in _responses(item, [command], plant):
                    yield relation.because(*why)
                yield from _controller_output(command, item, plant)


def _controller_output(
    output: Instrument, item: Instrument, plant: Associations
) -> Iterator[Hypothesis]:
    """A controller's output drives the valves of its loop, or an inner loop's setpoint."""
    if output.is_valve:
        return
    reason = f"{output.tag} is the output of the controller of this loop's {item.quantity}."
    for group, citation in plant.groups:
        for other in group if item in group else ():
            if other.role == "command":
                yield forms.follows(other, [output]).because(reason, citation)
            elif other.role == "measurement" and other.quantity != item.quantity:
                for inner in plant.closest(other, other.quantity, "setpoint", most=1):
                    yield forms.follows(inner, [output]).because(reason, citation)


def _responses(
    item: Instrument, commands: Sequence[Instrument], plant: Associations
) -> Iterator[Relation]:
    """What the process feels is the real position, where that is measured."""
    drivers = [feedback_of(command, plant) or command for command in commands]
    converted = [other for other in plant.on_device(item) if plant.original(other) == item.tag]
    target = converted[0] if converted else item
    if item.quantity == "level":
        yield forms.balance(target, drivers)
        return
    if item.quantity != "temperature":
        yield forms.follows(target, drivers)
    yield forms.first_order_lag(target, drivers)


def derived_demands(plant: Associations) -> Iterator[Hypothesis]:
    """A demand whose description names a second quantity: "speed demand for pressure control"."""
    measured: dict[str, list[Instrument]] = {}
    for item in plant.instruments:
        if item.role == "measurement":
            measured.setdefault(item.quantity, []).append(item)
    for item in plant.instruments:
        for quantity, words in QUANTITY_WORDS.items():
            named = quantity != item.quantity and has(words, item.description)
            if named and item.role in ("setpoint", "change"):
                anywhere = measured.get(quantity, [])
                for other in plant.closest(item, quantity) or anywhere * (len(anywhere) <= _FEW):
                    reason = f"Its description ties it to {quantity}, which the other measures."
                    yield forms.follows(item, [other]).because(reason, item.citation)
