"""What each tag looked like in normal history."""

from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Bools, Floats, compiled

MOST_STATES = 8


@dataclass(frozen=True)
class Profile:
    """One entry for each tag. A tag with no known value has NaN throughout."""

    known: Floats
    """The share of rows with a value."""
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats
    resolution: Floats
    """The smallest change seen from one step to the next; 0 if there was none."""
    movement: Floats
    """The mean size of a change."""
    changing: Floats
    """The share of steps with a change."""
    totaliser: Bools
    """Whether it only counts up, but for the odd rollover or reset. Its value then says nothing."""
    states: Floats
    """Tags by `MOST_STATES`: the values of a tag that takes a few whole numbers, else NaN."""

    @property
    def discrete(self) -> Bools:
        return ~np.isnan(self.states[:, 0])

    @property
    def varies(self) -> Bools:
        return self.high > self.low

    @property
    def lively(self) -> Bools:
        """Whether it is a measurement that changes often, unlike a state, setting or count."""
        return ~self.discrete & ~self.totaliser & (self.changing > 0.02)

    @property
    def magnitude(self) -> Floats:
        return np.maximum(np.abs(self.low), np.abs(self.high))


def profile_of(values: Floats) -> Profile:
    sums, states = _summarise(values)
    count, low, high, first, total, squares, smallest, moved, changes, rises = sums
    totaliser = (rises >= 6) & (rises >= 0.97 * changes)
    with np.errstate(all="ignore"):
        blank = np.where(count > 0, 0.0, np.nan)
        shift = total / count
        return Profile(
            count / len(values),
            low + blank,
            high + blank,
            first + shift,
            np.sqrt(np.maximum(squares / count - shift**2, 0)),
            np.where(changes > 0, smallest, 0) + blank,
            moved / np.maximum(changes, 1) + blank,
            changes / count,
            totaliser,
            np.where(totaliser[:, None], np.nan, np.sort(states)),
        )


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
            if np.isnan(x):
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
                    states[j] = np.nan
                elif slot == seen[j]:
                    states[j, slot] = x
                    seen[j] += 1
    return sums, states
