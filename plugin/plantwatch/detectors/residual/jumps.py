"""Remembering a jump that no law explains, until the tag jumps back.

A law of change sees only the two ends of an offset, and a controller soon absorbs one on its
output. So a check that a jump breaks, out of a calm plant, keeps its score until a jump the other
way, or for a few minutes at most.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Floats, Ints, compiled
from plantwatch.invariants.equation import Equation

_LONGEST = 400.0  # seconds
_ABOVE = 1.5  # times any recent score, for a jump to start an event and not to end one
_FADE = 0.99  # of that recent score, each step
_RECENT, _LEFT, _CHECK, _SCORE, _JUMP, _LAST = range(6)


def jumping_columns(equations: Sequence[Equation], tags: Sequence[str]) -> Ints:
    """By check: the column of the tag whose change it predicts, or -1."""
    columns = {name: column for column, name in enumerate(tags)}
    plain = (one.target.op == "d" and one.target.args[0].op == "tag" for one in equations)
    found = (
        columns[one.tags[0]] if fits else -1 for one, fits in zip(equations, plain, strict=True)
    )
    return np.fromiter(found, np.int64)


def cold_jump(tags: int) -> Floats:
    """The highest recent score; the held jump's steps left, check, score and size; and
    each tag's last value."""
    return np.concatenate([np.zeros(_LAST), np.full(tags, np.nan)])


@compiled
def hold_jump(
    scores: Floats, deviations: Floats, values: Floats, columns: Ints, period: float, state: Floats
) -> None:
    """Raise `scores` (rows by checks) in place. `deviations` is checks by rows."""
    for t in range(len(scores)):
        before = values[t - 1] if t else state[_LAST:]
        if state[_LEFT]:
            check = int(state[_CHECK])
            jump = values[t, columns[check]] - before[columns[check]]
            scores[t, check] = max(scores[t, check], state[_SCORE])
            state[_LEFT] = state[_LEFT] - 1 if jump / state[_JUMP] > -0.5 else 0
        recent, higher = _FADE * state[_RECENT], 0
        for check in range(len(columns)):
            higher += scores[t, check] > recent
        least = np.inf if state[_LEFT] else max(1.0, _ABOVE * recent)
        for check in range(len(columns) if higher else 0):
            score, column = scores[t, check], columns[check]
            recent = score if score > recent else recent
            if score >= least and column >= 0:
                jump = values[t, column] - before[column]
                if jump / deviations[check, t] > 0.5:
                    least = state[_SCORE] = score
                    state[_LEFT], state[_CHECK], state[_JUMP] = _LONGEST // period, check, jump
        state[_RECENT] = recent
    for tag in range(values.shape[1] if len(values) else 0):
        state[_LAST + tag] = values[-1, tag]
