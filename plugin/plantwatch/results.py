"""What scoring gives, live and offline alike."""

from dataclasses import dataclass

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.detectors.contract import Kind, Scores

SUSPECTS = 5


@dataclass(frozen=True)
class Evidence:
    """A check that took part in an alarm, at its worst row."""

    detector: str
    check: str
    score: float
    explanation: str


@dataclass(frozen=True)
class Alarm:
    """An alarm as it stands at some step. Its `start` identifies it."""

    start: int
    last: int
    """The time of its latest step in alarm: its end, once it is no longer `open`."""
    open: bool
    kind: Kind
    peak: float
    suspects: tuple[str, ...]
    """Most likely first."""
    explanation: str
    evidence: tuple[Evidence, ...]
    """The worst few checks: typed and extracted invariants first, then the worst first."""
    opening_kind: Kind
    opening_suspect: str


@dataclass(frozen=True)
class Results:
    """One scored block."""

    times: Ints
    values: Floats
    """Rows by the model's tags."""
    score: Floats
    """The plant score. NaN where no check could score."""
    alarm: Bools
    """Whether an alarm is open. It means nothing where `score` is NaN."""
    suspects: Ints
    """Rows by `SUSPECTS`: columns of `values`, most likely first, padded with -1."""
    detectors: dict[str, Scores]
    """By detector type, in the order of that detector's `checks`."""
    alarms: list[Alarm]
    """Each alarm that was open in this block or ended in it, as it stands at the block's end."""
