"""Between registers and values, for many points and polls at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plantwatch.arrays import Floats
from plantwatch_connectors.modbus.points import Point

Words = NDArray[np.uint16]


class Codec:
    """Points laid out in a row of words, each starting at its place. A coil takes one word."""

    def __init__(self, points: Sequence[Point], places: Sequence[int]) -> None:
        alike = defaultdict(list)
        for number, point in enumerate(points):
            alike[point.type, point.order].append(number)
        self._groups = []
        for (kind, order), numbers in alike.items():
            # Where each value's words are, the most significant first.
            steps = np.arange(points[numbers[0]].width)[:: -1 if order in ("CDAB", "DCBA") else 1]
            index = np.array([places[number] for number in numbers])[:, None] + steps
            word = np.dtype("<u2" if order in ("BADC", "DCBA") else ">u2")
            bits = [points[number].bit for number in numbers]
            masks = np.array([0xFFFF if bit is None else 1 << bit for bit in bits], np.uint16)
            value = np.dtype("uint16" if kind == "bool" else kind).newbyteorder(">")
            self._groups.append(
                (np.array(numbers), index.ravel(), word, value, masks if kind == "bool" else None)
            )
        self._invalid = np.array([_as_stored(point) for point in points])
        self._offset = np.array([point.offset for point in points])
        # 239 / 10 is the 23.9 that a historian exports, and 239 * 0.1 is not.
        scale = np.array([point.scale for point in points])
        with np.errstate(over="ignore"):
            whole = np.round(1 / scale)
            divides = np.isclose(whole * scale, 1, rtol=1e-15, atol=0)
        self._times, self._over = np.where(divides, 1.0, scale), np.where(divides, whole, 1.0)

    def decode(self, words: Words) -> Floats:
        """Rows by words to rows by points. What is invalid or infinite is NaN."""
        values = np.empty((len(words), len(self._offset)))
        with np.errstate(all="ignore"):
            for numbers, index, word, value, masks in self._groups:
                raw = words.take(index, 1).astype(word).view(value)
                values[:, numbers] = raw if masks is None else raw & masks != 0
            values[values == self._invalid] = np.nan
            values[:] = values * self._times / self._over + self._offset
        values[np.isinf(values)] = np.nan
        return values

    def encode(self, values: Floats, size: int) -> Words:
        """The nearest that rows of `size` words come to `values`.

        An unknown value is sent as its point's `invalid` number; failing that as NaN, or as 0.
        """
        words = np.zeros((len(values), size), np.uint16)
        with np.errstate(all="ignore"):
            scaled = (values - self._offset) * self._over / self._times
            scaled = np.where(np.isnan(scaled), self._invalid, scaled)
            for numbers, index, word, value, masks in self._groups:
                raw = scaled.take(numbers, 1)
                if masks is not None:
                    raw = (np.nan_to_num(raw) != 0) * np.where(masks == 0xFFFF, 1, masks)
                elif value.kind != "f":
                    span = np.iinfo(value)
                    top = np.floor(np.nextafter(span.max + 1.0, 0))
                    raw = np.nan_to_num(raw).round().clip(span.min, top)
                sent = np.ascontiguousarray(raw, value).view(word)
                np.bitwise_or.at(words.T, index, sent.astype(np.uint16).T)
        return words


def _as_stored(point: Point) -> float:
    """The point's `invalid` number as its type holds it, so that 0x8000 matches an int16."""
    if point.invalid is None:
        return np.nan
    if point.type == "float32":
        with np.errstate(over="ignore"):
            return float(np.float32(point.invalid))
    half = 2.0 ** (16 * point.width - 1)
    wraps = point.type.startswith("int") and point.invalid >= half
    return point.invalid - 2 * half if wraps else point.invalid
