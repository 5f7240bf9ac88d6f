"""What a source of live values is."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from plantwatch.arrays import Floats, Ints

if TYPE_CHECKING:
    from plantwatch.config import Config


@dataclass(frozen=True)
class Updates:
    """New values in order of arrival, as three arrays of one length."""

    times: Ints
    """Nanoseconds since 1970, UTC: the source's timestamp, else the time of arrival."""
    columns: Ints
    """Positions in the `tags` that the source was made with."""
    values: Floats
    """NaN says that the tag is unknown from now on: bad quality, or its gateway died."""
    retained: bool = False
    """These only seed last values. They are no fresh sample, and never move time on."""
    on_change: bool = False
    """These tags are sent only when they change, so they stay valid while the source is alive."""
    alive: int | None = None
    """A time at which the source was shown alive with no new value, as by a heartbeat."""
    complete: int | None = None
    """The source has nothing more to send up to this time, as after a finished poll."""


@dataclass
class SourceStatus:
    """Kept current by the source; the host reads it from another thread."""

    connected: bool = False
    problem: str = ""
    """What is wrong now, for a person. Never a secret."""
    rejected: Counter[str] = field(default_factory=Counter)
    """Running counts by cause, such as `payload`, `quality`, `overflow`, `torn`."""


class Source(ABC):
    """Reads tags from a plant. The host gives each source a thread of its own."""

    name: str
    """Such as "mqtt 127.0.0.1:1883", for logs and health."""
    columns: Sequence[int]
    """The tags that this source is set up to deliver."""

    def __init__(self, settings: Any, config: "Config", tags: Sequence[str]) -> None:
        """Prepare to read `tags`, without connecting. A mistake raises `PlantwatchError`."""
        self.status = SourceStatus()

    @abstractmethod
    def read(self, timeout: float) -> list[Updates]:
        """What has arrived, waiting about `timeout` seconds at most for the first of it.

        It connects and reconnects by itself, with backoff. Trouble goes into `status`.
        """

    @abstractmethod
    def close(self) -> None:
        """Disconnect."""

    def load(self) -> list[str]:
        """Lines for `check` on the traffic that this source will cause."""
        return []
