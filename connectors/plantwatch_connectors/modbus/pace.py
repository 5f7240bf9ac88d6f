"""When to poll."""

import math

from plantwatch_connectors.modbus.poller import LONGEST_BACKOFF

_SURE = 3
_SHORTEST_WAIT = 0.001


class Pace:
    """Once a period, and a poll that is missed stays missed.

    The exception is a fast `replay`, which shows its second row as soon as its first has been
    read. So where the device `may_be_replay`, the clock is read once more after a connection's
    first poll, and is followed for as long as it moves faster than real time.
    Times are seconds on a monotonic clock.
    """

    def __init__(self, period: float, *, may_be_replay: bool, alone: bool) -> None:
        self.due = -math.inf
        self.following = False
        self._period, self._may_be_replay = period, may_be_replay
        self._connection = 0
        self._quick_rows = 0 if alone else 1  # a replay also waits for the other sources
        self._row_at = 0.0
        self._second_try = False
        self._backoff = 0.0

    def begin(self, now: float) -> float:
        """Start a poll. Gives the time that it was due, which is free of jitter."""
        if now - self.due > self._period / 2:
            self.due = now
        return self.due

    def polled(self, now: float, connection: int) -> None:
        """A new row was read, on the connection with this number."""
        self._quick_rows += self.following
        self.following |= self._may_be_replay and connection != self._connection
        self._connection, self._second_try = connection, False
        self._row_at, self._backoff = now, 0.0
        if self.following:
            self.due = now
        else:
            self._next_period(now)

    def may_be_awaited(self, now: float) -> bool:
        """Whether to read the row again: a replay does not count a poll split by a reconnection."""
        return self._may_be_replay and now - self._row_at > 1.0

    def unchanged(self, now: float) -> None:
        """The clock still shows the step that was read last."""
        waited = now - self._row_at
        if self.following and (
            self._quick_rows >= _SURE or (self._quick_rows and waited < 0.9 * self._period)
        ):
            self.due = now + min(self._period, max(_SHORTEST_WAIT, waited / 8))
        elif self.following:
            self.following, self._quick_rows = False, 0
            self.due = max(now, self._row_at + self._period)
        else:
            self.try_again(now, self._period / 4)

    def try_again(self, now: float, wait: float = 0.0) -> None:
        """The poll met the clock's tick. One more try moves all later polls clear of it."""
        if self._second_try:
            self._next_period(now)
        else:
            self.due, self._second_try = now + wait, True

    def failed(self, now: float) -> None:
        self._next_period(now)

    def unreachable(self, now: float) -> None:
        self._backoff = min(LONGEST_BACKOFF, 2 * self._backoff or min(1.0, self._period))
        self.due = now + self._backoff

    def _next_period(self, now: float) -> None:
        """The next slot, leaving out any that is more than half gone."""
        self.due += self._period * max(1, round((now - self.due) / self._period))
