"""Finding sparse, readable invariants in normal history.

Each tag is predicted in several forms, because each is blind to something:

    relation    y ~ other tags now, and their recent means   sees a sustained offset
    backup      the same, without the relation's main tag    survives its loss, and sees past twins
    dynamics    d(y) ~ its own past, and other tags          sees a replay, and a broken loop
    forecast    d(y) ~ the past alone                        sees tags that are falsified together
    balance     d(y, n) ~ means of other tags over n steps   sees a slow leak under the noise
    loop        the same, and their changes: a PI law        sees a hidden setpoint or output
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.detectors.training import Training
from plantwatch.errors import in_words
from plantwatch.invariants.equation import LONGEST_EQUATION, Equation, Term
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.screening import SMALL_PLANT, neighbourhoods
from plantwatch.invariants.search import Pool, features_of
from plantwatch.progress import progress

_ROWS, _ROWS_OF_A_LARGE_PLANT = 12_000, 2_000
_SPANS = (8, 32)  # of means and balances, beyond 2
_ROWS_PER_SPAN = 100  # a history must hold this many of a span for it to be tried
_LONGEST_SPAN = 7200.0  # seconds; an alarm outlasts its cause by the span
_DESCRIPTIONS = {
    "relation": "{target} follows {others}.",
    "backup": "{target} follows {others}.",
    "dynamics": "{target} moves with {others}.",
    "forecast": "The next value of {target} follows from {others}.",
    "loop": "{target} moves as a controller acting on {others} would.",
    "balance": "The change in {target} balances against {others}.",
}


def mine(training: Training, known: Sequence[Invariant] = ()) -> list[Invariant]:
    """Candidates that fit, and restate neither each other nor the `known`. Validate them next."""
    profile = training.profile
    usable = np.flatnonzero(profile.varies & (profile.known >= 0.5))
    if len(usable) < 2:
        return []
    longest = min(len(training.values) / _ROWS_PER_SPAN, _LONGEST_SPAN / training.period)
    spans = [2, *(span for span in _SPANS if span <= longest)]
    features = {
        column: features_of(training.tags[column], spans, profile.totaliser[column])
        for column in usable.tolist()
    }
    terms = [term for own in features.values() for term in own]
    rows = _ROWS if len(usable) <= SMALL_PLANT else _ROWS_OF_A_LARGE_PLANT
    sample = dict(zip(terms, _filled(training.sample(terms, rows)), strict=True))

    seen = {_signature(invariant.parsed) for invariant in known}
    names = {invariant.name for invariant in known}
    found = []
    with progress("Mining invariants", len(usable)) as advance:
        for targets, columns in neighbourhoods(training, usable):
            pool = Pool(training, [term for c in columns for term in features[c]], sample)
            for target in targets:
                for form, equation in pool.equations(training.tags[target]):
                    if len(str(equation)) > LONGEST_EQUATION:  # only with very long tag names
                        continue
                    invariant = _invariant(form, equation)
                    if _signature(equation) not in seen and invariant.name not in names:
                        seen.add(_signature(equation))
                        found.append(invariant)
                advance(1)
    return found


def _filled(sample: Floats) -> Floats:
    """Complete rows if most are. Otherwise all, with each unknown value held from the last."""
    unknown = np.isnan(sample)
    complete = ~unknown.any(axis=0)
    if complete.mean() >= 0.5:
        return sample if complete.all() else sample[:, complete]
    for feature, gaps in zip(sample, unknown, strict=True):
        last = np.maximum.accumulate(np.where(gaps, gaps.argmin(), np.arange(len(gaps))))
        feature[:] = np.nan_to_num(feature[last])
    return sample


def _signature(equation: Equation) -> tuple[Term, frozenset[Term]]:
    """`a ~ b` does not restate `b ~ a`: only a target is checked outside its training range."""
    return equation.target, frozenset(equation.terms)


def _invariant(form: str, equation: Equation) -> Invariant:
    target, *others = equation.tags
    return Invariant(
        name=f"{target[-280:]} {form}",
        equation=str(equation),
        description=_DESCRIPTIONS[form].format(target=target, others=in_words(others)),
        origin="mined",
    )
