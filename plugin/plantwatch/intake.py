"""Making live values look as the history did, before any detector sees them.

- Where the history was interpolated, detectors see the mean of each few steps.
- Where it was stored with a deadband, the same deadband is applied, but a tag may reach its stops.
- A tag that is far rougher than in training from its first steps on does not match its history,
  which was probably averaged. It is left unwatched, and reported, until it does match.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors.contract import Scores
from plantwatch.detectors.training import Training
from plantwatch.profile import Profile

_WINDOW = 16  # steps over which roughness is measured
_ROUGHER = 2.0  # than the roughest window in training
_FEWEST_CHANGES = 20
_ROWS = 5000
_UNSURE = 4  # first steps, too few to show whether a tag matches
_TRUSTED = -1.0
_HELD, _LAST, _BEFORE, _ROUGHNESS, _CALM, _SEEN = range(6)


def intake_table(training: Training) -> Floats:
    """By tag: its deadband, and the most roughness that it may start with."""
    profile = training.profile
    rows = training.thinned(_ROWS)
    changes = np.abs(training.values[rows] - training.values[rows - 1])
    counts = (changes > 0).sum(axis=0)
    ordered = np.sort(np.where(changes > 0, changes, np.inf), axis=0)
    # Not the very smallest change: historians also store a value now and then whatever it does.
    band = np.take_along_axis(ordered, (counts // 30 + 1).clip(0, len(rows) - 1)[None], axis=0)[0]
    banded = (band > profile.movement / 5) & (profile.changing < 0.9) & (counts >= _FEWEST_CHANGES)
    # Values on a grid as coarse as the band were only rounded.
    banded &= ~profile.discrete & ~profile.totaliser & (band > 1.5 * profile.resolution)
    roughest = _ROUGHER * _roughest(training.values) + 2 * profile.resolution
    return np.array([np.where(banded, 0.95 * band, 0), np.where(profile.lively, roughest, np.inf)])


class Intake:
    def __init__(
        self, table: Floats, profile: Profile, stride: int, checks: dict[str, int]
    ) -> None:
        self._table = np.vstack([table, profile.low, profile.high])
        self._stride = stride
        tags = table.shape[1]
        self.state: Arrays = {
            "tags": np.zeros((6, tags)),
            "total": np.zeros(tags),
            "count": np.zeros(1, np.int64),
            "taken": np.zeros(1, np.int64),
        }
        self.state["tags"][_CALM, np.isinf(table[1])] = _TRUSTED
        if stride > 1:
            self.state |= {f"held/{name}": np.zeros(count) for name, count in checks.items()}
        self.restart()

    def restart(self) -> None:
        """Forget the past values, but not which tags have matched their history."""
        for name, array in self.state.items():
            if name == "tags":
                array[:_ROUGHNESS] = np.nan
            elif name != "taken":
                array.fill(np.nan if name.startswith("held/") else 0)

    def unsure(self) -> int:
        """How many of the next steps come too early to tell a mismatch from an alarm."""
        return max(_UNSURE * self._stride - int(self.state["taken"][0]), 0)

    def take(self, values: Floats) -> tuple[Floats, Ints | None]:
        """The rows for the detectors and, if they are means, the row of `values` that ends each."""
        values, ends = np.ascontiguousarray(values), None
        self.state["taken"][0] += len(values)
        if self._stride > 1:
            ends = np.arange(self._stride - 1 - self.state["count"][0], len(values), self._stride)
            values = _means(values, self._stride, self.state["total"], self.state["count"])
        return _condition(values, self._table, self.state["tags"]), ends

    def spread(self, name: str, scores: Scores, ends: Ints, rows: int) -> Scores:
        """Scores of means as scores of steps. Each is held until the next; fields are not."""
        held = self.state[f"held/{name}"]
        score = np.vstack([held, scores.score])[np.searchsorted(ends, np.arange(rows), "right")]
        held[:] = score[-1]

        def placed(array: Floats) -> Floats:
            whole = np.full((rows, array.shape[1]), np.nan)
            whole[ends] = array
            return whole

        fields = {key: placed(array) for key, array in scores.fields.items()}
        return Scores(score, fields, None if scores.blame is None else placed(scores.blame))

    def mismatched(self, tags: Sequence[str]) -> list[str]:
        state = self.state["tags"]
        rough = (state[_CALM] != _TRUSTED) & (state[_SEEN] > 2 * _WINDOW)
        return [tags[column] for column in np.flatnonzero(rough).tolist()]


@compiled
def _roughest(values: Floats) -> Floats:
    """By tag: the highest running mean size of its second difference."""
    level, highest = np.zeros(values.shape[1]), np.zeros(values.shape[1])
    for t in range(2, len(values)):
        for tag in range(values.shape[1]):
            bend = abs(values[t, tag] - 2 * values[t - 1, tag] + values[t - 2, tag])
            level[tag] += (bend - level[tag]) / min(t - 1, _WINDOW) if bend == bend else 0.0
            highest[tag] = max(highest[tag], level[tag] if t > _WINDOW else 0.0)
    return highest


@compiled
def _condition(values: Floats, table: Floats, state: Floats) -> Floats:
    result = values.copy()
    for tag in range(values.shape[1]):
        band, limit = table[0, tag], table[1, tag]
        for t in range(len(values)):
            if not band and state[_CALM, tag] == _TRUSTED:
                break
            x = values[t, tag]
            if x == table[2, tag] or x == table[3, tag] or not abs(x - state[_HELD, tag]) < band:
                state[_HELD, tag] = x
            x = result[t, tag] = state[_HELD, tag]
            if state[_CALM, tag] == _TRUSTED:
                continue
            bend = abs(x - 2 * state[_LAST, tag] + state[_BEFORE, tag])
            state[_BEFORE, tag], state[_LAST, tag] = state[_LAST, tag], x
            if bend == bend:
                # Clipped, so that a jump here and there is not roughness.
                state[_SEEN, tag] += 1
                bend = min(bend, 2.5 * limit)
                state[_ROUGHNESS, tag] += (bend - state[_ROUGHNESS, tag]) / min(
                    state[_SEEN, tag] + 1, _WINDOW
                )
                state[_CALM, tag] = 0 if state[_ROUGHNESS, tag] > limit else state[_CALM, tag] + 1
                if state[_CALM, tag] >= min((state[_SEEN, tag] + _WINDOW) / 2, _WINDOW**2):
                    state[_CALM, tag] = _TRUSTED
            if 0 <= state[_CALM, tag] < state[_SEEN, tag]:
                result[t, tag] = np.nan
    return result


@compiled
def _means(values: Floats, stride: int, total: Floats, count: Ints) -> Floats:
    means = np.empty(((count[0] + len(values)) // stride, len(total)))
    done = 0
    for t in range(len(values)):
        count[0] += 1
        for tag in range(len(total)):
            total[tag] += values[t, tag]
            if count[0] == stride:
                means[done, tag], total[tag] = total[tag] / stride, 0.0
        if count[0] == stride:
            done, count[0] = done + 1, 0
    return means
