"""Lengths of time as people write them."""

import math
import re

SECOND = 1_000_000_000  # in nanoseconds, the unit of every timestamp
MONTH = 30 * 86400.0  # in seconds
_UNITS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 0.001}
_SPELLINGS = {
    "day": "d",
    "days": "d",
    "hr": "h",
    "hour": "h",
    "hours": "h",
    "m": "min",
    "minute": "min",
    "minutes": "min",
    "sec": "s",
    "second": "s",
    "seconds": "s",
    "": "s",
}
_LONGEST = 100 * 365 * 86400.0


def parse_duration(text: object) -> float:
    """Seconds in a number, or in a number with a unit.

    >>> parse_duration("3 min"), parse_duration("500ms"), parse_duration(2)
    (180.0, 0.5, 2.0)
    """
    match = re.fullmatch(r"(\d+\.?\d*(?:e-?\d+)?)\s*([a-z]*)", str(text).strip().lower())
    unit = _SPELLINGS.get(match[2], match[2]) if match else None
    if not match or unit not in _UNITS:
        raise ValueError(f'{text!r} is not a length of time such as "500ms", "1s", "5min" or "2h"')
    seconds = float(match[1]) * _UNITS[unit]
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
