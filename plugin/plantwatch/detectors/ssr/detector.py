"""Refit each invariant in a sliding window, and flag windows that it does not fit.

    SSR = sum over the window of (observed - expected)^2        Z = (SSR - mean) / deviation

This is the detection phase of AnomalyLLM, with the mean and deviation taken from training.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints, at, compiled, inlined
from plantwatch.detectors.contract import Check, Detector, Fit, Scores
from plantwatch.detectors.ssr.limits import (
    DEVIATION,
    LOWEST,
    MEAN,
    limits_size,
    slope_band,
    stray,
    too_low,
    z_score,
)
from plantwatch.detectors.ssr.regression import (
    FILLED,
    INTERCEPT,
    SLOPES,
    SSR,
    memory_size,
    refit,
    take_rows,
)
from plantwatch.detectors.ssr.settings import SsrSettings
from plantwatch.detectors.ssr.windows import Choice, choose_windows, columns_of
from plantwatch.detectors.training import Training
from plantwatch.durations import rough_duration
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.terms import TermTable
from plantwatch.tails import FOLDS

_FIELDS = ("ssr", "z", "expected", "observed", *(f"coefficient_{n}" for n in range(1, 5)))
_SCORE, _SSR, _Z, _EXPECTED, _OBSERVED, _COEFFICIENTS = range(6)
_NAMES_SHOWN = 3


class Ssr(Detector):
    advisory = True

    def __init__(self, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> None:
        self.invariants = [Invariant(**entry) for entry in parameters["invariants"]]
        self.checks = [
            Check(item.name, item.parsed.tags, item.description, str(item.parsed))
            for item in self.invariants
        ]
        self.windows: Ints = arrays["windows"]
        """For each check, the steps in its window."""
        hops, self._limits = arrays["hops"], arrays["limits"]
        self._z, self._period = float(parameters["z"]), float(parameters["period"])
        columns = [columns_of(item) for item in self.invariants]
        widths = [len(own) for own in columns]
        self._table = TermTable([term for own in columns for term in own], tags)
        sizes = map(memory_size, widths, self.windows, hops)
        starts = np.array([np.cumsum([0, *widths]), np.cumsum([0, *sizes])])
        self._memory = starts[1, -1]
        self._layout = np.column_stack([*starts[:, :-1], widths, self.windows, hops]).astype(int)
        self._width = max(widths, default=1)
        stated = (len(item.parsed.terms) for item in self.invariants if item.origin != "mined")
        self._planes = min(_COEFFICIENTS + max(stated, default=0), 1 + len(_FIELDS))

    @classmethod
    def fit(cls, settings: SsrSettings, training: Training) -> Fit:
        wanted = [item for item in training.invariants if settings.mined or item.origin != "mined"]
        outcomes = list(choose_windows(wanted, settings, training))
        kept = [outcome for outcome in outcomes if isinstance(outcome, Choice)]
        size = max((choice.limits.shape[1] for choice in kept), default=limits_size(0))
        limits = np.zeros((FOLDS + 1, len(kept), size))
        for check, choice in enumerate(kept):
            limits[:, check, : choice.limits.shape[1]] = choice.limits
        fields = {"name", "equation", "description", "origin"}
        parameters = {
            "invariants": [choice.invariant.model_dump(include=fields) for choice in kept],
            "z": settings.z,
            "period": training.period,
        }
        arrays: Arrays = {
            "windows": np.array([choice.window for choice in kept], dtype=np.int64),
            "hops": np.array([choice.hop for choice in kept], dtype=np.int64),
            "limits": limits[-1],
        }
        held_out = cls(training.tags, parameters, arrays)._held_out(training, limits)
        return Fit(parameters, arrays, held_out, _notes(wanted, outcomes, training.period))

    @classmethod
    def load(cls, tags: Sequence[str], parameters: dict[str, Any], arrays: Arrays) -> Self:
        return cls(tags, parameters, arrays)

    def cold_state(self) -> Arrays:
        return {
            "terms": self._table.cold_memory(),
            "windows": np.zeros(self._memory),
            "fits": np.full((len(self.checks), 2 * self._width + 2), np.nan),  # then Z and score
        }

    def score(self, values: Floats, state: Arrays) -> Scores:
        planes = self._planes_of(values, state, self._limits)
        return Scores(planes[_SCORE], {_FIELDS[n - 1]: planes[n] for n in range(1, len(planes))})

    def _planes_of(self, values: Floats, state: Arrays, limits: Floats) -> Floats:
        planes = np.empty((self._planes, len(self.checks), len(values)))
        nodes, memory = self._table.evaluate(values, state["terms"]), state["windows"]
        _score(
            nodes, self._table.index, self._layout, limits, self._z, memory, state["fits"], planes
        )
        return planes.transpose(0, 2, 1)

    def _held_out(self, training: Training, limits: Floats) -> Iterator[tuple[int, Floats]]:
        for rows, restart in training.blocks():
            if restart:
                state = self.cold_state()
            fold = training.fold_of(rows.start)
            yield rows.start, self._planes_of(training.values[rows], state, limits[fold])[_SCORE]

    def explain(self, check: int, row: int, values: Floats, scores: Scores) -> str:
        seen = {name: float(field[row, check]) for name, field in scores.fields.items()}
        score, limits = scores.score[row, check], self._limits[check]
        span = rough_duration(self.windows[check] * self._period)
        opening = f"Over the last {span}, {self.checks[check].equation}"
        against = f"squared residuals sum to {seen['ssr']:.3g}, usually {limits[MEAN]:.3g}"
        if score <= max(seen["z"] / self._z, 1.0):
            verdict = "does not fit" if score > 1 else "fits"
            return f"{opening} {verdict}: {against} (Z = {seen['z']:.3g})."
        if score <= too_low(seen["ssr"], limits[LOWEST]):
            return f"{opening} fits too well, as a frozen or forged signal would: {against}."
        for n, term in enumerate(self.invariants[check].parsed.terms):
            slope, (low, high) = seen.get(f"coefficient_{n + 1}", np.nan), slope_band(limits, n)
            if slope < low or slope > high:
                return (
                    f"{opening} fits only with {slope:.3g} as the coefficient of {term}, "
                    f"outside its normal band of {low:.3g} to {high:.3g}."
                )
        return f"{opening} fits only with coefficients outside their normal band."


def _notes(
    invariants: Sequence[Invariant], outcomes: Sequence[Choice | str], period: float
) -> list[str]:
    """A line for each invariant that someone typed. The others are many, so they are counted."""
    notes, windows, dropped = [], [], defaultdict(list)
    for invariant, outcome in zip(invariants, outcomes, strict=True):
        if isinstance(outcome, str) and invariant.origin != "typed":
            dropped[outcome.partition(" (")[0]].append(invariant.name)
        elif isinstance(outcome, str):
            notes.append(f"Dropped {invariant.name}: {outcome}.")
        elif invariant.origin != "typed":
            windows.append(outcome.window * period)
        else:
            span = rough_duration(outcome.window * period)
            notes.append(f"{invariant.name} has a window of {span} ({outcome.window} steps).")
    if windows:
        spans = " to ".join(dict.fromkeys(map(rough_duration, (min(windows), max(windows)))))
        notes.append(f"Kept {len(windows)} mined or extracted invariants, with windows of {spans}.")
    for reason, names in dropped.items():
        shown = ", ".join(names[:_NAMES_SHOWN]) + "..." * (len(names) > _NAMES_SHOWN)
        notes.append(f"Dropped {len(names)} mined or extracted invariants ({shown}): {reason}.")
    return notes


@compiled
def _score(
    nodes: Floats,
    index: Ints,
    layout: Ints,
    limits: Floats,
    z_limit: float,
    memory: Floats,
    fits: Floats,
    planes: Floats,
) -> None:
    """`layout` is, by check: its start in `index` and in `memory`, its columns, window and hop."""
    rows = nodes.shape[1]
    for check in range(len(layout)):
        first, start, width = layout[check, 0], layout[check, 1], layout[check, 2]
        window, hop = layout[check, 3], layout[check, 4]
        row, shown, room = 0, 0, hop - int(memory[at(start + FILLED)])
        if rows == 1 and room > 1:  # most live steps
            take_rows(nodes, index, first, width, 0, 1, hop, memory, start)
            _show(nodes, index, first, width, fits, check, 0, 1, planes)
            continue
        while True:
            count = min(room, rows - row)
            take_rows(nodes, index, first, width, row, count, hop, memory, start)
            row += count
            end = row - (count == room)  # the row that completes a hop already shows its fit
            _show(nodes, index, first, width, fits, check, shown, end - shown, planes)
            if count < room:
                break
            refit(memory[start:], width, window, hop, fits, check)
            ssr = fits[check, SSR]
            z = score = z_score(ssr, limits[check, MEAN], limits[check, DEVIATION])
            if not np.isnan(z):
                low = too_low(ssr, limits[check, LOWEST])
                score = max(z / z_limit, low, stray(fits, limits, check, width - 1, window))
            fits[check, -2], fits[check, -1], shown, room = z, score, end, hop


@inlined
def _show(
    nodes: Floats,
    index: Ints,
    first: int,
    width: int,
    fits: Floats,
    check: int,
    row: int,
    count: int,
    planes: Floats,
) -> None:
    """Fill `count` rows of the planes from a check's latest fit."""
    terms, own = width - 1, at(check)
    intercept, ssr, z, score = fits[own, INTERCEPT], fits[own, SSR], fits[own, -2], fits[own, -1]
    for t in range(count):
        planes[_EXPECTED, own, at(row + t)] = intercept
    for term in range(terms):
        slope, node = fits[own, at(SLOPES + term)], at(index[at(first + term)])
        for t in range(count):
            planes[_EXPECTED, own, at(row + t)] += slope * nodes[node, at(row + t)]
    node = at(index[at(first + terms)])
    for t in range(count):
        observed = planes[_OBSERVED, own, at(row + t)] = nodes[node, at(row + t)]
        blind = 0.0 * (observed - planes[_EXPECTED, own, at(row + t)])
        planes[_SCORE, own, at(row + t)] = score + blind
        planes[_SSR, own, at(row + t)] = ssr + blind
        planes[_Z, own, at(row + t)] = z + blind
    for term in range(len(planes) - _COEFFICIENTS):
        told = term < terms and fits[own, SLOPES + terms + term] > 0
        slope = fits[own, SLOPES + term] if told else np.nan
        for t in range(count):
            planes[_COEFFICIENTS + term, own, at(row + t)] = slope
