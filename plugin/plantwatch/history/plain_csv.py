"""A short cut for the commonest large file: one column of times, and short plain numbers.

A decimal whose digits fit 53 bits, times or over a power of ten up to 22, is rounded correctly by
one operation (Clinger, 1990), so the values equal pyarrow's. Anything else is left to pyarrow.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plantwatch.arrays import Floats, Ints, compiled
from plantwatch.history.table import Column, from_numpy

_POWERS = np.array([float(10**n) for n in range(23)])
_SKIPPED, _TEXT = -1, -2
_NEWLINE, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b'\n"+-0e'
_Bytes = NDArray[np.uint8]


def parse_plain(
    chunk: bytes, width: int, text: int, numbers: Sequence[int], separator: str, decimal: str
) -> dict[int, Column] | None:
    """The columns of lines that each end in a line break, or None if any cell is not plain."""
    data = np.frombuffer(chunk, np.uint8)
    places = np.full(width, _SKIPPED)
    places[list(numbers)], places[text] = range(len(numbers)), _TEXT
    rows = np.count_nonzero(data == _NEWLINE)
    values = np.empty((len(numbers), rows))
    letters, offsets = np.empty(len(data), np.uint8), np.zeros(rows + 1, np.int32)
    if not _parse(data, places, ord(separator), ord(decimal), values, letters, offsets):
        return None
    columns = {
        at: from_numpy(column, pa.float64()) for at, column in zip(numbers, values, strict=True)
    }
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    return columns | {text: pa.Array.from_buffers(pa.string(), rows, buffers)}


@compiled
def _parse(
    data: _Bytes,
    places: Ints,
    separator: int,
    decimal: int,
    values: Floats,
    letters: _Bytes,
    offsets: NDArray[np.int32],
) -> bool:
    """No loop passes a line break and the data ends in one, so no read goes out of bounds."""
    one = np.uint64(1)  # an unsigned index needs no check for being negative
    at, written = np.uint64(0), 0
    for row in range(len(offsets) - 1):
        for column in range(len(places)):
            place, start = places[column], at
            if place < 0:
                while data[at] != separator and data[at] != _NEWLINE and data[at] != _QUOTE:
                    if place == _TEXT:
                        letters[written] = data[at]
                        written += 1
                    at += one
                if place == _TEXT and at == start:
                    return False
            else:
                negative = data[at] == _MINUS
                start = at = at + np.uint64(negative)
                whole = power = 0
                while _ZERO <= data[at] <= _ZERO + 9:
                    whole, at = whole * 10 + (int(np.int64(data[at])) - _ZERO), at + one
                if at == start:
                    return False
                if data[at] == decimal and decimal != separator:
                    at += one
                    while _ZERO <= data[at] <= _ZERO + 9:
                        whole, at = whole * 10 + (int(np.int64(data[at])) - _ZERO), at + one
                        power -= 1
                if at - start > 18 or whole > 1 << 53:
                    return False
                if data[at] | 32 == _E:
                    at += one
                    sign, exponent = -1 if data[at] == _MINUS else 1, 0
                    start = at = at + np.uint64(data[at] == _MINUS or data[at] == _PLUS)
                    while _ZERO <= data[at] <= _ZERO + 9 and exponent < 100:
                        exponent, at = exponent * 10 + (int(np.int64(data[at])) - _ZERO), at + one
                    power += sign * exponent
                    if at == start or abs(power) >= len(_POWERS):
                        return False
                value = whole / _POWERS[-power] if power <= 0 else whole * _POWERS[power]
                values[place, row] = -value if negative else value
            if data[at] != (separator if column < len(places) - 1 else _NEWLINE):
                return False
            at += one
        offsets[row + 1] = written
    return True
