"""Falsifying a tag in a recording. The rest of the plant does not react to the false value."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.durations import SECOND, parse_duration, rough_duration
from plantwatch.errors import PlantwatchError, did_you_mean
from plantwatch.history.recording import Recording

Kind = Literal["offset", "scale", "ramp", "freeze", "replay"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SYNTAX = "TAG:KIND[=AMOUNT]@START[+DURATION]"
_PATTERN = re.compile(
    r"(?P<tag>.+):\s*(?P<kind>\w+)\s*(?:=(?P<amount>[^@:]+))?"
    r"@(?P<start>[^@+:]+)(?:\+(?P<duration>[^@+:]+))?"
)


@dataclass(frozen=True)
class Tampering:
    tag: str
    kind: Kind
    start: float
    """Seconds after the recording's first row."""
    duration: float | None = None
    """Seconds. Default: until the recording ends."""
    amount: float | None = None
    """What `offset` adds, `scale` multiplies by, and `ramp` has added by its end. For `replay`,
    the age in seconds of the values shown; by default, the duration."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            hint = did_you_mean(self.kind, KINDS) or f"; use one of {', '.join(KINDS)}"
            raise PlantwatchError(f"{self.kind!r} is not a kind of tampering{hint}")
        if self.amount is None and self.kind not in ("freeze", "replay"):
            raise PlantwatchError(f"{self.kind} needs an amount, as in {self.kind}=1.5")
        if self.amount is not None and self.kind == "freeze":
            raise PlantwatchError("freeze takes no amount")
        if not math.isfinite(self.amount or 0):
            raise PlantwatchError(f"the amount of {self.kind} must be a finite number")
        if self.kind == "replay" and self.amount is not None and self.amount <= 0:
            raise PlantwatchError("replay needs an age above zero")
        if self.start < 0 or (self.duration is not None and self.duration <= 0):
            raise PlantwatchError("tampering needs a start from zero and a duration above zero")


def parse_tampering(text: str) -> Tampering:
    """Read `TAG:KIND[=AMOUNT]@START[+DURATION]`.

    >>> parse_tampering("P1_LIT01:offset=-20@10min+2min")
    Tampering(tag='P1_LIT01', kind='offset', start=600.0, duration=120.0, amount=-20.0)
    """
    match = _PATTERN.fullmatch(text.strip())
    if not match:
        raise PlantwatchError(f"{text!r} is not {SYNTAX}, such as LIT01:offset=20@10min+5min")
    kind = cast(Kind, match["kind"].lower())
    try:
        return Tampering(
            match["tag"].strip(),
            kind,
            parse_duration(match["start"]),
            parse_duration(match["duration"]) if match["duration"] else None,
            _amount(match["amount"], kind) if match["amount"] else None,
        )
    except (ValueError, PlantwatchError) as error:
        raise PlantwatchError(f"{text!r}: {error}") from None


def _amount(text: str, kind: Kind) -> float:
    if kind == "replay":
        return parse_duration(text)
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number such as -2.5") from None


def tamper(recording: Recording, tamperings: Iterable[Tampering]) -> Recording:
    """A copy with each tampering applied in turn, and its rows added to the labels."""
    values = recording.values.copy()
    labels = np.zeros(len(values), bool) if recording.labels is None else recording.labels.copy()
    elapsed = recording.times - recording.times[0]
    for tampering in tamperings:
        if tampering.tag not in recording.tags:
            hint = did_you_mean(tampering.tag, recording.tags)
            raise PlantwatchError(
                f"the recording has no tag {tampering.tag!r} to tamper with{hint}"
            )
        start = round(tampering.start * SECOND)
        end = int(elapsed.max()) + 1
        if tampering.duration is not None:
            end = start + round(tampering.duration * SECOND)
        rows = np.flatnonzero((elapsed >= start) & (elapsed < end))
        if not len(rows):
            raise PlantwatchError(
                f"no row to tamper with in {tampering.tag!r} at {rough_duration(tampering.start)}; "
                f"the recording lasts {rough_duration(elapsed.max() / SECOND)}"
            )
        column = values[:, recording.tags.index(tampering.tag)]
        column[rows] = _falsified(tampering, column, elapsed, rows, end - start)
        labels[rows] = True
    return replace(recording, values=values, labels=labels)


def _falsified(
    tampering: Tampering, column: Floats, elapsed: Ints, rows: Ints, length: int
) -> Floats:
    amount = tampering.amount or 0.0
    if tampering.kind == "freeze":
        known = column[: rows[0] + 1][~np.isnan(column[: rows[0] + 1])]
        return np.full(len(rows), known[-1] if len(known) else np.nan)
    if tampering.kind == "replay":
        age = amount * SECOND or length
        if elapsed[rows[0]] < age:
            raise PlantwatchError(
                f"replaying {tampering.tag!r} needs {rough_duration(age / SECOND)} of recording "
                "before it starts; start later, or give a smaller age, as in replay=1min"
            )
        order = np.argsort(elapsed, kind="stable")
        return column[
            order[np.searchsorted(elapsed[order], elapsed[rows] - round(age), "right") - 1]
        ]
    with np.errstate(over="ignore"):
        if tampering.kind == "scale":
            values = column[rows] * amount
        elif tampering.kind == "ramp":
            values = column[rows] + amount * (np.arange(1, len(rows) + 1) / len(rows))
        else:
            values = column[rows] + amount
    return np.where(np.isinf(values), np.nan, values)
