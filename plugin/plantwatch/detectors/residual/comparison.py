"""Observed against expected, for many equations at once.

    deviation = observed - expected, less the slack

The slack is what coarser rounding than in training could explain, plus an allowance for terms
outside the range that training knows well. There a fit is only a guess, so the allowance is
all that the term adds out there, and its share of the target's range too, and grows like a square.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats, Ints, at, compiled, inlined
from plantwatch.invariants.equation import Equation
from plantwatch.invariants.terms import TermTable

DEVIATION, EXPECTED, OBSERVED = range(3)


class Comparison:
    def __init__(self, equations: Sequence[Equation], tags: Sequence[str], gains: Floats) -> None:
        """`gains` is how far rounding in each tag of each equation can move its residual."""
        columns = {name: column for column, name in enumerate(tags)}
        self.equations = equations
        self.table = TermTable([t for one in equations for t in (one.target, *one.terms)], tags)
        self._starts = np.cumsum([0, *(len(one.terms) + 1 for one in equations)])
        self._tags = np.array([columns[name] for one in equations for name in one.tags], np.int64)
        self._tag_starts = np.cumsum([0, *(len(one.tags) for one in equations)])
        self._gains = gains

    def compare(self, nodes: Floats, fit: Floats, steps: Floats) -> Floats:
        """Deviation, expected and observed, each checks by rows."""
        planes = np.empty((3, len(self.equations), nodes.shape[1]))
        rounding = (self._tag_starts, self._tags, self._gains)
        _compare(nodes, self._starts, self.table.index, fit, steps, rounding, planes)
        return planes


@compiled
def _compare(
    nodes: Floats,
    starts: Ints,
    index: Ints,
    fit: Floats,
    steps: Floats,
    rounding: tuple[Ints, Ints, Floats],
    planes: Floats,
) -> None:
    rows = nodes.shape[1]
    tag_starts, tags, gains = rounding
    coarse = np.empty(len(steps), np.int64)
    for tag in range(len(steps)):
        count = 0
        for t in range(steps.shape[1]):
            count += steps[tag, t] > 0
        coarse[tag] = count
    for check in range(len(starts) - 1):
        if rows == 1:
            _expect(nodes, starts, index, fit, planes, check, 1)
        else:
            _expect(nodes, starts, index, fit, planes, check, rows)
        for entry in range(at(tag_starts[check]), at(tag_starts[check + 1])):
            column, half = at(tags[entry]), gains[entry] / 2
            if coarse[column]:
                for t in range(rows):
                    planes[DEVIATION, check, t] += half * steps[column, t]
        target = at(index[at(starts[check])])
        for t in range(rows):
            observed = planes[OBSERVED, check, t] = nodes[target, t]
            residual, slack = observed - planes[EXPECTED, check, t], planes[DEVIATION, check, t]
            planes[DEVIATION, check, t] = residual - min(max(residual, -slack), slack)


@inlined
def _expect(
    nodes: Floats, starts: Ints, index: Ints, fit: Floats, planes: Floats, check: int, rows: int
) -> None:
    """Fill in a check's expected values and, in place of its deviations, the slack so far."""
    first = at(starts[check])
    intercept, reach = fit[0, first], fit[2, first] - fit[1, first]
    for t in range(rows):
        planes[EXPECTED, check, t], planes[DEVIATION, check, t] = intercept, 0.0
    for entry in range(first + at(1), at(starts[check + 1])):
        node, beta, low, high = at(index[entry]), fit[0, entry], fit[1, entry], fit[2, entry]
        outside = 0
        for t in range(rows):
            x = nodes[node, t]
            planes[EXPECTED, check, t] += beta * x
            outside |= (x < low) | (x > high)
        if outside:
            per_range = 1 / (high - low) if high > low else 0.0
            doubt = abs(beta) + reach * per_range
            for t in range(rows):
                beyond = max(low - nodes[node, t], nodes[node, t] - high, 0.0)
                planes[DEVIATION, check, t] += doubt * beyond * (1 + 2 * beyond * per_range)
