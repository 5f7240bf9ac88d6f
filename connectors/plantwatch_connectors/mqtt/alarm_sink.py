"""Alarms for SCADA: a message on each change, and a retained status with a last will."""

import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
from paho.mqtt.client import MQTTMessageInfo, topic_matches_sub
from paho.mqtt.enums import MQTTErrorCode

from plantwatch.config import Config
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.influx.schema import LIST_SEPARATOR, STATES
from plantwatch.live.sink import Health, Layout, Sink
from plantwatch.results import Alarm, Results
from plantwatch_connectors.mqtt.alarm_settings import AlarmSinkSettings
from plantwatch_connectors.mqtt.connection import Connection
from plantwatch_connectors.mqtt.settings import TAG, MqttSettings

MOST_WAITING = 1000
"""Messages that are kept while the broker is away."""
_PATIENCE = 5.0  # seconds


class AlarmSink(Sink):
    def __init__(self, settings: AlarmSinkSettings, config: Config) -> None:
        self.name = f"mqtt {settings.host}:{settings.tcp_port}"
        self._settings, self._plant = settings, config.plant.name
        self._topic = settings.topic_for(self._plant)
        self._keep_apart_from_sources(config)
        self._client = Connection(settings)
        self._client.prepare()
        self._client.max_queued_messages_set(MOST_WAITING)
        self._client.will_set(f"{self._topic}/status", orjson.dumps(self._status("blind")), 1, True)
        self._reconnected = threading.Event()
        self._client.on_ready = lambda resumed: self._reconnected.set()
        self._started = False
        self._open: dict[int, Alarm] = {}
        self._latched: tuple[Alarm, float] | None = None
        self._told: tuple[dict[str, Any], float] = ({}, 0.0)
        self._beats = 0

    def _keep_apart_from_sources(self, config: Config) -> None:
        mine = self._settings
        for source in (entry.settings for entry in config.sources):
            if not isinstance(source, MqttSettings):
                continue
            if (source.host, source.tcp_port) != (mine.host, mine.tcp_port):
                continue
            if mine.client_id and mine.client_id == source.client_id:
                raise PlantwatchError(f"{config.path}: the mqtt sink needs a client_id of its own")
            pattern = "/".join("+" if TAG in level else level for level in source.topic.split("/"))
            if any(topic_matches_sub(pattern, f"{self._topic}/{x}") for x in ("status", "alarm")):
                raise PlantwatchError(
                    f"{config.path}: the mqtt sink would publish among the plant's own values "
                    f"({source.topic}); give it another topic"
                )

    def start(self, layout: Layout) -> None:
        """In shadow mode it never connects, so that not even a last will can notify anyone."""
        if not (self._started or layout.shadow):
            self._client.start()
            self._started = True

    def write(self, results: Results) -> None:
        for alarm in results.alarms if self._started else ():
            before = self._open.pop(alarm.start, None)
            if alarm.open:
                self._open[alarm.start] = alarm
            if before is None and len(results.times):
                # However short it was, a SCADA that polls the status must get to see it.
                self._latched = alarm, time.monotonic() + self._settings.heartbeat
                self._announce("raised", alarm)
            elif before and alarm.open and _gist(before) != _gist(alarm):
                self._announce("changed", alarm)
            if not alarm.open:
                self._announce("cleared", alarm)

    def health(self, health: Health) -> None:
        if not self._started:
            return
        if not self._client.is_connected():  # old statuses must not pile up and arrive later
            if self._client.problem:
                raise PlantwatchError(self._client.problem)
            return
        now = time.monotonic()
        shown = next(reversed(self._open.values()), None)
        if shown is None and self._latched and now < self._latched[1]:
            shown = self._latched[0]
        status = self._status(
            "alarm" if shown and health.state == "normal" else health.state, shown
        )
        due = now - self._told[1] >= self._settings.heartbeat - 0.5
        if due or status != self._told[0] or self._reconnected.is_set():
            self._reconnected.clear()
            self._told, self._beats = (status, now), self._beats + 1
            self._publish("status", status | {"heartbeat": self._beats, "time": _iso(health.time)})

    def close(self) -> None:
        if not self._started:
            return
        self._started = False
        if self._reconnected.is_set() or self._beats or self._reconnected.wait(1):
            with suppress(RuntimeError, ValueError, PlantwatchError):  # the broker is away
                self._publish("status", self._status("blind")).wait_for_publish(_PATIENCE)
        self._client.stop()

    def probe(self) -> None:
        """Signs in, with no will, and publishes nothing."""
        client = Connection(self._settings.model_copy(update={"client_id": self._probe_id()}))
        client.start()
        deadline = time.monotonic() + 2 * _PATIENCE
        while not (client.is_connected() or client.problem) and time.monotonic() < deadline:
            time.sleep(0.02)
        problem = "" if client.is_connected() else client.problem or "the broker did not answer"
        client.stop()
        if problem:
            raise PlantwatchError(problem)

    def _probe_id(self) -> str:
        """Not the watcher's own, which would throw a running watcher off and set off its will."""
        return self._settings.client_id and f"{self._settings.client_id}-check"

    def load(self, tags: int, checks: int) -> list[str]:
        every = f"every {self._settings.heartbeat:g} s"
        return [f"publishes {self._topic}/status {every}, and {self._topic}/alarm on each change"]

    def _status(self, state: str, alarm: Alarm | None = None) -> dict[str, Any]:
        """Always the same keys, since SCADA binds a tag to each."""
        return {
            "plant": self._plant,
            "state": "not watching" if state == "blind" else state,
            "code": STATES[state],
            "since": _iso(alarm.start) if alarm else "",
            **_account(alarm),
            "heartbeat": 0,
            "time": "",
        }

    def _announce(self, event: str, alarm: Alarm) -> None:
        message = {
            "plant": self._plant,
            "event": event,
            "since": _iso(alarm.start),
            "until": _iso(alarm.last) if event == "cleared" else "",
            "peak": min(alarm.peak, sys.float_info.max),
        }
        self._publish("alarm", message | _account(alarm))

    def _publish(self, leaf: str, message: dict[str, Any]) -> MQTTMessageInfo:
        topic = f"{self._topic}/{leaf}"
        sent = self._client.publish(topic, orjson.dumps(message), 1, retain=leaf == "status")
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            raise PlantwatchError(
                f"{MOST_WAITING:,} messages wait for the broker; more are dropped"
            )
        return sent


def _account(alarm: Alarm | None) -> dict[str, str]:
    return {
        "kind": alarm.kind if alarm else "",
        "suspects": LIST_SEPARATOR.join(alarm.suspects) if alarm else "",
        "explanation": alarm.explanation if alarm else "",
    }


def _gist(alarm: Alarm) -> tuple[str, tuple[str, ...]]:
    """What is worth a new message. The lesser suspects and the peak change all the time."""
    return alarm.kind, alarm.suspects[:1]


def _iso(nanoseconds: int) -> str:
    moment = datetime.fromtimestamp(nanoseconds / SECOND, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
