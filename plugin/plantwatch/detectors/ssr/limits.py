"""What an invariant's windows looked like in training, and how far a window is from that.

A window's score is the largest of

    Z / 3, where Z = (SSR - mean) / deviation
    sqrt(lowest / SSR), where `lowest` is a tenth of the smallest SSR in training
    |slope - centre| / (band + 5 standard errors), for each slope that the window determines
"""

import numpy as np

from plantwatch.arrays import Floats, compiled
from plantwatch.detectors.ssr.regression import SLOPES, SSR

MEAN, DEVIATION, LOWEST, _FLOOR, _TERMS = range(5)
"""The start of an invariant's limits. Then for each term: centre, band and least excitation."""
_FAR_TOO_LOW = 0.1
_EXCITED = 0.25  # of a term's mean excitation, for a window to determine its slope
_ERRORS_IN_TRAINING, _ERRORS = 2.0, 5.0
_MARGIN = 1.5
_LEAST_BAND = 0.1  # of the slope
_LARGEST_Z = 1e100


def limits_size(terms: int) -> int:
    return _TERMS + 3 * terms


def slope_band(limits: Floats, term: int) -> tuple[float, float]:
    centre, band = limits[_TERMS + 3 * term :][:2]
    return centre - band, centre + band


def learn_limits(fits: Floats, window: int, floor: float) -> Floats:
    """Limits from the fits of normal windows. An SSR under `floor` is only rounding."""
    terms = fits.shape[1] // 2 - 1
    limits = np.full(limits_size(terms), np.nan)
    if not len(fits):
        return limits
    fits = np.ascontiguousarray(fits.T)
    ssr, slopes, excitation = fits[SSR], fits[SLOPES : SLOPES + terms], fits[SLOPES + terms :]
    lowest = _FAR_TOO_LOW * ssr.min()
    limits[:_TERMS] = *moments(ssr, floor), lowest if lowest > floor else 0.0, floor
    least = _EXCITED * excitation.mean(axis=1, keepdims=True)
    weight = np.where(excitation > least, excitation, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):  # a slope that no window determines
        centre = (weight * slopes).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
        errors = np.sqrt((ssr + floor) / window / weight)
    strays = np.fmax(np.abs(slopes - centre) - _ERRORS_IN_TRAINING * errors, 0.0)
    band = _MARGIN * strays.max(axis=1, keepdims=True) + _LEAST_BAND * np.abs(centre)
    limits[_TERMS:] = np.hstack([centre, band, least]).ravel()
    return limits


def moments(ssr: Floats, floor: float) -> tuple[float, float]:
    """The mean and deviation that turn an SSR into a Z-score."""
    unit = float(ssr.max()) or 1.0  # so that squaring cannot overflow
    return float(ssr.mean()), max(unit * float((ssr / unit).std()), floor)


@compiled
def z_score(ssr: float, mean: float, deviation: float) -> float:
    z = (ssr - mean) / deviation
    return _LARGEST_Z if z > _LARGEST_Z else z


@compiled
def too_low(ssr: float, lowest: float) -> float:
    return float(np.sqrt(lowest / max(ssr, 1e-4 * lowest))) if lowest > 0 else 0.0


@compiled
def stray(fits: Floats, limits: Floats, check: int, terms: int, window: int) -> float:
    """How far the worst slope that the window determines is out of its band."""
    worst, variance = 0.0, (fits[check, SSR] + limits[check, _FLOOR]) / window
    for term in range(terms):
        excitation, at = fits[check, SLOPES + terms + term], _TERMS + 3 * term
        if excitation > limits[check, at + 2]:
            allowed = limits[check, at + 1] + _ERRORS * np.sqrt(variance / excitation)
            score = abs(fits[check, SLOPES + term] - limits[check, at]) / allowed
            worst = score if score > worst else worst
    return min(worst, _LARGEST_Z)
