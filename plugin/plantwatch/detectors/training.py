"""Normal history, as detectors see it: no labels, and no times."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.detectors.profiling import profile_of
from plantwatch.durations import MONTH
from plantwatch.invariants.equation import Term
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.terms import TermTable
from plantwatch.profile import Profile
from plantwatch.tails import fold_edges

if TYPE_CHECKING:
    from plantwatch.config import Config
    from plantwatch.history.recording import Recording

BLOCK_ROWS = 504  # not a power of two, whose columns would share cache lines
LONG_HISTORY = 200_000  # rows, from which compiled loops take most of the time and threads pay
_STRETCH = 2_000  # rows


@dataclass(frozen=True)
class Training:
    tags: Sequence[str]
    values: Floats
    """Rows by tags: every segment, end to end. Unknown is NaN."""
    starts: Ints
    """The first row of each segment, starting with 0. No window may cross a start."""
    period: float
    """Seconds between rows."""
    invariants: Sequence[Invariant] = ()
    """Those that passed validation."""
    files: int = 1
    roles: Mapping[str, str] = field(default_factory=dict)
    """"sensor" or "actuator", for the tags whose role the config sets."""
    false_alarms: float = 1.0
    """How many false alarms the user allows in a time as long as this history."""

    @classmethod
    def of(cls, config: "Config", recording: "Recording") -> Self:
        roles = {name: tag.role for name, tag in config.tags.items() if tag.role}
        seconds = len(recording.values) * config.plant.period
        # Files that follow on from each other are one stretch of the plant's life.
        apart = (
            recording.times[recording.starts] - recording.times[recording.starts - 1]
            != config.plant.period_ns
        )
        apart[0] = True
        return cls(
            recording.tags,
            recording.values,
            recording.starts[apart],
            config.plant.period,
            files=recording.files,
            roles=roles,
            false_alarms=config.plant.false_alarms_per_month * seconds / MONTH,
        )

    def watching(self, invariants: Sequence[Invariant]) -> Self:
        """The same history with these invariants, keeping what has been measured of it."""
        training = copy(self)
        object.__setattr__(training, "invariants", invariants)
        return training

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.values)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.tags)}

    @cached_property
    def wander(self) -> Floats:
        """By tag: the spread of its fold means against its whole spread. Near 1, it drifts."""
        thinned = [part[:: len(part) // 20_000 + 1] for part in self.fold_values()]
        with np.errstate(all="ignore"):
            means = np.array([np.nansum(part, 0) / (part == part).sum(0) for part in thinned])
            spread = np.sqrt(
                np.nansum((means - self.profile.mean) ** 2, 0) / (means == means).sum(0)
            )
            wander: Floats = np.nan_to_num(spread / self.profile.deviation, posinf=0).clip(0, 1)
        return wander

    def segments(self) -> list[slice]:
        return [slice(a, b) for a, b in pairwise([*self.starts.tolist(), len(self.values)])]

    def fold_edges(self) -> Ints:
        """The rows that bound the contiguous folds, from 0 to the last row's successor."""
        return fold_edges(len(self.values))

    def fold_values(self) -> list[Floats]:
        return [self.values[a:b] for a, b in pairwise(self.fold_edges())]

    def fold_of(self, row: int) -> int:
        return int(np.searchsorted(self.fold_edges()[1:], row, "right"))

    def blocks(self, size: int = BLOCK_ROWS) -> Iterator[tuple[slice, bool]]:
        """Short runs of rows that cross no segment or fold, and whether each starts a segment."""
        starts = set(self.starts.tolist())
        for first, end in pairwise(sorted(starts | set(self.fold_edges().tolist()))):
            for row in range(first, end, size):
                yield slice(row, min(row + size, end)), row in starts

    def evaluate(self, table: TermTable) -> Iterator[tuple[slice, Floats]]:
        """The table's nodes over the whole history, block by block."""
        for rows, restart in self.blocks():
            if restart:
                memory = table.cold_memory()
            yield rows, table.evaluate(self.values[rows], memory)

    def excerpt(self) -> Self:
        """Of a long history, evenly spread stretches that are together not long."""
        if len(self.values) <= 2 * LONG_HISTORY:
            return self
        firsts = np.linspace(0, len(self.values) - _STRETCH, LONG_HISTORY // _STRETCH, dtype=int)
        rows = (firsts[:, None] + np.arange(_STRETCH)).ravel()
        starts = np.flatnonzero(np.isin(rows, [*firsts, *self.starts]))
        return replace(self, values=self.values[rows], starts=starts)

    def thinned(self, most_rows: int) -> Ints:
        """Rows spread over the history, jittered so that they keep step with no cycle in it."""
        count = min(most_rows, len(self.values))
        edges = np.arange(count + 1) * len(self.values) // count
        return np.random.default_rng(0).integers(edges[:-1], edges[1:])

    def sample(self, terms: Sequence[Term], most_rows: int) -> Floats:
        """Terms by rows, in order of time, thinned evenly to at most `most_rows`."""
        kept = self.thinned(most_rows)
        sample = np.empty((len(terms), len(kept)))

        def fill(part: slice) -> None:
            table = TermTable(terms[part], self.tags)
            for rows, nodes in self.evaluate(table):
                first, end = np.searchsorted(kept, (rows.start, rows.stop))
                sample[part, first:end] = nodes[:, kept[first:end] - rows.start][table.index]

        half = len(terms) // 2 if len(self.values) >= LONG_HISTORY else 0
        with ThreadPoolExecutor(1) as beside:
            rest = beside.map(fill, [slice(half)] if half else [])
            fill(slice(half, None))
            list(rest)
        return sample
