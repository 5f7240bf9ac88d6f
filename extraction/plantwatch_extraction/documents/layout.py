"""Finding the tables, figures and paragraphs among a PDF page's words and shapes."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from plantwatch_extraction.documents.document import Row, row_of

# Lengths are in points.
_RULE = 2.5  # the thickest line of a table
_TOUCHING = 6.0
_SMALLEST_FIGURE = 40.0


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def holds(self, other: "Box") -> bool:
        x, y = other.centre
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def touches(self, other: "Box") -> bool:
        across = max(self.left, other.left) - min(self.right, other.right)
        down = max(self.bottom, other.bottom) - min(self.top, other.top)
        return max(across, down) <= _TOUCHING

    def join(self, other: "Box") -> "Box":
        return Box(
            min(self.left, other.left),
            min(self.bottom, other.bottom),
            max(self.right, other.right),
            max(self.top, other.top),
        )


class Word(NamedTuple):
    text: str
    box: Box


@dataclass
class Region:
    """Shapes that touch, and the words among them."""

    box: Box
    shapes: list[Box]
    pictured: bool
    """Whether it holds an image or an embedded drawing."""
    words: list[Word] = field(default_factory=list)

    def rows(self) -> list[Row]:
        """The rows of a ruled table; none if the shapes are not mostly a grid."""
        across = [s for s in self.shapes if s.height <= _RULE < s.width]
        upright = [s for s in self.shapes if s.width <= _RULE < s.height]
        ys = _places([s.centre[1] for s in across])
        xs = _places([s.centre[0] for s in upright])
        ruled = sum(s.width for s in across) / max(len(ys) * self.box.width, 1)
        if self.pictured or len(ys) < 3 or len(xs) < 3 or ruled < 0.5:
            return []
        by_row = defaultdict(list)
        for word in self.words:
            by_row[bisect(ys, word.box.centre[1])].append(word)
        rows = []
        for _, words in sorted(by_row.items(), reverse=True):
            cells: list[list[str]] = [[] for _ in range(len(xs) + 1)]
            for word in words:
                cells[bisect(xs, word.box.centre[0])].append(word.text)
            rows.append(Row(tuple(map(" ".join, cells)), text_of(words)))
        return rows

    def is_figure(self) -> bool:
        """A shaded paragraph or a rule under a heading is none."""
        large = min(self.box.width, self.box.height) >= _SMALLEST_FIGURE
        drawn = len(self.shapes) >= 5 and len(self.words) < 6 * len(self.shapes)
        return large and (self.pictured or drawn)


def text_of(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def _places(positions: list[float]) -> list[float]:
    ordered = sorted(positions)
    return ordered[:1] + [b for a, b in pairwise(ordered) if b - a > _RULE]


def find_regions(shapes: Sequence[tuple[Box, bool]]) -> list[Region]:
    """Group shapes, each with whether it is a picture, into regions that do not touch."""
    closed: list[Region] = []
    regions: list[Region] = []
    for box, pictured in sorted(shapes, key=lambda shape: -shape[0].top):
        new = Region(box, [box], pictured)
        while near := [region for region in regions if region.box.touches(new.box)]:
            regions = [region for region in regions if all(region is not n for n in near)]
            new, *rest = sorted([new, *near], key=lambda region: -len(region.shapes))
            for other in rest:
                new.box = new.box.join(other.box)
                new.shapes += other.shapes
                new.pictured |= other.pictured
        regions.append(new)
        closed += [region for region in regions if region.box.bottom > box.top + _TOUCHING]
        regions = [region for region in regions if region.box.bottom <= box.top + _TOUCHING]
    return closed + regions


@dataclass
class Line:
    words: list[Word]
    box: Box

    def cells(self) -> list[str]:
        """The line, split where words stand far apart."""
        cells = [[self.words[0]]]
        for before, word in pairwise(self.words):
            if word.box.left - before.box.right > 0.9 * word.box.height:
                cells.append([])
            cells[-1].append(word)
        return [text_of(cell) for cell in cells]


def find_blocks(words: Sequence[Word]) -> Iterator[tuple[Box, str | list[Row]]]:
    """Paragraphs, and tables that have no rules, from words in reading order."""
    lines: list[Line] = []
    for word in words:
        if lines and lines[-1].box.bottom <= word.box.centre[1] <= lines[-1].box.top:
            lines[-1].words.append(word)
            lines[-1].box = lines[-1].box.join(word.box)
        else:
            lines.append(Line([word], word.box))
    prose: list[Line] = []
    for spaced, group in groupby(lines, lambda line: len(line.cells()) > 1):
        run = list(group)
        if spaced and len(run) > 1:
            yield from _paragraphs(prose)
            prose = []
            yield run[0].box, [row_of(line.cells()) for line in run]
        else:
            prose += run
    yield from _paragraphs(prose)


def _paragraphs(lines: list[Line]) -> Iterator[tuple[Box, str]]:
    """A paragraph ends at a wide gap, a jump upwards, or a line that stops well short."""
    words: list[Word] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        words += line.words
        if following:
            gap, size = line.box.bottom - following.box.top, following.words[0].box.height
            room = following.box.right - line.box.right - following.words[0].box.width
            if -size < gap < 0.8 * size and room < 4 * size:
                continue
        yield words[0].box, text_of(words)
        words = []
