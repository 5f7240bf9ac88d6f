"""One stretch of the works' life, with or without tampering."""

import numpy as np

from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch_simulators.synthetic import EPOCH, Attack, Simulation, count_rows
from plantwatch_simulators.works.process import DAY, DRAWS, PERIOD, TAGS, run_works

_WARM_UP = 7 * DAY
_KINDS = ("offset", "ramp", "freeze")


def simulate_works(
    seconds: float, *, seed: int = 0, attacks: int = 0, start: int = EPOCH
) -> Simulation:
    """A synthetic run from `start`, in nanoseconds since 1970 and no earlier than `EPOCH`.

    One seed is one plant: a run that starts where a normal one ended continues it, totals and all.
    Each attack falsifies the clearwell's level for some hours, and the controller believes it.
    """
    rows = count_rows(seconds, PERIOD)
    if start < EPOCH:
        raise PlantwatchError("the works cannot be simulated before 2024")
    if attacks * DAY > rows:
        raise PlantwatchError("each attack needs a day; ask for fewer, or for a longer run")
    first = _WARM_UP + count_rows((start - EPOCH) / SECOND + seconds, PERIOD) - rows
    noise, attacker = np.random.default_rng(seed).spawn(2)
    offsets, frozen = np.zeros(first + rows), np.zeros(first + rows, bool)
    done = []
    for number in range(attacks):
        kind, slot = _KINDS[number % len(_KINDS)], rows // attacks
        length = int(attacker.integers(120, 360))
        begin = number * slot + int(attacker.integers(slot // 4, slot - 2 * length))
        span = slice(begin, begin + length)
        size = attacker.choice([-1, 1]) * attacker.uniform(0.3, 0.8)
        text = f"LIT401 reads {abs(size):.2f} m too {'high' if size > 0 else 'low'}"
        if kind == "freeze":
            frozen[first:][span], text = True, "LIT401 is frozen"
        elif kind == "ramp":
            offsets[first:][span] = size * np.arange(1, length + 1) / length
            text += " by the end of a slow drift"
        else:
            offsets[first:][span] = size
        done.append(Attack(span, kind, ("LIT401",), text))
    values = np.zeros((first + rows, len(TAGS)))
    run_works(values, noise.standard_normal((len(values), DRAWS)), offsets, frozen)
    return Simulation.of(TAGS, values[first:].round(3) + 0.0, done, start, PERIOD)
