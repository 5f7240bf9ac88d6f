"""Measuring each tag's profile."""

import numpy as np

from plantwatch.arrays import Floats, compiled
from plantwatch.profile import MOST_STATES, Profile

_SORTED_ROWS = 5000
_FEWEST_GAPS = 20


def profile_of(values: Floats) -> Profile:
    sums, states = _summarise(values)
    count, low, high, first, total, squares, smallest, moved, changes, rises = sums
    # It must count all through the history: a setpoint may also have only ever been raised.
    marks = values[np.linspace(0, len(values) - 1, 41).astype(np.int64)]
    totaliser = (rises >= 0.97 * changes) & ((np.abs(np.diff(marks, axis=0)) > 0).sum(axis=0) >= 10)
    states[totaliser] = np.nan
    gaps = np.diff(np.sort(values[:: len(values) // _SORTED_ROWS + 1], axis=0), axis=0)
    smallest = np.minimum(smallest, gaps.min(axis=0, where=gaps > 0, initial=np.inf))
    smallest = np.maximum(smallest, _grid(gaps))
    with np.errstate(all="ignore"):
        blank = np.where(count > 0, 0.0, np.nan)
        shift = total / count
        return Profile(
            known=count / len(values),
            low=low + blank,
            high=high + blank,
            mean=first + shift,
            deviation=np.sqrt(np.maximum(squares / count - shift**2, 0)),
            resolution=np.where(changes > 0, smallest, 0) + blank,
            movement=moved / np.maximum(changes, 1) + blank,
            changing=changes / count,
            totaliser=totaliser,
            states=np.sort(states),
        )


def _grid(gaps: Floats) -> Floats:
    """By tag: the gap that parts most of its neighbouring values, or 0 if they lie on no grid.

    A converter's counts are seldom stored exactly, so the smallest gap can be far finer.
    """
    counts = (gaps > 0).sum(axis=0)
    ordered = np.sort(
        np.vstack([np.where(gaps > 0, gaps, np.inf), np.full(counts.shape, np.inf)]), 0
    )
    low, high = np.take_along_axis(ordered, np.outer([7, 14], counts) // 20, axis=0)
    return np.where((counts >= _FEWEST_GAPS) & (high < 1.1 * low), low, 0)


@compiled
def _summarise(values: Floats) -> tuple[Floats, Floats]:
    tags = values.shape[1]
    sums = np.zeros((10, tags))
    count, low, high, first, total = sums[0], sums[1], sums[2], sums[3], sums[4]
    squares, smallest, moved, changes, rises = sums[5], sums[6], sums[7], sums[8], sums[9]
    states = np.full((tags, MOST_STATES), np.nan)
    seen = np.zeros(tags, np.int64)
    last = np.zeros(tags)
    for t in range(len(values)):
        for j in range(tags):
            x = values[t, j]
            if not abs(x) < 1e100:
                continue
            if count[j] == 0:
                low[j] = high[j] = first[j] = last[j] = x
                smallest[j] = np.inf
            count[j] += 1
            total[j] += x - first[j]
            squares[j] += (x - first[j]) ** 2
            if x != last[j]:
                low[j], high[j] = min(low[j], x), max(high[j], x)
                smallest[j] = min(smallest[j], abs(x - last[j]))
                moved[j] += abs(x - last[j])
                changes[j] += 1
                rises[j] += x > last[j]
                last[j] = x
            if seen[j] <= MOST_STATES:
                slot = 0
                while slot < seen[j] and states[j, slot] != x:
                    slot += 1
                if slot == MOST_STATES or x != np.floor(x):
                    seen[j] = MOST_STATES + 1
                    states[j].fill(np.nan)
                elif slot == seen[j]:
                    states[j, slot] = x
                    seen[j] += 1
    return sums, states
