"""What the held-out residuals of normal history look like, and so where their limits lie."""

from collections.abc import Iterator

import numpy as np

from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.residual import scales
from plantwatch.detectors.residual.comparison import Comparison
from plantwatch.detectors.residual.fitting import OUTLYING
from plantwatch.detectors.residual.lane_limits import fit_lanes, loosen_second_best
from plantwatch.detectors.residual.transients import (
    RATES,
    calm,
    cold_motion,
    fit_transient,
    motions_at,
)
from plantwatch.detectors.training import Training
from plantwatch.invariants.regression import folds, rows_for
from plantwatch.progress import progress
from plantwatch.tails import FOLDS

_LEAST_DRIFT = 0.25  # of the least error: no fit is so exact that averaging removes all bias


class Rehearsal:
    """Passes over the history in which each fold is compared with the fit of the others."""

    def __init__(
        self, comparison: Comparison, by_fold: Floats, training: Training, floor: Floats
    ) -> None:
        self._comparison = comparison
        self._by_fold = by_fold
        self._training = training
        self._checks = len(floor)
        self._transients, spread = self._describe(floor)
        self._lanes = fit_lanes(
            ((row, block) for row, _, block in self._calmed("Setting limits")), training, *spread
        )

        targets = [(one.target, bool(one.terms)) for one in comparison.equations]
        loosen_second_best(self._lanes, spread[0], targets)

    @property
    def arrays(self) -> Arrays:
        return {"transients": self._transients, "lanes": self._lanes}

    def scores(self) -> Iterator[tuple[int, Floats]]:
        lanes = scales.Scales(self._lanes)
        for row, restart, deviations in self._calmed("Calibrating"):
            if restart:
                state = scales.cold_lanes(self._checks)
            yield row, lanes.score(deviations, state)

    def _compared(
        self, training: Training, task: str
    ) -> Iterator[tuple[int, bool, Floats, Floats]]:
        starts = set(training.starts.tolist())
        steps = np.empty((len(training.tags), 0))  # the history is rounded as it is
        with progress(task, len(training.values)) as advance:
            for rows, nodes in training.evaluate(self._comparison.table):
                fit = self._by_fold[training.fold_of(rows.start)]
                deviations, expected, _ = self._comparison.compare(nodes, fit, steps)
                yield rows.start, rows.start in starts, deviations, expected
                advance(nodes.shape[1])

    def _calmed(self, task: str) -> Iterator[tuple[int, bool, Floats]]:
        for row, restart, deviations, expected in self._compared(self._training, task):
            if restart:
                state = cold_motion(self._checks)
            calm(deviations, expected, self._transients, state)
            yield row, restart, deviations

    def _describe(self, floor: Floats) -> tuple[Floats, Floats]:
        """By check: the table for transients; then scale, mean size and drift."""
        excerpt = self._training.excerpt()
        kept = excerpt.thinned(rows_for(2 * self._checks))
        sample = np.empty((self._checks, 1 + len(RATES), len(kept)))
        for row, restart, deviations, expected in self._compared(excerpt, "Measuring residuals"):
            if restart:
                averages = np.full((self._checks, len(RATES)), np.nan)
            first, end = np.searchsorted(kept, (row, row + expected.shape[1]))
            sample[:, 0, first:end] = deviations[:, kept[first:end] - row]
            sample[:, 1:, first:end] = motions_at(expected, kept[first:end] - row, averages)
        table = np.reshape([_describe(*one) for one in zip(sample, floor, strict=True)], (-1, 6)).T
        return table[:3].copy(), table[3:].copy()


def _describe(sample: Floats, floor: float) -> tuple[float, ...]:
    sample = sample.compress(~np.isnan(sample[0]), axis=1)
    if sample.shape[1] < 2 * FOLDS:
        return 0, 0, 0, np.inf, 0, 0
    scale = max(_rms(_trimmed(sample[0])), floor)
    transient, residual = fit_transient(sample[0], sample[1:], scale)
    residual = _trimmed(residual)
    # Drift is how much the mean differs between folds, beyond what noise explains.
    means = [residual[fold].mean() for fold in folds(len(residual))]
    drift = np.sqrt(max(np.var(means) - 2 * residual.var() * FOLDS / len(residual), 0))
    return (
        *transient,
        max(_rms(residual), floor),
        np.abs(residual).mean(),
        max(drift, floor * _LEAST_DRIFT),
    )


def _rms(series: Floats) -> float:
    return float(np.sqrt(series @ series / len(series)))


def _trimmed(series: Floats) -> Floats:
    return series[np.abs(series) <= max(OUTLYING * _rms(series), 1e-100)]
