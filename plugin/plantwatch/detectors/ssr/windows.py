"""Choosing each invariant's window: the shortest that is quiet enough on normal history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats, Ints, at, compiled
from plantwatch.detectors.ssr.limits import learn_limits, moments
from plantwatch.detectors.ssr.regression import SSR, trace
from plantwatch.detectors.ssr.settings import SsrSettings
from plantwatch.detectors.training import Training
from plantwatch.durations import exact_duration, rough_duration
from plantwatch.errors import PlantwatchError
from plantwatch.invariants.equation import Term
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.terms import TermTable
from plantwatch.progress import progress

LONGEST_WINDOW = 100_000
_LADDER = [2**power for power in range(4, 14)]
_MOST_HOPS = 4  # in a mined invariant's window
_CHEAP_HOP = 32  # steps; with shorter hops, refitting takes most of the time
_SLOW = 600.0  # seconds a step, from which rows are few and delay matters more than time
_ROWS_PER_COEFFICIENT = 4
_FEWEST_WINDOWS = 5  # end to end, for a mean and deviation to stand on
_MOST_WINDOWS = 2_000  # in a file; where it holds more, Z > 3 happens far more than twice
_DOUBT = 1.5  # by which long hops may overcount the alarms of refitting at every step
_BATCH_CELLS = 2**26


@dataclass(frozen=True)
class Choice:
    invariant: Invariant
    window: int
    hop: int
    """Steps between refits."""
    limits: Floats
    """Learnt without each fold in turn, then from the whole history."""


def columns_of(invariant: Invariant) -> tuple[Term, ...]:
    return (*invariant.parsed.terms, invariant.parsed.target)


def choose_windows(
    invariants: Sequence[Invariant], settings: SsrSettings, training: Training
) -> Iterator[Choice | str]:
    """For each invariant, its window or the reason why it has none."""
    windows = _candidates(settings, training.period)
    with progress("Choosing SSR windows", len(invariants)) as advance:
        for invariant, nodes, columns in _histories(invariants, training):
            yield _choose(invariant, nodes, columns, windows, settings, training)
            advance(1)


def false_alarms(ends: Ints, flagged: Ints, window: int) -> int:
    """Count alarms, merging flagged windows that overlap or touch.

    >>> false_alarms(np.arange(100), np.array([10, 11, 20, 31]), window=10)
    2
    """
    return int(np.count_nonzero(np.diff(ends[flagged]) > window)) + bool(len(flagged))


def _candidates(settings: SsrSettings, period: float) -> list[int]:
    if not settings.windows:
        return _LADDER
    if (longest := max(settings.windows)) > LONGEST_WINDOW * period:
        raise PlantwatchError(
            f"detector ssr: windows: {exact_duration(longest)} is longer than the limit of "
            f"{LONGEST_WINDOW} steps"
        )
    return sorted({round(seconds / period) for seconds in settings.windows})


def _histories(
    invariants: Sequence[Invariant], training: Training
) -> Iterator[tuple[Invariant, Floats, Ints]]:
    """Each invariant with its terms' whole history, computed in batches to bound the memory."""
    batches: list[tuple[list[Invariant], dict[Term, int]]] = []
    for invariant in invariants:
        if not batches or len(batches[-1][1]) * len(training.values) > _BATCH_CELLS:
            batches.append(([], {}))
        members, terms = batches[-1]
        members.append(invariant)
        for term in columns_of(invariant):
            terms.setdefault(term, len(terms))
    room = np.empty((max((len(terms) for _, terms in batches), default=0), len(training.values)))
    for members, terms in batches:
        table = TermTable(list(terms), training.tags)
        for rows, nodes in training.evaluate(table):
            _place(nodes, table.index, room, rows.start)
        for invariant in members:
            yield invariant, room, np.array([terms[term] for term in columns_of(invariant)])


@compiled
def _place(nodes: Floats, index: Ints, room: Floats, row: int) -> None:
    for term in range(len(index)):
        node = index[term]
        for t in range(nodes.shape[1]):
            room[term, at(row + t)] = nodes[node, t]


def _choose(
    invariant: Invariant,
    nodes: Floats,
    columns: Ints,
    windows: Sequence[int],
    settings: SsrSettings,
    training: Training,
) -> Choice | str:
    rows, mined = len(training.values), invariant.origin == "mined"
    edges = np.append(training.starts, rows)
    noise = _rounding(nodes[columns[-1]])
    shortest = _ROWS_PER_COEFFICIENT * len(columns)
    if mined and not settings.windows:
        shortest = max(shortest, min(rows // training.files // _MOST_WINDOWS, windows[-1]))
    if windows[-1] < shortest:
        return f"{len(columns)} coefficients need a window of at least {shortest} steps"
    cheap = _CHEAP_HOP if training.period < _SLOW else _CHEAP_HOP // 4
    fewest: tuple[float, int] | None = None
    for window in windows:
        if window < shortest:
            continue
        coarse = max(window // _MOST_HOPS, min(window if mined else window // 2, cheap))
        # Long hops rule most windows out cheaply, even where every step is refitted in the end.
        for hop in [coarse] if mined else [coarse, 1]:
            length = window - window % hop
            ends, fits = trace(nodes, columns, edges, length, hop)
            known = np.isfinite(fits[:, SSR])
            if not known.all():
                ends, fits = ends[known], fits[known]
            if len(ends) * hop < (_FEWEST_WINDOWS - 1) * length:
                break
            mean, deviation = moments(fits[:, SSR], noise * length)
            flagged = np.flatnonzero(fits[:, SSR] > mean + settings.z * deviation)
            alarms = false_alarms(ends, flagged, length) / training.files
            doubt = 1 if mined or hop == 1 else _DOUBT
            if alarms > doubt * settings.false_alarms_per_file:
                fewest = min(fewest or (alarms, length), (alarms, length))
                if mined:  # alarms thin out little faster than the window grows
                    hopeless = window * alarms / max(2 * settings.false_alarms_per_file, 1)
                    shortest = min(round(hopeless), windows[-1])
                break
        else:
            unseen = [
                fits[(ends < first) | (ends >= end + length - 1)]
                for first, end in pairwise(training.fold_edges())
            ]
            limits = [learn_limits(part, length, noise * length) for part in (*unseen, fits)]
            return Choice(invariant, length, hop, np.array(limits))
    if not fewest:
        return "the history has too few unbroken stretches in which its tags are known"
    return (
        f"no window gives at most {settings.false_alarms_per_file:g} false alarms per training "
        f"file (the best, {rough_duration(fewest[1] * training.period)}, gives {fewest[0]:.3g})"
    )


def _rounding(target: Floats) -> float:
    """A squared residual so small that arithmetic could have caused it."""
    sample = target[:: len(target) // 10_000 + 1]
    sample = sample[~np.isnan(sample)]
    noise = (1e-6 * sample.std()) ** 2 + (1e-12 * sample.mean()) ** 2 if len(sample) else 0.0
    return float(noise) or 1e-24
