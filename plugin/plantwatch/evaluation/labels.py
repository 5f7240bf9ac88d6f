"""Labels kept apart from the history: a file with one for each row, or a list of intervals."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.config import Config, StrPath
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.history import names
from plantwatch.history.csv_table import CsvTable
from plantwatch.history.ordering import in_order
from plantwatch.history.reader import Rows, open_history
from plantwatch.history.reading import split_labels
from plantwatch.history.settings import HistorySettings
from plantwatch.history.stamps import DAY, NO_TIME, Stamps, is_date
from plantwatch.history.stepping import as_updates
from plantwatch.history.table import Table, quoted
from plantwatch.history.zones import localised

MOST_INTERVALS = 100_000
_STARTS = {"start", "starttime", "startingtime", "startdate", "begin", "from"}
_ENDS = {"end", "endtime", "endingtime", "enddate", "stop", "stoptime", "finish", "to"}
_MINUTE = 60 * SECOND


@dataclass(frozen=True)
class Intervals:
    """Attacks, each from its first time to its last. All other time is normal."""

    name: str
    zoned: bool
    starts: Ints
    ends: Ints

    def of(self, times: Ints, period: int) -> tuple[Bools, Bools]:
        """For these ascending steps: which are attacks, and which are unknown."""
        labels = np.zeros(len(times), bool)
        for first, end in np.transpose(self.rows(times, period)).tolist():
            labels[first:end] = True
        return labels, np.zeros(len(times), bool)

    def rows(self, times: Ints, period: int) -> tuple[Ints, Ints]:
        """Each interval's steps. One that falls between two steps gets the later."""
        ends = np.maximum(self.ends, -(-self.starts // period) * period)
        return np.searchsorted(times, self.starts), np.searchsorted(times, ends, "right")


@dataclass(frozen=True)
class Marks:
    """A label at each of some times, which holds until the next."""

    name: str
    zoned: bool
    times: Ints
    marks: Floats

    def of(self, times: Ints, period: int) -> tuple[Bools, Bools]:
        """For these ascending steps: which are attacks, and which are unknown."""
        repeats = np.diff(self.times) == 0
        # A spreadsheet drops the seconds from times, as it did in HAI 23.05's label-test2.csv.
        if np.array_equal(times // _MINUTE * _MINUTE, self.times):
            return split_labels(self.marks)
        if (repeats & (np.diff(self.marks > 0))).any():
            raise PlantwatchError(
                f"{self.name}: rows with the same time have different labels, and its "
                f"{len(self.times):,} rows do not match the history's {len(times):,} steps"
            )
        rows = np.searchsorted(self.times, times, "right") - 1
        covered = (rows >= 0) & (times < self.times[-1] + period)
        if not covered.any():
            raise PlantwatchError(f"{self.name}: none of its times falls within the history")
        return split_labels(np.where(covered, self.marks[rows], np.nan))


def read_labels(config: Config, source: StrPath) -> Intervals | Marks:
    """A CSV with `start` and `end` columns, or any history file with a label column."""
    kept = {"date_order", "time_format", "timezone", "encoding", "label_column"}
    settings = HistorySettings(**config.history.model_dump(include=kept, exclude_none=True))
    config = replace(config, history=settings)
    if Path(source).suffix.lower() in (".csv", ".tsv", ".txt"):
        table = CsvTable(str(source), settings)
        for top, row in enumerate(table.head[:50]):
            words = [names.word(cell) for cell in row]
            columns = [at for end in (_STARTS, _ENDS) for at, w in enumerate(words) if w in end]
            if len(columns) == 2 and _STARTS & set(words) and _ENDS & set(words):
                whole = CsvTable(str(source), settings, MOST_INTERVALS + 100)
                return _intervals(config, whole, top, columns)
    reader = open_history(config, source)
    label = reader.label or (reader.tags[0] if len(reader.tags) == 1 else None)
    if label is None:
        raise PlantwatchError(
            f"{reader.name}: has neither `start` and `end` columns nor a label column such as "
            "`attack`; name one with --label-column"
        )
    updates = [as_updates(batch) for batch in in_order(reader, [label])]
    if not any(len(part.times) for part in updates):
        raise PlantwatchError(f"{reader.name}: there are no labels in it")
    times, marks = zip(*((part.times, part.values) for part in updates), strict=True)
    return Marks(reader.name, reader.zoned, np.concatenate(times), np.concatenate(marks))


def labels_beside(source: StrPath) -> Path | None:
    """HAI 23.05 keeps the labels of `hai-test1.csv` in `label-test1.csv`."""
    path = Path(source)
    beside = path.parent / f"label-{path.name.partition('-')[2]}"
    return beside if beside != path and beside.is_file() else None


def _intervals(config: Config, table: Table, top: int, columns: list[int]) -> Intervals:
    if len(table.head) - top > MOST_INTERVALS + 1:
        raise PlantwatchError(f"{table.name}: more than the limit of {MOST_INTERVALS:,} intervals")
    rows = {
        line: [row[at] if at < len(row) else "" for at in columns]
        for line, row in enumerate(table.head[top + 1 :], top + 2)
    }
    rows = {line: cells for line, cells in rows.items() if any(map(str.isdigit, "".join(cells)))}
    texts = [cell for cells in rows.values() for cell in cells]
    if not texts:
        raise PlantwatchError(f"{table.name}: there are no intervals in it")
    settings = config.history
    if is_date(texts[0]) and "%" not in (settings.time_format or ""):
        settings = settings.model_copy(update={"time_format": None})
    column = pa.array(texts, pa.string())
    stamps = Stamps(table.name, settings, lambda: [column])
    times, lines = stamps.read(column), list(rows)
    for at in np.flatnonzero(times == NO_TIME)[:1]:
        raise PlantwatchError(f"{table.place(lines[at // 2])}: {stamps.doubt(texts[at])}")
    for at in np.flatnonzero(times[1::2] < times[::2])[:1]:
        place = table.place(lines[at])
        raise PlantwatchError(f"{place}: the end {quoted(texts[2 * at + 1])} is before the start")
    if all(is_date(text) and ":" not in text for text in texts) and not (times % DAY).any():
        times[1::2] += DAY - 1  # a date alone is its whole day
    zone = None if stamps.zoned else settings.timezone or config.plant.timezone
    if zone:
        (batch,) = localised([Rows(times, np.empty((len(times), 0)))], zone, table.name)
        times = batch.times
    return Intervals(table.name, stamps.zoned or zone is not None, times[::2], times[1::2])
