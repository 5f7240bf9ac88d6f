"""What a detector is. `plantwatch.check_detector` tests one against this contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from plantwatch.arrays import Arrays, Floats

if TYPE_CHECKING:
    from plantwatch.detectors.training import Training

Kind = Literal["violation", "unfamiliar"]


@dataclass(frozen=True)
class Check:
    """One column of a detector's scores."""

    name: str
    """Unique within the detector. A check of an invariant takes the invariant's name."""
    tags: tuple[str, ...]
    """The tags that it needs, the one that it predicts first."""
    description: str = ""
    equation: str = ""
    kind: Kind = "violation"


@dataclass(frozen=True)
class Scores:
    """A detector's result for one block."""

    score: Floats
    """Rows by checks, in any memory order. 1.0 is the check's own limit, and NaN is no score."""
    fields: dict[str, Floats] = field(default_factory=dict)
    """More arrays of that shape, written to InfluxDB by name: `expected`, `observed`, `z`..."""
    blame: Floats | None = None
    """Rows by the plant's tags, each row summing to 1, from a detector that can tell which tags
    are at fault. Without it, suspects are worked out from the tags of each check."""


@dataclass(frozen=True)
class Fit:
    """What training gives: a model as plain data, and scores on rows that a fit did not see."""

    parameters: dict[str, Any]
    """Anything that JSON can hold."""
    arrays: Arrays
    held_out: Iterable[tuple[int, Floats]]
    """Pairs of a row of the training values, and scores (rows by checks) from that row on.
    It may be a generator, and is read once."""
    notes: Sequence[str] = ()
    """What the user should know, such as why an invariant was dropped."""


class Detector(ABC):
    """A fitted model that scores blocks of rows. All that changes as it runs is in `state`."""

    advisory: ClassVar[bool] = False
    """Its checks are always written, but raise the plant alarm only where it runs alone."""
    checks: Sequence[Check]

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, training: "Training") -> Fit:
        """Learn from normal history. `settings` is of the model that the plugin registered."""

    @classmethod
    @abstractmethod
    def load(cls, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> Self:
        """The detector that a `Fit` describes, for rows whose columns are `tags`."""

    def cold_state(self) -> Arrays:
        """The running state before the first row."""
        return {}

    @abstractmethod
    def score(self, values: Floats, state: Arrays) -> Scores:
        """Score the next rows (rows by tags, unknown as NaN), changing `state` in place.

        How the rows are cut into blocks must not matter, and no score may use a later row.
        """

    @abstractmethod
    def explain(self, check: int, row: int, values: Floats, scores: Scores) -> str:
        """One sentence for the operator on what a check saw in a row of a scored block."""

    def detectable_offsets(self) -> Iterable[tuple[int, str, float]]:
        """For coverage: a check, a tag, and the steady offset in the tag that scores 1.0."""
        return ()

    def health_faults(self, state: Arrays) -> Iterable[str]:
        """Sentences on what is wrong with the watching rather than the plant, such as drift."""
        return ()
