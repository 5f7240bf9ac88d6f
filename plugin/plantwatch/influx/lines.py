"""Line protocol. NaN and infinity are never written, and every number is a float."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import orjson
from numpy.typing import NDArray

from plantwatch.arrays import Floats, Ints, compiled
from plantwatch.influx.quoting import line_name, line_text
from plantwatch.influx.schema import Measurement

_Bytes = NDArray[np.uint8]


def series_key(measurement: Measurement, *names: str) -> str:
    """The start of a line, given a name for each of the measurement's tags."""
    pairs = sorted(zip(measurement.tags, names, strict=True))
    return measurement.name + "".join(f",{key}={line_name(name)}" for key, name in pairs)


def line(key: str, fields: Mapping[str, float | str | None], time: int) -> bytes:
    """One point.

    >>> line("m,plant=a", {"n": 1, "gone": float("nan"), "text": 'a "b"'}, 5)
    b'm,plant=a n=1.0,text="a \\\\"b\\\\"" 5\\n'
    """
    written = ",".join(
        f"{line_name(name)}={line_text(value) if isinstance(value, str) else float(value)}"
        for name, value in fields.items()
        if isinstance(value, str) or (value is not None and math.isfinite(value))
    )
    return f"{key} {written} {time}\n".encode(errors="replace")


class Series:
    """Writes many numeric points of a fixed set of series."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = _table(keys)
        self._fields: dict[tuple[str, ...], tuple[_Bytes, Ints]] = {}

    def lines(self, series: Ints, times: Ints, fields: Sequence[str], values: Floats) -> bytes:
        """A line for each row of `values` (points by fields) that has a finite number."""
        if not len(series):
            return b""
        if (names := tuple(fields)) not in self._fields:
            self._fields[names] = _table(f"{line_name(name)}=" for name in names)
        text = _assemble(series, *self._keys, *self._fields[names], _json(values), _json(times))
        return text.tobytes()


def _table(texts: Iterable[str]) -> tuple[_Bytes, Ints]:
    encoded = [text.encode(errors="replace") for text in texts]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])


def _json(numbers: Floats | Ints) -> _Bytes:
    """orjson prints the shortest exact digits, and `null` for NaN and infinity."""
    text = orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
    return np.frombuffer(text, np.uint8)


@compiled
def _assemble(
    series: Ints,
    keys: _Bytes,
    key_starts: Ints,
    fields: _Bytes,
    field_starts: Ints,
    numbers: _Bytes,
    times: _Bytes,
) -> _Bytes:
    size = len(numbers) + len(times) + len(series) * (len(fields) + 2)
    for which in series:
        size += key_starts[which + 1] - key_starts[which]
    text = np.empty(size, np.uint8)
    at, number, time = 0, 1, 1
    for which in series:
        began = at
        at = _copy(keys, key_starts[which], key_starts[which + 1], text, at)
        bare = at
        for field in range(len(field_starts) - 1):
            end = _item_end(numbers, number)
            if numbers[number] != ord("n"):
                text[at] = ord(" ") if at == bare else ord(",")
                at = _copy(fields, field_starts[field], field_starts[field + 1], text, at + 1)
                at = _copy(numbers, number, end, text, at)
            number = end + 1
        end = _item_end(times, time)
        if at == bare:
            at = began
        else:
            text[at] = ord(" ")
            at = _copy(times, time, end, text, at + 1) + 1
            text[at - 1] = ord("\n")
        time = end + 1
    return text[:at]


@compiled
def _item_end(items: _Bytes, at: int) -> int:
    while items[at] != ord(",") and items[at] != ord("]"):
        at += 1
    return at


@compiled
def _copy(source: _Bytes, start: int, end: int, target: _Bytes, at: int) -> int:
    for offset in range(end - start):
        target[at + offset] = source[start + offset]
    return at + end - start
