"""Lengths of time as people write them."""

import math
import re

SECOND = 1_000_000_000  # in nanoseconds, the unit of every timestamp
MONTH = 30 * 86400.0  # in seconds
_UNITS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 0.001}
_SPELLINGS = {
    "w week weeks": 7 * _UNITS["d"],
    "d day days": _UNITS["d"],
    "h hr hrs hour hours": _UNITS["h"],
    "m min mins minute minutes": _UNITS["min"],
    "s sec secs second seconds": _UNITS["s"],
    "ms msec millisecond milliseconds": _UNITS["ms"],
}
_SECONDS_IN = {word: size for words, size in _SPELLINGS.items() for word in words.split()}
_AMOUNT = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_PART = re.compile(rf"({_AMOUNT})\s*([a-z]+)\s*")
_MOST_CHARACTERS = 60
_LONGEST = 100 * 365 * 86400.0


def parse_duration(text: object) -> float:
    """Seconds in a number, in numbers with units, or in hours:minutes:seconds.

    >>> parse_duration("3 min"), parse_duration("500ms"), parse_duration(2)
    (180.0, 0.5, 2.0)
    >>> parse_duration("1h 30min"), parse_duration("00:01:30")
    (5400.0, 90.0)
    """
    written = str(text).strip()
    if re.search(r"\d\s*M$", written):
        raise ValueError(f'{text!r} could be minutes or months; write "min", or days as in "30d"')
    spelt = re.sub(r"^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$", r"\1h\2min\3s", written.lower())
    spelt += "s" if re.fullmatch(_AMOUNT, spelt) else ""
    parts = _PART.findall(spelt) if len(spelt) <= _MOST_CHARACTERS else []
    if not parts or _PART.sub("", spelt) or any(unit not in _SECONDS_IN for _, unit in parts):
        raise ValueError(f'{text!r} is not a length of time such as "500ms", "1s", "5min" or "2h"')
    seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is longer than a hundred years")
    return seconds


def exact_duration(seconds: float) -> str:
    """The shortest spelling that `parse_duration` reads back unchanged.

    >>> exact_duration(180), exact_duration(100), exact_duration(0.25)
    ('3min', '100s', '250ms')
    """
    for unit, size in _UNITS.items():
        if seconds >= size and math.isclose(seconds / size, round(seconds / size), rel_tol=1e-12):
            return f"{round(seconds / size)}{unit}"
    return f"{seconds!r}s"


def rough_duration(seconds: float) -> str:
    """A length of time for a person to read.

    >>> rough_duration(3498), rough_duration(309600)
    ('58 min', '3.6 days')
    """
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= 2 * size or unit == "s":
            amount = seconds / size
            break
    return f"{amount:.0f} {unit}" if amount >= 10 else f"{amount:.2g} {unit}"
