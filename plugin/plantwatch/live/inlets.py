"""Each source on a thread of its own, and their updates merged in order of source time."""

import threading
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Ints
from plantwatch.config import Config
from plantwatch.live.samples import NEVER, Samples, flatten
from plantwatch.live.source import Source, Updates
from plantwatch.live.worker import Worker, describe

MOST_QUEUED = 250_000
"""Values from one source. Beyond this it is not read, and its own queue counts what overflows."""
_UPDATES_COST = 20  # the memory of an empty `Updates`, in values
_PATIENCE = 2.0  # seconds that one source's values wait for another's to catch up


def make_sources(config: Config, tags: Sequence[str]) -> list[Source]:
    return [entry.plugin.load()(entry.settings, config, tags) for entry in config.sources]


def unmapped(sources: Sequence[Source], tags: Sequence[str]) -> list[str]:
    """The tags that no source is set up to deliver."""
    mapped = {column for source in sources for column in source.columns}
    return [tag for column, tag in enumerate(tags) if column not in mapped]


class _Reader(Worker):
    def __init__(self, source: Source, arrived: threading.Event) -> None:
        super().__init__(source.name)
        self.source = source
        self.queued = 0
        self.heard = time.monotonic()
        self.latest = NEVER
        self.held: list[tuple[float, Samples]] = []
        self._arrived = arrived
        self._queue: list[Updates] = []
        self._lock = threading.Lock()

    def run(self) -> None:
        while not self.ending.is_set():
            if self.queued >= MOST_QUEUED:
                self.ending.wait(0.01)
            elif not self.attempt(self._read, 0.1):
                self.back_off()
        if self.source.status.connected:
            self.attempt(self._read, 0.0)
        self.attempt(self.source.close)

    def _read(self, timeout: float) -> None:
        if batch := self.source.read(timeout):
            size = sum(len(updates.times) + _UPDATES_COST for updates in batch)
            with self._lock:
                self._queue += batch
                self.queued += size
            if not self._arrived.is_set():
                self._arrived.set()

    def take(self) -> list[Updates]:
        with self._lock:
            batch, self._queue, self.queued = self._queue, [], 0
        return batch


class Inlets:
    """Every source, as one stream of samples."""

    def __init__(self, sources: Sequence[Source], tags: int, lateness: int) -> None:
        self._arrived = threading.Event()
        self._readers = [_Reader(source, self._arrived) for source in sources]
        self._tags, self._lateness = tags, lateness
        self._malformed = 0
        self._fault = ""

    def start(self) -> None:
        for reader in self._readers:
            reader.start()

    def stop(self, patience: float = 3.0) -> None:
        deadline = time.monotonic() + patience
        for reader in self._readers:
            reader.ending.set()
        for reader in self._readers:
            reader.finish(deadline)

    def take(self, timeout: float, everything: bool = False) -> Samples:
        """What has arrived. One source's backlog is not let past what the others have reached."""
        self._arrived.wait(timeout)
        self._arrived.clear()
        now = time.monotonic()
        for number, reader in enumerate(self._readers):
            if len(samples := self._flatten(reader, number)):
                reader.heard, reader.latest = now, int(samples["time"][-1])
                reader.held.append((now, samples))
        talking = [reader.latest for reader in self._readers if now - reader.heard < _PATIENCE]
        alone = len(self._readers) == 1
        if everything or alone or not talking:
            now = float("inf")
        reached = min(talking, default=0) + self._lateness
        parts = [self._release(reader, now - _PATIENCE, reached) for reader in self._readers]
        if alone:
            return parts[0]
        order = np.argsort(np.concatenate([_progress(part) for part in parts]), kind="stable")
        return np.concatenate(parts)[order]

    def _flatten(self, reader: _Reader, number: int) -> Samples:
        batch = reader.take()
        try:
            return flatten(batch, number, self._tags)
        except Exception as error:  # a plugin's fault must not stop the other sources
            self._malformed += len(batch)
            self._fault = f"{reader.name} gave malformed updates: {describe(error)}"
            return flatten([], number, self._tags)

    @staticmethod
    def _release(reader: _Reader, expired: float, reached: int) -> Samples:
        released, kept = [], []
        for arrived, samples in reader.held:
            cut = len(samples)
            if arrived > expired:
                cut = int(np.searchsorted(_progress(samples), reached, side="right"))
            released.append(samples[:cut])
            if cut < len(samples):
                kept.append((arrived, samples[cut:]))
        reader.held = kept
        if len(released) > 1:
            return np.concatenate(released)
        return released[0] if released else flatten([], 0, 0)

    @property
    def queued(self) -> int:
        return sum(reader.queued for reader in self._readers)

    def connected(self) -> dict[str, bool]:
        up: dict[str, bool] = {}
        for reader in self._readers:
            name = reader.name if reader.name not in up else f"{reader.name} ({len(up) + 1})"
            up[name] = reader.source.status.connected and not reader.problem
        return up

    def rejected(self) -> Counter[str]:
        counts = Counter(malformed=self._malformed)
        for reader in self._readers:
            counts.update(dict(reader.source.status.rejected))
        return counts

    def problems(self) -> list[str]:
        found = [self._fault] if self._fault else []
        for reader in self._readers:
            if problem := reader.problem or reader.source.status.problem:
                found.append(f"{reader.name}: {problem}")
            if reader.queued >= MOST_QUEUED:
                found.append(f"{reader.name}: values arrive faster than they can be scored")
        return found


def _progress(samples: Samples) -> Ints:
    """How far a source had got at each sample. It never falls, and a stray late date is ignored."""
    return np.minimum.accumulate(samples["time"][::-1])[::-1]
