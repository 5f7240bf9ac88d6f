"""Publishing a recording to an MQTT broker."""

import asyncio
import logging
import time
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError, counted
from plantwatch.history.recording import Recording
from plantwatch_connectors.mqtt.addresses import addresses_of
from plantwatch_connectors.mqtt.connection import Connection
from plantwatch_connectors.mqtt.settings import BrokerSettings, MqttSettings
from plantwatch_connectors.network import is_loopback
from plantwatch_simulators.replay.messages import JsonMessages, SparkplugMessages
from plantwatch_simulators.replay.outlet import Outlet

log = logging.getLogger(__name__)
_UNACKNOWLEDGED = 100
_CONNECT_SECONDS = 15


class Publisher(Outlet):
    """Sends at QoS 1, never retained, and no faster than the broker acknowledges."""

    def __init__(
        self, settings: MqttSettings, config: Config, recording: Recording, broker: str | None
    ) -> None:
        columns = addresses_of(settings, recording.tags, config.path)
        if not columns:
            raise PlantwatchError(f"{config.path}: the recording has no tag of the mqtt source")
        form = SparkplugMessages if settings.layout == "sparkplug" else JsonMessages
        self._messages = form(settings, columns)
        self._recording, self._settings, self._tags = recording, settings, len(columns)
        self._broker = choose_broker(settings, broker)
        self._connection = Connection(self._broker)
        self._connection.max_inflight_messages = _UNACKNOWLEDGED
        self._connection.on_publish = self._acknowledged
        self._sent = self._acknowledgements = 0

    async def open(self) -> None:
        connection, place = self._connection, f"{self._broker.host}:{self._broker.tcp_port}"
        connection.start()
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not connection.is_connected():
            if connection.problem or time.monotonic() > deadline:
                raise PlantwatchError(
                    f"mqtt {place}: {connection.problem or 'no answer'}. A replay needs a broker "
                    "on this machine, such as Mosquitto, or one named with --broker"
                )
            await asyncio.sleep(0.01)
        log.info(
            "Publishing %s to %s on %s.", counted(self._tags, "tag"), self._settings.topic, place
        )

    async def show(self, row: int) -> bool:
        stamp, values = int(self._recording.times[row]), self._recording.values[row].tolist()
        for topic, payload in self._messages.row(stamp, values):
            await self._wait_for_broker(_UNACKNOWLEDGED - 1)
            self._sent += 1
            self._connection.publish(topic, payload, qos=1)
        await asyncio.sleep(0)  # a chance to be stopped
        return False

    async def finish(self) -> None:
        await self._wait_for_broker(0)

    async def close(self) -> None:
        self._connection.stop()

    async def _wait_for_broker(self, unacknowledged: int) -> None:
        connection, warned = self._connection, False
        while self._sent - self._acknowledgements > unacknowledged or (
            unacknowledged and not connection.is_connected()
        ):
            if connection.problem and not warned:
                log.warning("Waiting for the broker: %s.", connection.problem)
                warned = True
            await asyncio.sleep(0.05 if warned else 0.001)

    def _acknowledged(self, *_: Any) -> None:
        self._acknowledgements += 1


def choose_broker(settings: MqttSettings, named: str | None) -> BrokerSettings:
    """The broker that is `named`, else one on loopback.

    The config's password and certificates go only to the config's own host. Its `client_id` is
    the watcher's, whom the broker would disconnect if we used it.
    """
    host, port = settings.host, settings.tcp_port
    try:
        if named is not None:
            parts = urlsplit(f"//{named}")
            if parts.netloc != named or parts.username is not None:
                raise ValueError
            host, port = parts.hostname or "", parts.port or port
        elif not is_loopback(host):
            log.warning("A replay stays on loopback unless --broker is given: not using %s.", host)
            host, port = "127.0.0.1", 1883 if settings.uses_tls else port
        if host != settings.host:
            return BrokerSettings(host=host, port=port)
    except (ValueError, ValidationError):
        raise PlantwatchError("a broker is written HOST or HOST:PORT") from None
    return settings.model_copy(update={"port": port, "client_id": "", "tls": settings.uses_tls})
