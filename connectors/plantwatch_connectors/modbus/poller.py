"""One poll's requests, going round the units and addresses that fail."""

import time
from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Bools
from plantwatch.live.source import SourceStatus
from plantwatch_connectors.modbus.codec import Words
from plantwatch_connectors.modbus.link import Link, Refused, UnitDown
from plantwatch_connectors.modbus.plan import Plan, Read

LONGEST_BACKOFF = 30.0
_SPLITS_PER_POLL = 8
_NAMES_SHOWN = 5


@dataclass
class _Outage:
    read: Read
    cause: str
    wait: float = 0.0
    retry_at: float = 0.0


class Poller:
    """What fails is left out of polls, and tried again between them, ever more rarely."""

    def __init__(self, link: Link, plan: Plan, status: SourceStatus) -> None:
        self._link, self._plan, self._status = link, plan, status
        self._reads = list(plan.reads)
        self._units: dict[int, _Outage] = {}
        self._refused: list[_Outage] = []

    def is_down(self, unit: int) -> bool:
        return unit in self._units

    def all_down(self) -> bool:
        return bool(self._units) and all(read.unit in self._units for read in self._reads)

    async def request(self, read: Read) -> Words | None:
        """The reply; or None, and the read's unit is then taken to be down."""
        try:
            return np.array(await self._link.request(read), np.uint16)
        except UnitDown as error:
            self._units[read.unit] = _Outage(read, str(error))
            self._status.rejected["no reply"] += 1
            return None

    async def poll(self) -> tuple[Words, Bools]:
        """A row of words, and which points were read into it."""
        words, known = np.zeros(self._plan.size, np.uint16), np.zeros(len(self._plan.tags), bool)
        at = splits = 0
        while at < len(self._reads):
            read = self._reads[at]
            try:
                if not self.is_down(read.unit) and (reply := await self.request(read)) is not None:
                    words[read.place : read.place + read.count] = reply
                    known[read.points] = True
            except Refused as error:
                self._status.rejected["refused"] += 1
                if splits < _SPLITS_PER_POLL:
                    splits += 1
                    self._narrow(at, str(error))
                    continue
            at += 1
        return words, known

    def _narrow(self, at: int, cause: str) -> None:
        """Halve a refused read, until only the addresses at fault are left out."""
        read = self._reads[at]
        self._reads[at : at + 1] = halves = self._plan.halves(read)
        if not halves:
            self._refused.append(_Outage(read, cause, 1.0, time.monotonic() + 1.0))

    async def retry(self) -> None:
        """Try one thing that failed, if its time has come. The reply, maybe late, is not used."""
        outages = [*self._units.values(), *self._refused]
        outage = min(outages, key=lambda outage: outage.retry_at, default=None)
        if outage is None or outage.retry_at > time.monotonic():
            return None
        of_unit = self._units.get(outage.read.unit) is outage
        try:
            if of_unit or not self.is_down(outage.read.unit):
                await self._link.request(outage.read)
                return self._recover(outage, of_unit)
        except Refused:
            if of_unit:
                return self._recover(outage, of_unit)
        except UnitDown as error:
            outage.cause = str(error) if of_unit else outage.cause
        outage.wait = min(LONGEST_BACKOFF, max(1.0, 2 * outage.wait))
        outage.retry_at = time.monotonic() + outage.wait
        return None

    def _recover(self, outage: _Outage, of_unit: bool) -> None:
        if of_unit:
            del self._units[outage.read.unit]
        else:  # the device's program has changed, so merged reads may work again
            self._reads, self._refused = list(self._plan.reads), []

    def problems(self) -> list[str]:
        lines = [f"unit {unit}: {outage.cause}" for unit, outage in self._units.items()]
        for outage in self._refused[:_NAMES_SHOWN]:
            tags = ", ".join(self._plan.tags[outage.read.points])
            lines.append(f"{tags}: {outage.cause} ({outage.read})")
        if len(self._refused) > _NAMES_SHOWN:
            lines.append(f"{len(self._refused) - _NAMES_SHOWN} more addresses are refused")
        return lines
