"""Writing times."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from plantwatch.arrays import Ints
from plantwatch.durations import SECOND

_QUARTER_HOUR = 900 * SECOND
_UNITS: dict[Literal["s", "ms", "us", "ns"], int] = {"s": SECOND, "ms": 10**6, "us": 1000, "ns": 1}


def format_times(
    times: Ints, zoned: bool, timezone: str | None = None, period: int = SECOND
) -> list[str]:
    """Times as a history file would give them: with an offset only if they are `zoned`.

    All have as many decimals as they need, or as `period` (in nanoseconds) does.

    >>> format_times(np.array([0]), False), format_times(np.array([0]), True, "Europe/Berlin")
    (['1970-01-01 00:00:00'], ['1970-01-01 01:00:00+01:00'])
    """
    texts: list[str] = time_column(times, zoned, timezone, period).to_pylist()
    return texts


def time_column(times: Ints, zoned: bool, timezone: str | None, period: int) -> Any:
    """The same as a `pyarrow.Array`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from plantwatch.history.table import from_numpy

    unit = next(u for u, size in _UNITS.items() if not (period % size or (times % size).any()))
    shifts = np.zeros(len(times), np.int64)
    if zoned and timezone:
        zone = ZoneInfo(timezone)
        shifts = offsets(times, lambda time: time.astimezone(zone).utcoffset())
    texts = from_numpy((times + shifts) // _UNITS[unit], pa.timestamp(unit)).cast(pa.string())
    parts = []
    for first, end in pairwise([0, *np.flatnonzero(np.diff(shifts)) + 1, len(times)]):
        minutes = int(shifts[first]) // (60 * SECOND) if end else 0
        offset = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        parts.append(pc.binary_replace_slice(texts[first:end], 99, 99, offset if zoned else ""))
    return pa.concat_arrays(parts)


def offsets(times: Ints, offset: Callable[[datetime], timedelta | None]) -> Ints:
    """Each time's offset from UTC, asked once a quarter of an hour, on which all changes fall."""
    quarters, which = np.unique(times // _QUARTER_HOUR, return_inverse=True)
    start = datetime(1970, 1, 1, tzinfo=UTC)
    found = (offset(start + timedelta(minutes=15 * n)) or timedelta() for n in quarters.tolist())
    return np.array([round(shift.total_seconds()) * SECOND for shift in found], np.int64)[which]
