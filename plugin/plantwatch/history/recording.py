"""History in memory, aligned to the plant's period."""

from dataclasses import dataclass
from itertools import pairwise

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.blocks import Block


@dataclass(frozen=True)
class Recording:
    """One or more files, end to end."""

    tags: list[str]
    times: Ints
    """Nanoseconds since 1970: UTC if `zoned`, else wall-clock time as the file gave it."""
    values: Floats
    """Rows by tags. Unknown is NaN; nothing is infinite."""
    starts: Ints
    """The first row of each segment, starting with 0. Files and long gaps begin segments."""
    zoned: bool = False
    files: int = 1
    labels: Bools | None = None
    """Rows that a label column marks as an attack. Only evaluation and reports read them."""
    unlabelled: Bools | None = None
    """Rows whose label is not known. `labels` is False there."""
    continues: bool = False
    """This is a later piece of a streamed file, and its first row follows the piece before."""

    def segments(self) -> list[slice]:
        return [slice(a, b) for a, b in pairwise([*self.starts.tolist(), len(self.times)])]

    def blocks(self) -> list[Block]:
        return [
            Block(self.times[rows], self.values[rows], rows.start > 0 or not self.continues)
            for rows in self.segments()
        ]
