"""Finding a table's header among the titles, notes and units that exports put around it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from plantwatch.config import MOST_TAGS
from plantwatch.errors import PlantwatchError, did_you_mean
from plantwatch.history import names
from plantwatch.history.numbers import parse_number
from plantwatch.history.settings import HistorySettings, setting
from plantwatch.history.stamps import is_date, is_epoch
from plantwatch.history.table import Table

_UNIT = re.compile(
    r"[\[(].*[\])]|[-%1]|\S*[°/³²%]\S*|deg ?[cf]?|rpm|psi[ag]?|m?bar[ag]?|pp[mb]|ph|ntu|gpm|bool"
    r"|[mkcµ]?(m|g|s|l|v|a|w|wh|pa|hz|n|nm)|m3|min|sec|h|t|k|c|f|ft|in|lb",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,:]\d+)?)?\s*([ap]m)?", re.IGNORECASE)
Grid = list[list[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    skip: int
    """The number of rows before the data."""
    time: list[int]
    """The time's column; or the date's, then that of the time of day."""
    rows: Grid
    """The first rows of data, each as long as `names`."""

    def find(self, name: str, key: str, source: str) -> int:
        """The column that a setting names."""
        for form in (str, names.folded):
            if form(name) in (known := [form(other) for other in self.names]):
                return known.index(form(name))
        hint = did_you_mean(name, self.names)
        raise PlantwatchError(f"{source}: [history] {key}: no column is named {name!r}{hint}")


def has_times(head: Grid) -> bool:
    return sum(any(row) for row in head) > 2 and _anchor(head, None) is not None


def find_header(table: Table, settings: HistorySettings) -> Header:
    head = table.head
    if max(map(len, head), default=0) > 2 * MOST_TAGS + 100:  # each tag may have a quality column
        raise too_many_tags(table.name)
    if sum(any(row) for row in head) < 2:
        raise PlantwatchError(f"{table.name}: there are no rows of data")
    anchor = _anchor(head, settings.time_column)
    if anchor is None:
        if max(map(len, head)) < 2:
            raise PlantwatchError(f"{table.name}: there is only one column; {setting('separator')}")
        named = f" named {settings.time_column!r}" if settings.time_column else ""
        raise PlantwatchError(
            f"{table.name}: found no column of times{named}; {setting('time_column')}"
        )
    column, is_time = anchor
    timed = [at for at, row in enumerate(head) if column < len(row) and is_time(row[column])]
    if not timed:
        raise PlantwatchError(f"{table.name}: there are no rows of data with a time")
    filled = {n for at in timed[-20:] for n, cell in enumerate(head[at]) if cell} - {column}

    def named_share(at: int) -> float:
        cells = {cell for n, cell in enumerate(head[at]) if cell and n in filled}
        return len(cells) / len(filled) if filled else float(any(head[at]))

    def merit(at: int) -> tuple[bool, bool, bool, float, int]:
        above, time = (_padded(head[n] if n >= 0 else [], column + 1)[column] for n in (at - 1, at))
        # Tags may be called pH or rpm. Under a title, a row that names the time is the header.
        titled = names.is_time(time) and bool(above) and not names.is_time(above)
        share, units = named_share(at), _is_units(head[at], column) and not titled
        return share > 0.5, not units, names.is_time(time), share, at

    if settings.header_row:
        top = settings.header_row - 1
    else:
        # Notes such as "From,2024-03-05" may look like data; the header is above the longest run.
        others = sorted(set(range(timed[-1])) - set(timed))
        tops = [at for at in others if named_share(at) > 0]
        above = [at for at in tops if at < timed[0]]
        if not above or named_share(max(above, key=merit)) <= 0.5:
            above = [at for at in tops if at < timed[len(timed) // 2]]
        if not above:
            raise PlantwatchError(f"{table.name}: no row above the data names the columns")
        top = max(above, key=merit)
    if not (timed := [at for at in timed if at > top]):
        raise PlantwatchError(f"{table.place(top + 1)}: there are no rows of data below this")

    width = max(len(head[top]), column + 1)
    units = next((row for row in head[top + 1 : timed[0]] if _is_units(row, column)), [])
    rows = [_padded(head[at], width) for at in timed]
    if all(any(head[at][width:]) for at in timed[:5]):
        raise PlantwatchError(
            f"{table.place(timed[0] + 1)}: {len(head[timed[0]])} cells, but the header names "
            f"{width}; numbers with commas need quotes, or another separator"
        )
    titles = [names.clean(cell) for cell in _padded(head[top], width)]
    skip = next(
        at for at in range(top + 1, len(head)) if at == timed[0] or _is_data(head[at], column)
    )
    return Header(
        titles,
        [names.clean(cell).strip("[]()") for cell in _padded(units, width)],
        skip,
        _time_columns(titles, rows, column, settings.time_column is not None),
        rows,
    )


def too_many_tags(source: str) -> PlantwatchError:
    return PlantwatchError(f"{source}: more than the limit of {MOST_TAGS:,} tags")


def _anchor(head: Grid, wanted: str | None) -> tuple[int, Callable[[str], bool]] | None:
    """A column of times, found by its cells or else by its name, and how to know one of them."""
    last = [row for row in head if any(row)][-20:]
    dates = Counter(at for row in last for at, cell in enumerate(row) if is_date(cell))
    dated = sorted(at for at, count in dates.items() if count >= 0.4 * len(last))
    if dated and wanted is None:
        return dated[0], is_date
    for number, row in enumerate(head[:100]):
        for at, cell in enumerate(row):
            if names.folded(cell) == names.folded(wanted) if wanted else names.is_time(cell):
                below = [other[at] for other in head[number + 1 :][-20:] if at < len(other)]
                if wanted or sum(map(_has_number, below)) > len(below) / 2:
                    return at, is_date if any(map(is_date, below)) else _has_number
    if wanted is None and sum(is_epoch(parse_number(row[0])) for row in last) > len(last) / 2:
        return 0, _has_number
    return None


def _time_columns(titles: list[str], rows: Grid, anchor: int, fixed: bool) -> list[int]:
    def has_clock(at: int) -> bool:
        return any(":" in row[at] for row in rows)

    if not fixed and is_date(rows[0][anchor]):
        dated = [at for at, cell in enumerate(rows[0]) if is_date(cell)]
        anchor = max(dated, key=lambda at: (has_clock(at), names.is_time(titles[at]), -at))
    clocks = [at for at, cell in enumerate(rows[0]) if _CLOCK.fullmatch(cell) and at != anchor]
    if clocks and not has_clock(anchor):
        return [anchor, min(clocks, key=lambda at: abs(at - anchor - 0.5))]
    return [anchor]


def _is_units(row: list[str], time: int) -> bool:
    cells = [cell for at, cell in enumerate(row) if cell and at != time]
    # Tags are often called A, V or T, so lone capitals prove nothing.
    units = [cell for cell in cells if _UNIT.fullmatch(cell) and not re.fullmatch("[A-Z]", cell)]
    marked = time < len(row) and names.word(row[time]) in names.UNIT_WORDS
    return marked or len(units) >= max(1, len(cells) / 3)


def _is_data(row: list[str], time: int) -> bool:
    """A first row whose time is mistyped is still data, so that it is reported and not skipped."""
    return time < len(row) and row[time][:1].isdigit()


def _has_number(text: str) -> bool:
    return text.lstrip("-+")[:1].isdigit() or sum(map(str.isdigit, text)) >= 6


def _padded(row: list[str], width: int) -> list[str]:
    return row[:width] + [""] * (width - len(row))
