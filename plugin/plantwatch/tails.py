"""How high a score will peak in a time longer than the history.

History is cut into bins, and each bin keeps its peak. The squares of the highest peaks are taken to
fall off exponentially, which is exact for Gaussian noise, and gives an erratic score a long reach:

    peak(rarity)² = threshold² + slope * rarity

`rarity` is the natural logarithm of how much rarer the peak is than one that passes the threshold.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats

MOST_BINS = 200
_SHORTEST_BIN = 8
_HIGHEST = 10


class Peaks:
    """The highest score of each column in each bin of a history's rows."""

    def __init__(self, rows: int, columns: int) -> None:
        bins = int(np.clip(rows // _SHORTEST_BIN, 1, MOST_BINS))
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
    base: Floats
    """The squared threshold of each column."""
    slope: Floats
    passed: int
    """How many bins passed the threshold."""

    @classmethod
    def fit(cls, peaks: Floats) -> "Tail":
        passed = max(1, min(_HIGHEST, len(peaks) // 4))
        squares = np.sort(np.square(np.nan_to_num(peaks).clip(0, 1e100)), axis=0)
        base = squares[max(len(peaks) - passed - 1, 0)]
        return cls(base, squares[-passed:].mean(axis=0) - base, passed)

    def peak(self, rarity: float) -> Floats:
        return np.sqrt(np.maximum(self.base + self.slope * rarity, 0))

    def rarity(self, peaks: Floats) -> Floats:
        return (np.square(peaks) - self.base) / np.maximum(self.slope, 1e-12)
