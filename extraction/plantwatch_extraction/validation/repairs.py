"""Where a hypothesis nearly holds: a lag, a longer difference, or one term more. Where it holds
with idle tags: the same without them.

Trying many variants gives a false equation many chances. So only the best of each kind is
validated, it must do clearly better than validation asks, and a term that is added may not be all
that holds it up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.config import PRUNED
from plantwatch.detectors.training import Training
from plantwatch.durations import rough_duration
from plantwatch.errors import counted, in_words
from plantwatch.invariants.equation import (
    Equation,
    EquationError,
    Term,
    number,
    over,
    parse_equation,
    tag,
)
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.regression import held_out_residuals, samples
from plantwatch.invariants.validation import validate_invariants
from plantwatch.invariants.verdict import Verdict
from plantwatch_extraction.validation.pruning import pruned, reworded

REPAIRED = "-repaired"
LEAST_SKILL = 0.3
_CHANGES = ("d", "rise")
_LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 90, 120)
_SPANS = (2, 5, 10, 30, 100)
_ROWS = 5000
_ROWS_PER_STEP = 50  # of history, for each step that a repair looks back
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Repair:
    verdict: Verdict
    """On the repaired invariant, which is accepted."""
    change: str


class Repairer:
    def __init__(self, training: Training) -> None:
        self._training = training
        self._longest = len(training.values) // _ROWS_PER_STEP
        self._rows = min(_ROWS, max(500, _MOST_CELLS // (2 * len(training.tags))))

    def repair(self, invariant: Invariant) -> Repair | None:
        """The simplest change that makes it hold."""
        for equation, change, added in self._candidates(invariant.parsed):
            note = (
                f" It also depends on {added.tags[0]}." if added and invariant.description else ""
            )
            verdict = self._judge(
                invariant,
                equation,
                name=invariant.name[:280] + REPAIRED,
                description=invariant.description + note,
                reason=f"{invariant.reason} Repaired from {invariant.parsed}: {change}.".strip(),
            )
            if verdict and (added is None or self._judge(invariant, _given(equation, added))):
                if lean := self.prune(verdict.invariant, suffix=""):
                    verdict, change = lean.verdict, f"{change}, and {lean.change}"
                return Repair(verdict, change)
        return None

    def prune(self, invariant: Invariant, suffix: str = PRUNED) -> Repair | None:
        """An extracted invariant that holds, without its idle tags. One that was typed is meant."""
        if invariant.origin != "extracted":
            return None
        equation = pruned(invariant.parsed, self._training)
        if not (dropped := [name for name in invariant.parsed.tags if name not in equation.tags]):
            return None
        change = f"{in_words(dropped)} {'is' if len(dropped) == 1 else 'are'} dropped as idle"
        verdict = self._judge(
            invariant,
            equation,
            least_skill=0,
            name=invariant.name[:290] + suffix,
            description=reworded(invariant.description, equation, dropped),
            reason=f"{invariant.reason} Pruned from {invariant.parsed}: {change}.".strip(),
        )
        return Repair(verdict, change) if verdict else None

    def _judge(
        self,
        invariant: Invariant,
        equation: Equation,
        least_skill: float = LEAST_SKILL,
        **fields: str,
    ) -> Verdict | None:
        try:
            parse_equation(str(equation))
        except EquationError:  # the change took it past a limit of the language
            return None
        changed = invariant.model_copy(update=fields | {"equation": str(equation)})
        (verdict,) = validate_invariants([changed], self._training)
        return verdict if verdict.status == "accepted" and verdict.skill >= least_skill else None

    def _candidates(self, equation: Equation) -> Iterator[tuple[Equation, str, Term | None]]:
        lagged = {n: _lagged(equation, n) for n in _LAGS if n <= self._longest}
        if steps := self._best(lagged):
            yield lagged[steps], f"its inputs act {self._time(steps)} later", None
        if equation.target.op in _CHANGES:
            widened = {n: _widened(equation, n) for n in _SPANS if n <= self._longest}
            if steps := self._best(widened):
                span = self._time(int(widened[steps].target.number))
                yield widened[steps], f"the change is taken over {span}", None
        if added := self._missing_term(equation):
            yield Equation(equation.target, (*equation.terms, added)), f"{added} is added", added

    def _time(self, steps: int) -> str:
        return f"{counted(steps, 'step')} ({rough_duration(steps * self._training.period)})"

    def _best(self, variants: dict[int, Equation]) -> int:
        """The smallest number of steps that does nearly as well as any; 0 if none does well."""
        skills = {}
        drawn = samples(list(variants.values()), self._training, self._rows)
        for (steps, equation), sample in zip(variants.items(), drawn, strict=True):
            y, x, _ = _known(sample)
            if len(y) > 10 * len(sample):
                own = [_is_own(term, equation) for term in equation.terms]
                error, baseline = (np.sum(held_out_residuals(y, z) ** 2) for z in (x, x[own]))
                skills[steps] = error / baseline if baseline > 0 else 1.0
        least = min(skills.values(), default=1.0)
        good = (n for n, left in skills.items() if left <= min(1.1 * least, 1 - LEAST_SKILL / 2))
        return next(good, 0)

    @cached_property
    def _spare(self) -> tuple[list[Term], Floats]:
        """Every tag and its change, as terms that might be missing."""
        terms = [tag(name) for name in self._training.tags]
        terms += [over("d", term, 1) for term in terms]
        values = self._training.sample(terms, self._rows)
        known = ~np.isnan(values)
        means = np.nansum(values, axis=1) / np.maximum(known.sum(axis=1), 1)
        return terms, np.where(known, values - means[:, None], 0)

    def _missing_term(self, equation: Equation) -> Term | None:
        """The other tag that explains most of what the equation leaves."""
        (sample,) = samples([equation], self._training, self._rows)
        y, x, rows = _known(sample)
        terms, values = self._spare
        if len(y) <= 10 * len(sample):
            return None
        basis, sizes, _ = np.linalg.svd(_standard(np.vstack([np.ones(len(y)), x])).T, False)
        basis = basis[:, sizes > 1e-9 * sizes[0]]
        left, spare = y - basis @ (basis.T @ y), values[:, rows]
        whole = np.einsum("ij,ij->i", spare, spare)
        new = whole - np.sum((spare @ basis) ** 2, axis=1)
        usable = (new > 1e-9 * whole) & [term.tags[0] not in equation.tags for term in terms]
        gains = np.where(usable, (spare @ left) ** 2 / np.where(usable, new, 1), 0)
        return terms[int(gains.argmax())] if gains.max() > 0.1 * (left @ left) else None


def _known(sample: Floats) -> tuple[Floats, Floats, Ints]:
    rows = np.flatnonzero(~np.isnan(sample).any(axis=0))
    return sample[0, rows], sample[1:, rows], rows


def _standard(x: Floats) -> Floats:
    scaled: Floats = x / np.maximum(np.abs(x).max(axis=1, keepdims=True), 1e-300)
    return scaled


def _is_own(term: Term, equation: Equation) -> bool:
    return set(term.tags) <= set(equation.target.tags)


def _lagged(equation: Equation, steps: int) -> Equation:
    """
    >>> print(_lagged(parse_equation("d(y) ~ lag(x, 1) + z + lag(y, 1)"), 3))
    d(y) ~ lag(x, 4) + lag(z, 3) + lag(y, 1)
    """

    def delayed(term: Term) -> Term:
        if _is_own(term, equation):
            return term
        if term.op == "lag":
            return over("lag", term.args[0], int(term.number) + steps)
        return over("lag", term, steps)

    return Equation(equation.target, tuple(map(delayed, equation.terms)))


def _widened(equation: Equation, factor: int) -> Equation:
    """The sum of the equation over several steps, in which a sensor's noise counts for less.

    >>> print(_widened(parse_equation("d(y) ~ x + d(z) + lag(y, 1)"), 10))
    d(y, 10) ~ mean(x, 10) + d(z, 10) + mean(lag(y, 1), 10)
    """
    span = int(equation.target.number) * factor

    def summed(term: Term) -> Term:
        if term.op in _CHANGES:
            return over(term.op, term.args[0], int(term.number) * factor)
        return over("mean", term.args[0] if term.op == "mean" else term, span)

    return Equation(summed(equation.target), tuple(map(summed, equation.terms)))


def _given(equation: Equation, added: Term) -> Equation:
    """The same fit, with the added term in validation's baseline, so that only the hypothesis's
    own terms earn credit. The baseline is the terms whose tags are all in the target."""
    return Equation(Term("+", (equation.target, Term("*", (number(0), added)))), equation.terms)
