"""What each tag looked like in normal history."""

from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Bools, Floats

MOST_STATES = 8


@dataclass(frozen=True)
class Profile:
    """One entry for each tag. A tag with no known value has NaN throughout."""

    known: Floats
    """The share of rows with a value."""
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats
    resolution: Floats
    """The smallest gap seen between two of its values; 0 if it had only one."""
    movement: Floats
    """The mean size of a change."""
    changing: Floats
    """The share of steps with a change."""
    totaliser: Bools
    """Whether it only counts up, but for the odd rollover or reset. Its value then says nothing."""
    states: Floats
    """Tags by `MOST_STATES`: the values of a tag that takes a few whole numbers, else NaN."""

    @property
    def discrete(self) -> Bools:
        return ~np.isnan(self.states[:, 0])

    @property
    def varies(self) -> Bools:
        return self.high > self.low

    @property
    def lively(self) -> Bools:
        """Whether it is a measurement that changes often, unlike a state, setting or count."""
        return ~self.discrete & ~self.totaliser & (self.changing > 0.02)

    @property
    def magnitude(self) -> Floats:
        return np.maximum(np.abs(self.low), np.abs(self.high))
