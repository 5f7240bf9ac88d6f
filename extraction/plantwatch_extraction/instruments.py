"""What a tag is, going by its description and its name."""

import re
from dataclasses import dataclass

from plantwatch_extraction import conventions
from plantwatch_extraction.conventions import Role, has, word_quantity
from plantwatch_extraction.documents.document import Citation
from plantwatch_extraction.names import Name
from plantwatch_extraction.tag_tables import Entry


@dataclass(frozen=True)
class Instrument:
    tag: str
    name: Name
    description: str
    unit: str
    role: Role
    quantity: str
    """What it measures or sets. For a control valve, what the valve controls."""
    place: frozenset[str]
    """The words that say which equipment it is on."""
    citation: Citation
    """Its row of a tag table; else a passage that names it; else its line of the config."""

    @property
    def label(self) -> str:
        """For the operator."""
        return f"{self.tag} ({self.description})" if self.description else self.tag

    @property
    def subject(self) -> str:
        """For a model, which does better with the words first."""
        return f"{self.description} ({self.tag})" if self.description else self.tag

    @property
    def is_valve(self) -> bool:
        lettered = conventions.VALVE_LETTERS.fullmatch(self.name.letters)
        return self.role in ("command", "feedback") and bool(lettered or has("valve", self.label))

    @property
    def is_state(self) -> bool:
        """Whether it is only ever on or off."""
        switched = has(r"start|stop|open|close|on/off|running|status|state", self.description)
        state = "state" in (self.quantity, conventions.unit_quantity(self.unit))
        return state or (switched and not self.unit)


def describe(tag: str, name: Name, entry: Entry) -> Instrument:
    # A name such as TankLevel or pump_speed describes itself.
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", tag)
    words = entry.description or spelt
    role = _role(words, name)
    quantity = _quantity(words, name, entry.unit, role)
    place = conventions.place_words(words) - {name.area.casefold()}
    if not entry.description:
        coded = (name.letters.casefold(), name.number)
        place = frozenset(
            word
            for word in place
            if word.isalpha() and len(word) > 2 and word not in coded
            if not _suffix_role(word.upper())
        ) | {word for word in place if not name.device and word.isdigit()}
    return Instrument(
        tag, name, entry.description, entry.unit, role, quantity, place, entry.citation
    )


def _role(words: str, name: Name) -> Role:
    for role, pattern in conventions.ROLE_WORDS:
        if has(pattern, words):
            return role
    if conventions.SWITCH_LETTERS.fullmatch(name.letters):
        return "other"
    ending = (name.suffix if name.device else name.prefix).rpartition("_")[2]
    sensor = conventions.SENSOR_LETTERS.fullmatch(name.letters)
    if (len(ending) > 1 or (name.device and not sensor)) and (by_suffix := _suffix_role(ending)):
        return by_suffix
    if name.device and name.prefix == "S":  # S_PU1 is a status, as F_PU1 is a flow
        return "feedback"
    if sensor and name.letters.startswith("Z"):
        return "feedback"
    if not name.prefix and conventions.VALVE_LETTERS.fullmatch(name.letters):
        return "command"
    return "measurement"


def _suffix_role(ending: str) -> Role | None:
    suffixes = conventions.ROLE_SUFFIXES.items()
    return next((role for role, pattern in suffixes if re.fullmatch(pattern, ending)), None)


def _quantity(words: str, name: Name, unit: str, role: Role) -> str:
    letter = conventions.FIRST_LETTERS.get(name.letters[:1], "")
    if role in ("command", "feedback") and re.fullmatch(r"[A-Z]C[VP]", name.letters):
        return letter
    if quantity := word_quantity(words):
        return quantity
    if name.device and name.prefix == "S":
        return "state"
    if name.device and name.prefix in conventions.FIRST_LETTERS:
        return conventions.FIRST_LETTERS[name.prefix]
    if conventions.SENSOR_LETTERS.fullmatch(name.letters) and letter:
        return letter
    return conventions.unit_quantity(unit).replace("share", "")
