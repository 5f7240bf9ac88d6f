"""Cells as numbers, however a locale or a spreadsheet spelt them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantwatch.arrays import Bools, Floats
from plantwatch.history.table import Column, as_text, look_up, nulls, to_numpy
from plantwatch.readings import NUMBER, parse_reading

_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPELT = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in ((".", ", '"), (",", ". '"))
}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_LABELS = {"normal": 0.0, "attack": 1.0, "anomaly": 1.0, "abnormal": 1.0, "fault": 1.0}


def is_ambiguous(text: str) -> bool:
    """Whether its one mark could be decimal or could group thousands."""
    return _AMBIGUOUS.fullmatch(text) is not None


def parse_number(text: str, decimal: str = ".") -> float:
    """A cell's value. `decimal` decides only where the cell itself does not.

    >>> [parse_number(text) for text in ("1,234.5", "1.234,5", "1,234", "(2.5)", "3-", "ON", "Bad")]
    [1234.5, 1234.5, 1234.0, -2.5, -3.0, 1.0, nan]
    """
    text = _plain(text)
    for mark in (decimal, "," if decimal == "." else "."):
        if _SPELT[mark].fullmatch(text):
            return parse_reading(re.sub(rf"[^{mark}\deE+-]", "", text).replace(",", "."))
    return parse_reading(text)


def parse_label(text: str, decimal: str = ".") -> float:
    return _LABELS.get(text.replace(" ", "").lower(), parse_number(text, decimal))


def decimal_marks(texts: Iterable[str]) -> Iterable[tuple[str, str]]:
    """Each number that has a mark, after the decimal mark that it shows: "?" if it could be either.

    >>> list(decimal_marks(["12", "0,5", "1,234,567", "1,234", "a,b"]))
    [(',', '0,5'), ('.', '1,234,567'), ('?', '1,234')]
    """
    for text in texts:
        if ("." in text or "," in text) and any(map(str.isdigit, plain := _plain(text))):
            marks = [mark for mark, spelt in _SPELT.items() if spelt.fullmatch(plain)]
            if marks:
                yield marks[0] if len(marks) == 1 else "?", text


def read_numbers(
    column: Column, decimal: str, parse: Callable[[str, str], float] = parse_number
) -> tuple[Floats, Bools]:
    """Each cell's value, NaN if it has none, and whether the cell is empty."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return _floats(column)
    column = pc.utf8_trim_whitespace(as_text(column))
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return _floats(column)
    empty = nulls(column) | (to_numpy(pc.binary_length(column), np.int32) == 0)
    simple = pc.match_substring_regex(column, "^" + NUMBER.replace(r"\.", f"[{decimal}]") + "$")
    values, known = np.full(len(column), math.nan), ~nulls(column)
    fast = to_numpy(simple, bool) & known
    values[fast] = _floats(pc.replace_substring(column.filter(simple), ",", "."))[0]
    rest = column.filter(pc.invert(simple))
    values[known & ~fast] = look_up(rest, lambda text: parse(text, decimal), float)
    return values, empty


def _floats(column: Column) -> tuple[Floats, Bools]:
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    values, empty = to_numpy(column, np.float64), nulls(column)
    if column.null_count or np.isinf(values).any():
        values = np.where(empty | np.isinf(values), math.nan, values)
    return values, empty


def _plain(text: str) -> str:
    if len(text) > 100:
        return ""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = text.strip(" \t\"'\0")
    if text[:1] == "(" and text[-1:] == ")":
        return "-" + text[1:-1]
    return "-" + text[:-1] if text[-1:] == "-" else text
