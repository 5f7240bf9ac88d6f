"""The words, units and ISA-5.1 letters by which instruments are described, in English."""

import re
import unicodedata
from typing import Literal

Role = Literal["measurement", "setpoint", "command", "feedback", "limit", "change", "other"]

QUANTITY_WORDS = {
    "flow": r"(in|out)?flow(rate|meter)?s?",
    "level": r"levels?",
    "pressure": r"pressures?",
    "temperature": r"temp(erature)?s?|thermocouple",
    "speed": r"speed|rpm",
    "power": r"power|load",
    "frequency": r"frequency",
    "vibration": r"vibrations?|accelerometer",
    "voltage": r"voltage",
    "current": r"amps|amperage|(motor|phase|line|stator) current|^current$",
    "position": r"position|opening|travel",
    "state": r"status|state|running",
}
FIRST_LETTERS = {
    "E": "voltage",
    "F": "flow",
    "I": "current",
    "J": "power",
    "L": "level",
    "P": "pressure",
    "S": "speed",
    "T": "temperature",
    "V": "vibration",
    "Z": "position",
}
SENSOR_LETTERS = re.compile(r"[A-Z]D?(I?T|I|E|I?R|I?R?C)")
VALVE_LETTERS = re.compile(r"[A-Z]{1,2}C?V|V|SOL")
SWITCH_LETTERS = re.compile(r"[A-Z][SA](HH?|LL?)")

# The first that matches a description decides.
ROLE_WORDS: tuple[tuple[Role, str], ...] = (
    ("other", r"button|lamp|alarm|switch"),
    ("limit", r"limit|trip|highest|lowest|threshold|^(high|low)\b.*set[- ]?point"),
    ("setpoint", r"set[- ]?point|demand|target|reference|desired"),
    ("command", r"command|control(ler)? out(put)?|pid out(put)?|manipulated"),
    ("change", r"^\w+ change|rate of change|acceleration"),
    ("feedback", r"feedback|position|status|state|running"),
)
# A one-letter ending counts only after a valve or pump, where A and B would name a twin.
ROLE_SUFFIXES: dict[Role, str] = {
    "setpoint": r"SP|SV|SETPOINT|SET|REF",
    "command": r"[A-C]?D|CMD|COMMAND|OUT|OP|CO|CV|MV|DMD",
    "feedback": r"[A-C]?[ZR]|FB|FBK|FEEDBACK|POS|POSITION|RUN|RUNNING|STS|STATUS|STATE",
    "limit": r"HH?|LL?|HI|LO|MAX|MIN",
    "measurement": r"PV",
}
_UNITS = {
    "flow": r"(n?m3|l|gal|kg|t|lb|ft3)/(s|min|h|hr|d)|gpm|lps|lpm|mgd|s?cfm",
    "pressure": r"m?bar[ag]?|[hkm]?pa|psi[ag]?|(mm|in|m) ?(h2o|wc|hg)",
    "temperature": r"(°|deg ?)[cf]",
    "level": r"mm|cm|m|ft",
    "speed": r"rpm",
    "power": r"[km]w",
    "frequency": r"m?hz",
    "voltage": r"k?v|vdc|volts?",
    "current": r"amps?",
    "share": r"%",
    "state": r"bool(ean)?",
}
# Words that say nothing of where an instrument is.
_FILLER = re.compile(
    "a|an|and|at|by|for|from|in|into|is|near|of|on|the|to|with|its|this|that|value|measured|"
    "measurement|actual|current|rate|signal|sensor|transmitter|indicator|probe|set|point|setpoint|"
    "demand|command|control|controller|output|out|feedback|converted|conversion|digital|flowing|"
    "water|desired|target|reference"
)


def has(pattern: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", text, re.IGNORECASE))


def word_quantity(text: str) -> str:
    """The quantity that a text names first.

    >>> word_quantity("Pressure demand for power control")
    'pressure'
    """
    places = {
        match.start(): quantity
        for quantity, words in QUANTITY_WORDS.items()
        if (match := re.search(rf"\b(?:{words})\b", text, re.IGNORECASE))
    }
    return places[min(places)] if places else ""


def plain_unit(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).casefold().strip("[]() ").replace("^", "")


def unit_quantity(unit: str) -> str:
    """
    >>> unit_quantity("m³/h"), unit_quantity("℃"), unit_quantity("Inlet")
    ('flow', 'temperature', '')
    """
    spelt = plain_unit(unit)
    return next((quantity for quantity, units in _UNITS.items() if re.fullmatch(units, spelt)), "")


def place_words(description: str) -> frozenset[str]:
    """The words that say which equipment a description is about.

    >>> sorted(place_words("Measured flowrate of the return water tank"))
    ['return', 'tank']
    """
    words = re.findall(r"[^\W_]+", description.casefold())
    return frozenset(word for word in words if not (_FILLER.fullmatch(word) or word_quantity(word)))
