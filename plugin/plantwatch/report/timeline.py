"""When the plant was in alarm, under a labelled attack, or out of sight."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from plantwatch.arrays import Bools
from plantwatch.config import Config
from plantwatch.evaluation.metrics import runs
from plantwatch.history.times import format_times
from plantwatch.report.findings import Findings
from plantwatch.report.plots import Band, Line, Plot

_POINTS = 12_000
_MOST_BANDS = 2_000


class Timeline:
    def __init__(self, config: Config, findings: Findings) -> None:
        self._findings = findings
        self._recording = recording = findings.recording
        self._timezone = config.plant.timezone
        self.period = config.plant.period_ns
        self.zone = (recording.zoned and self._timezone) or "UTC"
        self.steps = int(recording.times[-1] - recording.times[0]) // self.period + 1
        """From the first row to the last, with the gaps."""
        self.watched = int((~np.isnan(findings.score)).sum())
        self.known = 1 - np.isnan(recording.values).mean(axis=0)
        """For each tag, the share of rows with a value."""

    def text(self, time: int) -> str:
        """A time on the plant's clock, without its offset."""
        (text,) = format_times(np.array([time]), self._recording.zoned, self._timezone)
        return text[:19]

    def plot(self, linked: Iterable[int]) -> Plot:
        """The plant score, with links to the alarms at these places in the findings."""
        findings, recording, links = self._findings, self._recording, set(linked)
        alarms = [
            Band(
                alarm.start,
                alarm.last + self.period,
                alarm.kind,
                f"Alarm {n + 1}: {', '.join(alarm.suspects[:3])}",
                f"alarm-{n + 1}" * (n in links),
            )
            for n, alarm in enumerate(findings.alarms)
        ]
        lanes = [("Alarms", self._thinned(alarms))]
        if recording.labels is not None and recording.labels.any():
            attacks = self._bands(recording.labels, Band(0, 0, "attack", "Labelled attack"))
            lanes.append(("Labelled attacks", self._thinned(attacks)))
        unscored = np.isnan(findings.score)
        blind = self._bands(unscored, Band(0, 0, "blind", "No check could score"))
        for row in recording.starts[1:]:
            after, until = recording.times[row - 1 : row + 1].tolist()
            if after + self.period < until:
                blind.append(Band(after + self.period, until, "blind", "No data"))
        lanes.append(("Not watched", self._thinned(blind)))
        if (partly := np.isnan(recording.values).any(axis=1) & ~unscored).any():
            missing = self._bands(partly, Band(0, 0, "blind", "Some tags have no value"))
            lanes.append(("Tags missing", self._thinned(missing)))
        lines = [Line("score", findings.score)]
        return Plot(
            "Plant score",
            recording.times,
            lines,
            unit="score",
            zone=self.zone,
            score=True,
            lanes=lanes,
            points=_POINTS,
        )

    def _bands(self, flags: Bools, like: Band) -> list[Band]:
        first, end = runs(flags)
        starts, ends = self._recording.times[first], self._recording.times[end - 1] + self.period
        return [
            Band(start, stop, like.kind, like.label)
            for start, stop in zip(starts.tolist(), ends.tolist(), strict=True)
        ]

    def _thinned(self, bands: list[Band]) -> list[Band]:
        """Where there are too many, neighbours less than a pixel apart become one."""
        if len(bands) <= _MOST_BANDS:
            return bands
        near = self.steps * self.period // _MOST_BANDS
        merged: list[Band] = []
        for band in sorted(bands, key=lambda band: (band.kind, band.start)):
            last = merged[-1] if merged else None
            if last and last.kind == band.kind and band.start - last.end <= near:
                merged[-1] = replace(last, end=max(last.end, band.end))
            else:
                merged.append(band)
        return merged
