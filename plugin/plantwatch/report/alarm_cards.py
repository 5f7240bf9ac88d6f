"""Each alarm as the report shows it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from plantwatch.arrays import Bools
from plantwatch.config import Config
from plantwatch.detectors.contract import Check
from plantwatch.durations import SECOND, rough_duration
from plantwatch.invariants.equation import EquationError, Term, parse_equation
from plantwatch.report.findings import CloseUp, Findings
from plantwatch.report.plots import Band, Line, Plot
from plantwatch.report.timeline import Timeline
from plantwatch.results import Alarm

MOST_LISTED = 1_000
_PLOTS, _COMPARISONS = 4, 2  # for each alarm; the rest are of its suspects
_POINTS = 360


@dataclass(frozen=True)
class AlarmCard:
    number: int
    alarm: Alarm
    seconds: float
    labelled: str
    """How it lies to the labelled attacks, in words."""
    plots: list[Plot]


def alarm_cards(config: Config, findings: Findings, timeline: Timeline) -> list[AlarmCard]:
    """The strongest `MOST_LISTED`, in order of time."""
    alarms, labels = findings.alarms, findings.recording.labels
    cards = []
    for n in sorted(sorted(range(len(alarms)), key=lambda n: -alarms[n].peak)[:MOST_LISTED]):
        alarm, view = alarms[n], findings.close_ups.get(n)
        seconds = (alarm.last - alarm.start + timeline.period) / SECOND
        labelled = "" if labels is None else _place(labels[findings.rows(alarm)])
        plots = list(_plots(config, findings, timeline, alarm, view)) if view else []
        cards.append(AlarmCard(n + 1, alarm, seconds, labelled, plots))
    return cards


def _place(labels: Bools) -> str:
    if labels[0]:
        return "in a labelled attack"
    return "began before a labelled attack" if labels.any() else "outside the labelled attacks"


def _plots(
    config: Config, findings: Findings, timeline: Timeline, alarm: Alarm, view: CloseUp
) -> Iterator[Plot]:
    model, recording = findings.model, findings.recording
    plot = partial(
        Plot,
        times=recording.times[view.rows],
        zone=timeline.zone,
        bands=[Band(alarm.start, alarm.last + timeline.period, alarm.kind)],
        points=_POINTS,
    )
    targets: set[str] = set()
    for comparison in view.comparisons:
        check = model.detectors[comparison.detector].checks[comparison.column]
        target, unit = _target(config, check)
        if target in targets or len(targets) == _COMPARISONS or np.isnan(comparison.expected).all():
            continue
        targets.add(target)
        observed = Line("observed", comparison.observed)
        expected = Line("expected", comparison.expected, "expected")
        yield plot(target, lines=[observed, expected], unit=unit)
    others = [tag for tag in alarm.suspects if _title(config, tag) not in targets]
    for tag in others[: _PLOTS - len(targets)]:
        column, settings = model.tags.index(tag), config.tag(tag)
        low, high = float(model.profile.low[column]), float(model.profile.high[column])
        yield plot(
            _title(config, tag),
            lines=[Line(tag, recording.values[view.rows, column])],
            unit=settings.unit,
            usual=(low, high) if low < high else None,
        )


def _title(config: Config, tag: str) -> str:
    return f"{tag}: {description}" if (description := config.tag(tag).description) else tag


def _target(config: Config, check: Check) -> tuple[str, str]:
    """What a check predicts, in words, and its unit."""
    try:
        target = parse_equation(check.equation).target
    except EquationError:  # a plugin's check need not be an equation
        return check.name, ""
    inner = target.args[0] if target.op == "d" else target
    title = _title(config, inner.name) if inner.op == "tag" else inner.text()
    return title if inner is target else f"Change in {title}", _unit(config, target)


def _unit(config: Config, term: Term) -> str:
    if term.op == "tag":
        return config.tag(term.name).unit
    if term.op in ("lag", "mean", "abs"):
        return _unit(config, term.args[0])
    if term.op == "d":
        span = rough_duration(term.number * config.plant.period)
        return f"{_unit(config, term.args[0]) or 'change'} per {span}"
    return ""
