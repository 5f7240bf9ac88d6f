"""A recording as the registers of a virtual PLC."""

import logging
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.config import Config
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError, some_of
from plantwatch.history.recording import Recording
from plantwatch_connectors.modbus.codec import Codec, Words
from plantwatch_connectors.modbus.points import Point
from plantwatch_connectors.modbus.register_map import locate_clock, read_register_map
from plantwatch_connectors.modbus.settings import ModbusSettings

log = logging.getLogger(__name__)
_WORDS_AT_ONCE = 1 << 18
_CLOCK = "the clock"


class Memory:
    """Each table of each unit runs from its first mapped address to its last."""

    def __init__(self, settings: ModbusSettings, config: Config, recording: Recording) -> None:
        mapped = read_register_map(settings, config.path)
        self._columns = [n for n, tag in enumerate(recording.tags) if tag in mapped]
        if not self._columns:
            raise PlantwatchError(f"{config.path}: the recording has no tag of the register map")
        self.tags = len(self._columns)
        self._recording = recording
        named = [(recording.tags[n], mapped.pop(recording.tags[n])) for n in self._columns]
        clock = locate_clock(settings, config.path)
        named += [(_CLOCK, clock)] if clock else []
        _refuse_overlap(named, config)
        self._names, self._points = [name for name, _ in named], [point for _, point in named]
        self._spans: dict[tuple[int, str], tuple[int, int, int]] = {}
        self._size = 0
        self._lay_out([*self._points, *mapped.values()])
        self.units = {unit for unit, _ in self._spans}
        self.clock = clock and self.find(clock.unit, clock.table, clock.address, clock.width)
        places = [self._spans[p.unit, p.table][2] + p.address for p in self._points]
        self._codec = Codec(self._points, places)
        self._first, self._words = 0, np.empty((0, 0), np.uint16)
        self._warned = False
        if clock:
            self._check_clock(clock, config)

    def _lay_out(self, points: list[Point]) -> None:
        for key in dict.fromkeys((point.unit, point.table) for point in points):
            own = [point for point in points if (point.unit, point.table) == key]
            start, end = min(point.address for point in own), max(point.end for point in own)
            self._spans[key] = (start, end, self._size - start)
            self._size += end - start

    def find(self, unit: int, table: str, address: int, count: int) -> slice | None:
        """Where these addresses are in a row of words, if they exist."""
        start, end, shift = self._spans.get((unit, table), (0, 0, 0))
        if address < start or address + count > end:
            return None
        return slice(address + shift, address + shift + count)

    def row(self, row: int) -> Words:
        if not 0 <= row - self._first < len(self._words):
            self._first = row
            rows = slice(row, row + max(1, _WORDS_AT_ONCE // self._size))
            values = self._recording.values[rows, self._columns]
            if self.clock:
                values = np.column_stack([values, _seconds(self._recording.times[rows])])
            self._words = self._codec.encode(values, self._size)
            self._warn_of_changes(values)
        words: Words = self._words[row - self._first]
        return words

    def _warn_of_changes(self, values: Floats) -> None:
        if self._warned:
            return
        served = self._codec.decode(self._words)
        same = np.isclose(served, values, rtol=1e-15, atol=0, equal_nan=True)
        if changed := [self._names[n] for n in np.flatnonzero(~same[:, : self.tags].all(0))]:
            self._warned = True
            log.warning(
                "The registers of %s cannot hold the recording's values exactly, so live scores "
                "may differ from `score`. float64 can; an integer needs `invalid` for unknowns.",
                some_of(changed, 3),
            )

    def _check_clock(self, clock: Point, config: Config) -> None:
        codec, seconds = Codec([clock], [0]), _seconds(self._recording.times)[:, None]
        if not np.allclose(codec.decode(codec.encode(seconds, clock.width)), seconds, 0, 4e-7):
            raise PlantwatchError(
                f"{config.path}: modbus clock: this {clock.type} cannot hold the recording's "
                "times; use float64, or int64 with scale = 0.001"
            )


def _seconds(times: Ints) -> Floats:
    return times // SECOND + times % SECOND / SECOND


def _refuse_overlap(named: list[tuple[str, Point]], config: Config) -> None:
    whole = [(name, point) for name, point in named if point.bit is None]
    whole.sort(key=lambda item: (item[1].unit, item[1].table, item[1].address))
    for (name, a), (other, b) in pairwise(whole):
        if (a.unit, a.table) == (b.unit, b.table) and b.address < a.end:
            raise PlantwatchError(
                f"{config.path}: {name!r} and {other!r} overlap at {a.table} {b.address} on "
                f"the wire; a {a.type} takes {a.width} registers"
            )
