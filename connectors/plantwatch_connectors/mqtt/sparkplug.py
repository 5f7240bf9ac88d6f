"""Sparkplug B, read passively: births, data by name or alias, deaths and sequence gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import DecodeError

from plantwatch.readings import is_good_quality, parse_reading
from plantwatch_connectors.mqtt.batch import Batch, Malformed
from plantwatch_connectors.mqtt.payloads import DEEPEST
from plantwatch_connectors.mqtt.settings import SPARKPLUG, MqttSettings
from plantwatch_connectors.mqtt.sparkplug_schema import SIGNED_BITS, Payload

MOST_NODES = 10_000
_STORED = "$sparkplug/certificates/"  # where a Sparkplug-aware broker retains births
_KINDS = ("NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH")
_LATEST_MS = 9 * 10**12
_LONGEST_NAME = 1000


@dataclass
class _Node:
    path: tuple[str, str]
    """Its group and its name."""
    born: set[str] = field(default_factory=set)
    """Devices whose birth was seen. The node itself is the device ""."""
    session: int | None = None
    seq: int | None = None
    last: int = 0
    """A hash of its last payload."""
    aliases: dict[str, dict[int, bytes]] = field(default_factory=dict)
    """By device, the names of the metrics that hold tags."""
    types: dict[int, int] = field(default_factory=dict)


def group_and_node(topic: str) -> tuple[str, str]:
    """
    >>> [group_and_node(f"spBv1.0/{rest}") for rest in ("G", "G/N", "G/#", "G/DDATA/N/D")]
    [('G', '+'), ('G', 'N'), ('G', '+'), ('G', 'N')]
    """
    group, *rest = topic.rstrip("/").replace("#", "+").split("/")[1:]
    if rest and (len(rest) > 1 or rest[0] in _KINDS):
        del rest[0]
    return group, rest[0] if rest else "+"


class SparkplugDecoder:
    def __init__(self, settings: MqttSettings, columns: dict[str, int], batch: Batch) -> None:
        group, node = group_and_node(settings.topic)
        topics = f"{SPARKPLUG}/{group}/+/{node}/#"  # a node numbers all its messages in one series
        self.subscriptions = [_STORED + topics, topics] if settings.stored_births else [topics]
        self._columns, self._batch = columns, batch
        self._nodes: dict[tuple[str, str], _Node] = {}
        self._owners: dict[int, tuple[tuple[str, str], str, bytes]] = {}
        """By column: the node, device and metric that deliver it."""
        self._owned: dict[tuple[str, str], dict[str, list[int]]] = {}
        """Columns by node and device."""
        self._known: dict[tuple[tuple[str, str], str, bytes], int] = {}
        self._contested: set[int] = set()
        self._complaint: Malformed | None = None

    def decode(self, topic: str, payload: bytes, retained: bool) -> None:
        levels = topic.removeprefix(_STORED).split("/")
        if len(levels) not in (4, 5) or levels[2] not in _KINDS:
            return
        kind, path, device = levels[2][1:], (levels[1], levels[3]), "".join(levels[4:])
        if path not in self._nodes and len(self._nodes) >= MOST_NODES:
            raise Malformed(f"more than the limit of {MOST_NODES:,} Sparkplug nodes")
        node = self._nodes.get(path) or self._nodes.setdefault(path, _Node(path))
        try:
            message = Payload.FromString(payload)
        except DecodeError:
            raise Malformed("a payload is not Sparkplug B") from None
        self._complaint = None
        if retained or topic.startswith(_STORED):
            # An old birth's aliases still hold, but its values are long out of date.
            if kind == "BIRTH" and retained:
                self._learn(node, device, message)
        elif kind == "DEATH" and not device:
            if node.session is None or _session(message) in (None, node.session):
                self._forget(node)
                self._nodes[path] = _Node(path)
        else:
            self._follow(node, device, kind, message, payload)
        if self._complaint:
            raise self._complaint

    def _follow(self, node: _Node, device: str, kind: str, message: Any, payload: bytes) -> None:
        batch = self._batch
        if hash(payload) == node.last and message.HasField("seq") and kind == "DATA":
            return
        time = _nanoseconds(message.timestamp) or batch.arrival
        seq = message.seq if message.HasField("seq") else None
        gap = seq is not None and node.seq is not None and seq != (node.seq + 1) % 256
        if kind == "BIRTH" and not device:
            self._forget(node, time=time)
            node = self._nodes[node.path] = _Node(node.path, session=_session(message))
        elif gap:
            self._complaint = Malformed(
                "a message was lost, so the node's tags are unknown until it sends them again",
                "sequence",
            )
            self._forget(node, time=time)  # any of them may have changed in the lost message
        node.seq, node.last = seq, hash(payload)
        if kind != "DATA" and device:
            self._forget(node, device, time)
        if kind == "BIRTH":
            self._learn(node, device, message)
        if kind == "DEATH":
            return
        aliases, found = node.aliases.get(device, {}), False
        for name, metric in _leaves(message.metrics, aliases, b"", 0):
            if not name and device not in node.born:
                self._complaint = Malformed(
                    f"{'/'.join([*node.path, device]).rstrip('/')!r} sends aliases, and its birth "
                    "was missed; ask it for a rebirth from SCADA",
                    "alias",
                )
            elif name and (column := self._column(node, device, name)) is not None:
                # A metric is stamped with its last change, which must not lose to the NaN above.
                own = (kind == "DATA" and not gap) or metric.is_historical
                stamp = (_nanoseconds(metric.timestamp) if own else 0) or time
                batch.add(stamp, column, self._value(metric, node.types.get(column), column))
                found = True
        if not found and node.path in self._owned:
            batch.alive(time)

    def _learn(self, node: _Node, device: str, message: Any) -> None:
        if len(node.born) < MOST_NODES:
            node.born.add(device)
        aliases = {}
        for top in message.metrics:
            for name, metric in _leaves([top], {}, b"", 0):
                if (column := self._column(node, device, name)) is not None:
                    node.types[column] = metric.datatype
                    if top.HasField("alias"):
                        aliases[top.alias] = top.name
        if aliases or device in node.aliases:
            node.aliases[device] = aliases

    def _column(self, node: _Node, device: str, name: bytes) -> int | None:
        """The tag whose address is this metric's name, with as much of its path as is given."""
        key = (node.path, device, name)
        if (column := self._known.get(key)) is not None:
            return column
        parts = [part for part in (*node.path, device, name.decode(errors="replace")) if part]
        for start in range(len(parts)):
            if (column := self._columns.get(address := "/".join(parts[start:]))) is None:
                continue
            if self._owners.setdefault(column, key) == key:
                self._known[key] = column
                self._owned.setdefault(node.path, {}).setdefault(device, []).append(column)
            else:
                self._contested.add(column)
                self._complaint = Malformed(
                    f"{address!r} names two metrics; write it as NODE/DEVICE/METRIC", "ambiguous"
                )
            return column
        return None

    def _forget(self, node: _Node, device: str | None = None, time: int | None = None) -> None:
        owned = self._owned.get(node.path, {})
        devices = owned if device is None else [device]
        columns = [column for name in devices for column in owned.get(name, [])]
        if time is None:  # a node's death was written when it connected, and has no useful time
            self._batch.forget(columns)
        else:
            for column in columns:
                self._batch.add(time, column, math.nan)

    def _value(self, metric: Any, born_type: int | None, column: int) -> float:
        if column in self._contested:
            return math.nan
        if metric.HasField("properties") and not _is_good(metric.properties):
            self._batch.rejected["quality"] += 1
            return math.nan
        kind, value = metric.WhichOneof("value"), math.nan
        if kind in ("int_value", "long_value"):
            value = _integer(getattr(metric, kind), metric.datatype or born_type)
        elif kind == "string_value":
            value = parse_reading(metric.string_value.decode(errors="replace"))
        elif kind is not None:
            value = float(getattr(metric, kind))
        if metric.is_null or not math.isfinite(value):
            self._batch.rejected["value"] += 1
            return math.nan
        return value


def _leaves(
    metrics: Any, aliases: dict[int, bytes], folder: bytes, depth: int
) -> Iterator[tuple[bytes, Any]]:
    """Metrics by name, a template's members as `instance/member`. An unknown alias has no name."""
    if depth > DEEPEST:
        raise Malformed(f"templates are nested deeper than the limit of {DEEPEST} levels")
    for metric in metrics:
        name = metric.name or (aliases.get(metric.alias, b"") if metric.HasField("alias") else b"")
        if not name or not metric.HasField("template_value"):
            yield name and folder + name, metric
        elif not metric.template_value.is_definition and len(name) < _LONGEST_NAME:
            yield from _leaves(metric.template_value.metrics, {}, folder + name + b"/", depth + 1)


def _integer(raw: int, datatype: int | None) -> float:
    if bits := SIGNED_BITS.get(datatype or 0):
        return float((raw + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1))
    return float(raw) if datatype or raw < 128 else math.nan  # with no type its sign is unknown


def _is_good(properties: Any) -> bool:
    for key, value in zip(properties.keys, properties.values, strict=False):
        if key.lower() == b"quality" and (kind := value.WhichOneof("value")):
            code = getattr(value, kind)
            return code != 500 and is_good_quality(code)  # 500 is Sparkplug's "stale"
    return True


def _session(message: Any) -> int | None:
    """The number that pairs a node's birth with its death."""
    numbers = (m.long_value or m.int_value for m in message.metrics if m.name == b"bdSeq")
    return next(numbers, None)


def _nanoseconds(milliseconds: int) -> int:
    return milliseconds * 1_000_000 if milliseconds < _LATEST_MS else 0
