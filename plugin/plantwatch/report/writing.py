"""`report`: one page on what a model makes of a recording."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path

import numpy as np

from plantwatch.config import Config, StrPath, load_config
from plantwatch.errors import PlantwatchError
from plantwatch.evaluation.metrics import Metrics, Outcome, measure
from plantwatch.files import refuse_to_overwrite
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.invariants.verdict import Verdict
from plantwatch.model import Model
from plantwatch.report.alarm_cards import alarm_cards
from plantwatch.report.findings import MOST_PLOTTED, Findings, examine
from plantwatch.report.page import asset, write_page
from plantwatch.report.timeline import Timeline
from plantwatch.store import load_model

MOST_TABLE_ROWS = 3_000
_WELL_WATCHED = 0.99


def report(
    config: Config | StrPath, history: StrPath, output: StrPath, *, detector: str | None = None
) -> Findings:
    """Score a history with the newest model, and write the page."""
    config = load_config(config)
    model = load_model(config, detector=detector)
    refuse_to_overwrite(Path(output), config.path, Path(history))
    recording = read_history(config, [history], model.tags)
    # An address may hold credentials or name a private host, and a report gets passed around.
    scheme, is_address, _ = str(history).partition("://")
    name = scheme if is_address else Path(history).name
    return write_report(config, model, recording, output, name=name, detector=detector)


def write_report(
    config: Config,
    model: Model,
    recording: Recording,
    output: StrPath,
    *,
    name: str = "",
    detector: str | None = None,
) -> Findings:
    """The same for a recording in memory, which the page calls `name`."""
    if not len(recording.times) or (np.diff(recording.times) <= 0).any():
        raise PlantwatchError(f"{name or 'the recording'}: a report needs rows whose times rise")
    findings = examine(model, recording, detector)
    timeline = Timeline(config, findings)
    cards = alarm_cards(config, findings, timeline)
    known = dict(zip(model.tags, timeline.known.tolist(), strict=True))
    write_page(
        Path(output),
        asset("report.html"),
        config=config,
        name=name,
        version=version("plantwatch"),
        model=model,
        recording=recording,
        findings=findings,
        timeline=timeline,
        overview=timeline.plot(card.number - 1 for card in cards),
        watched=timeline.watched / timeline.steps,
        well_watched=_WELL_WATCHED,
        alarmed=int(findings.alarm.sum()) * model.period,
        cards=cards,
        strongest=max(cards, key=lambda c: (c.alarm.kind == "violation", c.alarm.peak), default=0),
        repeated=Counter(a.suspects[0] for a in findings.alarms if a.suspects).most_common(3),
        metrics=_metrics(findings),
        verdicts=sorted(model.verdicts, key=lambda verdict: _interest(verdict, findings)),
        coverage=sorted(model.coverage, key=lambda c: (known[c.tag], bool(c.checks), c.related)),
        known=known,
        missing=[tag for tag, share in known.items() if share < _WELL_WATCHED],
        most_plotted=MOST_PLOTTED,
        most_rows=MOST_TABLE_ROWS,
    )
    return findings


def _metrics(findings: Findings) -> Metrics | None:
    recording = findings.recording
    if recording.labels is None or not recording.labels.any():
        return None
    blind = np.isnan(findings.score)
    outcome = Outcome(findings.alarm, recording.labels, blind, recording.unlabelled)
    return measure([outcome], findings.model.period)


def _interest(verdict: Verdict, findings: Findings) -> tuple[bool, float]:
    """The user's own invariants first, and then the most strained."""
    peak = findings.peaks.get(verdict.invariant.name, 0.0)
    return verdict.invariant.origin == "mined", -float(np.nan_to_num(peak))
