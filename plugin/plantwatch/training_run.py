"""`train`: from normal history to a calibrated model."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from plantwatch.blas import one_thread
from plantwatch.compression import coarsened, interpolated_tags, stride_for
from plantwatch.config import Config, Entry, StrPath, load_config
from plantwatch.coverage import coverage_of
from plantwatch.detectors.training import LONG_HISTORY, Training
from plantwatch.doubts import doubts_about
from plantwatch.errors import PlantwatchError, some_of
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.intake import intake_table
from plantwatch.invariants.invariant import read_invariants, unique_names
from plantwatch.invariants.mining import mine
from plantwatch.invariants.validation import validate_invariants
from plantwatch.invariants.verdict import Verdict
from plantwatch.model import Fitted, Model
from plantwatch.panel import Panel
from plantwatch.store import save_model
from plantwatch.stretches import with_marked_stretches, without_stretches
from plantwatch.tails import Peaks

FEWEST_ROWS = 50


def train(
    config: Config | StrPath,
    history: Sequence[StrPath] | StrPath,
    *,
    detector: str | None = None,
    invariants: Sequence[StrPath] = (),
    exclude: Sequence[StrPath] = (),
) -> Model:
    """Train on normal history, and save the model beside the config.

    `invariants` names files beyond the config's. Each of `exclude` is "START/END", or a CSV file
    with `start` and `end` columns. Stretches that were marked as normal are added.
    """
    config = load_config(config)
    if detector:
        config.detector(detector)  # a misspelt type is refused before the long read
    added = [one for path in invariants for one in read_invariants(Path(path))]
    config = replace(config, invariants=unique_names([*config.invariants, *added], config.path))
    return save_model(config, fit_model(config, normal_history(config, history, exclude), detector))


def normal_history(
    config: Config, history: Sequence[StrPath] | StrPath, exclude: Sequence[StrPath] = ()
) -> Recording:
    """The files' rows and the stretches marked as normal, less those that are excluded."""
    recording = with_marked_stretches(config, read_history(config, history))
    return without_stretches(config, recording, exclude)


def fit_model(config: Config, recording: Recording, detector: str | None = None) -> Model:
    """Train on a recording in memory. Nothing is saved."""
    entries = [config.detector(detector)] if detector else config.detectors
    training = Training.of(config, recording)
    rows = int((~np.isnan(training.values).all(axis=1)).sum())
    if rows < FEWEST_ROWS:
        raise PlantwatchError(
            f"the history has {rows} steps with values at plant.period in {config.path}; "
            f"training needs at least {FEWEST_ROWS}"
        )
    profile, notes = training.profile, []
    if not profile.varies.any():
        notes.append("No tag changes in this history. Check the export.")
    interpolated = interpolated_tags(training)
    if (stride := stride_for(interpolated, rows)) > 1:
        training = coarsened(training, stride)
        notes.append(
            f"The history of {some_of(list(interpolated))} is interpolated between stored points. "
            f"Checks will see the mean of each {stride} steps, and count steps of that length; "
            "train on raw values for quicker alarms."
        )
    verdicts = _verdicts(config, training)
    accepted = [verdict.invariant for verdict in verdicts if verdict.status == "accepted"]
    training = training.watching(accepted)
    fitted = {}
    for entry, (part, remarks) in zip(entries, _fit_all(entries, training), strict=True):
        fitted[entry.plugin.name] = part
        notes += [f"{entry.plugin.name}: {remark}" for remark in remarks]
    model = Model(
        id="",
        tags=list(training.tags),
        units=[config.tag(name).unit for name in training.tags],
        period=config.plant.period,
        seconds=rows * config.plant.period,
        false_alarms_per_month=config.plant.false_alarms_per_month,
        profile=profile,
        intake=intake_table(training),
        stride=stride,
        verdicts=verdicts,
        fitted=fitted,
    )
    panel = Panel(model)
    if not panel.votes:
        causes = "".join(f"\n{note}" for note in notes[:10])
        raise PlantwatchError(f"{config.path}: this history gives nothing to check{causes}")
    return replace(
        model,
        coverage=coverage_of(model, panel),
        notes=notes + doubts_about(model, panel, recording, config.plant.timezone),
    )


def _verdicts(config: Config, training: Training) -> list[Verdict]:
    """On every given invariant, and on the mined ones that hold."""
    given = validate_invariants(config.invariants, training)
    if not config.plant.mine:
        return given
    mined = validate_invariants(mine(training, config.invariants), training)
    return given + [verdict for verdict in mined if verdict.status == "accepted"]


def _fit_all(entries: Sequence[Entry], training: Training) -> list[tuple[Fitted, Sequence[str]]]:
    """On a long history, whose loops hold no lock, the first is fitted beside the rest."""
    if len(training.values) < LONG_HISTORY:
        return [_fit(entry, training) for entry in entries]
    with one_thread(), ThreadPoolExecutor(1) as beside:
        rest = beside.map(partial(_fit, training=training), entries[1:])
        return [_fit(entries[0], training), *rest]


def _fit(entry: Entry, training: Training) -> tuple[Fitted, Sequence[str]]:
    implementation = entry.plugin.load()
    fit = implementation.fit(entry.settings, training)
    checks = implementation.load(training.tags, fit.parameters, fit.arrays).checks
    peaks = Peaks(len(training.values), len(checks))
    for row, scores in fit.held_out:
        peaks.add(row, scores)
    return Fitted(fit.parameters, fit.arrays, peaks.values), fit.notes
