"""Switching rules, such as "this pump starts when that level falls to 1.2".

A rule is found where a tag has nearly the same value whenever a state switches. It is broken when
the state fails to switch although the tag is well past that value, and when it switches far early.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, compiled
from plantwatch.detectors.contract import Check
from plantwatch.detectors.limits.guard import Guard, without_each
from plantwatch.detectors.training import Training
from plantwatch.tails import FOLDS

_FEWEST_SWITCHES = 10
_MOST_SWITCHES = 1000
_ROWS = 2000
_TIGHT = 0.5  # the tag's spread at the switches, against its spread while waiting for them
_MARGIN = 0.1  # of that latter spread
_EARLY = 3.0  # margins
_FADE = 0.93  # of an early switch's score, each step until the state switches back


class Rules(Guard):
    """`sign` is 1 for a switch on a rising tag, and bounds are on the tag times its sign."""

    name = "rule"

    def __init__(self, tags: Sequence[str], arrays: Arrays) -> None:
        super().__init__(tags, arrays)
        self.checks = [
            Check(
                f"{tags[switch]} leaves {before:g}",
                (tags[switch], tags[column]),
                f"{tags[switch]} switches from {before:g} when {tags[column]} "
                f"{'rises' if sign > 0 else 'falls'} to about {sign * late:.4g}.",
            )
            for switch, column, before, sign, late in zip(
                *(arrays[name] for name in ("switches", "columns", "before", "sign", "late")),
                strict=True,
            )
        ]

    @classmethod
    def fit(cls, training: Training) -> tuple[Arrays, list[Arrays]]:
        found = np.array(list(_find(training))).reshape(-1, 5 + 2 * FOLDS).T
        switches, columns, before, sign, margin = found[:5].copy()
        late, early = found[5 : 5 + FOLDS], found[5 + FOLDS :]
        arrays = {
            "switches": switches.astype(np.int64),
            "columns": columns.astype(np.int64),
            "before": before,
            "sign": sign,
            "margin": margin,
            "late": np.fmax.reduce(late),
            "early": np.fmin.reduce(early),
        }
        folds = zip(without_each(late, np.fmax), without_each(early, np.fmin), strict=True)
        return arrays, [{"late": late, "early": early} for late, early in folds]

    def cold_state(self) -> Floats:
        return np.full((3, len(self.columns)), np.nan)

    def score(self, values: Floats, steps: Floats, state: Floats) -> Floats:
        names = ("switches", "columns", "before", "sign", "margin", "late", "early")
        return _score(values, steps, state, *(self.arrays[name] for name in names))

    def explain(self, check: int, row: Floats) -> str:
        switch, column = self.arrays["switches"][check], self.columns[check]
        return (
            f"{self.checks[check].description} Now {self.tags[column]} is {row[column]:.5g} "
            f"and {self.tags[switch]} is {row[switch]:g}."
        )


def _find(training: Training) -> Iterator[list[float]]:
    """Each rule's switch, tag, state, sign and margin, then its late and early bounds by fold."""
    profile, values = training.profile, training.values
    analog = np.flatnonzero(profile.varies & ~profile.discrete & ~profile.totaliser)
    fold_of = np.repeat(np.arange(FOLDS), np.diff(training.fold_edges()))
    binary = np.count_nonzero(~np.isnan(profile.states), axis=1) == 2
    for switch in np.flatnonzero(binary).tolist() if len(analog) else ():
        series = values[:, switch].copy()
        for before, after in (profile.states[switch, :2], profile.states[switch, 1::-1]):
            waiting = np.flatnonzero(series == before)
            last = np.flatnonzero((series[:-1] == before) & (series[1:] == after))
            last = last[~np.isin(last + 1, training.starts)]
            if len(last) < _FEWEST_SWITCHES:
                continue
            usual, spread = _quartiles(values, waiting, analog, _ROWS)
            at, width = _quartiles(values, last, analog, _MOST_SWITCHES)
            with np.errstate(all="ignore"):
                tightness = np.nan_to_num(
                    width / np.minimum(spread, 2 * np.abs(at - usual)), nan=np.inf
                )
            best = tightness.argmin()
            if tightness[best] > _TIGHT:
                continue
            sign = np.sign(at[best] - usual[best])
            x = sign * values[:, analog[best]]
            # A tag that is often past that value with no switch only keeps time with it.
            past = np.count_nonzero(x[waiting] > sign * at[best])
            if past > max(5 * len(last), 0.02 * len(waiting)):
                continue
            late, early = np.full((2, FOLDS), np.nan)
            np.fmax.at(late, fold_of[waiting], x[waiting])
            np.fmin.at(early, fold_of[last], np.fmax(x[last], x[last + 1]))
            yield [switch, analog[best], before, sign, _MARGIN * spread[best], *late, *early]


def _quartiles(values: Floats, rows: Ints, columns: Ints, most: int) -> tuple[Floats, Floats]:
    """The median and the width of the middle half; NaN for a tag that is mostly unknown."""
    ordered = np.sort(values[np.ix_(rows[:: len(rows) // most + 1], columns)], axis=0)
    known = (ordered == ordered).sum(axis=0)
    low, middle, high = np.take_along_axis(ordered, np.outer([1, 2, 3], known) // 4, axis=0)
    return np.where(2 * known > len(ordered), middle, np.nan), high - low


@compiled
def _score(
    values: Floats,
    steps: Floats,
    state: Floats,
    switches: Ints,
    columns: Ints,
    before: Floats,
    sign: Floats,
    margin: Floats,
    late: Floats,
    early: Floats,
) -> Floats:
    """`state` is each rule's last state, last tag value, and the score of an early switch."""
    scores = np.empty((len(values), len(columns)))
    for n in range(len(columns)):
        for t in range(len(values)):
            now, x = values[t, switches[n]], sign[n] * values[t, columns[n]]
            slack = steps[columns[n], t] / 2
            if now == before[n]:
                score, state[2, n] = (x - late[n] - slack) / margin[n], 0.0
            else:
                if state[0, n] == before[n]:
                    state[2, n] = (early[n] - max(x, state[1, n]) - slack) / (_EARLY * margin[n])
                score = state[2, n]
                state[2, n] *= _FADE
            state[0, n], state[1, n] = now, x
            scores[t, n] = (score if score > 0 else 0.0) + 0.0 * (x + now)
    return scores
