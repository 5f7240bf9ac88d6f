"""Observed against expected, for many equations at once.

    deviation = observed - expected, less the slack

The slack is what coarser rounding than in training could explain, plus an allowance for terms
outside the range that training knows well. There a fit is only a guess, so the allowance is
all that the term adds out there, and its share of the target's range too, and grows like a square.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats, Ints, compiled
from plantwatch.invariants.equation import Equation
from plantwatch.invariants.terms import TermTable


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

    def compare(self, nodes: Floats, fit: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
        """Deviation, expected and observed, each checks by rows."""
        rounding = (self._tag_starts, self._tags, self._gains)
        return _compare(nodes, self._starts, self.table.index, fit, steps, *rounding)


@compiled
def _compare(
    nodes: Floats,
    starts: Ints,
    index: Ints,
    fit: Floats,
    steps: Floats,
    tag_starts: Ints,
    tags: Ints,
    gains: Floats,
) -> tuple[Floats, Floats, Floats]:
    checks, rows = len(starts) - 1, nodes.shape[1]
    deviations, expected = np.empty((checks, rows)), np.empty((checks, rows))
    observed = np.empty((checks, rows))
    for check in range(checks):
        first = starts[check]
        target, intercept, reach = index[first], fit[0, first], fit[2, first] - fit[1, first]
        for t in range(rows):
            expected[check, t], deviations[check, t] = intercept, 0.0
        for entry in range(first + 1, starts[check + 1]):
            node, beta, low, high = index[entry], fit[0, entry], fit[1, entry], fit[2, entry]
            per_range = 1 / (high - low) if high > low else 0.0
            doubt = abs(beta) + reach * per_range
            for t in range(rows):
                x = nodes[node, t]
                beyond = max(low - x, x - high, 0.0)
                expected[check, t] += beta * x
                deviations[check, t] += doubt * beyond * (1 + 2 * beyond * per_range)
        for entry in range(tag_starts[check], tag_starts[check + 1]):
            tag, half = tags[entry], gains[entry] / 2
            for t in range(rows):
                deviations[check, t] += half * steps[tag, t]
        for t in range(rows):
            observed[check, t] = nodes[target, t]
            residual, slack = nodes[target, t] - expected[check, t], deviations[check, t]
            deviations[check, t] = residual - min(max(residual, -slack), slack)
    return deviations, expected, observed
