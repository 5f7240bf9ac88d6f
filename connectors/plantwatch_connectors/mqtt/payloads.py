"""Plain and JSON payloads."""

import json
import math
from array import array
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import orjson

from plantwatch.readings import is_good_quality, parse_reading
from plantwatch_connectors.mqtt.addresses import subscriptions, topic_and_key
from plantwatch_connectors.mqtt.batch import Batch, Malformed
from plantwatch_connectors.mqtt.settings import MqttSettings
from plantwatch_connectors.mqtt.stamps import Stamps

DEEPEST = 16
_TIME_KEYS = ("timestamp", "time", "ts", "datetime", "Timestamp", "Time", "TimeStamp", "DateTime")
_READING_TIME_KEYS = ("t", "SourceTimestamp", "sourceTimestamp")
_VALUE_KEYS = ("value", "v", "Value", "val")
_QUALITY_KEYS = ("quality", "q", "Quality")
_NAME_KEYS = ("id", "name", "tag", "tagName", "Name", "Tag", "TagName")
_WRAPPERS = frozenset(["values", "fields", "data", "d", "tags", "metrics", "payload", "readings"])
_DEAD = frozenset(["offline", "disconnected", "dead", "lost"])
_LONGEST_PATH = 1000
_SHAPES_KEPT = 8
_TOO_DEEP = f"JSON is nested deeper than the limit of {DEEPEST} levels"

_Shape = tuple["array[int]", Callable[[Any], Any]]


def load(payload: bytes) -> Any:
    """JSON, or else the payload as text."""
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        text = payload.decode("utf-8-sig", "replace").strip("\0 \t\r\n")
    if not text.startswith(("{", "[")):
        return text
    try:
        return json.loads(text)  # it takes the NaN that many publishers write
    except RecursionError:
        raise Malformed(_TOO_DEEP) from None
    except ValueError:
        raise Malformed("a payload is not valid JSON") from None


class JsonDecoder:
    """Reads rows on one topic filter, or values on a topic for each tag."""

    def __init__(
        self, settings: MqttSettings, columns: dict[str, int], batch: Batch, timezone: str | None
    ) -> None:
        self.subscriptions = subscriptions(settings, list(columns))
        self._batch, self._stamps = batch, Stamps(timezone)
        self._tags: dict[str, int] = {}
        self._rows: dict[str, _Row] = {}
        self._any_row = _Row(columns) if settings.layout == "rows" else None
        if settings.layout == "tag":
            for address, column in columns.items():
                topic, key = topic_and_key(settings, address)
                if key:
                    self._rows.setdefault(topic, _Row({})).columns[key] = column
                else:
                    self._tags[topic] = column
        named = (settings.time_key,) if settings.time_key else ()
        self._time_keys = named or tuple(key for key in _TIME_KEYS if key not in columns)
        self._reading_time_keys = (*named, *_TIME_KEYS, *_READING_TIME_KEYS)

    def decode(self, topic: str, payload: bytes, retained: bool) -> None:
        batch = self._batch
        if (column := self._tags.get(topic)) is not None:
            try:
                reading = load(payload)
                if type(reading) is float:
                    batch.add(batch.arrival, column, reading)
                else:
                    self._reading(reading, column, None, True, 0)
            except Malformed:
                batch.forget([column])  # its last value is no longer the latest
                raise
        if row := self._rows.get(topic, self._any_row):
            document = load(payload)
            if not isinstance(document, dict | list):
                raise Malformed("a payload is not a JSON object; for a value a topic, use {tag}")
            if not self._plain_row(document, row):
                self._walk(document, row.columns, "", "", None, True, 0)

    def heartbeat(self, payload: bytes) -> tuple[bool, int | None]:
        """Whether the gateway is alive, and the time if it gives one. A toggling bit is alive."""
        document = load(payload)
        node = document if isinstance(document, dict) else {"status": document}
        word = _first(node, ("status", "state", "value"))
        dead = isinstance(word, str) and word.lower() in _DEAD
        if dead or _first(node, ("online", "connected")) is False:
            return False, None
        stamp = _first(node, self._time_keys)
        return True, None if stamp is None else self._time(stamp)

    def _plain_row(self, document: Any, row: "_Row") -> bool:
        """The quick way, for a flat object of numbers."""
        if not isinstance(document, dict) or not (shape := row.shape(document)):
            return False
        try:
            values = array("d", shape[1](document))
        except (TypeError, OverflowError):
            return False
        if not math.isfinite(sum(values)):
            return False
        self._batch.add_row(self._time(_first(document, self._time_keys)), shape[0], values)
        return True

    def _walk(
        self,
        node: Any,
        columns: Mapping[str, int],
        path: str,
        short: str,
        stamp: object,
        good: bool,
        depth: int,
    ) -> None:
        """Find tags by their dotted `path`, or by the `short` one that leaves out wrappers."""
        if depth >= DEEPEST:
            raise Malformed(_TOO_DEEP)
        if isinstance(node, list):
            for number, item in enumerate(node):
                if (column := columns.get(f"{path}{number}")) is not None:
                    self._reading(item, column, stamp, good, depth + 1)
                elif isinstance(item, dict | list):
                    self._walk(item, columns, path, short, stamp, good, depth + 1)
            return None
        names = [node[key] for key in _NAME_KEYS if isinstance(node.get(key), str)]
        for name in names if names and any(key in node for key in _VALUE_KEYS) else []:
            if (column := columns.get(path + name, columns.get(short + name))) is not None:
                return self._reading(node, column, stamp, good, depth)
        stamp = _first(node, self._time_keys, stamp)
        flags = (node[key] for key in _QUALITY_KEYS if key in node and short + key not in columns)
        good = good and all(map(is_good_quality, flags))
        for key, item in node.items():
            if (column := columns.get(path + key, columns.get(short + key))) is not None:
                self._reading(item, column, stamp, good, depth + 1)
            elif isinstance(item, dict | list) and len(path) + len(key) < _LONGEST_PATH:
                inner = short if key in _WRAPPERS else f"{short}{key}."
                self._walk(item, columns, f"{path}{key}.", inner, stamp, good, depth + 1)
        return None

    def _reading(self, item: Any, column: int, stamp: object, good: bool, depth: int) -> None:
        """One tag's value: bare, or in an object with its own time and quality."""
        while isinstance(item, dict):
            if (depth := depth + 1) > DEEPEST:
                raise Malformed(_TOO_DEEP)
            stamp = _first(item, self._reading_time_keys, stamp)
            good = good and is_good_quality(_first(item, _QUALITY_KEYS))
            item = _first(item, _VALUE_KEYS)
        value = math.nan
        if isinstance(item, str):
            value = parse_reading(item)
        elif isinstance(item, int | float) and abs(item) < 1.7e308:
            value = float(item)
        time = self._time(stamp)
        if not good or value != value:
            self._batch.rejected["value" if good else "quality"] += 1
        self._batch.add(time, column, value if good else math.nan)

    def _time(self, stamp: object) -> int:
        return self._stamps.parse(stamp, self._batch.arrival)


class _Row:
    """The tags to look for in a topic's objects, and where recent objects had them."""

    def __init__(self, columns: dict[str, int]) -> None:
        self.columns = columns
        self._shapes: dict[tuple[str, ...], _Shape | None] = {}

    def shape(self, document: dict[str, Any]) -> _Shape | None:
        keys = tuple(document)
        if keys not in self._shapes:
            if len(self._shapes) >= _SHAPES_KEPT:
                self._shapes.clear()
            self._shapes[keys] = self._shape(document)
        return self._shapes[keys]

    def _shape(self, document: dict[str, Any]) -> _Shape | None:
        found = [key for key in document if key in self.columns]
        others = [key for key in document if key not in self.columns]
        # An object with only some of the tags may hold the rest deeper down.
        nested = any(isinstance(document[key], dict | list | None) for key in others)
        if len(found) < 2 or nested or any(key in _QUALITY_KEYS for key in others):
            return None
        return array("q", [self.columns[key] for key in found]), itemgetter(*found)


def _first(node: dict[str, Any], keys: tuple[str, ...], default: object = None) -> Any:
    for key in keys:
        if key in node:
            return node[key]
    return default
