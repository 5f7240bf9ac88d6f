"""Listening to an MQTT broker."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.config import Config
from plantwatch.durations import rough_duration
from plantwatch.errors import PlantwatchError, counted, did_you_mean, some_of
from plantwatch.live.source import Source, Updates
from plantwatch_connectors.mqtt.addresses import addresses_of
from plantwatch_connectors.mqtt.batch import Batch, Malformed
from plantwatch_connectors.mqtt.connection import Connection
from plantwatch_connectors.mqtt.inbox import LARGEST_PAYLOAD, LOSS, Inbox, Message
from plantwatch_connectors.mqtt.payloads import JsonDecoder
from plantwatch_connectors.mqtt.settings import MqttSettings

if TYPE_CHECKING:
    from plantwatch_connectors.mqtt.sparkplug import SparkplugDecoder

_GATHER_SECONDS = 0.02
_TOPICS_PER_REQUEST = 100


class MqttSource(Source):
    def __init__(self, settings: MqttSettings, config: Config, tags: Sequence[str]) -> None:
        super().__init__(settings, config, tags)
        self.name = f"mqtt {settings.host}:{settings.tcp_port}"
        addresses = addresses_of(settings, tags, config.path)
        self.columns = list(addresses.values())
        self._settings = settings
        self._on_change = _on_change(settings, config, tags, self.columns)
        self._batch = Batch(len(tags), self._on_change, self.status.rejected)
        self._json = JsonDecoder(settings, addresses, self._batch, config.plant.timezone)
        self._decoder: JsonDecoder | SparkplugDecoder = self._json
        if settings.layout == "sparkplug":
            from plantwatch_connectors.mqtt import sparkplug

            self._decoder = sparkplug.SparkplugDecoder(settings, addresses, self._batch)
        self._topics = self._decoder.subscriptions + list(filter(None, [settings.heartbeat]))
        self._inbox = Inbox()
        self._connection = Connection(settings, persistent=settings.persistent)
        self._connection.deliver = self._inbox.put
        self._connection.on_ready = self._subscribe
        self._connection.on_subscribe = self._subscribed
        self._connection.prepare()
        self._started = self._was_connected = False
        self._requests: dict[int | None, list[str]] = {}
        self._denied = ""
        self._patience = config.plant.stale or max(1.0, 5 * config.plant.period)
        self._heard_at = self._used_at = self._complained_at = time.monotonic()
        self._complaint = ""

    def read(self, timeout: float) -> list[Updates]:
        if not self._started:
            self._started = True
            self._connection.start()
        deadline = time.monotonic() + timeout
        # Letting messages gather costs less than being woken for each.
        if len(self._inbox) < 1000:
            time.sleep(min(timeout, _GATHER_SECONDS))
        while not self._inbox and time.monotonic() < deadline:
            self._report()
            time.sleep(_GATHER_SECONDS)
        updates = self.decode(self._inbox.take())
        self._report()
        return updates

    def close(self) -> None:
        self._connection.stop()
        self.status.connected = False

    def load(self) -> list[str]:
        settings = self._settings
        tags, topics = counted(len(self.columns), "tag"), some_of(self._topics, 3) or "no topic"
        return [
            f"{tags} from {topics} at QoS {settings.persistent:d}, "
            f"{'with' if settings.uses_tls else 'without'} TLS; nothing is published"
        ]

    def decode(self, messages: Sequence[Message]) -> list[Updates]:
        """The updates in these messages. What is malformed is counted in `status`."""
        batch, decode, heartbeat = self._batch, self._decoder.decode, self._settings.heartbeat
        for message in messages:
            topic, payload, retained, arrival = message
            batch.begin(retained, arrival)
            try:
                if message is LOSS:
                    batch.doubt()
                elif topic == heartbeat:
                    self._heartbeat(topic, payload, retained)
                else:
                    decode(topic, payload, retained)
            except Malformed as error:
                self.status.rejected[error.cause] += 1
                self._complain(f"{error} (topic {topic[:200]!r})")
        updates = batch.take()
        if any(message is not LOSS for message in messages):
            self._heard_at = time.monotonic()
        if any(not update.retained for update in updates):
            self._used_at = time.monotonic()
        return updates

    def _heartbeat(self, topic: str, payload: bytes, retained: bool) -> None:
        if self._settings.layout == "tag":  # it may be a tag as well
            self._json.decode(topic, payload, retained)
        is_alive, stamp = self._json.heartbeat(payload)
        if not is_alive:
            self._complain("the gateway says that it is offline")
            self._batch.forget(self.columns)
        elif not retained:
            self._batch.alive(stamp)

    def _subscribe(self, resumed: bool) -> None:
        """On the network thread, at every connection: a restarted broker has forgotten us."""
        if not resumed:
            self._inbox.mark_loss()
        self._was_connected, self._denied, self._requests = True, "", {None: []}
        self._heard_at = self._used_at = time.monotonic()
        qos, topics = int(self._settings.persistent), self._topics
        for start in range(0, len(topics), _TOPICS_PER_REQUEST):
            some = topics[start : start + _TOPICS_PER_REQUEST]
            self._requests[self._connection.subscribe([(name, qos) for name in some])[1]] = some
        self._requests.pop(None, None)

    def _subscribed(self, _: Any, __: Any, mid: int, reasons: list[ReasonCode], ___: Any) -> None:
        for topic, reason in zip(self._requests.pop(mid, []), reasons, strict=False):
            if reason.is_failure:
                self._denied = f"the broker refused the subscription to {topic!r}"

    def _complain(self, text: str) -> None:
        self._complaint, self._complained_at = text, time.monotonic()

    def _report(self) -> None:
        status, inbox, now = self.status, self._inbox, time.monotonic()
        if inbox.oversize > status.rejected["oversize"]:
            status.rejected["oversize"] = inbox.oversize
            self._complain(f"a payload is larger than the limit of {LARGEST_PAYLOAD >> 20} MB")
        if inbox.overflow > status.rejected["overflow"]:
            status.rejected["overflow"] = inbox.overflow
            self._complain("messages come faster than they are scored, and some were dropped")
        connected = self._connection.is_connected()
        if not connected:
            status.problem = self._connection.problem
        elif self._denied or (self._complaint and now - self._complained_at < self._patience):
            status.problem = self._denied or self._complaint
        elif now - self._heard_at > self._patience:
            silence = rough_duration(self._patience)
            status.problem = f"no message on {self._settings.topic!r} for over {silence}"
        elif now - self._used_at > self._patience:
            status.problem = "messages come, but none holds a tag of the model; check `topic`"
        else:
            status.problem = ""
        status.connected = connected and self._was_connected and not self._requests


def _on_change(
    settings: MqttSettings, config: Config, tags: Sequence[str], columns: Sequence[int]
) -> list[int]:
    if settings.layout == "sparkplug" or settings.on_change is True:
        return list(columns)
    named = set(settings.on_change or [])
    if config.tags and (unknown := named.difference(tags, config.tags)):
        tag = min(unknown)
        hint = did_you_mean(tag, config.tags)
        raise PlantwatchError(f"{config.path}: mqtt on_change: there is no tag {tag!r}{hint}")
    return [column for column in columns if tags[column] in named]
