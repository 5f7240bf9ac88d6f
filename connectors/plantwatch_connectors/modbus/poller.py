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
    probes: list[Read]
    """Reads to try in turn. An answer ends the outage."""
    cause: str
    tries: int = 0
    retry_at: float = 0.0

    def postpone(self) -> None:
        self.retry_at = time.monotonic() + min(LONGEST_BACKOFF, 2 ** min(self.tries, 10))
        self.tries += 1


class Poller:
    """What fails is left out of polls, and tried again between them, ever more rarely."""

    def __init__(self, link: Link, plan: Plan, status: SourceStatus) -> None:
        self._link, self._plan, self._status = link, plan, status
        self._reads = list(plan.reads)
        self._units: dict[int, _Outage] = {}
        self._refused: list[_Outage] = []
        self._unanswered: dict[int, Read] = {}

    def request(self, read: Read) -> Words | None:
        """The reply; or None if the read's unit is down, or is found to be."""
        if read.unit in self._units:
            return None
        try:
            return self._link.request(read)
        except UnitDown as error:
            self._units[read.unit] = _Outage([read], str(error))
            self._status.rejected["no reply"] += 1
            return None

    def poll(self) -> tuple[Words, Bools]:
        """A row of words, and which points were read into it."""
        words, known = np.zeros(self._plan.size, np.uint16), np.zeros(len(self._plan.tags), bool)
        at = splits = 0
        while at < len(self._reads):
            read, at = self._reads[at], at + 1
            if read.unit in self._units:
                continue
            try:
                reply = self.request(read)
            except Refused as error:
                self._status.rejected["refused"] += 1
                if splits < _SPLITS_PER_POLL:
                    splits, at = splits + 1, at - 1
                    self._narrow(at, str(error))
                continue
            again = self._unanswered.get(read.unit) is read
            if reply is not None:
                words[read.place : read.place + read.count] = reply
                known[read.points] = True
                if again:
                    del self._unanswered[read.unit]
                continue
            self._units[read.unit].probes = self._plan.ends(read.unit)
            self._unanswered[read.unit] = read
            if again:  # the unit has answered since, so it meets a bad address with silence
                at -= 1
                self._narrow(at, self._units[read.unit].cause)
        return words, known

    def _narrow(self, at: int, cause: str) -> None:
        """Halve a refused read, until only the addresses at fault are left out."""
        read = self._reads[at]
        self._reads[at : at + 1] = halves = self._plan.halves(read)
        if not halves:
            self._refused.append(_Outage([read], cause))
            self._refused[-1].postpone()

    def retry(self) -> None:
        """Try one thing that failed, if its time has come. The reply, maybe late, is not used."""
        outages = [*self._units.values()]
        outages += [outage for outage in self._refused if outage.probes[0].unit not in self._units]
        outage = min(outages, key=lambda outage: outage.retry_at, default=None)
        if outage is None or outage.retry_at > time.monotonic():
            return
        read = outage.probes[outage.tries % len(outage.probes)]
        try:
            self._link.request(read)
        except (Refused, UnitDown) as error:
            if isinstance(error, UnitDown) or read.unit not in self._units:
                outage.postpone()
                return
        if self._units.pop(read.unit, None) is None:
            # An address has become legal. The device's program changed, so merge reads afresh.
            self._reads, self._refused = list(self._plan.reads), []

    def problems(self) -> list[str]:
        lines = [f"unit {unit}: {outage.cause}" for unit, outage in self._units.items()]
        for outage in self._refused[:_NAMES_SHOWN]:
            read = outage.probes[0]
            lines.append(f"{', '.join(self._plan.tags[read.points])}: {outage.cause} ({read})")
        if len(self._refused) > _NAMES_SHOWN:
            lines.append(f"and {len(self._refused) - _NAMES_SHOWN} more refused")
        return lines
