"""Which scores are written: all that matter, and each check's peak among the rest."""

from collections.abc import Iterable

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints, compiled
from plantwatch.detectors.contract import Scores
from plantwatch.influx.lines import Series

NEAR = 0.8
"""Every score from this share of a check's limit upwards is written."""


class Thinning:
    def __init__(self, keys: Iterable[str], levels: Floats, interval: int) -> None:
        self._series = Series(keys)
        self._near = NEAR * np.minimum(levels, 1.0)
        self._interval = interval
        self._fields: list[str] = []
        self._peaks = np.full((len(levels), 1), np.nan)
        self._peak_times = np.zeros(len(levels), np.int64)

    def lines(self, times: Ints, scores: Scores, rows: Bools, checks: Bools) -> bytes:
        """The next block. The `checks` are written in full in the `rows`."""
        earlier = b""
        if list(scores.fields) != self._fields:
            earlier, self._fields = self.rest(), list(scores.fields)
            self._peaks = np.full((len(self._near), 1 + len(self._fields)), np.nan)
        planes = np.empty((self._peaks.shape[1], *scores.score.shape))
        for plane, field in zip(planes, [scores.score, *scores.fields.values()], strict=True):
            plane[...] = field
        peaks = self._peaks, self._peak_times
        chosen = _choose(times, planes, rows, checks, self._near, self._interval, *peaks)
        return earlier + self._write(*chosen, self._fields)

    def missed(self, times: Ints, scores: Scores, rows: Bools, checks: Bools) -> bytes:
        """From an earlier block, the scores of these rows and checks that were not near a limit."""
        row, check = np.nonzero(rows[:, None] & checks & (scores.score < self._near))
        values = [plane[row, check] for plane in (scores.score, *scores.fields.values())]
        return self._write(check, times[row], np.column_stack(values), list(scores.fields))

    def rest(self) -> bytes:
        """The peaks of the interval that is under way."""
        checks = np.flatnonzero(~np.isnan(self._peaks[:, 0]))
        text = self._write(checks, self._peak_times[checks], self._peaks[checks], self._fields)
        self._peaks[:] = np.nan
        return text

    def _write(self, checks: Ints, times: Ints, values: Floats, fields: list[str]) -> bytes:
        if not len(checks):
            return b""
        values = np.column_stack([values[:, 0] > 1, values])
        values[:, 1] = np.minimum(values[:, 1], np.finfo(float).max)
        names = ["anomaly", "score", *fields]
        return self._series.lines(np.ascontiguousarray(checks), times, names, values)


@compiled
def _choose(
    times: Ints,
    planes: Floats,
    rows: Bools,
    checks: Bools,
    near: Floats,
    interval: int,
    peaks: Floats,
    peak_times: Ints,
) -> tuple[Ints, Ints, Floats]:
    most = (len(times) + 1) * len(near)
    series, stamps = np.empty(most, np.int64), np.empty(most, np.int64)
    values = np.empty((most, len(planes)))
    count = 0
    for t in range(len(times)):
        start = times[t] - times[t] % interval
        for check in range(len(near)):
            if not np.isnan(peaks[check, 0]) and not start <= peak_times[check] < times[t]:
                series[count], stamps[count] = check, peak_times[check]
                for field in range(len(planes)):
                    values[count, field] = peaks[check, field]
                peaks[check, 0] = np.nan
                count += 1
            score = planes[0, t, check]
            if np.isnan(score):
                continue
            if score >= near[check] or (rows[t] and checks[check]):
                series[count], stamps[count] = check, times[t]
                for field in range(len(planes)):
                    values[count, field] = planes[field, t, check]
                count += 1
            elif not score <= peaks[check, 0]:
                peak_times[check] = times[t]
                for field in range(len(planes)):
                    peaks[check, field] = planes[field, t, check]
    return series[:count], stamps[:count], values[:count]
