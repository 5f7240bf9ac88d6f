"""Which of a database's series and fields are which of the plant's tags.

A field is a tag, as Telegraf's Modbus and OPC UA inputs write them. Where the only field is
`value`, an InfluxDB tag such as `name` or `topic` says what it is, or else the measurement does.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from plantwatch.config import MOST_TAGS
from plantwatch.errors import PlantwatchError, did_you_mean, some_of
from plantwatch.history.names import clean
from plantwatch.influx.querying import Querier, Series
from plantwatch.influx.quoting import quote_identifier, quote_string
from plantwatch.readings import parse_reading
from plantwatch_connectors.influxdb.address import EXAMPLE, Address

_NAMING_KEYS = ("name", "tag", "tagname", "tag_name", "topic", "sensor", "id")
_QUALITY, _VALUE = "quality", "value"
_NO_READINGS = (_QUALITY, "timestamp")


@dataclass
class Stream:
    """One series."""

    measurement: str
    tags: dict[str, str]
    fields: list[str]
    """Those that hold readings."""
    quality_field: str | None
    names: list[str] = field(default_factory=list)
    """The plant's tag for each field."""

    @property
    def quality(self) -> str:
        """Its flag, where that is an InfluxDB tag and so holds for the whole series."""
        return next((flag for key, flag in self.tags.items() if key.lower() == _QUALITY), "")

    def select(self, fields: Sequence[str], start: int, end: int) -> str:
        columns = ", ".join(f"{quote_identifier(name)}::field" for name in fields)
        source = quote_identifier(self.measurement)
        return f"SELECT {columns} FROM {source} WHERE {_conditions(self.tags, start, end)}"


def _conditions(tags: Mapping[str, str], start: int, end: int) -> str:
    equal = (f"{quote_identifier(key)}::tag = {quote_string(one)}" for key, one in tags.items())
    return " AND ".join([*equal, f"time >= {start}", f"time < {end}"])


def find_streams(querier: Querier, address: Address) -> list[Stream]:
    streams: list[Stream] = []
    measurements = _measurements(querier, address)
    for measurement in measurements:
        found = list(_streams_of(measurement, querier, address))
        _name(found, address, several=len(measurements) > 1)
        streams += found
        if len({name for stream in streams for name in stream.names}) > MOST_TAGS:
            raise PlantwatchError(f"{address.name}: more than the limit of {MOST_TAGS:,} tags")
    if not streams:
        chosen = " and these `where.` options" if address.where else ""
        raise PlantwatchError(f"{address.name}: there are no readings for these times{chosen}")
    _refuse_clashes(streams, querier, address)
    return streams


def _measurements(querier: Querier, address: Address) -> list[str]:
    known = [row[0] for part in querier.ask("SHOW MEASUREMENTS") for row in part.rows]
    listing = f"it has {some_of([repr(name) for name in known], 20) or 'none'}"
    if not address.measurements:
        raise PlantwatchError(f"name a measurement, as in '{EXAMPLE}'; {listing}")
    chosen = []
    for wanted in address.measurements:
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted))))
        # The watcher's own results are no history, unless they are asked for by name.
        found = [
            name
            for name in known
            if name == wanted or (pattern.fullmatch(name) and not name.startswith("plantwatch_"))
        ]
        if not found:
            database = address.connection.query_database
            hint = did_you_mean(wanted, known) or f"; {listing}"
            raise PlantwatchError(
                f"{querier.name}: {database!r} has no measurement {wanted!r}{hint}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def _streams_of(measurement: str, querier: Querier, address: Address) -> Iterator[Stream]:
    source = quote_identifier(measurement)

    def ask(columns: str, tags: Mapping[str, str], then: str = "") -> list[Stream]:
        where = _conditions(tags, address.start, address.end)
        found = querier.ask(f"SELECT {columns} FROM {source} WHERE {where} GROUP BY * {then}")
        return [_stream(part, "last_" if columns != "*" else "") for part in found]

    # `last(*)` tries every field on every series. OPC UA has a field and a series for each node,
    # which makes that slow, and there the first point tells as much.
    keys = {row[0] for part in querier.ask(f"SHOW FIELD KEYS FROM {source}") for row in part.rows}
    nodes = ask("*", address.where, "LIMIT 1") if "Quality" in keys else []
    if nodes and all("id" in node.tags and len(node.fields) <= 1 for node in nodes):
        streams = [one for n in nodes for one in ([n] if n.fields else ask("last(*)", n.tags))]
    else:
        streams = ask("last(*)", address.where)
    return (stream for stream in streams if stream.fields)


def _stream(part: Series, prefix: str) -> Stream:
    sample = {
        column.removeprefix(prefix): value
        for row in part.rows
        for column, value in zip(part.columns[1:], row[1:], strict=True)
        if value is not None
    }
    fields = [
        name
        for name, value in sample.items()
        if name.lower() not in _NO_READINGS
        and (name.lower() == _VALUE or not isinstance(value, str) or _is_reading(value))
    ]
    quality = next((name for name in sample if name.lower() == _QUALITY), None)
    return Stream(part.name, part.tags, fields, quality)


def _is_reading(text: str) -> bool:
    return not math.isnan(parse_reading(text))


def _name(streams: list[Stream], address: Address, several: bool) -> None:
    if not streams:
        return
    keys, by = streams[0].tags, address.by
    only_values = all(name.lower() == _VALUE for stream in streams for name in stream.fields)
    if by is None:
        naming = [key for wanted in _NAMING_KEYS for key in keys if key.lower() == wanted]
        varying = [key for key in naming if len({stream.tags[key] for stream in streams}) > 1]
        by = (varying or ([] if several else naming))[:1] if only_values else []
    for key in by:
        if key not in keys:
            raise PlantwatchError(
                f"{address.name}: by: {streams[0].measurement!r} has no tag {key!r}; "
                f"it has {', '.join(map(repr, keys)) or 'none'}"
            )
    labels = [".".join(filter(None, (stream.tags[key] for key in by))) for stream in streams]
    if by == ["topic"] and address.by is None:
        ends = Counter(label.rpartition("/")[2] for label in set(labels))
        if max(ends.values()) == 1:
            labels = [label.rpartition("/")[2] for label in labels]
    for stream, label in zip(streams, labels, strict=True):
        for name in stream.fields:
            parts = [label or stream.measurement] if only_values else filter(None, [label, name])
            stream.names.append(clean(".".join(parts)))


def _refuse_clashes(streams: list[Stream], querier: Querier, address: Address) -> None:
    """Series of one name may follow each other, as when a host is renamed, but not overlap."""
    named: dict[str, list[tuple[Stream, str]]] = defaultdict(list)
    for stream in streams:
        for name, column in zip(stream.names, stream.fields, strict=True):
            named[name].append((stream, column))
    for name, sources in named.items():
        if len({_identity(stream) for stream, _ in sources}) == 1:
            continue
        spans = [(*_span(stream, column, querier, address), stream) for stream, column in sources]
        spans.sort(key=lambda span: span[:2])
        for (_, end, one), (start, _, other) in pairwise(spans):
            if start <= end and _identity(one) != _identity(other):
                raise PlantwatchError(f"{address.name}: {_clash(name, one, other)}")


def _identity(stream: Stream) -> tuple[object, ...]:
    return stream.measurement, *(
        pair for pair in stream.tags.items() if pair[0].lower() != _QUALITY
    )


def _span(stream: Stream, column: str, querier: Querier, address: Address) -> tuple[int, int]:
    select = stream.select([column], address.start, address.end)
    first, last = (
        next((row[0] for part in querier.ask(f"{select} {order} LIMIT 1") for row in part.rows), 0)
        for order in ("ORDER BY time ASC", "ORDER BY time DESC")
    )
    return first, last


def _clash(name: str, one: Stream, other: Stream) -> str:
    if one.measurement != other.measurement:
        return f"{name!r} is in both {one.measurement!r} and {other.measurement!r}; read only one"
    key = next(key for key in one.tags if one.tags[key] != other.tags[key])
    return (
        f"{name!r} comes from several series at once, whose {key!r} is {one.tags[key]!r} and "
        f"{other.tags[key]!r}; choose one with &where.{key}=..., or name them apart with &by={key}"
    )
