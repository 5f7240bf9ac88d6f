"""Relations within one device: a command and its feedback, one signal in two units."""

import re
from collections.abc import Iterator

from plantwatch_extraction import forms
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.rules.associations import Associations


def feedback_of(command: Instrument, plant: Associations) -> Instrument | None:
    """The tag that reports what this command's valve or pump really does."""
    own = [other for other in plant.on_device(command) if other.role == "feedback"]
    if own:
        return next((other for other in own if _twin(other) == _twin(command)), None)
    found = plant.related(command, lambda other: other.role == "feedback")
    free = [f for f in found if all(other.role != "command" for other in plant.on_device(f))]
    return free[0] if len(free) == 1 and plant.evidence(command, free[0])[0] >= 1 else None


def _twin(item: Instrument) -> str:
    """The A or B of duty and standby machines."""
    match = re.match(r"[A-C](?=_|[A-Z]$)", item.name.suffix)
    return match[0] if match else ""


def actuators(plant: Associations) -> Iterator[Hypothesis]:
    for command in plant.instruments:
        if command.role == "command" and (feedback := feedback_of(command, plant)):
            reason, _ = plant.why(feedback, command, "An actuator follows its command")
            yield forms.follows(feedback, [command]).because(reason, feedback.citation)
            if not command.is_state:
                reason, _ = plant.why(feedback, command, "An actuator takes time to travel")
                yield forms.first_order_lag(feedback, [command]).because(reason, feedback.citation)


def machines(plant: Associations) -> Iterator[Hypothesis]:
    """A pump's own flow, current or speed goes with whether it runs."""
    for item in plant.instruments:
        states = [other for other in plant.on_device(item) if other.role == "feedback"]
        if item.role == "measurement" and states:
            why = plant.why(item, states[0], "What a machine does depends on its state")
            yield forms.follows(item, states[:1]).because(*why)


def conversions(plant: Associations) -> Iterator[Hypothesis]:
    for tag, source in plant.sources.items():
        reason = f"One signal is converted from the other, {source}."
        yield forms.conversion(plant[tag], [plant[source]]).because(reason, plant[tag].citation)


def neighbouring_sensors(plant: Associations) -> Iterator[Hypothesis]:
    for item in plant.instruments:
        if item.role == "measurement" and item.quantity not in ("", "state"):
            for other in plant.closest(item, item.quantity, most=1):
                if item.tag not in plant.sources and item.place & other.place:
                    law = f"Two measurements of {item.quantity} in one place move together"
                    yield forms.follows(item, [other]).because(*plant.why(item, other, law))
