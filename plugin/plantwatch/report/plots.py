"""Plots as data. `assets/plot.js` draws them."""

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from plantwatch.arrays import Floats, Ints

POINTS = 500
_MILLISECOND = 1e6
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Line:
    name: str
    values: Floats
    """One for each of the plot's times. NaN leaves a gap."""
    style: Literal["observed", "expected"] = "observed"


@dataclass(frozen=True)
class Band:
    """A marked stretch of the horizontal axis, from `start` up to `end`."""

    start: int
    end: int
    kind: Literal["violation", "unfamiliar", "attack", "blind"]
    label: str = ""
    link: str = ""
    """The id of the element that a click opens."""


@dataclass(frozen=True)
class Plot:
    title: str
    times: Ints
    """Rising: nanoseconds since 1970, or row numbers where `zone` is None."""
    lines: Sequence[Line]
    unit: str = ""
    zone: str | None = None
    """The zone in which to show times. "UTC" shows times that have no zone as they are."""
    bands: Sequence[Band] = ()
    usual: tuple[float, float] | None = None
    """The range of values seen in training."""
    score: bool = False
    """Draw a limit at 1, with a logarithmic scale above it."""
    lanes: Sequence[tuple[str, Sequence[Band]]] = ()
    """Named rows of bands under the plot."""
    points: int = POINTS

    def data(self) -> dict[str, Any]:
        """What the script needs, with each line cut to its extremes in at most `points` bins."""
        scale = _MILLISECOND if self.zone else 1
        step, bins = bin_times(self.times, self.points)

        def marks(bands: Sequence[Band]) -> list[dict[str, Any]]:
            return [asdict(b) | {"start": b.start / scale, "end": b.end / scale} for b in bands]

        lines = []
        for line in self.lines:
            low, high = extremes(line.values, bins)
            same = np.array_equal(low, high, equal_nan=True)
            ends = {"high": _packed(high), "low": None if same else _packed(low)}
            lines.append({"name": line.name, "style": line.style} | ends)
        return {
            "start": int(self.times[0]) / scale,
            "step": max(step / scale, 1),
            "zone": self.zone,
            "unit": self.unit,
            "lines": lines,
            "bands": marks(self.bands),
            "lanes": [{"name": name, "bands": marks(bands)} for name, bands in self.lanes],
            "usual": self.usual,
            "score": self.score,
        }


def bin_times(times: Ints, points: int) -> tuple[int, Ints]:
    """The width of a bin, a whole number of steps, and the bin of each time.

    >>> bin_times(np.array([0, 10, 20, 50]), 3)
    (20, array([0, 0, 1, 2]))
    """
    gaps = np.diff(times)
    period = int(gaps[gaps > 0].min()) if (gaps > 0).any() else 1
    elapsed = np.maximum(times - times[0], 0)
    step = period * math.ceil((int(elapsed.max()) // period + 1) / points)
    return step, elapsed // step


def extremes(values: Floats, bins: Ints) -> tuple[Floats, Floats]:
    """The lowest and highest known value in each bin, so that no spike is lost.

    >>> extremes(np.array([1.0, 9.0, np.nan, 2.0]), np.array([0, 0, 2, 2]))
    (array([ 1., nan,  2.]), array([ 9., nan,  2.]))
    """
    low, high = np.full((2, bins.max() + 1), np.nan)
    np.fmin.at(low, bins, values)
    np.fmax.at(high, bins, values)
    return low, high


def _packed(values: Floats) -> str:
    return base64.b64encode(values.clip(-_LARGEST, _LARGEST).astype("<f4").tobytes()).decode()
