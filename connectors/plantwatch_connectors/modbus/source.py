"""Polling a Modbus/TCP device."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plantwatch.arrays import Bools
from plantwatch.config import Config
from plantwatch.durations import SECOND, exact_duration
from plantwatch.errors import PlantwatchError, counted
from plantwatch.live.source import Source, Updates
from plantwatch_connectors.modbus.codec import Codec, Words
from plantwatch_connectors.modbus.link import Link, Refused, Unreachable
from plantwatch_connectors.modbus.pace import Pace
from plantwatch_connectors.modbus.plan import Plan
from plantwatch_connectors.modbus.poller import Poller
from plantwatch_connectors.modbus.register_map import locate_clock, read_register_map
from plantwatch_connectors.modbus.settings import ModbusSettings
from plantwatch_connectors.network import is_loopback

_BATCH_SECONDS = 0.1
_LATEST_SECOND = 9e9  # nanoseconds overflow soon after
_READS_LISTED = 20


class _Row(NamedTuple):
    time: int
    words: Words
    known: Bools


class _BadClock(Exception):
    pass


class ModbusSource(Source):
    def __init__(self, settings: ModbusSettings, config: Config, tags: Sequence[str]) -> None:
        super().__init__(settings, config, tags)
        self.name = f"modbus {settings.host}:{settings.port}"
        _refuse_second_connection(settings, config)
        mapped = read_register_map(settings, config.path)
        column = {tag: number for number, tag in enumerate(tags) if tag in mapped}
        self._settings, self._period = settings, config.plant.period_ns
        self._plan = plan = Plan(
            {tag: mapped[tag] for tag in column}, settings.largest_read, settings.largest_gap
        )
        self.columns = list(column.values())
        self._columns = np.array([column[tag] for tag in plan.tags], np.int64)
        self._codec = Codec(plan.points, plan.places)
        clock = locate_clock(settings, config.path)
        self._clock = Plan({"clock": clock}, clock.width, 0).reads[0] if clock else None
        self._clock_codec = Codec([clock] if clock else [], [0])
        self._clock_seen = (b"", 0)
        timeout = settings.timeout or min(3.0, max(0.5, 0.8 * config.plant.period))
        self._link = Link(settings.host, settings.port, timeout, settings.pause)
        self._poller = Poller(self._link, plan, self.status)
        self._alone = len(config.sources) <= 1
        may_be_replay = clock is not None and is_loopback(settings.host)
        self._pace = Pace(config.plant.period, may_be_replay=may_be_replay, alone=self._alone)
        self._last_step: int | None = None
        self._last_row_at = time.monotonic()
        self._trouble = ""
        self._retry_is_due = False

    def read(self, timeout: float) -> list[Updates]:
        rows = self._collect(time.monotonic() + timeout)
        if not rows:
            return []
        times, words, known = zip(*rows, strict=True)
        values, answered = self._codec.decode(np.array(words)), np.array(known)
        if invalid := np.count_nonzero(np.isnan(values) & answered):
            self.status.rejected["value"] += int(invalid)
        values[~answered] = np.nan
        return [
            Updates(
                np.repeat(np.array(times, np.int64), len(self._columns)),
                np.tile(self._columns, len(rows)),
                values.ravel(),
                complete=self._step(times[-1]) * self._period,
            )
        ]

    def close(self) -> None:
        self._link.close()
        self.status.connected = False

    def load(self) -> list[str]:
        reads, period = self._plan.reads, self._period / SECOND
        requests = len(reads) + (2 if self._clock and reads else 0)
        lines = [
            f"{counted(len(self._columns), 'tag')}, {counted(requests, 'request')} every "
            f"{exact_duration(period)} ({requests / period:.3g} a second), "
            "one at a time on one connection",
            *(f"{read} on the wire" for read in reads[:_READS_LISTED]),
        ]
        if len(reads) > _READS_LISTED:
            lines.append(f"and {counted(len(reads) - _READS_LISTED, 'more read')}")
        if self._clock:
            lines.append(f"{self._clock} on the wire: the clock, before and after")
        if requests * self._settings.pause > period:
            lines.append("the pauses take longer than a period, so polls will be missed")
        return lines

    def _collect(self, deadline: float) -> list[_Row]:
        """One row; or from a fast replay as many as come quickly, to be decoded together."""
        rows: list[_Row] = []
        while True:
            try:
                if self._retry_is_due and not rows:
                    self._retry_is_due = False
                    self._poller.retry()
                    self._report()
                due = self._pace.due if self._plan.reads else np.inf
                if (wait := min(due, deadline) - time.monotonic()) > 0:
                    time.sleep(wait)
                if due > deadline:
                    return rows
                self._retry_is_due = True
                if row := self._poll():
                    rows.append(row)
            except Unreachable:
                self._pace.unreachable(time.monotonic())
            except _BadClock as error:
                self._trouble = f"the clock register {error}"
                self.status.rejected["clock"] += 1
                self._pace.failed(time.monotonic())
            self._report()
            if len(rows) == 1:
                deadline = min(deadline, self._last_row_at + _BATCH_SECONDS)
            # Rows held back would come too late for the steps that another source closes.
            gather = self._pace.following and self._alone
            if (rows and not gather) or time.monotonic() >= deadline:
                return rows

    def _report(self) -> None:
        problems = [self._trouble, *self._poller.problems()]
        self.status.problem = self._link.problem or "; ".join(filter(None, problems))
        self.status.connected = self._link.connected

    def _poll(self) -> _Row | None:
        pace = self._pace
        started = pace.begin(time.monotonic())
        stamp = time.time_ns() - round((time.monotonic() - started) * SECOND)
        self._trouble = ""
        before = self._read_clock() if self._clock else stamp
        if before is None:
            pace.failed(time.monotonic())
            return None
        if self._clock and self._step(before) == self._last_step:
            if self._is_overdue():
                self._trouble = "the clock register stands still"
            if pace.may_be_awaited(time.monotonic()):
                self._poller.poll()
            pace.unchanged(time.monotonic())
            return None
        words, known = self._poller.poll()
        after = self._read_clock() if self._clock and known.any() else stamp
        if after is None or not known.any():
            pace.failed(time.monotonic())
            return None
        if self._step(after) != self._step(before):
            self.status.rejected["torn"] += 1
            if self._is_overdue():
                self._trouble = "the clock register moves to another step during every poll"
            pace.try_again(time.monotonic())
            return None
        self._last_step, self._last_row_at = self._step(after), time.monotonic()
        pace.polled(self._last_row_at, self._link.connections)
        return _Row(after, words, known)

    def _read_clock(self) -> int | None:
        if self._clock is None:
            return None
        try:
            words = self._poller.request(self._clock)
        except Refused as error:
            raise _BadClock(f"is refused: {error} ({self._clock})") from None
        if words is None:
            return None
        if words.tobytes() != self._clock_seen[0]:
            seconds = float(self._clock_codec.decode(words[None])[0, 0])
            if not abs(seconds) < _LATEST_SECOND:
                raise _BadClock(f"reads {seconds:g}, not seconds since 1970; check type and scale")
            self._clock_seen = (words.tobytes(), round(seconds * 1e6) * 1000)
        return self._clock_seen[1]

    def _is_overdue(self) -> bool:
        return time.monotonic() - self._last_row_at > max(1.0, 2 * self._period / SECOND)

    def _step(self, stamp: int) -> int:
        return -(-stamp // self._period)


def _refuse_second_connection(settings: ModbusSettings, config: Config) -> None:
    others = [entry.settings for entry in config.sources]
    devices = [(other.host, other.port) for other in others if isinstance(other, ModbusSettings)]
    if devices.count((settings.host, settings.port)) > 1:
        raise PlantwatchError(
            f"{config.path}: two modbus sources name {settings.host}:{settings.port}, which would "
            "take two of its connections; list all tags in one source, each with its `unit_id`"
        )
