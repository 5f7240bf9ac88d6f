"""Aligned rows, the form in which values travel from a source or a file to the detectors."""

from dataclasses import dataclass

from plantwatch.arrays import Floats, Ints


@dataclass(frozen=True)
class Block:
    """Consecutive steps of the plant's grid, with none left out."""

    times: Ints
    """Nanoseconds since 1970: UTC, or wall-clock time for a recording with no zone."""
    values: Floats
    """Rows by tags. Unknown is NaN; nothing is infinite."""
    restart: bool = False
    """This block follows a long gap or starts a file, so windows start again."""

    def __len__(self) -> int:
        return len(self.times)
