"""The history reader for tables: CSV, Parquet and workbooks."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.config import MOST_TAGS, Config
from plantwatch.errors import PlantwatchError
from plantwatch.history import names
from plantwatch.history.decimal_mark import find_decimal_mark
from plantwatch.history.header import find_header, too_many_tags
from plantwatch.history.layout import Long, Wide, find_layout, is_label
from plantwatch.history.numbers import parse_label, parse_number, read_numbers
from plantwatch.history.reader import Batch, HistoryReader, Rows
from plantwatch.history.settings import setting
from plantwatch.history.stamps import NO_TIME, Stamps
from plantwatch.history.table import Cells, Column, Table, as_text, look_up, nulls, quoted
from plantwatch.history.zones import localised
from plantwatch.live.source import Updates
from plantwatch.readings import is_good_quality

_UNREAD = "cells that are not numbers, taken as unknown"
_EMPTY = "empty cells, taken as unknown"
_FLAGGED = "values of bad quality, taken as unknown"
_UNTIMED = "rows with no time, left out"
_NAMELESS = "rows with no tag, left out"
log = logging.getLogger(__name__)


@dataclass
class _Tally:
    """What one pass through the table could not use, and the first example of each kind."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    vouched: bool = False


class TableReader(HistoryReader):
    def __init__(self, table: Table, config: Config) -> None:
        self.name, self._table, self._settings = table.name, table, config.history
        self._header = find_header(table, config.history)
        self._layout = layout = find_layout(self._header, config.history, table.name)
        self._stamps = Stamps(
            table.name,
            config.history,
            lambda: map(self._time_cells, table.batches(self._header.skip, self._header.time)),
        )
        self._zone = config.history.timezone or config.plant.timezone
        self.zoned = self._stamps.zoned or self._zone is not None
        if isinstance(layout, Wide):
            found, numeric = layout.units, list(layout.columns.values())
        else:
            found, numeric = self._find_tags(layout), [layout.value]
        self._labels = [name for name in found if is_label(name, config.history)]
        self.tags = [name for name in found if name not in self._labels]
        if len(self.tags) > MOST_TAGS:
            raise too_many_tags(self.name)
        self.units = {tag: found[tag] for tag in self.tags if found[tag]}
        wanted = config.history.label_column
        self.label = next(
            (
                name
                for name in self._labels
                if (
                    names.folded(name) == names.folded(wanted)
                    if wanted
                    else names.is_main_label(name)
                )
            ),
            None,
        )
        self._decimal = config.history.decimal or find_decimal_mark(table, self._header, numeric)
        self._said: set[str] = set()

    def read(self, tags: Sequence[str]) -> Iterator[Batch]:
        tally, layout = _Tally(), self._layout
        batches: Iterator[Batch] = (
            self._read_wide(layout, tags, tally)
            if isinstance(layout, Wide)
            else self._read_long(layout, tags, tally)
        )
        yield from batches if self._stamps.zoned else localised(batches, self._zone, self.name)
        if tally.counts[_FLAGGED] and not tally.vouched:
            raise PlantwatchError(
                f"{self.name}: no quality flag is known to mean good ({tally.examples[_FLAGGED]}); "
                + setting("good_quality")
            )
        for kind, example in tally.examples.items():
            if kind not in self._said:
                self._said.add(kind)
                log.warning("%s: %s: %s (%s)", self.name, kind, f"{tally.counts[kind]:,}", example)

    def is_ordered(self) -> bool:
        last = NO_TIME
        for batch in self.read([] if isinstance(self._layout, Wide) else self.tags):
            if len(times := batch.times):
                if times[0] < last or (times[1:] < times[:-1]).any():
                    return False
                last = times[-1]
        return True

    def share_read(self) -> float:
        return self._table.share_read

    def _read_wide(self, layout: Wide, tags: Sequence[str], tally: _Tally) -> Iterator[Rows]:
        columns = [layout.columns[tag] for tag in tags]
        flags = sorted({layout.quality[tag] for tag in tags if tag in layout.quality})
        holding = np.array([tag in layout.holding for tag in tags], bool)[:, None]
        for cells, times, timed in self._timed(flags, columns, tally):
            values = np.empty((len(tags), len(times)))
            empty = np.empty(values.shape, bool)
            for n, (tag, at) in enumerate(zip(tags, columns, strict=True)):
                parse = parse_label if tag == self.label else parse_number
                values[n], empty[n] = read_numbers(cells.columns[at], self._decimal, parse)
            unknown = np.isnan(values) & timed
            for n in np.flatnonzero(unknown.any(axis=1)).tolist():
                if tags[n] == self.label:
                    values[n, empty[n]] = 0  # people mark only the attacks
                else:
                    self._count(tally, _UNREAD, unknown[n] & ~empty[n], cells, columns[n])
                    if not holding[n]:
                        self._count(tally, _EMPTY, unknown[n] & empty[n], cells, columns[n])
            good = {at: self._good(cells.columns[at]) for at in flags}
            for n, tag in enumerate(tags if flags else ()):
                if (flag := layout.quality.get(tag)) is not None:
                    self._apply_quality(values[n], good[flag] | ~timed, cells, flag, tally)
                    empty[n] &= good[flag]
            absent = empty & holding
            rows = slice(None) if timed.all() else timed
            present = ~absent.T[rows] if absent.any() else None
            yield Rows(times[rows], np.ascontiguousarray(values.T[rows]), present)

    def _read_long(self, layout: Long, tags: Sequence[str], tally: _Tally) -> Iterator[Updates]:
        places = {tag: n for n, tag in enumerate(tags)}
        labels = {places[name]: at for name, at in layout.labels.items() if name in places}
        text = [layout.tag, *labels.values(), *([] if layout.quality is None else [layout.quality])]
        parse = parse_label if self.label in places and not labels else parse_number
        for cells, times, timed in self._timed(text, [layout.value], tally):
            columns = look_up(
                cells.columns[layout.tag],
                lambda name: places.get(tag, -1) if (tag := names.clean(name)) else -2,
                np.int64,
            )
            self._count(tally, _NAMELESS, timed & (columns == -2), cells, layout.tag)
            kept = timed & (columns >= 0)
            values = read_numbers(cells.columns[layout.value], self._decimal, parse)[0].copy()
            self._count(tally, _UNREAD, kept & np.isnan(values), cells, layout.value)
            if layout.quality is not None:
                values[~kept] = math.nan
                good = self._good(cells.columns[layout.quality])
                self._apply_quality(values, good, cells, layout.quality, tally)
            for place, at in labels.items():  # each row then gives two updates
                marks, blank = read_numbers(cells.columns[at], self._decimal, parse_label)
                times, kept = times.repeat(2), np.stack([kept, timed & ~blank], 1).ravel()
                columns = np.stack([columns, np.full_like(columns, place)], 1).ravel()
                values = np.stack([values, marks], 1).ravel()
            yield Updates(times[kept], columns[kept], values[kept])

    def _timed(
        self, text: list[int], values: list[int], tally: _Tally
    ) -> Iterator[tuple[Cells, Ints, Bools]]:
        """Batches of cells, each row's time, and which rows have one."""
        header = self._header
        worded = {at for at in values if header.rows[0][at][:1].isalpha()}
        text = list(dict.fromkeys([*header.time, *text, *worded]))
        numbers = [at for at in values if at not in worded]
        for cells in self._table.batches(header.skip, text, numbers, self._decimal):
            stamps = self._time_cells(cells)
            times = self._stamps.read(stamps)
            timed = times != NO_TIME
            if not timed.all():
                rows = np.flatnonzero(~timed & ~nulls(stamps))
                texts = as_text(stamps).take(rows).to_pylist() if len(rows) else []
                used = np.zeros(len(times), bool)
                for at in values:
                    used |= ~nulls(cells.columns[at])
                for row, stamp in zip(rows.tolist(), texts, strict=True):
                    # Totals, footers and repeated headers start with no digit.
                    if stamp.strip()[:1].isdigit():
                        place = self._table.place(cells.first + row)
                        raise PlantwatchError(f"{place}: {self._stamps.doubt(stamp)}")
                self._count(tally, _UNTIMED, used & ~timed, cells, header.time[0])
            yield cells, times, timed

    def _time_cells(self, cells: Cells) -> Column:
        day, *clock = (cells.columns[at] for at in self._header.time)
        if not clock:
            return day
        return pc.binary_join_element_wise(as_text(day), as_text(clock[0]), pa.scalar(" "))

    def _find_tags(self, layout: Long) -> dict[str, str]:
        """Every tag's unit, in order of first appearance."""
        found: dict[str, str] = {}
        columns = [*self._header.time, layout.tag, *([] if layout.unit is None else [layout.unit])]
        for cells in self._table.batches(self._header.skip, columns):
            tags = as_text(cells.columns[layout.tag])
            if all(names.clean(tag or "") in found for tag in tags.unique().to_pylist()):
                continue
            timed = np.flatnonzero(self._stamps.read(self._time_cells(cells)) != NO_TIME)
            codes = look_up(tags, hash, np.int64)[timed]
            for row in np.sort(timed[np.unique(codes, return_index=True)[1]]).tolist():
                unit = None if layout.unit is None else cells.columns[layout.unit][row].as_py()
                found.setdefault(names.clean(tags[row].as_py() or ""), names.clean(str(unit or "")))
            if len(found) > MOST_TAGS + 100:
                raise too_many_tags(self.name)
        found.pop("", None)
        return found | dict.fromkeys(layout.labels, "")

    def _good(self, flags: Column) -> Bools:
        listed = {str(flag).casefold() for flag in self._settings.good_quality or ()}

        def is_good(text: str) -> bool:
            text = unicodedata.normalize("NFKC", text).strip(' "').casefold().removesuffix(".0")
            return not text or text in listed if listed else is_good_quality(text)

        return look_up(flags, is_good, bool)

    def _apply_quality(
        self, values: Floats, good: Bools, cells: Cells, at: int, tally: _Tally
    ) -> None:
        known = ~np.isnan(values)
        tally.vouched |= bool((good & known).any())
        self._count(tally, _FLAGGED, known & ~good, cells, at)
        values[~good] = math.nan

    def _count(self, tally: _Tally, kind: str, rows: Bools, cells: Cells, at: int) -> None:
        if count := int(rows.sum()):
            tally.counts[kind] += count
            if kind not in tally.examples:
                row = int(rows.argmax())
                cell = as_text(cells.columns[at][row : row + 1])[0].as_py()
                tally.examples[kind] = (
                    f"first {quoted(cell) + ' ' if cell else ''}in {self._table.row_word} "
                    f"{cells.first + row}, column {quoted(self._header.names[at])}"
                )
