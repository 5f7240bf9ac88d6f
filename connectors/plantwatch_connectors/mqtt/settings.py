"""A `[[sources]]` entry of type `mqtt`, and what any client of a broker needs."""

from typing import Any, Literal

from pydantic import Field, model_validator

from plantwatch.config import MOST_TAGS
from plantwatch.settings import Duration, LocalPath, Settings
from plantwatch_connectors.network import Host

TAG = "{tag}"
SPARKPLUG = "spBv1.0"


class BrokerSettings(Settings):
    """How to reach an MQTT broker."""

    host: Host
    """The broker's name or address. With TLS, the name on its certificate."""
    port: int | None = Field(None, ge=1, le=65535)
    """Default: 8883 with TLS, else 1883."""
    username: str | None = None
    """The account to sign in with."""
    password_env: str | None = Field(None, repr=False)
    """The environment variable that holds its password."""
    password_file: LocalPath | None = Field(None, repr=False)
    """Or the file that holds it."""
    tls: bool | None = None
    """Encrypt, and verify the broker. Default: on if the port is 8883 or a certificate is named."""
    ca_file: LocalPath | None = None
    """The authority that signed the broker's certificate, as PEM. Default: the system's."""
    cert_file: LocalPath | None = None
    """This client's certificate, as PEM."""
    key_file: LocalPath | None = None
    """Its unencrypted private key, unless that is in `cert_file`."""
    client_id: str = ""
    """For a broker that demands one. No other client may use it. Default: a random one."""
    keepalive: Duration = Field(15, ge=1, le=65535)
    """How often to ask a quiet broker whether it is there."""

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, table: Any) -> Any:
        if isinstance(table, dict) and "password" in table:
            raise ValueError("a config holds no password; use `password_env` or `password_file`")
        return table

    @model_validator(mode="after")
    def _consistent(self) -> "BrokerSettings":
        if (self.password_env or self.password_file) and self.username is None:
            raise ValueError("a password needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("a certificate is named, but `tls` is false")
        return self

    @property
    def uses_tls(self) -> bool:
        implied = self.port == 8883 or bool(self.ca_file or self.cert_file)
        return implied if self.tls is None else self.tls

    @property
    def tcp_port(self) -> int:
        return self.port or (8883 if self.uses_tls else 1883)


class MqttSettings(BrokerSettings):
    """Subscribes to an MQTT broker. It publishes nothing."""

    topic: str = Field(min_length=1, max_length=1000)
    """A topic of JSON rows, which may have wildcards; a topic with `{tag}` in it, for one value a
    message; or `spBv1.0/GROUP` or `spBv1.0/GROUP/NODE`, for Sparkplug B."""
    map: LocalPath | None = None
    """A CSV file with the columns `tag` and `address`, read like `tags`."""
    tags: dict[str, str] = Field({}, max_length=MOST_TAGS)
    """Addresses by tag: a key in a row, what stands for `{tag}`, or a Sparkplug metric. If this or
    `map` is given, only those tags are read. Default: every tag, by its own name."""
    time_key: str | None = None
    """The JSON key of the time. Default: `timestamp`, `time`, `ts` or `datetime`."""
    on_change: bool | list[str] = False
    """The tags, or `true` for all, that are published only when they change. They stay valid while
    other tags or heartbeats come. Sparkplug metrics always do."""
    heartbeat: str | None = Field(None, min_length=1, max_length=1000)
    """A topic whose messages show the gateway alive, unless they say `offline`."""
    stored_births: bool = False
    """Also ask for the births that a Sparkplug-aware broker keeps under `$sparkplug/certificates`,
    so that aliases can be read without waiting for a rebirth."""
    persistent: bool = False
    """Have the broker keep messages for a day while the watcher is away. Needs `client_id`, a
    broker with MQTT 5, publishers that use QoS 1, and room for bursts in the broker's queue."""

    @model_validator(mode="after")
    def _usable(self) -> "MqttSettings":
        if self.persistent and not self.client_id:
            raise ValueError("`persistent` needs a `client_id`, by which the broker knows us again")
        levels = self.topic.split("/")
        for number, level in enumerate(levels, 1):
            wild = level == "+" or (level == "#" and number == len(levels))
            if "\0" in level or (not wild and ("+" in level or "#" in level)):
                raise ValueError("topic: + stands for one whole level, and # for the last ones")
            if wild and self.layout == "tag":
                raise ValueError("topic: a topic with {tag} can have no wildcard")
        if self.topic.count("{") != (self.layout == "tag"):
            raise ValueError("topic: the only placeholder is {tag}, written once")
        if self.layout == "sparkplug" and (len(levels) < 2 or not levels[1]):
            raise ValueError(f"topic: name a group, as in {SPARKPLUG}/GROUP")
        if self.heartbeat and set(self.heartbeat) & set("+#\0"):
            raise ValueError("heartbeat: name one topic, with no wildcard")
        if self.heartbeat == self.topic:
            raise ValueError("heartbeat: leave it out; values already show the gateway alive")
        return self

    @property
    def layout(self) -> Literal["rows", "tag", "sparkplug"]:
        if self.topic.split("/")[0] == SPARKPLUG:
            return "sparkplug"
        return "tag" if TAG in self.topic else "rows"
