"""Finding the law of a PI controller among the tags.

    d(output, n) ~ mean(setpoint - sensor, n) + d(setpoint, n) + d(sensor, n) + any feed-forward

Such a law is exact at every operating point, and through the transients that loosen all others.
An output that often rests on a stop follows it only in the steps in which it is free.
"""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from plantwatch.arrays import Bools, Floats
from plantwatch.invariants.equation import Equation, Term, number, over, tag
from plantwatch.invariants.selection import Moments

_APART = 2.0  # deviations, at most, between the means of a setpoint and its sensor
_MOST_PAIRS = 200
_INTEGRAL = 0.8  # of the error with proportional action alone, or less
_LOOSEST = 0.6  # of the variance, before any feed-forward
_AT_REST = 10  # sampled rows at one value near an end of the range, for that to be a stop
_INSIDE = 5e-4  # of the range, so that a stop is still one once live values are rounded
_FEWEST_ROWS = 200


class Loops:
    def __init__(self, names: Sequence[str], span: int, sample: dict[Term, Floats]) -> None:
        """`sample` holds each named tag, and its mean and change over `span` steps."""
        self._names, self._span, self._sample = list(names), span, sample
        means, changes = (
            np.array([sample[over(op, tag(name), span)] for name in names]) for op in ("mean", "d")
        )
        self._pairs = _tracking_pairs(means)
        self._features = np.vstack([changes, means[self._pairs[:, 0]] - means[self._pairs[:, 1]]])

    @cached_property
    def _moments(self) -> Moments:
        return Moments(self._features)

    def law_of(self, name: str) -> Equation | None:
        at, count = self._names.index(name), len(self._names)
        laws = np.column_stack([count + np.arange(len(self._pairs)), self._pairs])
        laws = laws[(laws != at).all(axis=1)]
        if not len(laws):
            return None
        conditions, free = self._freedom(name, self._features[at])
        if free.sum() < _FEWEST_ROWS:
            return None
        moments = Moments(self._features.compress(free, axis=1)) if conditions else self._moments
        errors, proportional = (moments.errors(at, sets).sum(0) for sets in (laws, laws[:, 1:]))
        errors[errors > _INTEGRAL * np.minimum(proportional, 1)] = np.inf
        if errors.min() > _LOOSEST or moments.deviation[at] == 0:
            return None
        law, features = laws[errors.argmin()].tolist(), np.arange(len(self._features))
        forward = (features < count) & (features != at)
        chosen = moments.select(at, forward, np.ones(len(features) + 1), 1e-7, law).chosen
        gap = Term("-", tuple(tag(self._names[n]) for n in law[1:]))
        changed = [tag(self._names[n]) for n in chosen[1:]]
        if conditions:
            steps = (gap, *(over("d", x, 1) for x in changed))
            terms = [over("mean", _product([*conditions, x]), self._span) for x in steps]
        else:
            terms = [over("mean", gap, self._span), *(over("d", x, self._span) for x in changed)]
        return Equation(over("d", tag(name), self._span), tuple(terms))

    def _freedom(self, name: str, change: Floats) -> tuple[list[Term], Bools]:
        """The conditions under which a tag is off its stops, and the rows whose span keeps them."""
        now = self._sample[tag(name)]
        ends, whole = np.array([now, now - change]), np.ptp(now)
        conditions, free = [], np.ones(len(now), np.bool_)
        for sign, inward, end in ((">", 1, now.min()), ("<", -1, now.max())):
            found, counts = np.unique(now[np.abs(now - end) <= whole / 200], return_counts=True)
            if whole and counts.max() >= max(_AT_REST, counts.sum() / 2):
                places = 1 - int(np.floor(np.log10(_INSIDE * whole)))
                bound = round(float(found[counts.argmax()] + inward * _INSIDE * whole), places)
                conditions.append(Term(sign, (tag(name), number(bound))))
                free &= (inward * (ends - bound) > 0).all(axis=0)
        return conditions, free


def _tracking_pairs(means: Floats) -> np.ndarray:
    """Pairs of rows that are as alike, in level and in movement, as a setpoint and its sensor."""
    centre, spread = means.mean(axis=1), means.std(axis=1)
    unit = (means - centre[:, None]) / np.where(spread > 0, spread, np.inf)[:, None]
    likeness = np.triu(unit @ unit.T / means.shape[1], 1)
    likeness *= np.abs(centre - centre[:, None]) < _APART * np.minimum(spread, spread[:, None])
    pairs = np.argwhere(likeness > 0)
    return pairs[np.argsort(-likeness[*pairs.T])[:_MOST_PAIRS]]


def _product(factors: Sequence[Term]) -> Term:
    return reduce(lambda a, b: Term("*", (a, b)), factors)
