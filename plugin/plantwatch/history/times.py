"""Writing times."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Literal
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
    unit = next(u for u, size in _UNITS.items() if not (period % size or (times % size).any()))
    shifts = np.zeros(len(times), np.int64)
    if zoned and timezone:
        zone = ZoneInfo(timezone)
        shifts = offsets(times, lambda time: time.astimezone(zone).utcoffset())
    import pyarrow as pa

    counts = pa.py_buffer((times + shifts) // _UNITS[unit])  # `pa.array` would import pandas
    local = pa.Array.from_buffers(pa.timestamp(unit), len(times), [None, counts])
    texts: list[str] = local.cast(pa.string()).to_pylist()
    if not zoned:
        return texts
    minutes = (shifts // (60 * SECOND)).tolist()
    ends = {m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in set(minutes)}
    return [text + ends[m] for text, m in zip(texts, minutes, strict=True)]


def offsets(times: Ints, offset: Callable[[datetime], timedelta | None]) -> Ints:
    """Each time's offset from UTC, asked once a quarter of an hour, on which all changes fall."""
    quarters, which = np.unique(times // _QUARTER_HOUR, return_inverse=True)
    start = datetime(1970, 1, 1, tzinfo=UTC)
    found = (offset(start + timedelta(minutes=15 * n)) or timedelta() for n in quarters.tolist())
    return np.array([round(shift.total_seconds()) * SECOND for shift in found], np.int64)[which]
