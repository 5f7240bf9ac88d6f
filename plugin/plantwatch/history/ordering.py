"""Putting batches in order of time, in bounded memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import PlantwatchError
from plantwatch.history.reader import Batch, HistoryReader, Rows
from plantwatch.live.source import Updates

WINDOW_BYTES = 16 << 20
_Result = TypeVar("_Result")


class _Unordered(Exception):
    pass


def in_order(reader: HistoryReader, tags: Sequence[str]) -> Iterator[Batch]:
    """The reader's batches, none empty, with times that never go back."""
    if reader.is_ordered():
        return (batch for batch in reader.read(tags) if len(batch.times))
    return _sorted(reader.read(tags), reader.name)


def consume_in_order(
    reader: HistoryReader, tags: Sequence[str], consume: Callable[[Iterator[Batch]], _Result]
) -> _Result:
    """`consume(in_order(...))` in one pass less, for work that can start again if it must."""
    try:
        return consume(_checked(reader.read(tags)))
    except _Unordered:
        pass
    return consume(_sorted(reader.read(tags), reader.name))


def _checked(batches: Iterable[Batch]) -> Iterator[Batch]:
    last = np.iinfo(np.int64).min
    for batch in batches:
        if len(times := batch.times):
            if times[0] < last or (times[1:] < times[:-1]).any():
                raise _Unordered
            last = times[-1]
            yield batch


def _sorted(batches: Iterable[Batch], name: str) -> Iterator[Batch]:
    """Sort each batch into a temporary file, then gather one window of time after another."""
    try:
        with tempfile.SpooledTemporaryFile(WINDOW_BYTES) as file:
            runs, marks = [], []
            for batch in batches:
                if len(batch.times):
                    records = _by_time(_pack(batch))
                    dtype, every = records.dtype, max(1, WINDOW_BYTES // 256 // records.itemsize)
                    runs.append((file.tell(), len(records)))
                    marks.append(records["time"][::every].copy())
                    file.write(records.tobytes())
            if not runs:
                return
            edges = np.unique(np.sort(np.concatenate(marks))[256::256])
            cuts = [
                np.r_[0, np.searchsorted(_load(file, dtype, at, 0, size)["time"], edges), size]
                for at, size in runs
            ]
            for window in range(len(edges) + 1):
                parts = [
                    _load(file, dtype, at, cut[window], cut[window + 1])
                    for (at, _), cut in zip(runs, cuts, strict=True)
                    if cut[window] < cut[window + 1]
                ]
                if parts:
                    yield _unpack(_by_time(np.concatenate(parts)))
    except OSError as error:
        raise PlantwatchError(
            f"{name}: its rows are out of order, and sorting them in {tempfile.gettempdir()} "
            f"failed: {error.strerror}; TMPDIR names another folder"
        ) from None


def _by_time(records: NDArray[Any]) -> NDArray[Any]:
    return records.take(np.argsort(records["time"], kind="stable"))


def _load(file: IO[bytes], dtype: np.dtype[Any], at: int, first: int, end: int) -> NDArray[Any]:
    file.seek(at + int(first) * dtype.itemsize)
    return np.frombuffer(file.read(int(end - first) * dtype.itemsize), dtype)


def _pack(batch: Batch) -> NDArray[Any]:
    """One record for each row or update. No value is infinite, so infinity marks an absent one."""
    if isinstance(batch, Rows):
        records = np.empty(
            len(batch.times), [("time", "i8"), ("row", "f8", batch.values.shape[1:])]
        )
        present = True if batch.present is None else batch.present
        records["row"] = np.where(present, batch.values, np.inf)
    else:
        records = np.empty(len(batch.times), [("time", "i8"), ("column", "i8"), ("value", "f8")])
        records["column"], records["value"] = batch.columns, batch.values
    records["time"] = batch.times
    return records


def _unpack(records: NDArray[Any]) -> Batch:
    times = records["time"].copy()
    if "column" in (records.dtype.names or ()):
        return Updates(times, records["column"].copy(), records["value"].copy())
    absent = np.isinf(records["row"])
    return Rows(times, np.where(absent, np.nan, records["row"]), ~absent if absent.any() else None)
