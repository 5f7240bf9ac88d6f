"""Values and quality flags as historians and gateways write them."""

import math
import re

_ON = "on true yes open opened run running started active enabled"
_OFF = "off false no closed close stop stopped inactive disabled"
STATES = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys(_OFF.split(), 0.0)
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)
_LONGEST = 100


def parse_reading(text: str) -> float:
    """A number or a two-way state. Anything else is unknown, and nothing is infinite.

    >>> [parse_reading(text) for text in (" 12.5", "ON", "false", "I/O Timeout", "1e999")]
    [12.5, 1.0, 0.0, nan, nan]
    """
    text = text.strip()
    if len(text) > _LONGEST or not _NUMBER.fullmatch(text):
        return STATES.get(text.lower(), math.nan)
    value = float(text)
    return value if math.isfinite(value) else math.nan


def is_good_quality(value: object) -> bool:
    """Whether a quality flag vouches for its value. No flag at all does; "Uncertain" does not.

    Numbers are OPC DA codes, where 192 to 255 in the low byte is good and 0 is bad.

    >>> [is_good_quality(flag) for flag in ("Good", "GOOD_Provisional", 192, "192", True, None)]
    [True, True, True, True, True, True]
    >>> [is_good_quality(flag) for flag in ("Bad", "Uncertain", 0, 64, 0x80000000, False)]
    [False, False, False, False, False, False]
    """
    if value is None or isinstance(value, bool):
        return value is not False
    if isinstance(value, int | float):
        return 0 <= value < 2**16 and int(value) & 0xC0 == 0xC0
    if not isinstance(value, str):
        return False
    text = value.strip().lower()
    if re.fullmatch(r"0x[0-9a-f]{1,8}", text):
        return is_good_quality(int(text, 16))
    if text[:1].isdigit():
        return is_good_quality(parse_reading(text))
    return text in ("", "ok", "true", "valid", "g") or text.startswith("good")
