"""A live value beside its training range, and the wiring mistake that would explain a misfit."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from plantwatch.arrays import Floats
from plantwatch.model import Model

_SWAPS = {"words": (2, 3, 0, 1), "bytes": (1, 0, 3, 2), "words and bytes": (3, 2, 1, 0)}
_SCALES = (10.0, 100.0, 1000.0, 0.1, 0.01, 0.001)


@dataclass(frozen=True)
class Reading:
    tag: str
    value: float
    low: float = math.nan
    high: float = math.nan
    remark: str = ""
    mistaken: bool = False
    """The value is probably decoded or scaled wrongly, rather than just new."""


def compare(tags: Sequence[str], values: Floats, model: Model | None) -> list[Reading]:
    ranges: dict[str, tuple[float, float]] = {}
    if model:
        pairs = zip(model.profile.low.tolist(), model.profile.high.tolist(), strict=True)
        ranges = dict(zip(model.tags, pairs, strict=True))
    return [
        judge(tag, value, *ranges.get(tag, (math.nan, math.nan)))
        for tag, value in zip(tags, values.tolist(), strict=True)
    ]


def judge(tag: str, value: float, low: float, high: float) -> Reading:
    """
    >>> judge("level", 3966.0, 380.0, 420.0).remark
    'reads 3966, but 396.6 would fit its training range; check for a scale of 0.1'
    """
    if math.isnan(value + low):
        return Reading(tag, value, low, high)
    size = max(abs(low), abs(high))
    slack = 0.1 * (high - low) + 0.02 * size
    # A swapped float is often a tiny number, which a range that includes zero would hide.
    tiny = 0 < abs(value) < 1e-20 * size
    if low - slack <= value <= high + slack and not tiny:
        return Reading(tag, value, low, high, "" if low <= value <= high else "just outside")
    far = not low - 10 * slack <= value <= high + 10 * slack
    remote = value and not min(abs(low), abs(high)) / 5 < abs(value) < 5 * size
    if tiny or (far and size and (remote or (value > 0) != (high > 0))):
        for meant, advice in _explanations(value):
            if low - slack <= meant <= high + slack and abs(meant) > 1e-3 * size:
                remark = (
                    f"reads {value:.6g}, but {meant:.6g} would fit its training range; {advice}"
                )
                return Reading(tag, value, low, high, remark, True)
    if tiny or abs(value) > 100 * (size or 1e4):
        remark = f"reads {value:.6g}, nothing like its training range; check type, order and scale"
        return Reading(tag, value, low, high, remark, True)
    return Reading(tag, value, low, high, "outside")


def _explanations(value: float) -> Iterator[tuple[float, str]]:
    for scale in _SCALES if value else ():
        yield value * scale, f"check for a scale of {scale:g}"
    whole = value.is_integer()
    if whole and 2**15 <= value < 2**16:
        yield value - 2**16, "it may be signed"
    for form, fits in ((">f", abs(value) < 3.4e38), (">I", whole and 0 <= value < 2**32)):
        if fits and value:
            raw = struct.pack(form, value if form == ">f" else int(value))
            for name, order in _SWAPS.items():
                (meant,) = struct.unpack(form, bytes(raw[n] for n in order))
                yield meant, f"its {name} may be swapped, so check the order"
