"""History from InfluxDB: each series is read a page at a time, and the pages merged by time."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.config import Config
from plantwatch.history.layout import is_label
from plantwatch.history.names import folded, is_main_label
from plantwatch.history.reader import HistoryReader
from plantwatch.influx.querying import Querier
from plantwatch.live.source import Updates
from plantwatch.readings import is_good_quality, parse_reading
from plantwatch_connectors.influxdb.address import parse_address
from plantwatch_connectors.influxdb.catalogue import Stream, find_streams

PAGE_VALUES = 500_000
"""In one page of every series together."""
_FEWEST_ROWS = 100
_OPC_UA_STATUS = re.compile(r"\(0x([0-9A-Fa-f]{1,8})\)$")
log = logging.getLogger(__name__)


class InfluxHistory(HistoryReader):
    zoned = True

    def __init__(self, source: str, config: Config) -> None:
        self._address = address = parse_address(source, config)
        self.name = address.name
        self._querier = Querier(address.connection)
        self._streams = find_streams(self._querier, address)
        names = dict.fromkeys(name for stream in self._streams for name in stream.names)
        labels = [name for name in names if is_label(name, config.history)]
        self.tags = [name for name in names if name not in labels]
        wanted = config.history.label_column
        main = (n for n in labels if (folded(n) == folded(wanted) if wanted else is_main_label(n)))
        self.label = next(main, None)
        self._listed = {str(flag).casefold() for flag in config.history.good_quality or ()}
        self._share = 0.0

    def is_ordered(self) -> bool:
        return True

    def share_read(self) -> float:
        return self._share

    def read(self, tags: Sequence[str]) -> Iterator[Updates]:
        places, start, end = (
            {tag: n for n, tag in enumerate(tags)},
            self._address.start,
            self._address.end,
        )
        pages = [_Pages(stream, places, start) for stream in self._streams]
        pages = [one for one in pages if one.fields]
        rows = max(_FEWEST_ROWS, PAGE_VALUES // max(1, sum(len(one.fields) + 1 for one in pages)))
        unusable: Counter[str] = Counter()
        while pages:
            for one in pages:
                if one.cursor < end and len(one.times) <= rows // 2:
                    self._fetch(one, rows, unusable)
            horizon = min(one.cursor for one in pages)  # every value before this has come
            times, columns, values = map(
                np.concatenate, zip(*(one.take(horizon) for one in pages), strict=True)
            )
            order = np.argsort(times, kind="stable")
            self._share = (horizon - start) / (end - start)
            yield Updates(times[order], columns[order], values[order])
            pages = [one for one in pages if one.cursor < end or len(one.times)]
        for kind, count in (+unusable).items():
            log.warning("%s: %s, taken as unknown: %s", self.name, kind, f"{count:,}")

    def _fetch(self, pages: "_Pages", limit: int, unusable: Counter[str]) -> None:
        stream, width, end = pages.stream, len(pages.fields), self._address.end
        fields = [*pages.fields, *filter(None, [stream.quality_field])]
        statement = f"{stream.select(fields, pages.cursor, end)} LIMIT {limit}"
        rows = [row for part in self._querier.ask(statement) for row in part.rows]
        pages.cursor = rows[-1][0] + 1 if len(rows) == limit else end
        if not rows:
            return
        cells = np.array(rows, object)
        readings = cells[:, 1 : 1 + width]
        values, present = _numbers(readings), readings != None  # noqa: E711 - by element
        unusable["values that are not numbers"] += int((present & np.isnan(values)).sum())
        is_good = cache(self._is_good)
        bad = np.full(len(rows), not is_good(stream.quality))
        if stream.quality_field:
            bad |= [not is_good(flag) for flag in cells[:, -1]]
            if len(stream.fields) == 1:  # Telegraf writes a bad flag with no value beside it
                present[bad] = True
        values[bad] = np.nan
        unusable["values of bad quality"] += int(present[bad].sum())
        pages.times = np.concatenate([pages.times, cells[:, 0].astype(np.int64)])
        pages.values = np.concatenate([pages.values, values])
        pages.present = np.concatenate([pages.present, present])

    def _is_good(self, flag: object) -> bool:
        if self._listed and flag not in (None, ""):
            return str(flag).casefold() in self._listed
        if isinstance(flag, str) and (status := _OPC_UA_STATUS.search(flag)):
            return int(status[1], 16) >> 30 == 0  # the top two bits are the severity
        return is_good_quality(flag)


class _Pages:
    """What has been read of one series and not yet passed on."""

    def __init__(self, stream: Stream, places: Mapping[str, int], start: int) -> None:
        wanted = [n for n, name in enumerate(stream.names) if name in places]
        self.stream, self.cursor = stream, start
        self.fields = [stream.fields[n] for n in wanted]
        self._columns = np.array([places[stream.names[n]] for n in wanted], np.int64)
        self.times = np.empty(0, np.int64)
        self.values = np.empty((0, len(wanted)))
        self.present = np.empty((0, len(wanted)), np.bool_)

    def take(self, before: int) -> tuple[Any, Any, Any]:
        count = np.searchsorted(self.times, before)
        rows, fields = np.nonzero(self.present[:count])
        taken = self.times[rows], self._columns[fields], self.values[rows, fields]
        self.times, self.values = self.times[count:], self.values[count:]
        self.present = self.present[count:]
        return taken


def _numbers(cells: Any) -> Floats:
    """Numbers, booleans, and text such as "12.5" or "ON". Anything else is unknown."""
    try:
        values: Floats = cells.astype(float)
    except ValueError:
        read = np.frompyfunc(lambda one: parse_reading(one) if isinstance(one, str) else one, 1, 1)
        values = read(cells).astype(float)
    values[np.isinf(values)] = math.nan
    return values
