"""What stands in for one source during a replay."""

from typing import Protocol


class Outlet(Protocol):
    async def open(self) -> None:
        """Listen or connect. A failure raises `PlantwatchError`."""

    async def show(self, row: int) -> bool:
        """Deliver a row of the recording, and say whether a new reader took it.

        A new reader gets the next row at once, which tells it that the replay is a fast one.
        """

    async def finish(self) -> None:
        """See the last row on its way."""

    async def close(self) -> None:
        """Also called after `open` has failed."""
