"""Noticing that live values are rounded more coarsely than the history was.

A historian keeps seven digits where a scaled register keeps three, and a fit may lean on the
digits that vanish. No two values can be closer than the rounding step, so the smallest gap seen so
far bounds that step. Until there is a gap, the values' decimal digits stand in.
"""

import numpy as np

from plantwatch.arrays import Floats, compiled
from plantwatch.profile import Profile

_COARSEST = 1 / 256  # of a tag's magnitude: the step of an 8-bit register
_USUAL = 1 / 4096
_NEGLIGIBLE = 1e-4  # of a tag's deviation
_ANCHORS = 16  # early values, with which each later one is compared
_LAST, _GAP, _GRID, _KEPT, _FIRST_ANCHOR = range(5)


def rounding_table(profile: Profile) -> Floats:
    """By tag: a step too small to matter, and the step to assume before and after a first gap."""
    analog = np.where(profile.lively, profile.magnitude, 0)
    trained = np.where(profile.lively | profile.totaliser, 1.5 * profile.resolution, 0)
    harmless = np.nan_to_num(np.maximum(trained, _NEGLIGIBLE * profile.deviation))
    harmless[profile.discrete] = np.inf
    return np.array([harmless, analog * _USUAL, analog * _COARSEST])


def cold_rounding(tags: int) -> Floats:
    state = np.full((tags, _FIRST_ANCHOR + _ANCHORS), np.nan)
    state[:, _GAP], state[:, _GRID], state[:, _KEPT] = np.inf, 1, 0
    return state


@compiled
def track_rounding(values: Floats, table: Floats, state: Floats) -> Floats:
    """Tags by rows: the rounding step, or 0 where it is no coarser than in training."""
    steps = np.zeros((values.shape[1], len(values)))
    for tag in range(values.shape[1]):
        last, gap, grid = state[tag, _LAST], state[tag, _GAP], state[tag, _GRID]
        harmless, unchanged, changed = table[0, tag], table[1, tag], table[2, tag]
        for t in range(len(values)):
            if harmless == np.inf or (gap < np.inf and min(gap, max(grid, changed)) <= harmless):
                break  # it can only get finer from here
            x = values[t, tag]
            if x != last and x == x:
                kept = int(state[tag, _KEPT])
                gap = abs(x - last) if abs(x - last) < gap else gap
                for anchor in range(_FIRST_ANCHOR, _FIRST_ANCHOR + kept):
                    apart = abs(x - state[tag, anchor])
                    gap = apart if 1e-12 * abs(x) < apart < gap else gap
                if kept < _ANCHORS:
                    state[tag, _FIRST_ANCHOR + kept], state[tag, _KEPT] = x, kept + 1
                # The tolerance passes a decimal that has been through a 32-bit float.
                while grid > 1e-12 and abs(x - np.rint(x / grid) * grid) > 1e-7 * abs(x):
                    grid /= 10
                last = x
            step = max(grid, unchanged) if gap == np.inf else min(gap, max(grid, changed))
            steps[tag, t] = step if step > harmless else 0.0
        state[tag, _LAST], state[tag, _GAP], state[tag, _GRID] = last, gap, grid
    return steps
