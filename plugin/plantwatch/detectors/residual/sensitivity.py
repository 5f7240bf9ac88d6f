"""How far a residual moves when one of its tags does, by nudging tags on sampled rows."""

from collections import defaultdict

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.invariants.equation import COMPARISONS, Equation, Term

_Slopes = dict[tuple[str, float], Floats]
"""By tag and steps back. A mean counts as one value, at minus its length."""


def sensitivities(
    equation: Equation, beta: Floats, rows: Floats, columns: dict[str, int]
) -> dict[str, tuple[float, float]]:
    """By tag: the residual's change per unit of steady offset, and at most per unit of rounding."""
    total: _Slopes = defaultdict(lambda: np.zeros(len(rows)))
    with np.errstate(all="ignore"):
        for term, weight in zip((equation.target, *equation.terms), (1, *-beta[1:]), strict=True):
            for key, slope in _linearise(term, rows, columns)[1].items():
                total[key] += weight * np.nan_to_num(slope, posinf=0, neginf=0)
    result = {}
    for name in equation.tags:
        slopes = np.array([slope for (tag, _), slope in total.items() if tag == name], ndmin=2)
        steady, worst = np.abs(slopes.sum(axis=0)), np.abs(slopes).sum(axis=0)
        # A slope that varies among the probes may be steeper still elsewhere.
        result[name] = (
            (float(np.median(steady)), float(worst.max() + np.ptp(worst)))
            if slopes.size
            else (0, 0)
        )
    return result


def _linearise(term: Term, rows: Floats, columns: dict[str, int]) -> tuple[Floats, _Slopes]:
    """The term's value were the plant at rest in each row, and its slopes there."""
    ones = np.ones(len(rows))
    if term.op == "tag":
        return rows[:, columns[term.name]], {(term.name, 0): ones}
    if term.op == "number":
        return ones * term.number, {}
    (a, da), *rest = (_linearise(arg, rows, columns) for arg in term.args)
    b, db = rest[0] if rest else (ones, {})
    shift = -term.number if term.op == "mean" else term.number
    earlier = {(name, back + shift): slope for (name, back), slope in da.items()}
    if term.op in COMPARISONS:
        return ones, {}
    match term.op:
        case "lag" | "mean":
            return a, earlier
        case "d" | "rise":
            return 0 * a, _mix(da, ones, earlier, -ones)
        case "+":
            return a + b, _mix(da, ones, db, ones)
        case "-":
            return a - b, _mix(da, ones, db, -ones)
        case "*":
            return a * b, _mix(da, b, db, a)
        case "/":
            return a / b, _mix(da, 1 / b, db, -a / b**2)
        case "abs":
            return np.abs(a), _mix(da, np.sign(a), {}, ones)
        case "sqrt":
            return np.sign(a) * np.abs(a) ** 0.5, _mix(da, 0.5 * np.abs(a) ** -0.5, {}, ones)
    return a**term.number, _mix(da, term.number * a ** (term.number - 1), {}, ones)


def _mix(first: _Slopes, a: Floats, second: _Slopes, b: Floats) -> _Slopes:
    return {key: a * first.get(key, 0) + b * second.get(key, 0) for key in first | second}
