"""Noticing that a historian stored less than the plant sent, and training on what it supports."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import Training

_STRETCHES, _STRETCH_ROWS = 8, 1500
_FEWEST_CORNERS = 20
_FEWEST_MEANS = 100  # that coarsening must leave to train on


def interpolated_tags(training: Training) -> dict[str, float]:
    """The tags that run in straight lines between stored points, with the steps between those."""
    rows = len(training.values)
    firsts = np.linspace(
        0, max(rows - _STRETCH_ROWS, 0), min(_STRETCHES, rows // _STRETCH_ROWS or 1)
    )
    stretches = [training.values[first:][:_STRETCH_ROWS] for first in firsts.astype(int)]
    found = {}
    for column in np.flatnonzero(training.profile.lively).tolist():
        series = np.concatenate([np.append(part[:, column], np.nan) for part in stretches])
        if spacing := _spacing(series):
            found[training.tags[column]] = spacing
    return found


def _spacing(series: Floats) -> float:
    slopes, tolerance = np.diff(series), _rounding(series[~np.isnan(series)])
    bends = np.abs(np.diff(slopes))
    steep = (np.abs(slopes[1:]) > 6 * tolerance) & ~np.isnan(bends)
    corners = np.flatnonzero(steep & (bends > 2.1 * tolerance))
    if not _FEWEST_CORNERS <= len(corners) <= 0.55 * steep.sum():
        return 0
    # A clean ramp is straight too, but noisy points turn often, and by a new amount each time.
    before, after = slopes[corners], slopes[corners + 1]
    turns = np.mean(np.abs(after - before) > np.abs(after) / 4)
    distinct = len(np.unique(np.round(after / (3 * tolerance))))
    if turns < 0.5 or distinct < min(len(corners) / 2, _FEWEST_CORNERS):
        return 0
    return float(steep.sum() / len(corners))


def _rounding(values: Floats) -> float:
    """The last decimal place that the values use, and at least that of a 32-bit float."""
    least = 2e-7 * np.abs(values).max(initial=1e-30)
    grid = 1.0
    while grid > least and np.abs(values - np.rint(values / grid) * grid).max(initial=0) > least:
        grid /= 10
    return float(max(grid, least))


def stride_for(spacings: dict[str, float], rows: int) -> int:
    """How many steps to average, so that live values are no rougher than the stored ones."""
    return int(
        np.clip(round(2 * max(spacings.values(), default=0)), 1, max(rows // _FEWEST_MEANS, 1))
    )


def coarsened(training: Training, stride: int) -> Training:
    """The means of each `stride` steps."""
    parts = [
        training.values[a : b - (b - a) % stride]
        .reshape(-1, stride, len(training.tags))
        .mean(axis=1)
        for a, b in pairwise([*training.starts, len(training.values)])
        if b - a >= stride
    ]
    starts = np.cumsum([0, *map(len, parts[:-1])])
    values = np.concatenate([training.values[:0], *parts])
    return replace(training, values=values, starts=starts, period=training.period * stride)
