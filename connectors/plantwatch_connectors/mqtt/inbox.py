"""The bounded queue between the network thread and the thread that decodes."""

import time
from collections import deque

LARGEST_PAYLOAD = 8 * 2**20
LARGEST_BACKLOG = 256 * 2**20
_OVERHEAD = 300  # bytes that Python needs to hold one message
_BATCH = 4 * 2**20

Message = tuple[str, bytes, bool, int]
"""Topic, payload, whether it was retained, and the time of arrival."""
LOSS: Message = ("", b"", False, 0)
"""Stands where messages are missing."""


class Inbox:
    """One thread puts and one takes. Each writes only its own counters, so there is no lock."""

    def __init__(self) -> None:
        self.overflow = self.oversize = 0
        self.is_full = False
        self._messages: deque[Message] = deque()
        self._put = self._taken = 0

    def __len__(self) -> int:
        return len(self._messages)

    def put(self, name: bytes, payload: bytes, retained: bool) -> None:
        topic = name.decode(errors="replace")
        if len(payload) > LARGEST_PAYLOAD:
            self.oversize += 1
        # Once full, it half empties before it takes more: one clean gap, not many small ones.
        elif self._put - self._taken > LARGEST_BACKLOG >> self.is_full:
            if not self.is_full:
                self.mark_loss()
            self.is_full = True
            self.overflow += 1
        else:
            self.is_full = False
            self._put += len(topic) + len(payload) + _OVERHEAD
            self._messages.append((topic, payload, retained, time.time_ns()))

    def mark_loss(self) -> None:
        self._put += _OVERHEAD
        self._messages.append(LOSS)

    def take(self) -> list[Message]:
        """The oldest messages, up to a few megabytes."""
        taken, size = [], 0
        for _ in range(len(self._messages)):
            taken.append(message := self._messages.popleft())
            size += len(message[0]) + len(message[1]) + _OVERHEAD
            if size > _BATCH:
                break
        self._taken += size
        return taken
