"""One validation for every invariant, typed, extracted or mined.

History is cut into contiguous folds, and each is predicted with coefficients from the others. An
invariant is accepted if its other tags predict the target better than the target's own past does,
by more than chance would between drifting tags, with errors and coefficients steady across folds.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import FOLDS, Training
from plantwatch.errors import did_you_mean
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.regression import folds, held_out_residuals, least_squares, samples
from plantwatch.invariants.verdict import Coefficient, Status, Verdict
from plantwatch.progress import progress

_ROWS = 20_000
_ROWS_IN_ALL = 20_000_000
_ROWS_PER_TERM = 10
_FEWEST_BLOCKS = 24
LEAST_SKILL = 0.1
LEAST_SIGNIFICANCE = 5.0  # in standard errors; high, as many equations and time scales are tried
WIDEST_SPREAD = 30.0  # of mean squared error, between folds
_ENOUGH_TO_REFUTE = 30  # independent samples


def validate_invariants(invariants: Sequence[Invariant], training: Training) -> list[Verdict]:
    """A verdict on each invariant, in order."""
    verdicts = [_unusable(invariant, training) for invariant in invariants]
    usable = [n for n, verdict in enumerate(verdicts) if verdict is None]
    rows = int(np.clip(_ROWS_IN_ALL // max(len(usable), 1), _ROWS // 10, _ROWS))
    drawn = samples([invariants[n].parsed for n in usable], training, rows)
    with progress("Validating invariants", len(usable)) as advance:
        for n, sample in zip(usable, drawn, strict=True):
            verdicts[n] = _judge(invariants[n], sample[:, ~np.isnan(sample).any(axis=0)])
            advance(1)
    return [verdict for verdict in verdicts if verdict]


def _unusable(invariant: Invariant, training: Training) -> Verdict | None:
    columns, known = training.columns, training.profile.known
    missing = [t for t in invariant.parsed.tags if t not in columns or not known[columns[t]]]
    if not missing:
        return None
    hint = did_you_mean(missing[0], columns) if missing[0] not in columns else ""
    return Verdict(invariant, "skipped", f"the history has no {', '.join(missing)}{hint}")


def _judge(invariant: Invariant, sample: Floats) -> Verdict:
    equation = invariant.parsed
    y, x = sample[0], sample[1:]
    if len(y) < (needed := _ROWS_PER_TERM * (len(x) + 2)):
        reason = f"only {len(y)} rows have all its terms, and it takes {needed} to tell"
        return Verdict(invariant, "undecided", reason)
    # The baseline is the target's own past. An equation in one tag must beat that tag's mean.
    own = np.array([set(term.tags) <= set(equation.target.tags) for term in equation.terms])
    own &= not own.all()
    still = [str(t) for t, row in zip(equation.terms, x, strict=True) if np.ptp(row) == 0]
    if np.ptp(y) == 0:
        return Verdict(invariant, "undecided", f"{equation.target} never varies in this history")
    if not np.ptp(x[~own], axis=1).any():
        return Verdict(invariant, "undecided", f"{', '.join(still)} never varies in this history")

    residual, baseline = held_out_residuals(y, x), held_out_residuals(y, x[own])
    by_fold = [_fit_fold(y[fold], x[:, fold]) for fold in folds(len(y))]
    errors = np.array([np.mean(residual[fold] ** 2) for fold in folds(len(y))])
    evidence = _weigh(y, x, own, residual, baseline)
    names = ["intercept", *map(str, equation.terms)]
    status, reason = _rule(evidence, errors, _unsteady(names, by_fold, least_squares(y, x)))
    if still and status == "accepted":
        reason += f"; {', '.join(still)} never varies here, so its coefficient cannot be told"
    coefficients: tuple[Coefficient, ...] = ()
    if status == "accepted" or invariant.origin != "mined":
        coefficients = _coefficients(names, y, x, by_fold)
    return Verdict(invariant, status, reason, evidence.skill, coefficients, tuple(errors.tolist()))


@dataclass(frozen=True)
class _Evidence:
    skill: float
    """Held out, at the best time scale."""
    fit: float
    """The same in sample, row by row."""
    significance: float
    independent: float
    """How many independent samples the history amounts to."""
    worse: int
    """Folds in which the baseline predicts better."""
    variance: float


def _weigh(y: Floats, x: Floats, own: np.ndarray, residual: Floats, baseline: Floats) -> _Evidence:
    left, rest = (
        y - beta[0] - beta[1:] @ part for part in (x, x[own]) for beta in [least_squares(y, part)]
    )
    skill, significance = -np.inf, 0.0
    span = 1
    while span == 1 or len(y) // span >= _FEWEST_BLOCKS:
        error, base, whole = (_block_means(series, span) for series in (residual, baseline, rest))
        # A baseline fitted elsewhere is needlessly bad for a drifting target, so take the better.
        here = _skill(error, base if base @ base < whole @ whole else whole)
        explained = whole - _block_means(left, span)
        z = max(
            _significance(whole, explained, len(x)),
            _significance(np.diff(whole), np.diff(explained), len(x)),
        )
        significance = max(significance, z)
        if span == 1 or z >= LEAST_SIGNIFICANCE:
            skill = max(skill, here)
        span *= 4
    worse = sum(_skill(residual[fold], baseline[fold]) < 0 for fold in folds(len(y)))
    independent = _independent(rest, rest - left)
    return _Evidence(skill, _skill(left, rest), significance, independent, worse, float(rest.var()))


def _rule(evidence: _Evidence, errors: Floats, unsteady: str) -> tuple[Status, str]:
    false: Status = "rejected" if evidence.independent >= _ENOUGH_TO_REFUTE else "undecided"
    few = "" if false == "rejected" else "; its tags change too seldom in this history to tell"
    if evidence.significance < LEAST_SIGNIFICANCE:
        return false, f"its terms follow the target no more than unrelated tags might{few}"
    if evidence.skill < LEAST_SKILL or evidence.worse > FOLDS // 2:
        if evidence.fit >= 2 * LEAST_SKILL:
            return false, f"it fits, but coefficients from some folds fail in the others{few}"
        gain = max(evidence.skill, 0)
        return false, f"it predicts only {gain:.0%} better than the target does without it{few}"
    if unsteady:
        return "rejected", unsteady
    # One bad fold may be a fault hidden in the history, and errors this small do not matter.
    spread = np.sort(errors)[-2] / max(np.median(errors), 1e-2 * evidence.variance)
    if spread > WIDEST_SPREAD:
        return "rejected", f"its squared error is {spread:.0f} times larger in some folds"
    return "accepted", f"it removes {min(evidence.skill, 0.9999):.2%} of held-out squared error"


def _block_means(series: Floats, span: int) -> Floats:
    means: Floats = series[: len(series) // span * span].reshape(-1, span).mean(axis=1)
    return means


def _skill(error: Floats, baseline: Floats) -> float:
    return float(1 - error @ error / max(baseline @ baseline, 1e-300))


def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / max(np.sqrt(a @ a) * np.sqrt(b @ b), 1e-300))


def _independent(a: Floats, b: Floats) -> float:
    """Bartlett's count of independent samples behind a correlation of two smooth series."""
    size = 1 << (2 * len(a)).bit_length() - 1
    first, second = (np.abs(np.fft.rfft(series - series.mean(), size)) ** 2 for series in (a, b))
    overlap = first @ second * len(first) / max(first.sum() * second.sum(), 1e-300)
    return float(len(a) / max(overlap, 1))


def _significance(target: Floats, explained: Floats, terms: int) -> float:
    """Fisher's z of their correlation, less what fitting so many terms gives by chance."""
    spare = max(_independent(target, explained) - 2 - terms, 0)
    z = np.arctanh(np.clip(_correlation(target, explained), 0, 1 - 1e-12)) * np.sqrt(spare)
    return float(np.sqrt(max(z**2 - terms + 1, 0)))


def _fit_fold(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """One fold's coefficients, and standard errors that allow for smooth residuals."""
    beta = least_squares(y, x)
    residual = y - beta[0] - beta[1:] @ x
    centred = x - x.mean(axis=1, keepdims=True)
    scale = np.linalg.norm(centred, axis=1)
    varies = np.ptp(x, axis=1) > 0
    unit = centred[varies] / scale[varies, None]
    inflation = np.diag(np.linalg.inv(unit @ unit.T + 1e-12 * np.eye(len(unit))))
    spread = residual.std() * np.sqrt(len(y) / _independent(residual, residual))
    errors = np.full(len(beta), np.inf)
    errors[0] = 0
    errors[1:][varies] = (
        np.where(inflation < 1e9, spread * np.sqrt(np.abs(inflation)), np.inf) / scale[varies]
    )
    return beta, errors


def _unsteady(names: list[str], by_fold: list[tuple[Floats, Floats]], whole: Floats) -> str:
    """Names a coefficient that two folds each determine well, and tell very differently."""
    for n, name in enumerate(names[1:], 1):
        told = [beta[n] for beta, errors in by_fold if abs(beta[n]) > 6 * errors[n]]
        stray = [value for value in told if not 1 / 3 < value / (whole[n] or np.inf) < 3]
        if len(stray) >= 2:
            return f"the coefficient of {name} runs from {min(told):.3g} to {max(told):.3g} by fold"
    return ""


def _coefficients(
    names: list[str], y: Floats, x: Floats, by_fold: list[tuple[Floats, Floats]]
) -> tuple[Coefficient, ...]:
    """Newey-West intervals, since residuals in time are never independent."""
    from statsmodels.regression.linear_model import OLS

    varies = np.concatenate([[True], np.ptp(x, axis=1) > 0])
    design = np.vstack([np.ones(len(y)), x])[varies]
    scale = np.abs(design).max(axis=1)
    lags = int(4 * (len(y) / 100) ** (2 / 9))
    with warnings.catch_warnings(action="ignore"):  # an exact fit divides by a zero error
        fit = OLS(y, design.T / scale, hasconst=True).fit(
            cov_type="HAC", cov_kwds={"maxlags": lags}
        )
        table = np.full((len(names), 3), np.nan)
        table[varies] = np.column_stack([fit.params, fit.conf_int()]) / scale[:, None]
    folded = np.array([np.where(np.isinf(errors), np.nan, beta) for beta, errors in by_fold]).T
    return tuple(
        Coefficient(name, value, low, high, tuple(row))
        for name, (value, low, high), row in zip(
            names, table.tolist(), folded.tolist(), strict=True
        )
    )
