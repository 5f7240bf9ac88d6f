"""Collects decoded values, in order of arrival, into a few `Updates`."""

import math
from array import array
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.live.source import Updates


class Malformed(Exception):
    """A message that cannot be used. The text is for a person, and never quotes a payload."""

    def __init__(self, text: str, cause: str = "payload") -> None:
        super().__init__(text)
        self.cause = cause


class Batch:
    def __init__(self, tags: int, on_change: Collection[int], rejected: Counter[str]) -> None:
        self.rejected = rejected
        self.arrival = 0
        """When the message that is being decoded arrived."""
        self._on_change = np.zeros(tags, bool)
        self._on_change[list(on_change)] = True
        self._doubtful = np.zeros(tags, bool)
        self._clock_offset = 0
        self._retained = False
        self._last_arrival = 0
        self._updates: list[Updates] = []
        self._start()

    def _start(self) -> None:
        self._times, self._columns, self._values = array("q"), array("q"), array("d")

    def begin(self, retained: bool, arrival: int) -> None:
        """Start on a message."""
        if retained != self._retained:
            self._cut()
            self._retained = retained
        self.arrival = arrival

    def add(self, time: int, column: int, value: float) -> None:
        self._times.append(time)
        self._columns.append(column)
        self._values.append(value)
        self._last_arrival = self.arrival

    def add_row(self, time: int, columns: "array[int]", values: "array[float]") -> None:
        self._times += array("q", (time,)) * len(columns)
        self._columns += columns
        self._values += values
        self._last_arrival = self.arrival

    def source_time(self) -> int:
        """This message's arrival on the gateway's clock, which may be off or in a backlog."""
        if self._times and not self._retained:
            self._clock_offset = self._times[-1] - self._last_arrival
        return min(self.arrival + self._clock_offset, 2**63 - 1)

    def forget(self, columns: Iterable[int], time: int | None = None) -> None:
        """These tags are unknown from now on."""
        time = self.source_time() if time is None else time
        for column in columns:
            self.add(time, column, math.nan)

    def alive(self, time: int) -> None:
        self._cut()
        self._disown(time)
        self._updates.append(Updates(*_nothing(), alive=time))

    def doubt(self) -> None:
        """Messages were missed, so a tag that is sent on change may have changed.

        It is unknown when the stream goes on, unless a retained message has restored it by then.
        """
        self._cut()
        self._doubtful = self._on_change.copy()

    def take(self) -> list[Updates]:
        self._cut()
        updates, self._updates = self._updates, []
        return updates

    def _disown(self, time: int) -> None:
        if len(columns := np.flatnonzero(self._doubtful)):
            unknown = np.full(len(columns), np.nan)
            self._updates.append(Updates(np.full(len(columns), time), columns, unknown, True, True))
            self._doubtful[:] = False

    def _cut(self) -> None:
        if not self._times:
            return
        now = self.source_time()
        times, columns = np.array(self._times, np.int64), np.array(self._columns, np.int64)
        values = np.array(self._values)
        self._start()
        values[np.isinf(values)] = np.nan
        on_change = self._on_change[columns]
        if self._retained:
            # The last change that the broker knows of is the present value, whatever its age.
            times[on_change] = np.maximum(times[on_change], now)
            self._doubtful[columns] = False
        else:
            self._disown(int(times[0]))
        edges = [0, *(np.flatnonzero(on_change[1:] != on_change[:-1]) + 1).tolist(), len(times)]
        self._updates += [
            Updates(times[a:b], columns[a:b], values[a:b], self._retained, bool(on_change[a]))
            for a, b in pairwise(edges)
        ]


def _nothing() -> tuple[Ints, Ints, Floats]:
    return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
