"""Noticing that live values are rounded more coarsely than the history was.

A historian keeps seven digits where a scaled register keeps three, and a fit may lean on the
digits that vanish. No change can be smaller than the rounding step, so the smallest change seen
so far bounds that step. Until a tag has changed, its decimal digits stand in.
"""

import numpy as np

from plantwatch.arrays import Floats, compiled
from plantwatch.profile import Profile

_COARSEST = 1 / 256  # of a tag's magnitude: the step of an 8-bit register
_USUAL = 1 / 4096


def rounding_table(profile: Profile) -> Floats:
    """By tag: the step in training, and the step to assume before and after a first change."""
    analog = np.where(profile.lively, profile.magnitude, 0)
    trained = np.where(profile.lively | profile.totaliser, profile.resolution, 0)
    trained[profile.discrete] = np.inf
    return np.array([trained, analog * _USUAL, analog * _COARSEST])


def cold_rounding(tags: int) -> Floats:
    """By tag: the last value, the smallest change, and the coarsest decimal grid that fits."""
    return np.array([[np.nan], [np.inf], [1.0]]).repeat(tags, axis=1)


@compiled
def track_rounding(values: Floats, table: Floats, state: Floats) -> Floats:
    """Tags by rows: the rounding step, or 0 where it is no coarser than in training."""
    steps = np.zeros((values.shape[1], len(values)))
    for tag in range(values.shape[1]):
        last, smallest, grid = state[0, tag], state[1, tag], state[2, tag]
        for t in range(len(values)):
            step = _step(smallest, grid, table[1, tag], table[2, tag])
            if (step <= 1.5 * table[0, tag] and smallest < np.inf) or table[0, tag] == np.inf:
                break  # it can only get finer from here
            x = values[t, tag]
            if x != last and not np.isnan(x):
                if abs(x - last) < smallest:
                    smallest = abs(x - last)
                # The tolerance passes a decimal that has been through a 32-bit float.
                while grid > 1e-12 and abs(x - np.rint(x / grid) * grid) > 1e-7 * abs(x):
                    grid /= 10
                last = x
                step = _step(smallest, grid, table[1, tag], table[2, tag])
            steps[tag, t] = step if step > 1.5 * table[0, tag] else 0.0
        state[0, tag], state[1, tag], state[2, tag] = last, smallest, grid
    return steps


@compiled
def _step(smallest: float, grid: float, unchanged: float, changed: float) -> float:
    return max(grid, unchanged) if smallest == np.inf else min(smallest, max(grid, changed))
