"""What history says of an invariant."""

from dataclasses import dataclass
from typing import Literal

from plantwatch.invariants.invariant import Invariant

Status = Literal["accepted", "rejected", "undecided", "skipped"]


@dataclass(frozen=True)
class Coefficient:
    term: str
    """The term as written, or "intercept"."""
    value: float
    low: float
    high: float
    """The 95% interval."""
    by_fold: tuple[float, ...]
    """Fitted on each fold alone. NaN where the fold does not determine it."""


@dataclass(frozen=True)
class Verdict:
    invariant: Invariant
    status: Status
    """`rejected` is false; `undecided` is that this history cannot tell; `skipped` lacks a tag."""
    reason: str
    skill: float = float("nan")
    """The share of held-out squared error that the other tags remove, against predicting the
    target without them."""
    coefficients: tuple[Coefficient, ...] = ()
    """The intercept, then one for each term."""
    error_by_fold: tuple[float, ...] = ()
    """Mean squared residual in each fold, with coefficients from the others."""
