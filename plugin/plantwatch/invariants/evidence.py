"""Whether an equation's terms explain its target by more than chance would.

Tags that drift, or cycle, look related whatever they are. So the target and what the terms explain
of it are compared after filtering out all that the target's own past predicts, on several time
scales, and counted only for as many independent samples as they amount to.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Bools, Floats
from plantwatch.invariants.regression import folds, least_squares, residuals

SIGNIFICANT = 5.0  # standard errors; high, because many equations and time scales are tried
_FEWEST_BLOCKS = 24
_FILTER_ORDER = 4


@dataclass(frozen=True)
class Evidence:
    skill: float
    """The share of held-out squared error that the terms remove, at the best time scale."""
    fit: float
    """The same in sample, row by row."""
    significance: float
    contradicted: bool
    """Slow changes in the terms should have shown in the target, and did not."""
    errors: Floats
    """Held-out mean squared error by fold."""
    worse: int
    """Folds that the baseline predicts better."""
    variance: float
    """Of what the baseline leaves."""


def weigh(y: Floats, x: Floats, own: Bools) -> Evidence:
    """`own` marks the rows of `x` that make the baseline: those that need no other tag."""
    (held, left), (held_base, base) = residuals(y, x), residuals(y, x[own])
    series = np.array([held, held_base, base, base - left])
    skill, significance, contradicted = -np.inf, 0.0, []
    while skill == -np.inf or series.shape[1] >= _FEWEST_BLOCKS:
        error, held_plain, plain, explained = series
        z = max(
            _significance(plain, explained, len(x)),
            _significance(*_whitened(plain, explained), len(x)),
        )
        if skill == -np.inf or z >= SIGNIFICANT:
            # A baseline fitted elsewhere is needlessly bad for a drifting target.
            skill = max(skill, min(_skill(error, held_plain), _skill(error, plain)))
        significance = max(significance, z)
        contradicted.append(_contradicted(np.diff(plain), np.diff(explained)))
        series = series[:, : series.shape[1] // 4 * 4].reshape(4, -1, 4).mean(axis=2)
    parts = folds(len(y))
    return Evidence(
        skill,
        _skill(left, base),
        significance,
        any(contradicted[-2:]),
        np.array([np.mean(held[fold] ** 2) for fold in parts]),
        sum(_skill(held[fold], held_base[fold]) < -1e-6 for fold in parts),
        float(base.var()),
    )


def _skill(error: Floats, baseline: Floats) -> float:
    return float(1 - error @ error / max(float(baseline @ baseline), 1e-300))


def _whitened(target: Floats, explained: Floats) -> tuple[Floats, Floats]:
    """Both series through the autoregressive filter that leaves the target white."""
    windows = np.lib.stride_tricks.sliding_window_view(target, _FILTER_ORDER + 1).T
    taps = np.append(-least_squares(windows[-1], windows[:-1])[1:], 1)
    return np.correlate(target, taps), np.correlate(explained, taps)


def independent_samples(a: Floats, b: Floats) -> float:
    """Bartlett's count of independent samples behind the correlation of two smooth series."""
    series = np.array([a] if a is b else [a, b])
    spectra = np.fft.rfft(series - series.mean(axis=1, keepdims=True), 1 << len(a).bit_length())
    power = spectra.real**2 + spectra.imag**2
    first, second = (power / np.maximum(power.sum(axis=1, keepdims=True), 1e-300))[[0, -1]]
    return float(len(a) / max(first @ second * len(first), 1))


def _significance(target: Floats, explained: Floats, terms: int) -> float:
    """Fisher's z of their correlation, less what fitting so many terms gives by chance."""
    a, b = target - target.mean(), explained - explained.mean()
    correlation = a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-300)
    spare = max(independent_samples(a, b) - 2 - terms, 0)
    z = np.arctanh(np.clip(correlation, 0, 1 - 1e-12)) * np.sqrt(spare)
    return float(np.sqrt(max(z**2 - terms + 1, 0)))


def _contradicted(target: Floats, explained: Floats) -> bool:
    """Whether the slope of one on the other, which should be 1, is clearly below it."""
    a, b = target - target.mean(), explained - explained.mean()
    power = max(b @ b, 1e-300)
    slope = a @ b / power
    return bool(slope + 2 * np.std(a - slope * b) / np.sqrt(power) < 0.9)
