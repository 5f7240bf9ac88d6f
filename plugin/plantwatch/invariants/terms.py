"""Computing many terms at once, block after block.

>>> from plantwatch.invariants.equation import parse_equation
>>> terms = parse_equation("y ~ d(x) + mean(x, 2) * (x > 2)").terms
>>> TermTable(terms, ["x"]).columns(np.array([[1.0], [2.0], [4.0]]))
array([[nan,  1.,  2.],
       [nan,  0.,  3.]])
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats, Ints, at, compiled, inlined
from plantwatch.invariants.equation import COMPARISONS, TEMPORAL, Term

_OPS = ("tag", "number", *TEMPORAL, "sqrt", "abs", "^", "*", "/", "+", "-", *COMPARISONS)
_TAG, _NUMBER, _D, _RISE, _LAG, _MEAN, _SQRT, _ABS, _POWER, _TIMES, _OVER, _PLUS, _MINUS = range(13)
_LESS, _AT_MOST, _MORE, _AT_LEAST, _EQUAL, _UNEQUAL = range(13, 19)
_POSITION, _SUM, _PAST = range(3)  # in a node's memory, whose ring of past values ends with a 0
_HUGE = 1e100  # beyond this, sums of squares would overflow


class TermTable:
    """Terms compiled to a list of nodes, in which a shared part is computed once."""

    def __init__(self, terms: Sequence[Term], tags: Sequence[str]) -> None:
        self._columns = {name: column for column, name in enumerate(tags)}
        self._nodes: dict[Term, int] = {}
        self._rows: list[tuple[int, int, int, int]] = []
        self._memory = 0
        self.index = np.array([self._add(term) for term in terms], dtype=np.int64)
        """For each term, its row in the result of `evaluate`."""
        self._program = np.array(self._rows, dtype=np.int64).reshape(-1, 4)
        self._numbers = np.array([node.number for node in self._nodes], dtype=np.float64)

    def _add(self, term: Term) -> int:
        if term not in self._nodes:
            args = [self._columns[term.name]] if term.op == "tag" else [*map(self._add, term.args)]
            first, second, *_ = *args, 0, 0
            self._nodes[term] = len(self._rows)
            self._rows.append((_OPS.index(term.op), first, second, self._memory))
            if term.op in TEMPORAL:
                self._memory += _PAST + int(term.number) + 1
        return self._nodes[term]

    def cold_memory(self) -> Floats:
        """The past of every term, all unknown."""
        memory = np.full(self._memory, np.nan)
        temporal = np.isin(self._program[:, 0], (_D, _RISE, _LAG, _MEAN))
        starts = self._program[temporal, 3]
        memory[starts + _POSITION] = memory[starts + _SUM] = 0
        memory[starts + _PAST + self._numbers[temporal].astype(np.int64)] = 0
        return memory

    def evaluate(self, values: Floats, memory: Floats) -> Floats:
        """Nodes by rows for the next rows (rows by tags), moving `memory` on.

        A term is NaN where a value that it needs is unknown, or where it is not finite.
        """
        nodes = np.empty((len(self._program), len(values)))
        _evaluate(self._program, self._numbers, np.ascontiguousarray(values), memory, nodes)
        return nodes

    def columns(self, values: Floats) -> Floats:
        """Terms by rows for one whole segment."""
        return self.evaluate(values, self.cold_memory())[self.index]


@compiled
def _evaluate(
    program: Ints, numbers: Floats, values: Floats, memory: Floats, nodes: Floats
) -> None:
    if len(values) == 1:
        _run(program, numbers, values, memory, nodes, at(1))
    else:
        _run(program, numbers, values, memory, nodes, at(len(values)))


@inlined
def _run(
    program: Ints, numbers: Floats, values: Floats, memory: Floats, nodes: Floats, rows: at
) -> None:
    for node in range(at(len(program))):
        op, a, b = program[node, 0], at(program[node, 1]), at(program[node, 2])
        number, ring = numbers[node], at(program[node, 3])
        position, past = ring + at(_POSITION), ring + at(_PAST)
        if op == _TAG:
            for t in range(rows):
                nodes[node, t] = _bounded(values[t, a])
        elif op == _NUMBER:
            for t in range(rows):
                nodes[node, t] = number
        elif op == _MEAN:
            # This lap's sum, and the rest of the last lap's. Nothing is ever subtracted, so
            # rounding cannot build up, and a spike or an unknown leaves no trace.
            slot, total = at(memory[position]), memory[ring + at(_SUM)]
            steps, share = at(number), 1 / number
            for t in range(rows):
                x = memory[past + slot] = nodes[a, t]
                total += x
                slot += at(1)
                nodes[node, t] = (total + memory[past + slot]) * share
                if slot == steps:
                    total = 0.0
                    while slot:
                        slot -= at(1)
                        total += memory[past + slot]
                        memory[past + slot] = total
                    total = 0.0
            memory[position], memory[ring + at(_SUM)] = slot, total
        elif op <= _LAG:
            slot, steps = at(memory[position]), at(number)
            kept = min(rows, steps)
            for t in range(kept):
                nodes[node, t] = memory[past + slot]
                memory[past + slot] = nodes[a, rows - kept + t]
                slot = at(0) if slot + at(1) == steps else slot + at(1)
            memory[position] = slot
            for t in range(rows - kept):
                nodes[node, t + kept] = nodes[a, t]
            for t in range(rows if op != _LAG else at(0)):
                change = nodes[a, t] - nodes[node, t]
                nodes[node, t] = np.nan if op == _RISE and change < 0 else change
        elif op == _TIMES or (op == _POWER and number == 2):
            b = b if op == _TIMES else a
            for t in range(rows):
                nodes[node, t] = _bounded(nodes[a, t] * nodes[b, t])
        else:
            for t in range(rows):
                nodes[node, t] = _bounded(_apply(op, nodes[a, t], nodes[b, t], number))


@compiled
def _bounded(x: float) -> float:
    return x if abs(x) < _HUGE else np.nan


@compiled
def _apply(op: int, x: float, y: float, exponent: float) -> float:
    if op == _SQRT:  # signed, as for a flow through a differential pressure around zero
        return float(np.copysign(np.sqrt(abs(x)), x))
    if op == _ABS:
        return abs(x)
    if op == _POWER:
        return x if np.isnan(x) else float(x**exponent)
    if np.isnan(x) or np.isnan(y):
        return np.nan
    if op <= _MINUS:
        return x / y if op == _OVER else x + y if op == _PLUS else x - y
    if x == y:
        return 1.0 if op in (_AT_MOST, _AT_LEAST, _EQUAL) else 0.0
    if x < y:
        return 1.0 if op in (_LESS, _AT_MOST, _UNEQUAL) else 0.0
    return 1.0 if op in (_MORE, _AT_LEAST, _UNEQUAL) else 0.0
