"""Collects decoded values, in order of arrival, into a few `Updates`."""

from array import array
from collections import Counter, deque
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np

from plantwatch.durations import SECOND
from plantwatch.live.source import Updates

LATEST = 9 * 10**18
"""Nanoseconds either side of 1970, near the ends of int64."""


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
        self._stamps = np.zeros(tags, np.int64)  # of each tag's newest value
        self._clock_offsets: deque[int] = deque(maxlen=3)
        self._retained = False
        self._last_arrival = 0
        self._last_stamp: int | None = None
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

    def alive(self, time: int | None) -> None:
        """The gateway was alive at `time`, or by default when this message arrived.

        Arrival is put on the gateway's clock, which may be off or in a backlog. The median keeps
        one wild timestamp from being repeated in every heartbeat.
        """
        self._cut()
        if time is None:
            time = self.arrival + median_low(self._clock_offsets or [0])
        self._last_stamp = time = max(-LATEST, min(time, LATEST))
        self._settle_doubt(time)
        nothing = np.empty(0, np.int64)
        self._updates.append(Updates(nothing, nothing, np.empty(0), alive=time))

    def forget(self, columns: Sequence[int]) -> None:
        """These tags' last values no longer hold, and no timestamp says since when.

        The NaN takes each one's own stamp, so it neither moves time on nor outranks the next
        value; but not one so old that it would look like a bad clock.
        """
        self._cut()
        if len(places := np.array(columns, np.int64)):
            times, unknown = self._stamps[places], np.full(len(places), np.nan)
            seeds = self._retained or self._last_stamp is None
            if self._last_stamp is not None:
                times = times.clip(self._last_stamp - 60 * SECOND)
            self._updates.append(Updates(times, places, unknown, seeds, seeds))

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

    def _settle_doubt(self, time: int) -> None:
        if len(columns := np.flatnonzero(self._doubtful)):
            self._doubtful[:] = False
            # A tag that was not heard in this run may have a value from before a restart.
            times = np.where(self._stamps[columns] > 0, self._stamps[columns], time - SECOND)
            self._updates.append(Updates(times, columns, np.full(len(times), np.nan), True, True))

    def _cut(self) -> None:
        if not self._times:
            return
        times, columns = np.array(self._times, np.int64), np.array(self._columns, np.int64)
        values = np.array(self._values)
        self._start()
        values[np.isinf(values)] = np.nan
        on_change = self._on_change[columns]
        if self._retained:
            self._doubtful[columns] = False
        else:
            self._last_stamp = int(times[-1])
            self._clock_offsets.append(self._last_stamp - self._last_arrival)
            self._settle_doubt(int(times[0]))
        np.maximum.at(self._stamps, columns, times)
        edges = [0, len(times)]
        if on_change.any() and not on_change.all():
            # An `Updates` is of one kind, so bring together each instant's values of a kind.
            order = np.lexsort((on_change, np.cumsum(np.diff(times, prepend=times[0]) != 0)))
            columns, values, on_change = columns[order], values[order], on_change[order]
            edges[1:1] = (np.flatnonzero(np.diff(on_change)) + 1).tolist()
        self._updates += [
            Updates(times[a:b], columns[a:b], values[a:b], self._retained, bool(on_change[a]))
            for a, b in pairwise(edges)
        ]
