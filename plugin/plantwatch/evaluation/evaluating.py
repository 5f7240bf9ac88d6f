"""`evaluate`: score labelled history, and compare the alarms with the labels."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plantwatch.arrays import Ints
from plantwatch.config import Config, StrPath, as_list, load_config
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError, counted
from plantwatch.evaluation.labels import Intervals, Marks, labels_beside, read_labels
from plantwatch.evaluation.metrics import THETA_P, THETA_R, Metrics, Outcome, measure
from plantwatch.evaluation.verdicts import Verdicts, plant_alarm, whole_recording_z
from plantwatch.history.reader import open_history
from plantwatch.history.reading import stream_reader
from plantwatch.history.recording import Recording
from plantwatch.history.times import format_times
from plantwatch.model import Model
from plantwatch.progress import track
from plantwatch.store import load_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AttackResult:
    file: str
    start: str
    end: str
    """The time of its last step."""
    found: bool
    delay: float | None
    """Seconds from its first step to the first in alarm."""
    covered: float
    """The share of its steps in alarm."""
    blind: float
    """The share of its steps that could not be scored."""
    suspects: list[str]


@dataclass(frozen=True)
class Evaluation:
    model: str
    metrics: Metrics
    """Pooled over the files."""
    attacks: list[AttackResult]
    files: list[tuple[str, Metrics]]
    outcomes: list[Outcome]
    """Each file's steps, to pool with other evaluations in `measure`."""

    def as_json(self) -> dict[str, Any]:
        """Plain data, with None for what the data cannot tell."""
        return {
            "model": self.model,
            **_plain(self.metrics),
            "per_attack": [asdict(attack) for attack in self.attacks],
            "per_file": [{"file": name, **_plain(metrics)} for name, metrics in self.files],
        }


@dataclass(frozen=True)
class _File:
    name: str
    times: Ints
    zoned: bool
    verdicts: Verdicts
    outcome: Outcome


def evaluate(
    config: Config | StrPath,
    labelled: Sequence[StrPath] | StrPath,
    *,
    labels: Sequence[StrPath] | StrPath = (),
    label_column: str | None = None,
    normal: bool = False,
    detector: str | None = None,
    paper_z: bool = False,
    theta_p: float = THETA_P,
    theta_r: float = THETA_R,
) -> Evaluation:
    """Score each file from cold with the newest model, and measure the alarms against labels.

    `labels` is one file for all of `labelled`, or one for each; without it, each has a label
    column. With `normal`, a file with no labels is taken to have no attack. `paper_z` replaces the
    plant alarm by the `ssr` detector's Z-score over each whole file.
    """
    config, sources, label_files = load_config(config), as_list(labelled), as_list(labels)
    if not sources:
        raise PlantwatchError("no history was given")
    if len(label_files) not in (0, 1, len(sources)):
        raise PlantwatchError(
            f"{len(label_files)} label files for {counted(len(sources), 'recording')}; "
            "give one for all, or one for each"
        )
    if paper_z and detector not in (None, "ssr"):
        raise PlantwatchError(f"the paper's Z-score is the ssr detector's, not {detector!r}'s")
    if label_column:
        history = config.history.model_copy(update={"label_column": label_column})
        config = replace(config, history=history)
    model = load_model(config, detector="ssr" if paper_z else detector)
    truths = [read_labels(config, source) for source in label_files]
    files = [
        _run(
            config,
            model,
            source,
            truths[n % len(truths)] if truths else None,
            normal,
            detector,
            paper_z,
        )
        for n, source in enumerate(track(sources, "Evaluating"))
    ]
    for n, truth in enumerate(truths):
        if isinstance(truth, Intervals):
            _report_unused(truth, files[n :: len(truths)], config.plant.period_ns)
    measured = partial(measure, period=model.period, theta_p=theta_p, theta_r=theta_r)
    metrics = measured([file.outcome for file in files])
    attacks = []
    for attack in metrics.per_attack:
        file, hit = files[attack.outcome], attack.detected
        span = file.times[[attack.first, attack.end - 1]]
        start, end = format_times(span, file.zoned, config.plant.timezone)
        delay = None if hit is None else int(file.times[hit] - span[0]) / SECOND
        suspects = [model.tags[n] for n in file.verdicts.ranked(attack.first, attack.end)]
        attacks.append(
            AttackResult(
                file.name,
                start,
                end,
                hit is not None,
                delay,
                attack.covered,
                attack.blind,
                suspects,
            )
        )
    each = [(file.name, measured([file.outcome])) for file in files]
    return Evaluation(model.id, metrics, attacks, each, [file.outcome for file in files])


def _run(
    config: Config,
    model: Model,
    source: StrPath,
    truth: Intervals | Marks | None,
    normal: bool,
    detector: str | None,
    paper_z: bool,
) -> _File:
    reader = open_history(config, source)
    if truth is None and reader.label is None:
        if beside := labels_beside(source):
            log.info("%s: labels are taken from %s", reader.name, beside)
            truth = read_labels(config, beside)
        elif not normal:
            column = config.history.label_column
            which = repr(column) if column else "such as `attack`"
            raise PlantwatchError(
                f"{reader.name}: has no label column {which}; use --label-column NAME, "
                "--labels FILE, or --normal if it has no attack"
            )
    if truth is not None and truth.zoned != reader.zoned:
        raise PlantwatchError(
            f"{truth.name}: of its times and those of {reader.name}, only one kind has a zone; "
            "set [plant] timezone"
        )
    if reader.label is not None and reader.label in model.tags:
        raise PlantwatchError(
            f"{reader.name}: the model was trained with the label {reader.label!r} as a tag; "
            "set [history] label_column, take it out of [tags], and train again"
        )
    seen: list[Recording] = []

    def pieces() -> Iterator[Recording]:
        seen.clear()
        for piece in stream_reader(config, reader, model.tags):
            seen.append(replace(piece, values=np.empty((0, 0))))
            yield piece

    verdicts = (
        whole_recording_z(model, pieces) if paper_z else plant_alarm(model, pieces(), detector)
    )
    times = np.concatenate([piece.times for piece in seen])
    labels = unlabelled = np.zeros(len(times), bool)
    if truth is not None:
        labels, unlabelled = truth.of(times, config.plant.period_ns)
    elif reader.label is not None:
        labels = np.concatenate([p.labels for p in seen if p.labels is not None])
        unlabelled = np.concatenate([p.unlabelled for p in seen if p.unlabelled is not None])
    outcome = Outcome(verdicts.alarm, labels, verdicts.blind, unlabelled)
    return _File(reader.name, times, reader.zoned, verdicts, outcome)


def _report_unused(intervals: Intervals, files: list[_File], period: int) -> None:
    used = np.any([np.less(*intervals.rows(file.times, period)) for file in files], axis=0)
    if unused := int((~used).sum()):
        log.warning(
            "%s: intervals that fall outside the history, and are not counted: %d of %d",
            *(intervals.name, unused, len(intervals.starts)),
        )


def _plain(metrics: Metrics) -> dict[str, float | None]:
    numbers = {key: value for key, value in vars(metrics).items() if key != "per_attack"}
    return {key: None if math.isnan(value) else value for key, value in numbers.items()}
