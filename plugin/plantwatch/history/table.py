"""A grid of cells, whichever kind of file it came from."""

import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from plantwatch.arrays import Bools
from plantwatch.errors import PlantwatchError

HEAD_ROWS = 1000
BATCH_CELLS = 1 << 19
Column: TypeAlias = Any
"""A `pyarrow.Array`. An empty cell is null."""


@dataclass(frozen=True)
class Cells:
    """Successive rows of some columns."""

    first: int
    """The number of the first row, as the user's editor would show it."""
    columns: dict[int, Column]


class Table(ABC):
    name: str
    head: list[list[str]]
    """The first rows as text, blank ones included."""
    row_word = "row"
    share_read = 0.0

    @abstractmethod
    def batches(
        self, skip: int, text: Sequence[int], numbers: Sequence[int] = (), decimal: str = "."
    ) -> Iterator[Cells]:
        """These columns, after `skip` rows of `head`. Those in `numbers` are likely to be so."""

    def place(self, row: int) -> str:
        return f"{self.name}, {self.row_word} {row}"


def require_file(source: str) -> Path:
    path = Path(source)
    try:
        status = path.stat()
    except OSError as error:
        raise PlantwatchError(f"{source}: {error.strerror}") from None
    if stat.S_ISDIR(status.st_mode):
        raise PlantwatchError(f"{source}: this is a folder; name the files in it")
    if not stat.S_ISREG(status.st_mode):
        raise PlantwatchError(f"{source}: history is read more than once, so it cannot be a pipe")
    if not status.st_size:
        raise PlantwatchError(f"{source}: the file is empty")
    return path


def to_numpy(column: Column, dtype: DTypeLike) -> NDArray[Any]:
    """A read-only view, with anything where a cell is null. pyarrow's own way imports pandas."""
    if not len(column):
        return np.empty(0, dtype)
    if column.type == pa.bool_():
        column = column.cast(pa.uint8())
    size = np.dtype(dtype).itemsize
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * size)


def from_numpy(values: NDArray[Any], kind: Any, known: Bools | None = None) -> Column:
    """The other way, with nulls where `known` is false."""
    mask = None if known is None else pa.py_buffer(np.packbits(known, bitorder="little"))
    return pa.Array.from_buffers(
        kind, len(values), [mask, pa.py_buffer(np.ascontiguousarray(values))]
    )


def nulls(column: Column) -> Bools:
    return to_numpy(column.is_null(), bool) if column.null_count else np.zeros(len(column), bool)


def as_text(column: Column) -> Column:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit))
    return column if column.type == pa.string() else column.cast(pa.string())


def look_up(column: Column, meaning: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
    """What each cell's text means, worked out once for each distinct text."""
    coded = as_text(column).dictionary_encode(null_encoding="encode")
    meanings = np.array([meaning(text or "") for text in coded.dictionary.to_pylist()], dtype)
    return meanings.take(to_numpy(coded.indices, np.int32))


def text_columns(rows: Sequence[Sequence[str]], columns: Sequence[int]) -> dict[int, Column]:
    return {
        at: pa.array([(row[at] or None) if at < len(row) else None for row in rows], pa.string())
        for at in columns
    }


def quoted(text: str) -> str:
    """A cell, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:60] + "...")
