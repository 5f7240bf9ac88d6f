"""Noticing that live values are rounded more coarsely than the history was.

A historian keeps seven digits where a scaled register keeps three, and a fit may lean on the
digits that vanish. No two values can be closer than the rounding step, so the smallest gap seen so
far bounds that step. Until there is a gap, the values' decimal digits stand in. Values that
keep a few significant digits have a step that grows with them, so those digits are counted too.
"""

import numpy as np

from plantwatch.arrays import Floats, compiled, inlined
from plantwatch.profile import Profile

_COARSEST = 1 / 256  # of a tag's magnitude: the step of an 8-bit register
_USUAL = 1 / 4096
_NEGLIGIBLE = 1e-4  # of a tag's deviation
_ANCHORS = 16  # early values, with which each later one is compared
_EARLY, _SELDOM = 256, 16  # after so many values, only one in so many is examined
_FEWEST_DIGITS, _MOST_DIGITS = 3, 7
_LAST, _GAP, _GRID, _DIGITS, _DECADE, _SEEN, _FIRST_ANCHOR = range(7)


def rounding_table(profile: Profile) -> Floats:
    """By tag: a step too small to matter, the step to assume before and after a first gap,
    and the power of ten of its largest values if the history kept many digits of them."""
    analog = np.where(profile.lively, profile.magnitude, 0)
    trained = np.where(profile.lively | profile.totaliser, 1.1 * profile.resolution, 0)
    harmless = np.nan_to_num(np.maximum(trained, _NEGLIGIBLE * profile.deviation))
    harmless[profile.discrete] = np.inf
    with np.errstate(all="ignore"):
        decade = 10 ** np.floor(np.log10(profile.magnitude))
        ends = np.array([profile.low, profile.high]) / decade * 10 ** (_FEWEST_DIGITS - 1)
    # A setpoint typed as a round number says nothing of rounding.
    typed = ~profile.lively & (np.abs(ends - np.rint(ends)) < 1e-4).all(axis=0)
    decade = np.where(typed, 0, np.nan_to_num(decade))
    return np.array([harmless, analog * _USUAL, analog * _COARSEST, decade])


def cold_rounding(tags: int) -> Floats:
    state = np.full((tags, _FIRST_ANCHOR + _ANCHORS), np.nan)
    state[:, _GAP], state[:, _GRID], state[:, _SEEN] = np.inf, np.inf, 0
    state[:, _DIGITS] = 10.0 ** (1 - _FEWEST_DIGITS)  # the step, in a value's power of ten
    return state


@compiled
def track_rounding(values: Floats, table: Floats, state: Floats) -> Floats:
    """Tags by rows: the rounding step, or 0 where it is no coarser than in training."""
    steps = np.zeros((values.shape[1], len(values)))
    for tag in range(values.shape[1]):
        last, gap, grid = state[tag, _LAST], state[tag, _GAP], state[tag, _GRID]
        harmless, unchanged, changed = table[0, tag], table[1, tag], table[2, tag]
        digits, top, decade = state[tag, _DIGITS], table[3, tag], state[tag, _DECADE]
        grid = min(grid, max(top * 10.0 ** (1 - _FEWEST_DIGITS), 1.0))
        seen = int(state[tag, _SEEN])
        for t in range(len(values)):
            fine = gap < np.inf and min(gap, max(grid, changed)) <= harmless
            if harmless == np.inf or (fine and digits * top <= harmless):
                break  # it can only get finer from here
            x = values[t, tag]
            counted = digits * top > harmless and abs(x) > 0
            if x != last and x == x:
                seen += 1
                examined = seen <= _EARLY or seen % _SELDOM == 0
                if examined and not fine:
                    gap = _closest(x, last, gap, state, tag, seen - 1)
                    while grid > 1e-12 and _is_off(x, grid):
                        grid /= 10
                if counted and not decade <= abs(x) < 10 * decade:
                    decade = 10.0 ** np.floor(np.log10(abs(x)))
                while examined and counted and digits and _is_off(x, decade * digits):
                    digits = digits / 10 if digits > 10.0 ** (1.5 - _MOST_DIGITS) else 0.0
                last = x
            step = max(grid, unchanged) if gap == np.inf else min(gap, max(grid, changed))
            if counted:  # just below a power of ten, the value before may have been above it
                step = max(step, digits * decade * (10 if abs(x) > 8 * decade else 1))
            steps[tag, t] = step if step > harmless else 0.0
        state[tag, _LAST], state[tag, _GAP], state[tag, _GRID] = last, gap, grid
        state[tag, _DIGITS], state[tag, _DECADE], state[tag, _SEEN] = digits, decade, seen
    return steps


@inlined
def _closest(x: float, last: float, gap: float, state: Floats, tag: int, earlier: int) -> float:
    """The smallest gap so far, now that `x` has followed `last`."""
    gap = abs(x - last) if abs(x - last) < gap else gap
    for anchor in range(_FIRST_ANCHOR, _FIRST_ANCHOR + min(earlier, _ANCHORS)):
        apart = abs(x - state[tag, anchor])
        gap = apart if 1e-12 * abs(x) < apart < gap else gap
    if earlier < _ANCHORS:
        state[tag, _FIRST_ANCHOR + earlier] = x
    return gap


@inlined
def _is_off(x: float, grid: float) -> bool:
    """The tolerance passes a decimal that has been through a 32-bit float."""
    return bool(abs(x - np.rint(x / grid) * grid) > 1e-7 * abs(x))
