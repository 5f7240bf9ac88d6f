"""Which requests a poll makes."""

from collections.abc import Sequence
from dataclasses import dataclass

from plantwatch_connectors.modbus.points import BIT_TABLES, FUNCTIONS, Point


@dataclass(frozen=True)
class Read:
    """One request."""

    unit: int
    table: str
    address: int
    count: int
    points: slice
    """The points that it covers, in the plan's order."""
    place: int
    """Where its reply goes in a poll's row of words."""

    def __str__(self) -> str:
        return (
            f"unit {self.unit}, function {FUNCTIONS[self.table]}, {self.table} "
            f"{self.address} to {self.address + self.count - 1}"
        )


class Plan:
    """Neighbouring points merged into few reads. No value is ever split between two."""

    def __init__(self, points: dict[str, Point], largest_read: int, largest_gap: int) -> None:
        self.tags = sorted(
            points, key=lambda tag: (points[tag].unit, points[tag].table, points[tag].address)
        )
        self.points = [points[tag] for tag in self.tags]
        self.places: list[int] = []
        """Each point's first word in a poll's row."""
        self.size = 0
        """The words in that row."""
        self.reads: list[Read] = []
        for run in _runs(self.points, largest_read, largest_gap):
            first = self.points[run.start].address
            self.places += [self.size + point.address - first for point in self.points[run]]
            self.reads.append(self._read(run))
            self.size += self.reads[-1].count

    def halves(self, read: Read) -> list[Read]:
        """Two reads for the same points, parted at a gap if there is one; none for one address."""
        start, stop, points = read.points.start, read.points.stop, self.points
        cuts = [n for n in range(start + 1, stop) if points[n].address != points[n - 1].address]
        if not cuts:
            return []
        middle = (start + stop) / 2
        cut = max(cuts, key=lambda n: (points[n].address > points[n - 1].end, -abs(n - middle)))
        return [self._read(slice(start, cut)), self._read(slice(cut, stop))]

    def ends(self, unit: int) -> list[Read]:
        """The smallest reads of a unit's first point and of its last."""
        own = [read.points for read in self.reads if read.unit == unit]
        return [self._read(slice(n, n + 1)) for n in (own[0].start, own[-1].stop - 1)]

    def _read(self, run: slice) -> Read:
        first = self.points[run.start]
        count = max(point.end for point in self.points[run]) - first.address
        return Read(first.unit, first.table, first.address, count, run, self.places[run.start])


def _runs(points: Sequence[Point], largest_read: int, largest_gap: int) -> list[slice]:
    runs: list[slice] = []
    end = 0
    for number, point in enumerate(points):
        per_register = 16 if point.table in BIT_TABLES else 1
        first = points[runs[-1].start] if runs else None
        if (
            first is not None
            and (first.unit, first.table) == (point.unit, point.table)
            and point.address - end <= largest_gap * per_register
            and point.end - first.address <= largest_read * per_register
        ):
            runs[-1], end = slice(runs[-1].start, number + 1), max(end, point.end)
        else:
            runs.append(slice(number, number + 1))
            end = point.end
    return runs
