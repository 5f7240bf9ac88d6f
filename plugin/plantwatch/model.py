"""A trained model: everything that scoring needs, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from plantwatch import plugins
from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.contract import Detector
from plantwatch.errors import PlantwatchError
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.verdict import Verdict
from plantwatch.profile import Profile


@dataclass(frozen=True)
class Fitted:
    """One detector's part of a model."""

    parameters: dict[str, Any]
    arrays: Arrays
    peaks: Floats
    """Bins of the history by checks: held-out peaks, from which alarm levels are calibrated."""


@dataclass(frozen=True)
class Coverage:
    """What guards one tag."""

    tag: str
    checks: tuple[str, ...]
    """As "detector/check"."""
    related: bool
    """Whether any of them ties the tag to another. If not, only its own limits guard it."""
    smallest_offset: float | None
    """The smallest steady offset that raises the alarm, in the tag's unit."""
    caught_by: str
    """The check that would catch that offset."""


@dataclass(frozen=True)
class Model:
    id: str
    """Its name in the store, such as "0003". Empty until it is saved."""
    tags: list[str]
    units: list[str]
    period: float
    seconds: float
    """The length of the history."""
    false_alarms_per_month: float
    profile: Profile
    verdicts: list[Verdict]
    fitted: dict[str, Fitted]
    intake: Floats
    """See `intake.intake_table`."""
    stride: int = 1
    """Detectors see the mean of this many steps, because the history was interpolated."""
    coverage: list[Coverage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What training found that the user should know."""

    @property
    def invariants(self) -> list[Invariant]:
        return [verdict.invariant for verdict in self.verdicts if verdict.status == "accepted"]

    @cached_property
    def detectors(self) -> dict[str, Detector]:
        return {name: self._load(name, part) for name, part in self.fitted.items()}

    def _load(self, name: str, part: Fitted) -> Detector:
        try:
            implementation: type[Detector] = plugins.find("detectors", name).load()
        except PlantwatchError as error:
            raise PlantwatchError(f"model {self.id} needs a detector plugin: {error}") from None
        try:
            return implementation.load(self.tags, part.parameters, part.arrays)
        except KeyError as error:
            raise PlantwatchError(
                f"model {self.id} lacks {error}, which this version of {name} needs; train again"
            ) from None
