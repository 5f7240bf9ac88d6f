"""What each kind of limit has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.contract import Check, Kind
from plantwatch.detectors.training import Training


class Guard(ABC):
    """One kind of limit, over all the tags that it suits."""

    name: ClassVar[str]
    checks: list[Check]

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        self.tags = tags
        self.arrays = arrays
        self.columns = arrays["columns"]
        """For each check, the column of the tag that it watches."""

    def one_for_each_tag(self, promise: str, kind: Kind) -> list[Check]:
        names = (self.tags[column] for column in self.columns)
        return [
            Check(f"{tag} {self.name}", (tag,), f"{tag} {promise}.", kind=kind) for tag in names
        ]

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        """Its arrays from the whole history, and those that differ when each fold is held out."""

    def cold_state(self) -> Floats:
        return np.empty(0)

    @abstractmethod
    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        """Rows by checks. `steps` is tags by rows: any rounding coarser than in training."""

    @abstractmethod
    def explain(self, check: int, row: Floats) -> str:
        """What the check saw in a row of values."""

    def detectable_offsets(self) -> Iterable[float]:
        """For each check, the steady offset in its tag that scores 1.0."""
        return ()


def without_each(by_fold: Floats, combine: np.ufunc) -> list[Floats]:
    """The folds' values combined, leaving out each fold in turn."""
    return [combine.reduce(np.delete(by_fold, fold, axis=0)) for fold in range(len(by_fold))]
