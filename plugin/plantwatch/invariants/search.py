"""The search for one tag's equations among the features of its neighbours."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from plantwatch.arrays import Bools, Floats
from plantwatch.detectors.training import Training
from plantwatch.invariants.equation import Equation, Term, number, over, tag
from plantwatch.invariants.loops import Loops
from plantwatch.invariants.selection import Moments, Selection
from plantwatch.invariants.validation import LEAST_SKILL

_BALANCES = (8, 32)  # steps
_SWITCHES = 4  # on/off states tried in products
_PRODUCT_GAIN = 0.8  # of the error without products, or less, for products to be worth reading
_SETPOINT_SKILL = 0.7  # a setpoint is the operator's to choose, unless something tracks it


def features_of(name: str, spans: Sequence[int], totaliser: bool) -> list[Term]:
    x = tag(name)
    if totaliser:
        return [over("rise", x, span) for span in (1, *spans) if span == 1 or span in _BALANCES]
    return [
        x,
        over("lag", x, 1),
        over("lag", x, 2),
        over("d", x, 1),
        *(over("mean", x, span) for span in spans),
        *(over("d", x, span) for span in spans if span in _BALANCES),
    ]


class Pool:
    """The features of some tags, from which equations for any of them are chosen."""

    def __init__(self, training: Training, terms: list[Term], sample: dict[Term, Floats]) -> None:
        self._training = training
        self._terms = terms
        self._sample = sample
        self._index = {term: n for n, term in enumerate(terms)}
        self._moments = Moments(np.array([sample[term] for term in terms]))
        self._owner = np.array([term.tags[0] for term in terms])
        self._op = np.array([term.op for term in terms])
        self._span = np.array([term.number for term in terms])
        self._cost = np.array([_cost(term) for term in terms])
        self._loops = _loops_among(terms, sample)
        states = training.profile.states
        self._switches = {
            term: states[column, :2]
            for term in terms
            if term.op == "tag"
            and np.count_nonzero(~np.isnan(states[column := training.columns[term.name]])) == 2
        }

    def equations(self, name: str) -> Iterator[tuple[str, Equation]]:
        profile, column = self._training.profile, self._training.columns[name]
        setpoint = not (profile.lively | profile.discrete | profile.totaliser)[column]
        y, op, other = tag(name), self._op, self._owner != name
        steady, past = other & np.isin(op, ("tag", "mean", "lag")), op == "lag"
        if relation := self._search(y, steady, _SETPOINT_SKILL if setpoint else LEAST_SKILL):
            yield "relation", relation
        if setpoint or profile.discrete[column]:
            return  # when a state switches is a rule, not an equation
        if relation and (backup := self._search(y, steady & (self._owner != relation.tags[1]))):
            yield "backup", backup
        change = "rise" if profile.totaliser[column] else "d"
        near = past | steady | (other & (op == "d") & (self._span == 1))
        for form, allowed in (("dynamics", near), ("forecast", past)):
            if equation := self._search(over(change, y, 1), allowed):
                yield form, equation
        for span in sorted(_BALANCES, reverse=True):
            means = other & (op == "mean") & (self._span == span)
            if equation := self._search(over(change, y, span), means):
                yield "balance", equation
                break
        if self._loops and change == "d" and (equation := self._loops.law_of(name)):
            yield "loop", equation

    def _search(self, target: Term, allowed: Bools, skill: float = LEAST_SKILL) -> Equation | None:
        """The best equation for `target`, if other tags add to what its own past tells."""
        name, at = target.tags[0], self._index.get(target)
        if at is None or (deviation := self._moments.deviation[at]) == 0:
            return None
        resolution = self._training.profile.resolution[self._training.columns[name]]
        discrete = self._training.profile.discrete[self._training.columns[name]]
        floor = 1e-7 + (0 if discrete else min((resolution / deviation) ** 2 / 12, 1e-3))
        own = self._moments.select(at, allowed & (self._owner == name), self._cost, floor, [])
        found = self._moments.select(at, allowed, self._cost, floor, own.chosen)
        if all(self._owner[n] == name for n in found.chosen):
            return None
        terms, error = self._with_products(target, found, own, floor)
        if error + floor > (min(own.error, 1) + floor) * (1 - skill):
            return None
        return Equation(target, tuple(terms))

    def _with_products(
        self, target: Term, found: Selection, own: Selection, floor: float
    ) -> tuple[list[Term], float]:
        """Choose again among the terms found, their products, and their products with states."""
        chosen = [self._terms[n] for n in found.chosen]
        if found.error <= floor:
            return chosen, found.error
        plain = dict.fromkeys([*chosen, *(self._terms[n] for n in found.runners_up)])
        columns = {term: self._sample[term] for term in plain}
        columns |= self._products(target, chosen)
        terms = list(columns)
        moments = Moments(np.array([*columns.values(), self._sample[target]]))
        allowed = np.arange(len(terms) + 1) < len(terms)
        cost = np.array([*map(_cost, terms), 1])
        best = found
        for start in {len(own.chosen), min(len(chosen), len(own.chosen) + 2)}:
            richer = moments.select(len(terms), allowed, cost, floor, list(range(start)))
            if richer.error + floor < (best.error + floor) * _PRODUCT_GAIN:
                best, chosen = richer, [terms[n] for n in richer.chosen]
        return chosen, best.error

    def _products(self, target: Term, chosen: Sequence[Term]) -> dict[Term, Floats]:
        sample = self._sample
        analog = [term for term in chosen if term not in self._switches]
        products = {}
        for a, b in combinations_with_replacement(analog[:4], 2):
            term = Term("^", (a,), number=2.0) if a == b else Term("*", (a, b))
            products[term] = sample[a] * sample[b]
        for switch, on in self._telling_switches(target, chosen):
            products[switch] = on
            for term in chosen:
                if term.tags != switch.tags:
                    products[Term("*", (switch, term))] = on * sample[term]
        return products

    def _telling_switches(
        self, target: Term, chosen: Sequence[Term]
    ) -> Iterable[tuple[Term, Floats]]:
        """The on/off states whose product with a chosen term best matches what is left over."""
        switches = [term for term in self._switches if term.tags != target.tags]
        if not switches:
            return []
        x = np.array([self._sample[term] for term in chosen])
        x -= x.mean(axis=1, keepdims=True)
        x /= x.std(axis=1, keepdims=True)
        y = self._sample[target] - self._sample[target].mean()
        left = y - np.linalg.lstsq(x @ x.T, x @ y)[0] @ x
        on = np.array([self._sample[s] == self._switches[s][1] for s in switches], dtype=float)
        share = on.mean(axis=1)
        match = np.abs(on @ (x * left).T).max(axis=1) / np.sqrt(share * (1 - share) + 1e-9)
        return [(self._indicator(switches[n]), on[n]) for n in np.argsort(-match)[:_SWITCHES]]

    def _indicator(self, switch: Term) -> Term:
        off, on = self._switches[switch]
        return switch if (off, on) == (0, 1) else Term("==", (switch, number(on)))


def _loops_among(terms: Sequence[Term], sample: dict[Term, Floats]) -> Loops | None:
    span = max((term.number for term in terms if term.op == "d"), default=1)
    names = [term.tags[0] for term in terms if term.op == "d" and term.number == span]
    return Loops(names, int(span), sample) if span > 1 else None


def _cost(term: Term) -> float:
    return 1.0 if term.op == "tag" else 1.03 if term.op in ("d", "lag", "mean") else 1.1
