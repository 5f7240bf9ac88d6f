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
        self._owners = np.repeat(np.arange(len(equations)), [len(one.tags) for one in equations])
        self._gains = gains

    def compare(self, nodes: Floats, fit: Floats, steps: Floats) -> Floats:
        """Deviation, expected and observed, each checks by rows."""
        planes = np.zeros((3, len(self.equations), nodes.shape[1]))
        _allow_rounding(steps, self._tags, self._owners, self._gains, planes)
        _compare(nodes, self._starts, self.table.index, fit, planes)
        return planes


@compiled
def _allow_rounding(steps: Floats, tags: Ints, owners: Ints, gains: Floats, planes: Floats) -> None:
    coarse = np.zeros(len(steps))
    for tag in range(len(steps)):
        count = 0
        for t in range(steps.shape[1]):
            count += steps[tag, t] > 0
        coarse[tag] = count
    for entry in range(len(tags)):
        tag, check, half = at(tags[entry]), at(owners[entry]), gains[entry] / 2
        for t in range(steps.shape[1] if coarse[tag] else 0):
            planes[DEVIATION, check, t] += half * steps[tag, t]


@compiled
def _compare(nodes: Floats, starts: Ints, index: Ints, fit: Floats, planes: Floats) -> None:
    if nodes.shape[1] == 1:
        _compare_rows(nodes, starts, index, fit, planes, 1)
    else:
        _compare_rows(nodes, starts, index, fit, planes, nodes.shape[1])


@inlined
def _compare_rows(
    nodes: Floats, starts: Ints, index: Ints, fit: Floats, planes: Floats, rows: int
) -> None:
    """The deviations come in holding the slack so far."""
    for check in range(len(starts) - 1):
        first = at(starts[check])
        target, intercept, reach = at(index[first]), fit[0, first], fit[2, first] - fit[1, first]
        for entry in range(first + at(1), at(starts[check + 1])):
            node, beta, low, high = at(index[entry]), fit[0, entry], fit[1, entry], fit[2, entry]
            per_range = 1 / (high - low) if high > low else 0.0
            doubt = abs(beta) + reach * per_range
            for t in range(rows):
                x = nodes[node, t]
                beyond = max(low - x, x - high, 0.0)
                planes[EXPECTED, check, t] += beta * x
                planes[DEVIATION, check, t] += doubt * beyond * (1 + 2 * beyond * per_range)
        for t in range(rows):
            observed, expected = nodes[target, t], planes[EXPECTED, check, t] + intercept
            residual, slack = observed - expected, planes[DEVIATION, check, t]
            planes[OBSERVED, check, t], planes[EXPECTED, check, t] = observed, expected
            planes[DEVIATION, check, t] = residual - min(max(residual, -slack), slack)
