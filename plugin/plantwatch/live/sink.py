"""What a sink is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from plantwatch.arrays import Floats
    from plantwatch.config import Config
    from plantwatch.detectors.contract import Check
    from plantwatch.results import Results

URGENT = 4
"""The priority of alarms in the spool."""


@dataclass(frozen=True)
class Layout:
    """What the columns of `Results` mean."""

    model: str
    """The model's id."""
    tags: Sequence[str]
    checks: "Mapping[str, Sequence[Check]]"
    """By detector type."""
    levels: "Mapping[str, Floats]"
    """By detector type: the score at which each check raises the plant alarm."""
    shadow: bool = False
    """Alarms are to be recorded, and no one notified."""
    last_step: int | None = None
    """The step that this follows on from, after a restart or a change of model."""


@dataclass(frozen=True)
class Health:
    """The watcher's own condition. Counts run from the watcher's start."""

    time: int
    """The wall clock, in nanoseconds since 1970."""
    state: Literal["normal", "alarm", "blind"]
    """`blind`: the plant is silent, or no check could score its latest step."""
    last_step: int | None = None
    silence: float = 0.0
    """Seconds by the wall clock since a step was last scored."""
    steps: int = 0
    blind_steps: int = 0
    """Steps that no check could score, with those left out in long gaps."""
    stale: Sequence[str] = ()
    """The tags that are unknown now, apart from those that are shelved."""
    sources: Mapping[str, bool] = field(default_factory=dict)
    """Whether each is connected, by name."""
    queued: int = 0
    """Values that wait to be scored."""
    backlog: int = 0
    """Points that wait to be delivered."""
    rejected: Mapping[str, int] = field(default_factory=dict)
    """Input that was not used, by cause."""
    lost: int = 0
    """Points and steps that will never reach a sink."""
    problems: Sequence[str] = ()
    """What is wrong with the watcher or its inputs, one sentence each."""
    shelved: Sequence[str] = ()
    """What is out of service, why and until when, one sentence each."""
    stopped: bool = False
    """This is the watcher's last word before it stops."""


class Sink(ABC):
    """Takes results somewhere. The host gives each sink a thread and a bounded queue of its own,
    so a sink may block or raise without holding up scoring."""

    name: str = "sink"
    """Such as "influxdb 127.0.0.1:8086", for logs and health."""

    def __init__(self, settings: Any = None, config: "Config | None" = None) -> None:  # noqa: B027 - optional
        """Prepare, without connecting. A mistake raises `PlantwatchError`."""

    def start(self, layout: Layout) -> None:  # noqa: B027 - optional to override
        """Called before the first results, and again whenever the model changes."""

    @abstractmethod
    def write(self, results: "Results") -> None:
        """Take the next scored block. Its arrays are shared: do not change them.

        A block with no rows ends the open alarms, as when the model changes.
        """

    def health(self, health: Health) -> None:  # noqa: B027 - optional to override
        """Called about once a second, even while the plant is silent."""

    def close(self) -> None:  # noqa: B027 - optional to override
        """Finish writing and disconnect."""

    def probe(self) -> None:  # noqa: B027 - optional to override
        """For `check --connect`: raise `PlantwatchError` if results could not be delivered."""

    def load(self, tags: int, checks: int) -> list[str]:
        """Lines for `check` on the traffic that this sink will cause."""
        return []


class Refused(Exception):
    """The destination will never take this payload, so sending it again is of no use."""

    def __init__(self, reason: str, points: int | None = None) -> None:
        super().__init__(reason)
        self.points = points
        """If the destination kept the rest of the payload, how many points it refused."""


@dataclass(frozen=True)
class Parcel:
    """Encoded points, one a line. Delivering them twice must do no harm."""

    payload: bytes
    priority: int = 0
    """The highest are delivered first. When the spool is full, the lowest are dropped first."""


class SpooledSink(Sink):
    """A sink that loses nothing. Its parcels are saved to disk in one transaction with the state
    that produced them, and are delivered until that succeeds."""

    @abstractmethod
    def encode(self, results: "Results") -> list[Parcel]:
        """Called on the scoring thread, like `start`, so it does no I/O."""

    @abstractmethod
    def encode_health(self, health: Health) -> list[Parcel]:
        """The same for health."""

    def encode_rest(self) -> list[Parcel]:
        """Whatever `encode` has held back, as the watcher stops or changes model."""
        return []

    @abstractmethod
    def deliver(self, payload: bytes) -> None:
        """Send parcels, joined. Raise `Refused` to drop them, or any other error to retry."""

    def write(self, results: "Results") -> None:
        for parcel in self.encode(results):
            self.deliver(parcel.payload)
