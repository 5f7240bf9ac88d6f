"""One validation for every invariant, typed, extracted or mined.

History is cut into contiguous folds, and each is predicted with coefficients from the others. An
invariant is accepted if its other tags predict the target better than the target's own past does,
by more than chance would between drifting tags, with errors and coefficients steady across folds.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import Training
from plantwatch.errors import did_you_mean
from plantwatch.invariants.evidence import SIGNIFICANT, Evidence, independent_samples, weigh
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.regression import Sums, folds, predict, rows_for, samples
from plantwatch.invariants.verdict import Coefficient, Status, Verdict
from plantwatch.progress import progress
from plantwatch.tails import FOLDS

_ROWS = 10_000
_ROWS_PER_TERM = 10
_FEWEST_CHANGES = 10
LEAST_SKILL = 0.1
_WIDEST_SPREAD = 30.0  # of mean squared error, between folds


def validate_invariants(invariants: Sequence[Invariant], training: Training) -> list[Verdict]:
    """A verdict on each invariant, in order."""
    verdicts = [_unusable(invariant, training) for invariant in invariants]
    usable = [n for n, verdict in enumerate(verdicts) if verdict is None]
    drawn = samples(
        [invariants[n].parsed for n in usable], training, min(rows_for(len(usable)), _ROWS)
    )
    with progress("Validating invariants", len(usable)) as advance:
        for n, sample in zip(usable, drawn, strict=True):
            verdicts[n] = _judge(
                invariants[n], sample.compress(~np.isnan(sample).any(axis=0), axis=1)
            )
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

    evidence = weigh(y, x, own)
    sums = Sums.of(sample)
    by_fold = _fit_folds(sample, sums)
    names = ["intercept", *map(str, equation.terms)]
    status: Status = "accepted"
    reason = f"it removes {min(evidence.skill, 0.9999):.2%} of held-out squared error"
    if fault := _fault(evidence) or _unsteady(names, by_fold, sums.left_out().coefficients()[-1]):
        status, reason = "rejected", fault
        if _seldom_changes(y[None]) or _seldom_changes(x[~own]):
            status, reason = "undecided", "its tags change too seldom in this history to tell"
        elif (
            evidence.significance < SIGNIFICANT
            and _predicts(evidence)
            and not evidence.contradicted
        ):
            status, reason = "undecided", "it fits, but so might any tags that drift this slowly"
    elif still:
        reason += f"; {', '.join(still)} never varies here, so its coefficient cannot be told"
    coefficients: tuple[Coefficient, ...] = ()
    if status == "accepted" or invariant.origin != "mined":
        coefficients = _coefficients(names, y, x, by_fold)
    errors = tuple(evidence.errors.tolist())
    return Verdict(invariant, status, reason, evidence.skill, coefficients, errors)


def _predicts(evidence: Evidence) -> bool:
    return evidence.skill >= LEAST_SKILL and evidence.worse <= FOLDS // 2


def _fault(evidence: Evidence) -> str:
    """Why the evidence does not support the equation, or nothing."""
    if evidence.significance < SIGNIFICANT:
        return "its terms follow the target no more than unrelated tags might"
    if not _predicts(evidence):
        if evidence.fit >= 2 * LEAST_SKILL:
            return "it fits, but coefficients from some folds fail in the others"
        return (
            f"it predicts only {max(evidence.skill, 0):.0%} better than the target does without it"
        )
    # One bad fold may be a fault hidden in the history, and very small errors do not matter.
    spread = np.sort(evidence.errors)[-2] / max(np.median(evidence.errors), evidence.variance / 100)
    if spread > _WIDEST_SPREAD:
        return f"its squared error is {spread:.0f} times larger in some folds"
    return ""


def _seldom_changes(series: Floats) -> bool:
    changes = (np.diff(series) != 0).any(axis=0)
    active = sum(changes[fold].any() for fold in folds(len(changes)))
    return bool(changes.sum() < _FEWEST_CHANGES or active <= FOLDS // 2)


def _fit_folds(sample: Floats, sums: Sums) -> list[tuple[Floats, Floats]]:
    """Each fold's own coefficients, and standard errors that allow for smooth residuals."""
    betas, (correlations, scale) = sums.coefficients(), sums.correlations()
    inflation = np.einsum("sii->si", np.linalg.inv(correlations + 1e-12 * np.eye(len(sample) - 1)))
    errors = np.where(inflation < 1e9, np.sqrt(np.abs(inflation)) / scale, np.inf)
    found = []
    for beta, error, fold in zip(betas, errors, folds(sample.shape[1]), strict=True):
        residual = sample[0, fold] - predict(beta, sample[1:, fold])
        spread = np.sqrt(residual @ residual / independent_samples(residual, residual))
        found.append((beta, np.append(0, max(spread, 1e-300) * error)))
    return found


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
