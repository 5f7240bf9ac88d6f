"""Cells as times. What one cell leaves open, such as the order of 04/07/16, the file settles."""

import calendar
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantwatch.arrays import Bools, Ints
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.history.numbers import parse_number, read_numbers
from plantwatch.history.settings import HistorySettings, setting
from plantwatch.history.table import Column, as_text, look_up, nulls, quoted, to_numpy

NO_TIME = np.iinfo(np.int64).min
DAY = 86400 * SECOND
_YEARS = range(1900, 2200)
_EARLIEST, _LATEST = (
    calendar.timegm((year, 1, 1, 0, 0, 0)) * SECOND for year in (_YEARS.start, _YEARS.stop)
)
_SERIAL_1970 = 25569
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905 - fits a line
_NAME = r"(?:" + "|".join(_MONTHS) + r")[a-z]*\.?"
_DATE = (
    rf"\d{{4}}[-/. ](?:\d\d?|{_NAME})[-/. ]\d\d?"
    rf"|(?:\d\d?(?:[-/.] ?\d\d?[-/.] ?|\.?[-/ ]?{_NAME}[-/ ]?)"
    rf"|{_NAME}[-/ ]\d\d?,?[-/ ])\d\d(?:\d\d)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)"
    r"(?:[.,:](?P<fraction>\d{1,9})\d*)?)?)?[\s\x{a0}\x{202f}]*(?P<half>[ap]m)?"
)
_ZONE = r"(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?"
_STAMP = rf"""(?i)^[\s"']*(?P<date>{_DATE})(?:[t_ ,-]\s*{_CLOCK})?\s*{_ZONE}[\s"']*$"""
_STARTS_WITH_DATE = re.compile(rf"(?i)\s*(?:{_DATE})(?:[t_ ,-]\s*\d.{{0,40}})?\s*$", re.ASCII)
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}


def is_date(text: str) -> bool:
    """Whether a cell is a date, with or without a time of day."""
    return _STARTS_WITH_DATE.match(text) is not None


class Stamps:
    """Reads one file's times. `scan` goes through them all, and is used only as far as needed."""

    def __init__(
        self, name: str, settings: HistorySettings, scan: Callable[[], Iterable[Column]]
    ) -> None:
        self._name, self._format = name, settings.time_format
        self._order: str = settings.date_order or "year-first"
        self._step = 1000
        self.zoned = False
        first = next((column for column in scan() if column.null_count < len(column)), None)
        if first is None:
            return
        if pa.types.is_timestamp(first.type):
            self.zoned = first.type.tz is not None
            return
        sample = [text.strip() for text in as_text(first.drop_null()[:200]).to_pylist()]
        if self._format is None and not any(map(is_date, sample)):
            self._format = self._number_format(sample)
        if self._format == "serial":
            self._step = _serial_step(sample)
        if self._format is None:
            fields = _fields(first[:200])
            dates = [text for text in fields["date"].to_pylist() if text]
            self.zoned = bool(next((z for z, d in _pairs(fields) if d), ""))
            if dates and not settings.date_order:
                self._order = self._settle_order(dates[0], scan)
        else:
            self.zoned = self._format == "epoch" or "%z" in self._format

    def read(self, column: Column) -> Ints:
        """Nanoseconds since 1970, and `NO_TIME` for a cell that is none."""
        times = self._read(column)
        return np.where((times < _EARLIEST) | (times >= _LATEST), NO_TIME, times)

    def doubt(self, text: str) -> str:
        """Why a cell could not be read, and what would help."""
        if self._format is not None:
            return f"{quoted(text)} does not fit [history] time_format = {self._format!r}"
        fields = _fields(pa.array([text]))
        zone, day = next(iter(_pairs(fields)))
        if day and bool(zone) != self.zoned:
            return f"{quoted(text)}: some times have an offset from UTC and others have none"
        orders = [order for order in _ORDERS if _day(day or "", order) is not None]
        if orders and self._order not in orders:
            return f"{quoted(text)} is not a {self._order} date; {setting('date_order')}"
        return (
            f"{quoted(text)} is not a time from {_YEARS[0]} to {_YEARS[-1]} in a known form; "
            f"correct it, or {setting('time_format')}"
        )

    def _read(self, column: Column) -> Ints:
        if pa.types.is_timestamp(column.type):
            size = {"s": SECOND, "ms": 10**6, "us": 1000, "ns": 1}[column.type.unit]
            ticks = to_numpy(column, np.int64).clip(_EARLIEST // size - 1, _LATEST // size)
            return np.where(nulls(column), NO_TIME, ticks * size)
        if self._format in ("epoch", "serial", "seconds"):
            return self._read_numbers(column)
        if self._format is not None:
            return look_up(column, partial(_strptime, self._format), np.int64)
        with suppress(pa.ArrowInvalid):
            iso = as_text(column).cast(pa.timestamp("ns", "UTC" if self.zoned else None))
            return self._read(iso)
        fields = _fields(column)
        clock, valid = _clock(fields)
        valid &= look_up(fields["zone"], bool, bool) == self.zoned
        days = _days(fields["date"], self._order)
        return np.where(valid & (days != NO_TIME), days + clock, NO_TIME)

    def _read_numbers(self, column: Column) -> Ints:
        if pa.types.is_string(column.type):
            column = pc.replace_substring(column, ",", ".")
        numbers = read_numbers(column, ".")[0]
        if self._format == "serial":
            seconds = (numbers - _SERIAL_1970).clip(-1e6, 1e6) * 86400
        elif self._format == "epoch":  # seconds, or milli-, micro- or nanoseconds, by size
            seconds = numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], numbers)
        else:
            seconds = numbers
        valid = np.abs(seconds) < _LATEST / SECOND
        steps = np.rint(np.where(valid, seconds, 0) * (SECOND / self._step)).astype(np.int64)
        return np.where(valid, steps * self._step, NO_TIME)

    def _number_format(self, sample: list[str]) -> str | None:
        numbers = np.array([parse_number(text.replace(",", ".")) for text in sample])
        if np.isnan(numbers).all():
            return None
        middle = float(np.nanmedian(numbers))
        if is_epoch(middle):
            return "epoch"
        # Whole numbers of this size could as well be seconds that have passed.
        if _SERIAL_1970 < middle < 3 * _SERIAL_1970 and np.nanmax(numbers % 1) > 0:
            return "serial"
        raise PlantwatchError(
            f"{self._name}: times such as {quoted(sample[0])} could be counted in several ways; "
            + setting("time_format", "seconds", "serial", "epoch", "%Y%m%d%H%M%S")
        )

    def _settle_order(self, example: str, scan: Callable[[], Iterable[Column]]) -> str:
        """The only order in which every date exists, or in which midnight leads to the next day."""
        orders = [order for order in _ORDERS if _day(example, order) is not None]
        if re.fullmatch(r"\d+\. ?\d+\. ?\d+", example) and "day-first" in orders:
            orders = [order for order in orders if order != "month-first"]
        if len(orders) < 2 or re.search(r"^\d{4}|[a-zA-Z].*\d{4}", example):
            return orders[0] if orders else "day-first"
        before = {order: np.empty(0, np.int64) for order in orders}
        differ, leaps = False, dict.fromkeys(orders, 0.0)
        for column in scan():
            fields = _fields(column)
            days = {order: _days(fields["date"], order) for order in orders}
            dated = np.any([days[order] != NO_TIME for order in orders], axis=0)
            possible = [order for order in orders if (days[order][dated] != NO_TIME).all()]
            if len(possible) < 2:
                return (possible or orders)[0]
            orders, clock, steps = possible, _clock(fields)[0][dated], []
            for order in orders:
                times = np.concatenate([before[order], days[order][dated] + clock])
                steps.append(np.abs(np.diff(times / DAY)))
                before[order], leaps[order] = times[-1:], leaps[order] + steps[-1].sum()
            differ |= bool((days[orders[0]] != days[orders[1]]).any())
            ranked = np.sort(steps, axis=0)
            if len(midnights := np.flatnonzero((ranked[0] < 1) & (ranked[1] > 26))):
                return orders[int(np.argmin([step[midnights[0]] for step in steps]))]
        if differ and orders[:2] == ["day-first", "month-first"]:
            raise PlantwatchError(
                f"{self._name}: the date {quoted(example)} can be read two ways; "
                + setting("date_order", "day-first", "month-first")
            )
        return min(orders, key=leaps.__getitem__)


def is_epoch(number: float) -> bool:
    """Whether it is a time from 1990 to 2100, in seconds or in thousandths of them, and so on."""
    return any(6.3e8 < number / 1000**power < 4.1e9 for power in range(4))


def _fields(column: Column) -> dict[str, Column]:
    found = pc.extract_regex(as_text(column), _STAMP)
    return {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}


def _pairs(fields: dict[str, Column]) -> Iterable[tuple[str, str]]:
    return zip(fields["zone"].to_pylist(), fields["date"].to_pylist(), strict=True)


def _days(dates: Column, order: str) -> Ints:
    return look_up(dates, lambda text: NO_TIME if (d := _day(text, order)) is None else d, np.int64)


def _day(text: str, order: str) -> int | None:
    """The date's first instant. A long year in front, or a month's name, overrules `order`."""
    parts = re.findall(r"\d+|[a-z]+", text.lower())
    if len(parts) != 3:
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "year-first"
    elif parts[0].isalpha():
        order = "month-first"
    elif parts[1].isalpha() and (order == "month-first" or len(parts[2]) == 4):
        order = "day-first"
    year, month, day = (parts[at] for at in _ORDERS[order])
    try:
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
        days = (date(full, number, int(day)) - date(1970, 1, 1)).days
    except ValueError:
        return None
    return days * DAY if full in _YEARS and len(year) > 1 else None


def _clock(fields: dict[str, Column]) -> tuple[Ints, Bools]:
    """The time of day less any offset from UTC, and whether there is such a time."""
    hour, minute, second = (
        look_up(fields[name], lambda text: int(text or 0), np.int64)
        for name in ("hour", "minute", "second")
    )
    half = look_up(fields["half"], lambda text: ("", "am", "pm").index(text.lower()), np.int64)
    valid = (minute < 60) & (second <= 60) & ((half == 0) | (hour <= 12))
    valid &= (hour < 24) | ((hour == 24) & (minute + second == 0))
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    minute -= look_up(fields["zone"], _offset_minutes, np.int64)
    fraction = look_up(fields["fraction"], lambda text: int(text.ljust(9, "0")), np.int64)
    return ((hour * 60 + minute) * 60 + second) * SECOND + fraction, valid


def _offset_minutes(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if "-" in zone else 1)


def _strptime(pattern: str, text: str) -> int:
    try:
        time = datetime.strptime(text.strip(), pattern)
    except (ValueError, re.error):
        return NO_TIME
    since = time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return since // timedelta(microseconds=1) * 1000 if time.year in _YEARS else NO_TIME


def _serial_step(sample: list[str]) -> int:
    """Serial days are rounded when written: to whole seconds if that explains them, else to ms."""
    digits = max(len(re.split("[.,]", text + ".")[1]) for text in sample)
    seconds = np.array([parse_number(text.replace(",", ".")) for text in sample]) % 1 * 86400
    error = max(0.002, 0.51 * 86400 * 10.0 ** -min(digits, 20))
    return SECOND // 1000 if (np.abs(seconds - np.rint(seconds)) > error).any() else SECOND
