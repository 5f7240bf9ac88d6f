"""Wall-clock times and UTC, across the changes of daylight saving."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from plantwatch.arrays import Bools, Ints
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.history.reader import Batch, Rows
from plantwatch.history.times import format_times, offsets

_HOUR = 3600 * SECOND


def localised(batches: Iterable[Batch], zone: str | None, name: str) -> Iterator[Batch]:
    """Batches of wall-clock times in UTC, the order of rows telling the repeated hour's two apart.

    With no zone they stay as they are, and a repeated hour is refused.
    """
    waiting: list[Batch] = []
    for batch in batches:
        if len(batch.times):
            waiting.append(batch)
            if not _repeated(batch.times[-1:], zone)[0]:
                yield from _converted(waiting, zone, name)
                waiting = []
    if waiting:
        yield from _converted(waiting, zone, name)


def _converted(batches: list[Batch], zone: str | None, name: str) -> Iterator[Batch]:
    wall = np.concatenate([batch.times for batch in batches])
    second = np.zeros(len(wall), bool)
    if len(rows := np.flatnonzero(_repeated(wall, zone))):
        keys = np.concatenate(
            [np.zeros(len(b.times), int) if isinstance(b, Rows) else b.columns for b in batches]
        )
        way = -1 if np.sign(np.diff(wall)).sum() < 0 else 1
        apart = np.diff(wall[rows] // _HOUR) != 0 if zone is None else np.diff(wall[rows]) > _HOUR
        for run in np.split(rows, np.flatnonzero((np.diff(rows) > 1) | apart) + 1):
            run = run[::way]
            later = _second_time_round(wall[run], keys[run], sure=zone is not None)
            (hour,) = format_times(wall[run[:1]] // _HOUR * _HOUR, False)
            if zone is None:
                # Rows that are doubled all through the file are no change of the clocks.
                twice = later is not None and later.any()
                if twice and not _doubled(np.delete([wall, keys], run, axis=1)):
                    raise PlantwatchError(
                        f"{name}: the hour from {hour} comes twice, as when clocks go back; set "
                        '[plant] timezone, such as "Europe/Berlin" (for init: --timezone)'
                    )
            elif later is None:
                raise PlantwatchError(
                    f"{name}: the hour from {hour} comes twice in {zone}, and the order of the "
                    "rows does not tell which is which; export times in UTC or with their offset"
                )
            else:
                second[run] = later
    if zone is None:
        yield from batches
        return
    early, late = _offsets(wall, zone)
    if (early < late).any():
        (time,) = format_times(wall[early < late][:1], False)
        raise PlantwatchError(
            f"{name}: {time} does not exist in {zone}, where clocks went forward then; if the "
            "file's clock is another, set [history] timezone (for init: --history-timezone)"
        )
    times = wall - np.where(second, late, early)
    for batch in batches:
        yield replace(batch, times=times[: len(batch.times)])
        times = times[len(batch.times) :]


def _second_time_round(wall: Ints, keys: Ints, sure: bool) -> Bools | None:
    """Which of these successive rows are from after the clocks went back; None if nothing tells.

    Unless it is `sure` that they did, only a step back over most of the hour shows it.
    """
    steps = np.diff(wall)
    back, far = np.flatnonzero(steps < 0), np.flatnonzero(steps <= -_HOUR // 2)
    turns = back if sure and len(back) == 1 else far
    if len(turns) == 1 and (
        sure or (len(back) == 1 and keys[turns[0] + 1] in keys[: turns[0] + 1])
    ):
        return np.arange(len(wall)) > int(turns[0])
    if len(back):
        return None
    later = np.zeros(len(wall), bool)
    if _doubled(pairs := np.stack([wall, keys])):  # hourly rows, or rows sorted by the wall clock
        later[:] = True
        later[np.unique(pairs, axis=1, return_index=True)[1]] = False
    return later


def _doubled(pairs: Ints) -> bool:
    """Whether most pairs of a time and a tag come more than once."""
    return bool(pairs.size) and np.unique(pairs, axis=1).shape[1] <= 0.6 * pairs.shape[1]


def _repeated(wall: Ints, zone: str | None) -> Bools:
    """Times that come twice in the zone; with none, those that do so in many zones."""
    if zone is not None:
        early, late = _offsets(wall, zone)
        return early > late
    days, hours = np.divmod(wall // _HOUR, 24)
    suspect: Bools = (days % 7 == 3) & (hours >= 1) & (hours <= 3)  # 1970 began on a Thursday
    dates = days[suspect].astype("M8[D]")
    months = dates.astype("M8[M]")
    month, day = months.astype(int) % 12 + 1, (dates - months).astype(int) + 1
    suspect[suspect] = ((month == 10) & (day > 24)) | (np.isin(month, (4, 11)) & (day <= 7))
    return suspect


def _offsets(wall: Ints, zone: str) -> tuple[Ints, Ints]:
    """Each wall-clock time's offset from UTC before any change at that time, and after it."""
    rules = ZoneInfo(zone)

    def offset(time: datetime, fold: int) -> timedelta | None:
        return time.replace(tzinfo=rules, fold=fold).utcoffset()

    return offsets(wall, lambda time: offset(time, 0)), offsets(wall, lambda time: offset(time, 1))
