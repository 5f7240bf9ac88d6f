"""Users' names in line protocol and InfluxQL, where each stays one name."""

import re

_UNWRITABLE = re.compile(r'[\x00-\x1f\x7f]|\\(?=[\\ ,="]|$)|%(?=[0-7][0-9A-F])')
_LONGEST_TEXT = 8000


def stored_name(name: str) -> str:
    r"""The tag value that InfluxDB holds for a name. Compare with this in queries.

    Line protocol cannot carry a line break, nor a backslash at the end or before a character
    that it escapes. Those are percent-encoded, so that different names stay different.

    >>> stored_name("flow, in"), stored_name("a\nb\\")
    ('flow, in', 'a%0Ab%5C')
    """
    return _UNWRITABLE.sub(lambda match: f"%{ord(match[0]):02X}", name) or "-"


def line_name(name: str) -> str:
    """A tag value or a field key in line protocol."""
    return re.sub(r"[ ,=]", r"\\\g<0>", stored_name(name))


def line_text(text: str) -> str:
    """A string field in line protocol, on one line."""
    flat = re.sub(r"[\x00-\x1f\x7f]+", " ", text[:_LONGEST_TEXT])
    return '"' + flat.replace("\\", "\\\\").replace('"', '\\"') + '"'


def quote_identifier(name: str) -> str:
    """A measurement, field, tag key or database in InfluxQL."""
    return _quoted(name, '"')


def quote_string(text: str) -> str:
    """A string in InfluxQL. For a name that the watcher wrote, pass its `stored_name`."""
    return _quoted(text, "'")


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\n", "\\n") + mark
