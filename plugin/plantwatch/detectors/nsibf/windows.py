"""Cutting rows of features into the networks' inputs, and a history into training and held-out."""

from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.detectors.nsibf.networks import Tensor
from plantwatch.detectors.training import Training

_HELD_OUT = 4  # one part in this many


@dataclass(frozen=True)
class Windows:
    """Each window is named by the last row of the measurement that it predicts."""

    stack: int
    history: int
    sensors: int

    @property
    def reach(self) -> int:
        """The rows that a window needs before its last."""
        return self.stack + max(self.history, self.stack) - 1

    def measurements(self, rows: Tensor, ends: Tensor) -> Tensor:
        """Windows by the sensors of `stack` rows."""
        stacks = rows[ends[:, None] + np.arange(1 - self.stack, 1), : self.sensors]
        return stacks.reshape(len(ends), self.stack * self.sensors)

    def histories(self, rows: Tensor, ends: Tensor, xp: ModuleType = np) -> Tensor:
        """Steps by windows by features. Sensors stop before the measurement; actuators, which
        cause it, run to its end."""
        steps = ends + np.arange(1 - self.history, 1)[:, None]
        parts = [rows[steps - self.stack, : self.sensors], rows[steps, self.sensors :]]
        return xp.concatenate(parts, axis=2)

    def split(self, training: Training, features: Floats) -> tuple[Ints, list[Ints]]:
        """Windows to train on, and by fold those held out: the last quarter of each fold.

        No training window holds a held-out row.
        """
        usable = ~np.isnan(features[:, : self.sensors]).all(axis=1)
        usable &= np.roll(usable, self.stack)
        for start in training.starts:
            usable[start : start + self.reach] = False
        kept, held_out = [], []
        for first, end in pairwise(training.fold_edges()):
            cut = end - (end - first) // _HELD_OUT
            kept.append(np.arange(first + self.reach, cut))
            held_out.append(np.arange(cut + self.stack - 1, end))
        trained = np.concatenate(kept)
        return trained[usable[trained]], [ends[usable[ends]] for ends in held_out]


def thinned(ends: Ints, most: int) -> Ints:
    count = min(most, len(ends))
    return ends[np.arange(count) * len(ends) // max(count, 1)]
