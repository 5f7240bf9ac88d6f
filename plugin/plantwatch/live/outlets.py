"""Each sink on a thread of its own, fed from a bounded queue or from the spool."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence

from plantwatch.config import Config
from plantwatch.live.sink import Health, Layout, Parcel, Refused, Sink, SpooledSink
from plantwatch.live.spool import Spool, pieces
from plantwatch.live.worker import Worker, describe
from plantwatch.results import Results

MOST_QUEUED = 8_000_000
"""Numbers that may wait for a sink with no spool."""
_RESULTS_COST = 500  # the memory of an empty `Results`, in numbers
_LOAD = 1 << 19  # bytes in one delivery
_REMEMBERED = 60.0  # seconds that a passing fault stays in health


def make_sinks(config: Config) -> list[Sink]:
    return [entry.plugin.load()(entry.settings, config) for entry in config.sinks]


class _Outlet(Worker):
    def __init__(self, sink: Sink) -> None:
        super().__init__(sink.name)
        self.lost = 0
        self.wake = threading.Event()
        self._fault = ("", 0.0)

    def note(self, fault: str) -> None:
        self._fault = (fault, time.monotonic() + _REMEMBERED)

    @property
    def problem(self) -> str:
        fault, until = self._fault
        return super().problem or (fault if time.monotonic() < until else "")


class _Queue(_Outlet):
    """For a plain sink. When it cannot keep up, blocks without an alarm are dropped first."""

    def __init__(self, sink: Sink) -> None:
        super().__init__(sink)
        self._sink = sink
        self._items: deque[Layout | Results] = deque()
        self._health: Health | None = None
        self._size = 0
        self._lock = threading.Lock()

    def put(self, item: Layout | Results | Health) -> None:
        with self._lock:
            if isinstance(item, Health):
                self._health = item
            else:
                self._items.append(item)
                self._size += _size(item)
            for alarms_too in (False, True):
                if self._size > MOST_QUEUED:
                    self._shed(alarms_too)
        self.wake.set()

    def _shed(self, alarms_too: bool) -> None:
        *older, newest = self._items
        self._items.clear()
        for item in older:
            over = self._size > 0.9 * MOST_QUEUED
            if over and isinstance(item, Results) and (alarms_too or not item.alarms):
                self._size -= _size(item)
                self.lost += len(item.times)
                self.note("it cannot keep up, so steps are dropped")
            else:
                self._items.append(item)
        self._items.append(newest)

    def run(self) -> None:
        while True:
            self.wake.clear()
            ending = self.ending.is_set()
            with self._lock:
                item = self._items.popleft() if self._items else None
                self._size -= _size(item)
                health, self._health = self._health, None
            if isinstance(item, Layout) and not self.attempt(self._sink.start, item):
                self.note(self.problem)
            if isinstance(item, Results) and not self.attempt(self._sink.write, item):
                self.lost += len(item.times)
                self.note(self.problem)
            if health and not self.attempt(self._sink.health, health):
                self.note(self.problem)
            if item is None:
                if ending:
                    break
                self.wake.wait(0.1)
        self.attempt(self._sink.close)


def _size(item: Layout | Results | None) -> int:
    if not isinstance(item, Results):
        return 0
    scores = sum(part.score.size * (1 + len(part.fields)) for part in item.detectors.values())
    return _RESULTS_COST + item.values.size + scores


class _Courier(_Outlet):
    """For a spooled sink."""

    def __init__(self, sink: SpooledSink, key: str, spool: Spool) -> None:
        super().__init__(sink)
        self.sink, self.key, self._spool = sink, key, spool
        self.abandoned = False

    def run(self) -> None:
        while not self.abandoned:
            self.wake.clear()
            ending = self.ending.is_set()
            if not self._spool.backlog(self.key):
                if ending:
                    break
                self.wake.wait(0.1)
            elif not self.attempt(self._forward):
                if ending:
                    break
                self.back_off()
        problem = self.problem
        self.attempt(self.sink.close)
        self.note(problem)

    def _forward(self) -> None:
        if load := self._spool.take(self.key, _LOAD):
            self.lost += self._deliver(load.payload)
            self._spool.delivered(load)

    def _deliver(self, payload: bytes) -> int:
        """Give the number of points refused, narrowing a refusal down to the points at fault."""
        try:
            self.sink.deliver(payload)
        except Refused as refusal:
            parts = list(pieces(payload, len(payload) // 4))
            if refusal.points is None and payload.count(b"\n") > 1:
                return sum(map(self._deliver, parts if parts[1:] else payload.splitlines(True)))
            self.note(f"it refused points: {refusal}")
            return refusal.points or 1
        return 0


class Outlets:
    """Every sink. What they are given gathers here, and reaches them once it is committed."""

    def __init__(self, sinks: Sequence[Sink], spool: Spool) -> None:
        self._spool = spool
        self._queues = [_Queue(sink) for sink in sinks if not isinstance(sink, SpooledSink)]
        self._couriers: list[_Courier] = []
        self._parcels: list[tuple[str, Parcel]] = []
        self._items: list[Layout | Results | Health] = []
        seen: Counter[str] = Counter()
        for sink in sinks:
            if isinstance(sink, SpooledSink):
                # Not by address: what waited for a mistyped one goes to the corrected one.
                seen[kind := type(sink).__name__] += 1
                self._couriers.append(_Courier(sink, f"{kind} {seen[kind]}", spool))
        self._all = [*self._queues, *self._couriers]
        for outlet in self._all:
            outlet.start()

    def start(self, layout: Layout) -> None:
        self._send(layout, lambda sink: sink.start(layout))

    def write(self, results: Results) -> None:
        self._send(results, lambda sink: sink.encode(results), len(results.times))

    def health(self, health: Health) -> None:
        self._send(health, lambda sink: sink.encode_health(health))

    def flush(self) -> None:
        self._send(None, lambda sink: sink.encode_rest())

    def _send(
        self,
        item: Layout | Results | Health | None,
        encode: Callable[[SpooledSink], list[Parcel] | None],
        steps: int = 0,
    ) -> None:
        if item is not None:
            self._items.append(item)
        for courier in self._couriers:
            try:
                self._parcels += [(courier.key, parcel) for parcel in encode(courier.sink) or ()]
            except Exception as error:  # a plugin's fault must not stop scoring
                courier.lost += steps
                courier.note(describe(error))

    @property
    def waiting(self) -> bool:
        return bool(self._parcels or self._items)

    def commit(self, state: dict[str, bytes], whole: bool) -> bool:
        parcels, self._parcels = self._parcels, []
        saved = self._spool.commit(parcels, state, whole)
        for queue in self._queues:
            for item in self._items:
                queue.put(item)
        self._items.clear()
        for courier in self._couriers:
            courier.wake.set()
        return saved

    @property
    def backlog(self) -> int:
        return sum(self._spool.backlog(courier.key) for courier in self._couriers)

    @property
    def lost(self) -> int:
        return self._spool.lost + sum(outlet.lost for outlet in self._all)

    def problems(self) -> list[str]:
        found = [f"{outlet.name}: {problem}" for outlet in self._all if (problem := outlet.problem)]
        return [*found, self._spool.problem] if self._spool.problem else found

    def drain(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        for outlet in self._all:
            outlet.ending.set()
            outlet.wake.set()
        for outlet in self._all:
            outlet.finish(deadline)
        for courier in self._couriers:
            courier.abandoned = True
