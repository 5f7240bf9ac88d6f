"""What each of a table's columns is for: wide, with a tag a column, or long, with a value a row."""

import math
import re
from dataclasses import dataclass, field

from plantwatch.errors import PlantwatchError
from plantwatch.history import names
from plantwatch.history.header import Header
from plantwatch.history.numbers import parse_number
from plantwatch.history.settings import HistorySettings, setting
from plantwatch.history.stamps import is_date
from plantwatch.history.table import quoted

_QUALITY_OF = re.compile(r"(.+?)[ ._:/-]+[(\[]?(?:quality|qual|status|q)[)\]]?", re.IGNORECASE)
_VALUE_OF = re.compile(r"(.+?)[ ._:/-]+value", re.IGNORECASE)
_UNIT_IN_NAME = re.compile(r".+ [\[(]([^\d\s][^\[\]()]{0,15})[\])]")
_FLAGS = ("good", "bad", "uncertain", "questionable")


@dataclass(frozen=True)
class Wide:
    columns: dict[str, int]
    """By tag or label."""
    units: dict[str, str]
    quality: dict[str, int]
    """The column that vouches for a tag."""
    holding: set[str] = field(default_factory=set)
    """Tags for which an empty cell means no update."""


@dataclass(frozen=True)
class Long:
    tag: int
    value: int
    quality: int | None
    unit: int | None
    labels: dict[str, int]
    """Label columns, by name."""


def find_layout(header: Header, settings: HistorySettings, source: str) -> Wide | Long:
    columns = [
        at
        for at, name in enumerate(header.names)
        if at not in header.time
        and name
        and not names.is_row_counter(name)
        and not is_date(header.rows[0][at])
        and not (names.is_time(name) and len(names.word(name)) > 2)
    ]
    for at, name in enumerate(header.names):
        # A nameless first column is a data frame's index.
        if not name and at and at not in header.time and _share_numeric(header, at) > 0.5:
            raise PlantwatchError(
                f"{source}: column {at + 1} has values but no name; name it, or "
                + setting("header_row")
            )
    if settings.quality_column:
        quality: int | None = header.find(settings.quality_column, "quality_column", source)
    else:
        quality = _quality_column(header, columns, settings)
    columns = [at for at in columns if at != quality]
    return _long(header, columns, quality, settings, source) or _wide(
        header, columns, quality, settings, source
    )


def is_label(name: str, settings: HistorySettings) -> bool:
    return names.is_label(name) or names.folded(name) == names.folded(settings.label_column or "")


def _long(
    header: Header, columns: list[int], quality: int | None, settings: HistorySettings, source: str
) -> Long | None:
    def called(words: frozenset[str]) -> list[int]:
        return [at for at in columns if names.word(header.names[at]) in words]

    labels = {header.names[at]: at for at in columns if is_label(header.names[at], settings)}
    tags, values, units = map(called, (names.TAG_WORDS, names.VALUE_WORDS, names.UNIT_WORDS))
    tags.sort(key=lambda at: (_share_numeric(header, at), "tag" not in header.names[at].lower()))
    rest = [at for at in columns if at not in (*labels.values(), *units)]
    if settings.tag_column:
        tags = [header.find(settings.tag_column, "tag_column", source)]
    if settings.value_column:
        values = [header.find(settings.value_column, "value_column", source)]
    if len(rest) <= 4 and not (tags and values):
        # Whatever the columns are called, names that take turns at one time are tags.
        times = {tuple(row[at] for at in header.time) for row in header.rows}
        texts = [at for at in rest if _share_numeric(header, at) == 0 and any(_cells(header, at))]
        if len(times) <= 0.6 * len(header.rows):
            tags = tags or [at for at in texts if len(set(_cells(header, at))) > 1][:1]
        if tags and tags[0] in texts:
            numeric = [at for at in rest if at not in texts and any(_cells(header, at))]
            values = values or (numeric if len(numeric) == 1 else [])
            if not values and len(times) <= 0.6 * len(header.rows):
                raise PlantwatchError(
                    f"{source}: column {quoted(header.names[tags[0]])} seems to name tags, but it "
                    f"is unclear which column holds their values; {setting('value_column')}"
                )
        if values == rest and values and len(times) <= 0.6 * len(header.rows):
            raise PlantwatchError(
                f"{source}: several values share each time, but no column names their tags; "
                + setting("tag_column")
            )
    if not (tags and values):
        if settings.tag_column or settings.value_column:
            raise PlantwatchError(f"{source}: {setting('value_column' if tags else 'tag_column')}")
        return None
    if quality is None:  # beside a value, a status that reads "OK" can be nothing else
        statuses = called(frozenset({"status"}))
        quality = next((at for at in statuses if "OK" in map(str.upper, _cells(header, at))), None)
    return Long(tags[0], values[0], quality, units[0] if units else None, labels)


def _wide(
    header: Header, columns: list[int], quality: int | None, settings: HistorySettings, source: str
) -> Wide:
    dated = [at for at, cell in enumerate(header.rows[0]) if is_date(cell)]
    paired = not settings.time_column and all(at + 1 in columns for at in dated)
    if paired and any(len({row[at] for at in dated}) > 1 for row in header.rows):
        raise PlantwatchError(
            f"{source}: columns {dated[0] + 1} and {dated[1] + 1} give tags different times; "
            "export with one column of times, or with a row for each value"
        )
    tags: dict[str, int] = {}
    for at in columns:
        if (first := tags.setdefault(header.names[at], at)) != at:
            raise PlantwatchError(
                f"{source}: columns {first + 1} and {at + 1} are both named "
                f"{quoted(header.names[at])}; rename one, or {setting('header_row')}"
            )
    owners = {m[1]: tag for tag in tags if (m := _VALUE_OF.fullmatch(tag))} | {t: t for t in tags}
    flags = {} if quality is None else {t: quality for t in tags if not is_label(t, settings)}
    for name, at in list(tags.items()):
        match = _QUALITY_OF.fullmatch(name)
        if match and match[1] in owners and _holds_flags(header, at, settings):
            flags[owners[match[1]]] = tags.pop(name)
    units = {
        tag: header.units[at] or (match[1] if (match := _UNIT_IN_NAME.fullmatch(tag)) else "")
        for tag, at in tags.items()
    }
    return Wide(tags, units, flags, _holding(header, tags, settings))


def _holding(header: Header, tags: dict[str, int], settings: HistorySettings) -> set[str]:
    """An export that writes only what changed is largely empty; elsewhere, empty is a hole."""
    tags = {tag: at for tag, at in tags.items() if not is_label(tag, settings)}
    if settings.empty_cells:
        return set(tags) if settings.empty_cells == "hold" else set()
    empty = {tag: _cells(header, at).count("") / len(header.rows) for tag, at in tags.items()}
    used = [share for share in empty.values() if share < 1]
    sparse = len(header.rows) > 5 and sum(used) > 0.2 * len(used)
    return {tag for tag, share in empty.items() if sparse or share >= 0.5}


def _quality_column(header: Header, columns: list[int], settings: HistorySettings) -> int | None:
    words = {names.word(header.names[at]): at for at in columns}
    found = [words[word] for word in (*names.QUALITY_WORDS, "status", "q") if word in words]
    return next((at for at in found if _holds_flags(header, at, settings)), None)


def _holds_flags(header: Header, at: int, settings: HistorySettings) -> bool:
    """A product's quality, a pump's status and reactive power Q are tags, whatever their names."""
    cells = {cell.lower() for cell in _cells(header, at)} - {""}
    if "qual" in header.names[at].lower():
        numbers = {n for cell in cells if not math.isnan(n := parse_number(cell))}
        return all(number.is_integer() for number in numbers) and len(numbers) <= 12
    good = {str(flag).lower() for flag in settings.good_quality or ()}
    return any(cell in good or cell.startswith(_FLAGS) for cell in cells) or (
        "192" in cells and cells <= {str(code) for code in range(0, 256, 4)}
    )


def _cells(header: Header, at: int) -> list[str]:
    return [row[at] for row in header.rows]


def _share_numeric(header: Header, at: int) -> float:
    cells = _cells(header, at)[:100]
    return sum(not math.isnan(parse_number(cell)) for cell in cells) / len(cells)
