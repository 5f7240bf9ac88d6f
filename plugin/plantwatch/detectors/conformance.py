"""`check_detector`: tests any detector against the contract, on a small synthetic plant.

It says nothing of how well a detector detects, only that the host can rely on it.
"""

import io
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from plantwatch import plugins
from plantwatch.arrays import Arrays, Floats
from plantwatch.detectors.contract import Detector, Fit, Kind, Scores
from plantwatch.detectors.training import Training
from plantwatch.invariants.invariant import Invariant
from plantwatch.settings import Settings

_TAGS = ("pump", "inflow", "valve", "outflow", "tank level", "spare", "unwired")
_EQUATIONS = {"tank": "d('tank level') ~ inflow + outflow", "drain": "outflow ~ valve"}
_TRAINED, _SCORED = 2_000, 700
_ROUNDING = 1e-6
_RESERVED = {"score", "anomaly", "plant", "detector", "check", "time"}


class ConformanceError(AssertionError):
    """A detector breaks the contract. The message has a line for each broken rule."""


def check_detector(detector: type[Detector] | str, settings: Settings | None = None) -> None:
    """Raise `ConformanceError` unless a class, or the installed detector of a type, conforms.

    `settings` defaults to the type's own defaults, or for a class to an empty table.
    """
    if isinstance(detector, str):
        plugin = plugins.find("detectors", detector)
        trial = _Trial(plugin.load(), settings or plugin.settings())
    else:
        trial = _Trial(detector, settings or Settings())
    broken: list[tuple[str, Exception]] = []
    for rule in _RULES:
        try:
            rule(trial)
        except Exception as error:  # whatever a detector raises is a finding
            cause = str(error) if isinstance(error, ConformanceError) else repr(error)
            broken.append((f"{rule.__name__.strip('_').replace('_', ' ')}: {cause}", error))
            if rule in _ESSENTIAL:
                break
    if broken:
        lines = "".join(f"\n- {line}" for line, _ in broken)
        raise ConformanceError(f"{trial.kind.__name__} breaks the contract:{lines}") from broken[0][
            1
        ]


def sample_plant() -> tuple[Training, Floats]:
    """Normal history of a tank, and later rows with an offset, a freeze, spikes and unknowns."""
    random, rows = np.random.default_rng(0), _TRAINED + _SCORED
    steps, noise = np.arange(rows), random.normal(0, 0.02, (3, rows))
    valve = 50 + 20 * np.sin(steps / 9) + 10 * np.sin(steps / 31)
    pump, level = np.zeros(rows), np.full(rows, 50.0)
    for t in range(1, rows):
        pump[t] = level[t - 1] < (60 if pump[t - 1] else 40)
        level[t] = level[t - 1] + 2 * pump[t] - valve[t] / 50
    inflow, outflow, level = noise + np.array([2 * pump, valve / 50, level])
    values = np.column_stack([pump, inflow, valve, outflow, level, steps * 0, steps * np.nan])
    values[300:305, 1] = values[900] = np.nan
    history, later = values[:_TRAINED].copy(), values[_TRAINED:].copy()
    later[200:240, 3] += 0.5
    later[280:360, 4] = later[280, 4]
    later[400:430, 2] = later[450] = later[470:510] = np.nan
    later[560, 1], later[570, 4] = 1e30, -1e12
    invariants = [Invariant(name=name, equation=text) for name, text in _EQUATIONS.items()]
    return Training(_TAGS, history, np.array([0, 1_100]), 1.0, invariants, files=2), later


class _Trial:
    def __init__(self, kind: type[Detector], settings: Settings) -> None:
        self.kind, self.settings = kind, settings
        self.training, self.values = sample_plant()

    def fit(self) -> Fit:
        training = replace(self.training, values=self.training.values.copy())
        fit = self.kind.fit(self.settings, training)
        fit = replace(fit, held_out=[(row, scores.copy()) for row, scores in fit.held_out])
        _require(_equal(training.values, self.training.values), "fit changed the training values")
        return fit

    @cached_property
    def fitted(self) -> Fit:
        return self.fit()

    def load(self, fit: Fit | None = None) -> Detector:
        """A new detector, from the model as it comes back from a file."""
        fit = fit or self.fitted
        parameters = json.loads(json.dumps(fit.parameters))
        return self.kind.load(self.training.tags, parameters, _through_file(fit.arrays))

    @cached_property
    def whole(self) -> Arrays:
        return _run(self.load(), self.values)


def _run(detector: Detector, values: Floats, cuts: Iterable[int] = ()) -> Arrays:
    state = detector.cold_state()
    blocks = pairwise([0, *cuts, len(values)])
    return _joined([detector.score(values[first:end].copy(), state) for first, end in blocks])


def _joined(parts: list[Scores]) -> Arrays:
    """Every array by name, end to end. They are joined last, as a sink may keep blocks."""
    named = [{"score": part.score, "blame": part.blame, **part.fields} for part in parts]
    _require(all(one.keys() == named[0].keys() for one in named), "fields differ between blocks")
    kept = [name for name, array in named[0].items() if array is not None]
    return {name: np.concatenate([np.asarray(one[name]) for one in named]) for name in kept}


def _through_file(arrays: Arrays) -> Arrays:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    file.seek(0)
    with np.load(file, allow_pickle=False) as loaded:
        return dict(loaded)


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ConformanceError(otherwise)


def _equal(a: Floats, b: Floats) -> bool:
    return np.array_equal(a, b, equal_nan=True)


def _agree(found: Arrays, wanted: Arrays, when: str) -> None:
    for name in found:
        array, other = found[name], wanted[name][: len(found[name])]
        close = np.isclose(array, other, _ROUNDING, _ROUNDING, equal_nan=True)
        if name == "score":
            close &= (array > 1) == (other > 1)
        if not close.all():
            row, column = np.argwhere(~close)[0].tolist()
            raise ConformanceError(
                f"{when}, {name}[{row}, {column}] is {array[row, column]:.9g} "
                f"instead of {other[row, column]:.9g}"
            )


def _model_is_data(trial: _Trial) -> None:
    trial.load()
    _require(all(isinstance(note, str) for note in trial.fitted.notes), "a note is not text")


def _shapes(trial: _Trial) -> None:
    detector, rows = trial.load(), len(trial.values)
    scores = detector.score(trial.values.copy(), detector.cold_state())
    _require(not _RESERVED & scores.fields.keys(), f"a field is named one of {sorted(_RESERVED)}")
    for name, array in trial.whole.items():
        shape = (rows, len(_TAGS if name == "blame" else detector.checks))
        _require(array.shape == shape, f"{name} has the shape {array.shape}, not {shape}")
        _require(array.dtype == np.float64, f"{name} is {array.dtype}, not float64")


def _checks(trial: _Trial) -> None:
    detector = trial.load()
    names = [check.name for check in detector.checks]
    _require(names, "it has no check on a plant with switches, sensors and invariants")
    _require(all(names) and len(set(names)) == len(names), "names are empty or repeated")
    for check in detector.checks:
        _require(set(check.tags) <= set(_TAGS), f"{check.name} names a tag that the plant lacks")
        _require(check.kind in get_args(Kind), f"{check.name} has the unknown kind {check.kind!r}")
    for column, tag, offset in detector.detectable_offsets():
        sound = 0 <= column < len(names) and tag in _TAGS and offset > 0
        _require(sound, f"detectable_offsets gave {(column, tag, offset)}")


def _held_out_scores(trial: _Trial) -> None:
    checks, scored = len(trial.load().checks), False
    for row, scores in trial.fitted.held_out:
        _require(scores.ndim == 2 and scores.shape[1] == checks, "they are not rows by checks")
        _require(0 <= row <= _TRAINED - len(scores), f"those from row {row} run past the history")
        _require(not np.isinf(scores).any(), "one is infinite")
        scored = scored or bool(np.isfinite(scores).any())
    _require(scored, "there are none, so the plant alarm cannot be calibrated")


def _range(trial: _Trial) -> None:
    score = trial.whole["score"]
    _require(not np.isinf(score).any(), "a score is infinite")
    _require(not (score < 0).any(), "a score is negative")
    if (blame := trial.whole.get("blame")) is not None:
        blame = blame[(score >= 1).any(axis=1)]
        _require((blame >= 0).all() and np.allclose(blame.sum(axis=1), 1), "blame is not shares")


def _unknown_values(trial: _Trial) -> None:
    scored = np.count_nonzero(~np.isnan(trial.whole["score"]), axis=1)
    silent = np.isnan(trial.values).all(axis=1)
    _require(not scored[silent].any(), "a row with no known value has a score, not NaN")
    _require(scored[-1], "scores do not come back after unknown and huge values")


def _input_is_left_alone(trial: _Trial) -> None:
    detector, values = trial.load(), trial.values.copy()
    detector.score(values, detector.cold_state())
    _require(_equal(values, trial.values), "score changed the values that it was given")


def _block_size(trial: _Trial) -> None:
    for size in (1, 7, 64):
        found = _run(trial.load(), trial.values, range(size, _SCORED, size))
        _agree(found, trial.whole, f"in blocks of {size}")


def _no_later_rows(trial: _Trial) -> None:
    for rows in (150, 220, 333):
        values = trial.values.copy()
        values[rows:] = 3 * values[: rows - 1 : -1]
        found = {name: array[:rows] for name, array in _run(trial.load(), values).items()}
        _agree(found, trial.whole, f"with other values from row {rows} on")


def _state(trial: _Trial) -> None:
    detector = trial.load()
    _run(detector, trial.values[::-1])
    _agree(_run(detector, trial.values), trial.whole, "after scoring other rows with another state")
    state, parts = trial.load().cold_state(), []
    for block in np.split(trial.values, [3, 211, 415, 565]):
        parts.append(trial.load().score(block.copy(), state))
        state = _through_file(state)
    _agree(_joined(parts), trial.whole, "after a restart from saved state")


def _same_model_twice(trial: _Trial) -> None:
    _agree(_run(trial.load(trial.fit()), trial.values), trial.whole, "after training again")


def _explanations(trial: _Trial) -> None:
    detector = trial.load()
    state = detector.cold_state()
    for block in np.array_split(trial.values, 20):
        scores = detector.score(block.copy(), state)
        for check in np.flatnonzero(~np.isnan(scores.score).all(axis=0)).tolist():
            text = detector.explain(check, int(np.nanargmax(scores.score[:, check])), block, scores)
            sound = isinstance(text, str) and text.strip() and "\n" not in text
            _require(sound, f"{text!r} is not one line of text")
    faults = detector.health_faults(state)
    _require(all(isinstance(fault, str) for fault in faults), "a health fault is not text")


_ESSENTIAL = (_model_is_data, _shapes)  # the other rules mean nothing without these
_RULES: tuple[Callable[[_Trial], None], ...] = (
    *_ESSENTIAL,
    _checks,
    _held_out_scores,
    _range,
    _unknown_values,
    _input_is_left_alone,
    _block_size,
    _no_later_rows,
    _state,
    _same_model_twice,
    _explanations,
)
