"""A thread for a plugin's code, whose errors and hangs are reported and go no further."""

import threading
import time
from collections.abc import Callable
from typing import ParamSpec

from plantwatch.errors import PlantwatchError

HUNG_AFTER = 30.0  # seconds
_LONGEST_BACKOFF = 5.0
_Arguments = ParamSpec("_Arguments")


def describe(error: Exception) -> str:
    """An error in one line."""
    text = str(error) if isinstance(error, PlantwatchError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:500]


class Worker(threading.Thread):
    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.ending = threading.Event()
        self._error = ""
        self._failures = 0
        self._busy_since: float | None = None

    @property
    def problem(self) -> str:
        since = self._busy_since
        if since is not None and time.monotonic() - since > HUNG_AFTER:
            return "it has stopped responding"
        return self._error

    def attempt(
        self,
        call: Callable[_Arguments, object],
        *arguments: _Arguments.args,
        **options: _Arguments.kwargs,
    ) -> bool:
        """Make a call, and tell whether it worked."""
        self._busy_since = time.monotonic()
        try:
            call(*arguments, **options)
        except Exception as error:  # whatever a plugin raises, the rest go on
            self._error = describe(error)
            self._failures += 1
        else:
            self._error, self._failures = "", 0
        self._busy_since = None
        return not self._failures

    def back_off(self) -> None:
        self.ending.wait(min(_LONGEST_BACKOFF, 0.1 * 2 ** min(self._failures, 10)))

    def finish(self, deadline: float) -> None:
        """Ask the thread to end, and wait for it until `deadline` on the monotonic clock."""
        self.ending.set()
        if self.is_alive():
            self.join(max(0.0, deadline - time.monotonic()))
