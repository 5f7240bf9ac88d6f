"""A model's checks side by side, each with the level at which it raises the plant alarm."""

from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.calibration import calibrate
from plantwatch.detectors.contract import Check, Detector
from plantwatch.errors import PlantwatchError
from plantwatch.model import Model


@dataclass(frozen=True)
class Vote:
    """A check that can raise the plant alarm."""

    detector: str
    column: int
    check: Check
    stated: bool
    """Whether it watches an invariant that was typed or extracted, and so explains itself best."""


class Panel:
    def __init__(self, model: Model, detector: str | None = None, advisory: bool = True) -> None:
        if detector is not None and detector not in model.fitted:
            raise PlantwatchError(f"model {model.id} was trained without the detector {detector!r}")
        self.detectors: dict[str, Detector] = {
            name: found for name, found in model.detectors.items() if detector in (None, name)
        }
        voters = [name for name, found in self.detectors.items() if not found.advisory]
        self.voters = voters or list(self.detectors)
        if not advisory:
            self.detectors = {name: self.detectors[name] for name in self.voters}
        self.lookback = max((one.parsed.lookback for one in model.invariants), default=0)
        """The most steps that an invariant looks back."""
        stated = {one.name for one in model.invariants if one.origin != "mined"}
        self.votes = [
            Vote(name, column, check, check.name in stated)
            for name in self.voters
            for column, check in enumerate(self.detectors[name].checks)
        ]
        peaks = [model.fitted[name].peaks for name in self.voters]
        self.peaks = np.hstack(peaks)
        """Bins of the history by votes."""
        levels = calibrate(self.peaks, model.seconds, model.false_alarms_per_month)
        self.levels: dict[str, Floats] = {
            name: np.full(len(found.checks), np.inf) for name, found in self.detectors.items()
        }
        """By detector. Infinite for a check that is advisory here."""
        ends = np.cumsum([part.shape[1] for part in peaks])
        self.levels |= zip(self.voters, np.split(levels, ends[:-1]), strict=True)
