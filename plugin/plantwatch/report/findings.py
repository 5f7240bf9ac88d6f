"""Scoring a recording for its report.

Which checks explain an alarm is known only once it has ended, and every check's every row would
not fit in memory. So the engine's state is kept at a few points, and the stretches around alarms
are scored a second time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Arrays, Bools, Floats
from plantwatch.blocks import Block
from plantwatch.engine import Engine
from plantwatch.history.recording import Recording
from plantwatch.model import Model
from plantwatch.progress import progress
from plantwatch.results import Alarm, Results

MOST_PLOTTED = 200
_CHECKPOINTS = 64
_SHORTEST_STRETCH = 2048
_CONTEXT = 90  # the fewest rows shown on either side of an alarm


@dataclass(frozen=True)
class Comparison:
    """What one of an alarm's checks saw in the rows around it."""

    detector: str
    column: int
    observed: Floats
    expected: Floats


@dataclass(frozen=True)
class CloseUp:
    rows: slice
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Findings:
    model: Model
    recording: Recording
    score: Floats
    alarm: Bools
    alarms: list[Alarm]
    """In order of time."""
    close_ups: dict[int, CloseUp]
    """By place in `alarms`, for the strongest `MOST_PLOTTED`."""
    peaks: dict[str, float]
    """By check name: its highest score, where 1 raises the alarm. NaN if it never scored."""
    checks: int
    faults: list[str]
    """What went wrong with the watching, rather than with the plant."""

    def rows(self, alarm: Alarm) -> slice:
        return _rows(self.recording, alarm)

    def unexplained(self) -> int:
        """How many alarms began outside the labelled attacks."""
        labels = self.recording.labels
        return sum(labels is None or not labels[self.rows(one).start] for one in self.alarms)


def examine(model: Model, recording: Recording, detector: str | None = None) -> Findings:
    """Score a recording whose tags are the model's, exactly as `score` does."""
    engine, length = Engine(model, detector), len(recording.times)
    size = max(-(-length // _CHECKPOINTS), _SHORTEST_STRETCH)
    score, flags = np.empty(length), np.empty(length, bool)
    highest = {name: np.full(len(levels), np.nan) for name, levels in engine.levels.items()}
    found: dict[tuple[int, str], Alarm] = {}
    states: dict[int, Arrays] = {}
    failures: dict[str, str] = {}
    with progress("Scoring", length) as advance:
        for first in range(0, length, size):
            states[first] = engine.export_state()
            for rows, results in _scored(engine, recording, first, first + size):
                score[rows], flags[rows] = results.score, results.alarm
                found |= {(alarm.start, alarm.opening_suspect): alarm for alarm in results.alarms}
                for name, peak in highest.items():
                    np.fmax(peak, np.fmax.reduce(results.detectors[name].score), out=peak)
                failures |= engine.failures
                advance(len(results.times))
    faults = [f"The detector {name} failed: {why}" for name, why in failures.items()]
    faults += engine.health_faults()

    alarms = sorted(found.values(), key=lambda alarm: alarm.start)
    strongest = sorted(range(len(alarms)), key=lambda n: -alarms[n].peak)[:MOST_PLOTTED]
    close_ups = {n: _blank_close_up(engine, recording, alarms[n]) for n in strongest}
    _score_again(engine, recording, states, size, list(close_ups.values()))
    peaks = _peaks(engine, highest)
    checks = sum(int(np.isfinite(levels).sum()) for levels in engine.levels.values())
    return Findings(model, recording, score, flags, alarms, close_ups, peaks, checks, faults)


def _score_again(
    engine: Engine, recording: Recording, states: dict[int, Arrays], size: int, views: list[CloseUp]
) -> None:
    """Fill in the close-ups, from the state at the start of each stretch of `size` rows."""
    for first, state in states.items():
        wanted = [
            view
            for view in views
            if view.comparisons and view.rows.start < first + size and view.rows.stop > first
        ]
        if wanted:
            engine.restore_state(state)
            end = min(first + size, max(view.rows.stop for view in wanted))
            for rows, results in _scored(engine, recording, first, end):
                for view in wanted:
                    _fill(view, rows, results)


def _peaks(engine: Engine, highest: dict[str, Floats]) -> dict[str, float]:
    peaks: dict[str, float] = {}
    for name, peak in highest.items():
        levels = engine.levels[name]
        for check, value, level in zip(engine.detectors[name].checks, peak, levels, strict=True):
            if np.isfinite(level):
                peaks[check.name] = float(np.fmax(peaks.get(check.name, np.nan), value / level))
    return peaks


def _rows(recording: Recording, alarm: Alarm) -> slice:
    first, last = np.searchsorted(recording.times, [alarm.start, alarm.last]).tolist()
    return slice(first, last + 1)


def _scored(
    engine: Engine, recording: Recording, first: int, end: int
) -> Iterator[tuple[slice, Results]]:
    end = min(end, len(recording.times))
    starts = recording.starts[(recording.starts >= first) & (recording.starts < end)].tolist()
    restarts = set(starts)
    for row, stop in pairwise(sorted({first, *starts, end})):
        block = Block(recording.times[row:stop], recording.values[row:stop], row in restarts)
        for results in engine.step(block):
            yield slice(row, row + len(results.times)), results
            row += len(results.times)


def _blank_close_up(engine: Engine, recording: Recording, alarm: Alarm) -> CloseUp:
    """Rows around an alarm, short of any gap beside it, with room for each equation it broke."""
    own = _rows(recording, alarm)
    margin = max((own.stop - own.start) // 2, _CONTEXT)
    edges = np.append(recording.starts, len(recording.times))
    first = max(own.start - 2 * margin, int(edges[edges <= own.start][-1]))
    end = min(own.stop + margin, int(edges[edges >= own.stop][0]))
    comparisons = [
        Comparison(evidence.detector, column, *np.full((2, end - first), np.nan))
        for evidence in alarm.evidence
        for column, check in enumerate(engine.detectors[evidence.detector].checks)
        if check.name == evidence.check
    ]
    return CloseUp(slice(first, end), comparisons)


def _fill(view: CloseUp, rows: slice, results: Results) -> None:
    first, end = max(view.rows.start, rows.start), min(view.rows.stop, rows.stop)
    source = slice(first - rows.start, end - rows.start)
    target = slice(first - view.rows.start, end - view.rows.start)
    for comparison in view.comparisons:
        fields = results.detectors[comparison.detector].fields
        if first < end and "observed" in fields and "expected" in fields:
            comparison.observed[target] = fields["observed"][source, comparison.column]
            comparison.expected[target] = fields["expected"][source, comparison.column]
