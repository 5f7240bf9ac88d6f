"""A paho client that signs in, verifies its broker, reconnects and says what is wrong."""

import io
import secrets
import ssl
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.errors import PlantwatchError
from plantwatch.secrets import read_secret
from plantwatch_connectors.mqtt.frames import Deliver, skim
from plantwatch_connectors.mqtt.settings import BrokerSettings

_CHUNK = 1 << 18
_SESSION_SECONDS = 86400


class Connection(Client):
    """Set callbacks, then `start`. From then on a thread of its own keeps it connected."""

    def __init__(self, settings: BrokerSettings, *, persistent: bool = False) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2,
            settings.client_id or f"plantwatch{secrets.token_hex(6)}",
            protocol=MQTTProtocolVersion.MQTTv5 if persistent else MQTTProtocolVersion.MQTTv311,
        )
        self.problem = ""
        """Why there is no connection, for a person."""
        self.on_ready: Callable[[bool], None] = lambda resumed: None
        """Called on every connection, with whether the broker resumed a session."""
        self.deliver: Deliver = lambda topic, payload, retained: None
        """Called with every message, on the network thread."""
        self.on_message = self._message
        self._broker, self._persistent = settings, persistent
        self._chunk, self._received = b"", io.BytesIO()
        self._is_prepared = self._was_accepted = False
        self.on_connect, self.on_disconnect = self._connected, self._disconnected
        self.reconnect_delay_set(1, 8)

    def prepare(self) -> None:
        """Read the password and certificates. A mistake raises `PlantwatchError`."""
        if self._is_prepared:
            return
        broker = self._broker
        try:
            password = read_secret(broker.password_env, broker.password_file)
        except PlantwatchError as error:
            raise PlantwatchError(f"mqtt {broker.host}: password: {error}") from None
        self.username_pw_set(broker.username, password)
        if broker.uses_tls:
            self.tls_set_context(_tls_context(broker))
        self._is_prepared = True

    def start(self) -> None:
        self.prepare()
        session: dict[str, Any] = {}
        if self._persistent:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]  # paho
            properties.SessionExpiryInterval = _SESSION_SECONDS
            properties.ReceiveMaximum = 65535  # so that less of a burst waits in the broker's queue
            session = {"clean_start": False, "properties": properties}
        broker = self._broker
        self.connect_async(broker.host, broker.tcp_port, round(broker.keepalive), **session)
        self.loop_start()

    def stop(self) -> None:
        self.disconnect()
        self.loop_stop()

    def reconnect(self) -> MQTTErrorCode:
        self._chunk, self._received, self._was_accepted = b"", io.BytesIO(), False
        try:
            return super().reconnect()
        except ssl.SSLCertVerificationError as error:
            self.problem = f"the broker's certificate is not trusted: {error.verify_message}"
            raise
        except OSError as error:
            self.problem = f"cannot connect: {error.strerror or error}"
            raise

    def _connected(
        self, _: Client, __: Any, flags: ConnectFlags, reason: ReasonCode, ___: Any
    ) -> None:
        self._was_accepted = not reason.is_failure
        self.problem = f"the broker refused us: {reason}" if reason.is_failure else ""
        if self._was_accepted:
            self.on_ready(flags.session_present)

    def _message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        with suppress(UnicodeDecodeError):
            self.deliver(message.topic.encode(), bytes(message.payload), message.retain)

    def _disconnected(self, _: Client, __: Any, ___: DisconnectFlags, *rest: Any) -> None:
        if self._was_accepted:
            self.problem = "the connection was lost"
        elif "refused us" not in self.problem:
            self.problem = "the broker did not answer; it may need TLS or a client certificate"

    # paho makes four system calls a message, and after each waits its turn behind the thread that
    # scores. Reading the socket in large pieces keeps it drained, so that the broker drops nothing.

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._received.read(bufsize):
            return data
        self._chunk = super()._sock_recv(_CHUNK)
        self._received = io.BytesIO(self._chunk)
        return self._received.read(bufsize)

    def loop_read(self, max_packets: int = 1) -> MQTTErrorCode:
        try:
            return self._read_packets()
        except (struct.error, LookupError, ValueError):  # it would end paho's thread unseen
            self.problem = "the broker sent something that is not MQTT"
            return MQTTErrorCode.MQTT_ERR_PROTOCOL

    def _read_packets(self) -> MQTTErrorCode:
        result, chunk = super().loop_read(), self._received
        while not result and self._has_more():
            result = super().loop_read()
            if not result and self._received is not chunk:  # keep alive in an endless stream
                result, chunk = self.loop_misc() or self.loop_write(), self._received
        return result

    def _has_more(self) -> bool:
        """Whether bytes are left for paho, once the plain messages ahead have been delivered."""
        if not self._persistent and not self._in_packet["command"]:  # paho is between packets
            self._received.seek(skim(self._chunk, self._received.tell(), self.deliver))
        return self._received.tell() < len(self._chunk)


def _tls_context(broker: BrokerSettings) -> ssl.SSLContext:
    def encrypted() -> str:
        raise PlantwatchError(f"{broker.key_file or broker.cert_file}: the key is encrypted")

    files = str(broker.ca_file)
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        if broker.cert_file:
            files = " and ".join(str(path) for path in (broker.cert_file, broker.key_file) if path)
            context.load_cert_chain(broker.cert_file, broker.key_file, encrypted)
    except ssl.SSLError:
        raise PlantwatchError(f"{files}: not a PEM certificate, or not with its own key") from None
    except OSError as error:
        raise PlantwatchError(f"{files}: {error.strerror}") from None
    return context
