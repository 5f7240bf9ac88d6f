"""Where a hypothesis holds, but names a tag that does no work.

Such a tag would be a suspect in every alarm of the invariant. It is dropped only if history shows
it to be idle. It stays if it hardly varies, if it tells only over a longer time, or if it has a
twin that could do the same work.
"""

import re
from collections.abc import Collection

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import Training
from plantwatch.errors import in_words
from plantwatch.invariants.equation import Equation
from plantwatch.invariants.regression import residuals, samples

_ROWS = 10_000
_LEAST_WORK = 0.05  # the share of the remaining held-out error that a tag must remove
_LEAST_FIT = 0.5  # or of the error in sample, as a tag does that acts in only one fold
_RESTING = 0.9  # the share of rows at one value
_STEADY = 0.01  # deviation, as a share of the mean
_FEWEST_BLOCKS = 100
_EXACT = 1e-10  # of the target's variance; less is rounding


def pruned(equation: Equation, training: Training) -> Equation:
    """An equation that holds, less the terms of its idle tags."""
    inputs = [tag for tag in equation.tags if tag not in equation.target.tags]
    if len(inputs) < 2:
        return equation
    (sample,) = samples([equation], training, _ROWS)
    sample = sample[:, ~np.isnan(sample).any(axis=0)]

    def kept(dropped: Collection[str]) -> list[int]:
        return [n for n, term in enumerate(equation.terms) if set(term.tags).isdisjoint(dropped)]

    def idle(tag: str, absent: set[str]) -> bool:
        more, fewer = (sample[1:][kept(tags)] for tags in (absent, absent | {tag}))
        return not _helps(sample[0], more, fewer)

    terms = zip(equation.terms, sample[1:], strict=True)
    untold = {tag for term, values in terms if _hardly_varies(values) for tag in term.tags}
    spare = {tag for tag in inputs if tag not in untold and idle(tag, set())}
    # Each of two twins is idle beside the other, so each is tried again without the rest.
    dropped = {tag for tag in spare if idle(tag, spare - {tag})}
    left = Equation(equation.target, tuple(equation.terms[n] for n in kept(dropped)))
    return left if set(left.tags) - set(equation.target.tags) else equation


def _hardly_varies(values: Floats) -> bool:
    """As a standby pump's flow does, or one that a controller holds steady."""
    resting = np.mean(values == np.median(values)) > _RESTING
    return bool(resting or values.std() < _STEADY * abs(values.mean()))


def _helps(y: Floats, more: Floats, fewer: Floats) -> bool:
    """Whether `more` terms predict better than `fewer`, row by row or in means of rows."""
    left = np.stack([residuals(y, more), residuals(y, fewer)], axis=1)  # held out, then in sample
    least = np.array([_LEAST_WORK, _LEAST_FIT])
    while True:
        errors = np.mean(left**2, axis=2) + _EXACT * y.var()
        if (errors[:, 0] < (1 - least) * errors[:, 1]).any():
            return True
        if (blocks := left.shape[2] // 4) < _FEWEST_BLOCKS:
            return False
        left = left[..., : 4 * blocks].reshape(2, 2, blocks, 4).mean(axis=3)


def reworded(description: str, equation: Equation, dropped: Collection[str]) -> str:
    """A description that names no dropped tag, and keeps what the old one said of the others.

    >>> from plantwatch.invariants.equation import parse_equation
    >>> old = "L (Level (tank)) rises and falls with F (Flow) and T (Heat)."
    >>> reworded(old, parse_equation("d(L) ~ F"), ["T"])
    'The change in L (Level (tank)) depends on F (Flow).'
    """
    naming = re.compile("|".join(rf"(?<!\w){re.escape(tag)}(?!\w)" for tag in dropped))

    def label(tag: str) -> str:
        found = re.search(rf"(?<!\w){re.escape(tag)} \((?:[^()]|\([^()]*\))*\)", description)
        return found[0] if found and not naming.search(found[0]) else tag

    if not naming.search(description):
        return description
    target, *inputs = map(label, equation.tags)
    change = "The change in " if equation.target.op == "d" else ""
    return f"{change}{target} depends on {in_words(inputs)}."
