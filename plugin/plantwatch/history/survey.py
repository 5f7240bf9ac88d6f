"""What history says of how its plant is sampled: the period, and tags that update rarely."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.history.ordering import consume_in_order
from plantwatch.history.reader import Batch, HistoryReader, Rows
from plantwatch.history.reading import match_tags, tags_of
from plantwatch.history.stepping import as_updates
from plantwatch.progress import track

_ROUND_SECONDS = np.array(
    [
        *(n * 10.0**power for power in (-3, -2, -1) for n in (1, 2, 5)),
        *(0.25, 1, 2, 3, 4, 5, 10, 15, 20, 30),
        *(60 * n for n in (1, 2, 3, 5, 10, 15, 20, 30)),
        *(3600 * n for n in (1, 2, 3, 4, 6, 8, 12, 24)),
    ]
)
_HELD_PERIODS = 5


@dataclass(frozen=True)
class Survey:
    period: float
    """Seconds."""
    units: dict[str, str]
    """Every tag's, or nothing where the files give none."""
    unusable: set[str]
    """Tags that never have a value."""
    stale: dict[str, float]
    """For tags that are often silent longer than is allowed by default: seconds that cover it."""


def survey(readers: Sequence[HistoryReader], period: float | None = None) -> Survey:
    units = dict.fromkeys(tags_of(readers), "")
    intervals: Counter[int] = Counter()
    usable, sparse = set(), []
    for reader in track(readers, "Reading history"):
        if not reader.tags:
            raise PlantwatchError(f"{reader.name}: there are no tags in it")
        found = match_tags(reader, list(units))
        counts, seen, dense = consume_in_order(
            reader, list(found.values()), partial(_intervals, len(found))
        )
        intervals += counts
        usable |= {tag for tag, has_value in zip(found, seen, strict=True) if has_value}
        units |= {tag: reader.units[name] for tag, name in found.items() if name in reader.units}
        if not dense:
            sparse.append((reader, found))
    if not usable:
        raise PlantwatchError(f"{readers[0].name}: no tag has a value that is a number")
    if period is None and not intervals:
        raise PlantwatchError(
            f"{readers[0].name}: rows at two times or more are needed to tell the period"
        )
    period = period or _usual(intervals)
    stale: dict[str, float] = {}
    for reader, found in sparse:
        measure = partial(_silences, len(found), round(period * SECOND))
        silences = consume_in_order(reader, list(found.values()), measure)
        for tag, seconds in zip(found, silences.tolist(), strict=True):
            if seconds and tag in usable:
                stale[tag] = max(stale.get(tag, 0), _round_up(2 * seconds))
    return Survey(period, units, set(units) - usable, stale)


def _intervals(width: int, batches: Iterator[Batch]) -> tuple[Counter[int], Bools, bool]:
    """Milliseconds between a tag's updates, which tags have a value, and whether rows are full."""
    counts: Counter[int] = Counter()
    seen, dense, last = np.zeros(width, bool), True, np.full(width, np.nan)
    for batch in batches:
        if isinstance(batch, Rows) and batch.present is None:
            seen |= ~np.isnan(batch.values).all(axis=0)
            gaps, weight = np.diff(batch.times / 1, prepend=last[0]), width
            last[:] = batch.times[-1]
        else:
            updates, dense, weight = as_updates(batch), False, 1
            seen[updates.columns[~np.isnan(updates.values)]] = True
            gaps = _since_last(updates.times / 1, updates.columns, last)
        sizes, numbers = np.unique(np.rint(gaps[gaps > 0] / 1e6).clip(1), return_counts=True)
        counts.update(dict(zip(map(int, sizes), (numbers * weight).tolist(), strict=True)))
    return counts, seen, dense


def _silences(width: int, period: int, batches: Iterator[Batch]) -> Floats:
    """Each tag's longest silence in seconds, or 0 if it would be stale under 1% of the time.

    A long silence of every tag is an outage, and counts as one period.
    """
    last, longest, stale = np.full(width, np.nan), np.zeros(width), np.zeros(width)
    now, before = 0.0, None

    def note(columns: Ints, gaps: Floats) -> None:
        np.fmax.at(longest, columns, gaps)
        stale[:] += np.bincount(columns, np.fmax(gaps - _HELD_PERIODS * period, 0), width)

    for updates in map(as_updates, batches):
        if len(times := updates.times / 1):
            passed = np.diff(times, prepend=times[0] if before is None else before)
            clock = now + np.cumsum(np.where(passed > 60 * period, period, passed))
            note(updates.columns, _since_last(clock, updates.columns, last))
            now, before = clock[-1], times[-1]
    note(np.arange(width), now - last)
    return np.where(stale > 0.01 * now, longest / SECOND, 0)


def _since_last(times: Floats, columns: Ints, last: Floats) -> Floats:
    """For each update, the time since its tag's one before. `last` carries those across batches."""
    order = np.argsort(columns, kind="stable")
    tags, ordered = columns[order], times[order]
    firsts = np.diff(tags, prepend=-1) != 0
    gaps = np.empty(len(times))
    gaps[order] = ordered - np.where(firsts, last[tags], np.roll(ordered, 1))
    np.fmax.at(last, columns, times)
    return gaps


def _usual(intervals: Counter[int]) -> float:
    """The median interval: as it is if it is the rule, else the nearest round length of time."""
    sizes = sorted(intervals)
    shares = np.cumsum([intervals[size] for size in sizes]) / intervals.total()
    median = sizes[int(np.searchsorted(shares, 0.5))]
    nearest = float(_ROUND_SECONDS[np.abs(np.log(_ROUND_SECONDS * 1000 / median)).argmin()])
    exact = intervals[median] >= 0.6 * intervals.total() and abs(nearest * 1000 / median - 1) > 0.02
    if exact or median > 86_400_000:
        return median / 1000
    # Stamps that jitter around an unusual period, such as 100 s, still show it.
    close = sum(count for size, count in intervals.items() if abs(size / median - 1) < 0.02)
    if close >= 0.6 * intervals.total() and abs(nearest * 1000 / median - 1) > 0.02:
        return float(f"{median / 1000:.2g}")
    return nearest


def _round_up(seconds: float) -> float:
    longer = _ROUND_SECONDS[seconds <= _ROUND_SECONDS]
    return float(longer.min() if len(longer) else min(np.ceil(seconds / 86400), 36500) * 86400)
