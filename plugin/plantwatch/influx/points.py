"""Results and health as the points of `schema`."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from plantwatch.arrays import Bools, Ints
from plantwatch.config import Config
from plantwatch.durations import SECOND
from plantwatch.influx import schema
from plantwatch.influx.lines import Series, line, series_key
from plantwatch.influx.settings import Budget
from plantwatch.influx.thinning import Thinning
from plantwatch.live.sink import URGENT, Health, Layout, Parcel
from plantwatch.results import Alarm, Results

AROUND = 30
"""Steps before and after an alarm that are written in full."""
MOST_IN_FULL = 1000
"""With more checks than this, only those that name a suspect are written in full."""
_TAGS, _SCORES, _HEALTH, _PLANT = range(URGENT)
_DAY = 86400 * SECOND
_MILLISECOND = 1_000_000


class Encoder:
    """Takes one model's results in order.

    A `backfill` writes nothing that an alert rule reads, and no blind stretches, which are the
    watcher's account of its own gaps.
    """

    def __init__(
        self, config: Config, layout: Layout, budget: Budget | None = None, backfill: bool = False
    ) -> None:
        budget = budget or Budget()
        self._config, self._layout, self._notify = config, layout, not (backfill or layout.shadow)
        self._backfill = backfill
        self._plant, self._period = config.plant.name, config.plant.period_ns
        self._checks = sum(map(len, layout.checks.values()))
        self._interval = budget.interval(self._period, self._checks)
        self._stride = budget.stride(self._period, len(layout.tags))
        self._thinning = {
            name: Thinning(
                (self._key(schema.SCORE, name, check.name) for check in checks),
                layout.levels[name],
                self._interval,
            )
            for name, checks in layout.checks.items()
        }
        self._plant_series = Series([self._key(schema.PLANT)])
        self._tag_series = Series(self._key(schema.TAG, name) for name in layout.tags)
        self._recent: deque[tuple[Results, Bools]] = deque()
        self._last_step = layout.last_step
        self._blind_since: int | None = None
        self._alarmed: int | None = None
        self._suspects: frozenset[str] | None = None
        self._described = self._beat = 0
        self._condition: object = None
        self._suspect(frozenset())

    def _key(self, measurement: schema.Measurement, *names: str) -> str:
        return series_key(measurement, self._plant, *names)

    def encode(self, results: Results) -> list[Parcel]:
        alarms = b"".join(self._alarm(alarm, results) for alarm in results.alarms)
        parcels = [Parcel(alarms, URGENT)]
        if len(times := results.times):
            plant = np.column_stack([results.score, results.alarm]).clip(max=np.finfo(float).max)
            plant[np.isnan(results.score)] = np.nan
            text = self._plant_series.lines(
                np.zeros_like(times), times, schema.PLANT.numbers, plant
            )
            if not self._backfill:
                text += b"".join(self._blind(results))
            parcels.append(Parcel(text, _PLANT))
            parcels += self._details(results)
            self._last_step = int(times[-1])
        return [parcel for parcel in parcels if parcel.payload]

    def rest(self) -> list[Parcel]:
        """The peaks that are held back until their interval ends."""
        text = b"".join(thinning.rest() for thinning in self._thinning.values())
        return [Parcel(text, _SCORES)] if text else []

    def _alarm(self, alarm: Alarm, results: Results) -> bytes:
        fields: dict[str, float | str] = {
            "end": alarm.last // _MILLISECOND,
            "duration": (alarm.last - alarm.start) / SECOND,
            "open": alarm.open,
            "peak": min(alarm.peak, np.finfo(float).max),
            "shadow": self._layout.shadow,
            "kind": alarm.kind,
            "suspects": schema.LIST_SEPARATOR.join(alarm.suspects),
            "explanation": alarm.explanation,
            "checks": schema.LIST_SEPARATOR.join(f"{e.detector}/{e.check}" for e in alarm.evidence),
        }
        if len(results.times):  # else the alarm may be an earlier model's
            fields["model"] = self._layout.model
        text = line(self._key(schema.ALARM), fields, alarm.start)
        if self._notify:
            rows = (results.times >= alarm.start) & (results.times <= alarm.last)
            times, scores = results.times[rows], results.score[rows].clip(max=np.finfo(float).max)
            active = Series([self._key(schema.ACTIVE, alarm.opening_kind, alarm.opening_suspect)])
            text += active.lines(np.zeros_like(times), times, schema.ACTIVE.numbers, scores)
        return text

    def _blind(self, results: Results) -> Iterator[bytes]:
        """The stretches between scored steps, the last of which may still be growing."""
        first, last, period = int(results.times[0]), int(results.times[-1]), self._period
        since = first
        if self._last_step is not None and self._last_step < first:
            since = self._last_step + period if self._blind_since is None else self._blind_since
        scored = results.times[~np.isnan(results.score)]
        self._blind_since = None
        if since == first and len(scored) == len(results.times):
            return
        starts, ends = np.append(since, scored + period), np.append(scored - period, last)
        for start, end in zip(
            *(edge[starts <= ends].tolist() for edge in (starts, ends)), strict=True
        ):
            fields = {"end": end // _MILLISECOND, "steps": (end - start) // period + 1}
            yield line(self._key(schema.BLIND), fields, start)
            self._blind_since = start if end == last else None

    def _details(self, results: Results) -> Iterator[Parcel]:
        """Checks and tags: thinned, but in full from shortly before an alarm to shortly after."""
        times, reach = results.times, AROUND * self._period
        alarmed = times[results.alarm & ~np.isnan(results.score)]
        if len(alarmed):
            self._suspect(frozenset(tag for alarm in results.alarms for tag in alarm.suspects))
            while self._recent:
                earlier, full = self._recent.popleft()
                rows = ~full & (np.abs(alarmed[0] - earlier.times) <= reach)
                for name, thinning in self._thinning.items() if rows.any() else ():
                    scores = earlier.detectors[name]
                    yield Parcel(
                        thinning.missed(earlier.times, scores, rows, self._full[name]), _SCORES
                    )
                yield self._tags(earlier, rows, sampled=False)
        marks = alarmed if self._alarmed is None else np.sort(np.append(alarmed, self._alarmed))
        full = np.searchsorted(marks, times - reach) < np.searchsorted(
            marks, times + reach, "right"
        )
        self._alarmed = int(alarmed[-1]) if len(alarmed) else self._alarmed
        for name, thinning in self._thinning.items():
            scores, checks, rows = results.detectors[name], self._full[name], full
            if self._interval == self._period:
                checks, rows = np.ones_like(checks), np.ones_like(rows)
            yield Parcel(thinning.lines(times, scores, rows, checks), _SCORES)
        yield self._tags(results, full, sampled=True)
        self._recent.append((results, full))
        while not 0 <= times[-1] - self._recent[0][0].times[-1] <= reach:
            self._recent.popleft()

    def _suspect(self, suspects: frozenset[str]) -> None:
        if suspects != self._suspects:
            self._suspects = suspects
            few = self._checks <= MOST_IN_FULL
            self._full = {
                name: np.array([few or not suspects.isdisjoint(c.tags) for c in checks], np.bool_)
                for name, checks in self._layout.checks.items()
            }
            self._full_tags = np.array([tag in suspects for tag in self._layout.tags], np.bool_)

    def _tags(self, results: Results, full: Bools, sampled: bool) -> Parcel:
        if not self._stride:
            return Parcel(b"")
        # Tags take turns, so that a large plant's samples do not all fall on one step.
        turns: Ints = np.arange(len(self._full_tags)) % self._stride
        due = (results.times // self._period % self._stride)[:, None] == turns
        chosen = full[:, None] & self._full_tags
        rows, columns = np.nonzero(chosen | due if sampled else chosen & ~due)
        values, series = results.values[rows, columns], np.ascontiguousarray(columns)
        text = self._tag_series.lines(series, results.times[rows], schema.TAG.numbers, values)
        return Parcel(text, _TAGS)

    def describe(self, time: int) -> list[Parcel]:
        """What each check is."""
        lines, layout = [], self._layout
        for name, checks in layout.checks.items():
            for check, level in zip(checks, layout.levels[name].tolist(), strict=True):
                fields = {
                    "level": level,
                    "equation": check.equation,
                    "description": check.description,
                    "kind": check.kind,
                    "tag_names": schema.LIST_SEPARATOR.join(check.tags),
                    "model": layout.model,
                }
                lines.append(line(self._key(schema.CHECK, name, check.name), fields, time))
                for position, tag in enumerate(check.tags):
                    about = self._config.tag(tag)  # an empty text replaces an earlier one
                    fields = {
                        "position": position,
                        "unit": about.unit,
                        "description": about.description,
                    }
                    lines.append(line(self._key(schema.CHECK_TAG, check.name, tag), fields, time))
        return [Parcel(b"".join(dict.fromkeys(lines)), _HEALTH)] if lines else []

    def encode_health(self, health: Health) -> list[Parcel]:
        """A point if a heartbeat is due or the condition has changed."""
        parcels = []
        if not 0 <= health.time - self._described < _DAY:
            self._described = health.time
            parcels = self.describe(health.time)
        condition = health.state, health.problems, health.shelved, health.sources, health.stopped
        due = not 0 <= health.time - self._beat < (schema.HEARTBEAT - 0.5) * SECOND
        if due or condition != self._condition:
            self._beat, self._condition = health.time, condition
            point = line(self._key(schema.HEALTH), self._health_fields(health), health.time)
            parcels.insert(0, Parcel(point, _HEALTH))
        return parcels

    def _health_fields(self, health: Health) -> dict[str, float | str | None]:
        return {
            "heartbeat": 1,
            "state": schema.STATES[health.state],
            "watching": health.state != "blind",
            "lag": None if health.last_step is None else (health.time - health.last_step) / SECOND,
            "silence": health.silence,
            "stale_tags": len(health.stale),
            "sources_down": sum(not up for up in health.sources.values()),
            "queued": health.queued,
            "backlog": health.backlog,
            "steps": health.steps,
            "blind_seconds": health.blind_steps * self._period / SECOND,
            "rejected": sum(health.rejected.values()),
            **{f"rejected_{cause}": count for cause, count in health.rejected.items()},
            "lost": health.lost,
            "problems": len(health.problems),
            "shelved": len(health.shelved),
            "shadow": self._layout.shadow,
            "stale_names": schema.LIST_SEPARATOR.join(health.stale[:20]),
            "problem_text": schema.LIST_SEPARATOR.join(health.problems),
            "shelved_text": schema.LIST_SEPARATOR.join(health.shelved),
            "model": self._layout.model,
        }
