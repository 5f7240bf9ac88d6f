"""A recording's rows as the MQTT messages that a source expects."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import orjson

from plantwatch_connectors.mqtt.addresses import topic_and_key
from plantwatch_connectors.mqtt.settings import SPARKPLUG, MqttSettings
from plantwatch_connectors.mqtt.sparkplug import group_and_node
from plantwatch_connectors.mqtt.sparkplug_schema import DOUBLE, UINT64, Payload

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ANY = "replay"  # stands for a wildcard


class JsonMessages:
    """Every value carries its row's time, and an unknown one is null."""

    def __init__(self, settings: MqttSettings, columns: dict[str, int]) -> None:
        self._time_key = settings.time_key or "timestamp"
        self._topics: dict[str, dict[str, int]] = defaultdict(dict)
        for address, column in columns.items():
            topic, key = settings.topic.replace("+", _ANY).replace("#", _ANY), address
            if settings.layout == "tag":
                topic, key = topic_and_key(settings, address)
            self._topics[topic][key or "value"] = column

    def row(self, time: int, values: list[float]) -> Iterator[tuple[str, bytes]]:
        stamp = {self._time_key: _EPOCH + timedelta(microseconds=time // 1000)}
        for topic, columns in self._topics.items():
            document = stamp | {key: values[column] for key, column in columns.items()}
            yield topic, orjson.dumps(document, option=orjson.OPT_UTC_Z)


class SparkplugMessages:
    """One edge node, whose metrics are named by their whole addresses."""

    def __init__(self, settings: MqttSettings, columns: dict[str, int]) -> None:
        self._group, self._node = (n.replace("+", _ANY) for n in group_and_node(settings.topic))
        self._columns = columns
        self._sent = 0

    def row(self, time: int, values: list[float]) -> Iterator[tuple[str, bytes]]:
        birth = self._sent == 0
        payload = Payload(timestamp=time // 1_000_000, seq=self._sent % 256)
        if birth:
            payload.metrics.add(name=b"bdSeq", datatype=UINT64, long_value=0)
        for address, column in self._columns.items():
            # Names as well as aliases, so that a watcher can join at any row.
            metric = payload.metrics.add(name=address.encode(), alias=column, datatype=DOUBLE)
            if math.isnan(values[column]):
                metric.is_null = True
            else:
                metric.double_value = values[column]
        self._sent += 1
        kind = "NBIRTH" if birth else "NDATA"
        yield f"{SPARKPLUG}/{self._group}/{kind}/{self._node}", payload.SerializeToString()
