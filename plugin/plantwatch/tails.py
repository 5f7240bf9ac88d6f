"""How high a score will peak in a time longer than the history.

History is cut into bins, and each bin keeps its peak. A power of the highest peaks is taken to fall
off exponentially: the square, which is exact for Gaussian noise, down to the peak itself for an
erratic score, which so gets a long reach.

    peak^power = threshold^power + slope * log(bins over the threshold / times that peak is reached)
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats, Ints

FOLDS = 5  # contiguous parts of a history, each held out in turn
_MOST_BINS = 200
_SHORTEST_BIN = 8
_HIGHEST = 10
_LIGHT, _HEAVY = 0.15, 0.35  # mean logarithm of the highest peaks over the threshold


def fold_edges(rows: int) -> Ints:
    """The rows that bound the folds, from 0 to the last row's successor."""
    return np.arange(FOLDS + 1) * rows // FOLDS


class Peaks:
    """The highest score of each column in each bin of a history's rows."""

    def __init__(self, rows: int, columns: int) -> None:
        bins = int(np.clip(rows // _SHORTEST_BIN, 1, _MOST_BINS))
        self._edges = np.arange(bins + 1) * rows // bins
        self.values: Floats = np.full((bins, columns), np.nan)

    def pieces(self, row: int, count: int) -> list[tuple[int, int]]:
        """`count` rows from `row`, cut so that each piece lies in one bin; counted from `row`."""
        inside = self._edges[(self._edges > row) & (self._edges < row + count)] - row
        return list(pairwise([0, *inside.tolist(), count])) if count else []

    def add(self, row: int, scores: Floats) -> None:
        """Take in scores (rows by columns) that start at `row`."""
        for first, end in self.pieces(row, len(scores)):
            peaks = self.values[np.searchsorted(self._edges, row + first, "right") - 1]
            np.fmax(peaks, np.fmax.reduce(scores[first:end]), out=peaks)


@dataclass(frozen=True)
class Tail:
    """One entry for each column of peaks."""

    threshold: Floats
    power: Floats
    slope: Floats
    passed: Floats
    """How many bins would have passed the threshold, had all of them been scored."""

    @classmethod
    def fit(cls, peaks: Floats, least_slope: Floats | float = 0.0) -> "Tail":
        """`least_slope` is for squared peaks: a few bins can make a tail look too short."""
        scored = np.maximum(np.count_nonzero(~np.isnan(peaks), axis=0), 1)
        count = max(1, min(_HIGHEST, len(peaks) // 4))
        ordered = np.sort(np.nan_to_num(peaks).clip(0, 1e50), axis=0)
        threshold, highest = ordered[max(len(peaks) - count - 1, 0)], ordered[-count:]
        heaviness = np.log((highest + 1e-100) / (threshold + 1e-100)).mean(axis=0)
        power = np.interp(heaviness, (_LIGHT, _HEAVY), (2, 1))
        slope = (highest**power).mean(axis=0) - threshold**power
        # The least slope, carried over to this power across ten e-folds.
        least = (threshold**2 + 10 * least_slope) ** (power / 2) - threshold**power
        return cls(threshold, power, np.maximum(slope, least / 10), count * len(peaks) / scored)

    def peak(self, times: float) -> Floats:
        """The peak that is reached this many `times` in a history's length."""
        rarity = np.log(self.passed / times)
        return np.maximum(self.threshold**self.power + self.slope * rarity, 0) ** (1 / self.power)

    def rarity(self, peaks: Floats) -> Floats:
        """The logarithm of how many histories it takes to reach each peak."""
        excess = np.minimum(peaks, 1e50) ** self.power - self.threshold**self.power
        return excess / np.maximum(self.slope, 1e-12) - np.log(self.passed)
