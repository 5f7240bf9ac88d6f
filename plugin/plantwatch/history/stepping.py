"""Ordered batches as steps of the plant's grid, just as the live aligner would give them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from plantwatch.arrays import Ints
from plantwatch.blocks import Block
from plantwatch.config import Config
from plantwatch.history.reader import Batch, Rows
from plantwatch.history.times import format_times
from plantwatch.live.source import Updates

REMEMBERED = 128
"""After this many full rows in a row, nothing earlier bears on what the aligner does."""
_CELLS = 1 << 20
log = logging.getLogger(__name__)


def steps(
    config: Config, tags: Sequence[str], batches: Iterable[Batch], name: str
) -> Iterator[Block]:
    """Blocks, none empty, of batches that are in order and not empty."""
    return filter(len, _steps(config, tags, _reporting_repeats(batches, name)))


def _steps(config: Config, tags: Sequence[str], batches: Iterable[Batch]) -> Iterator[Block]:
    """Full rows that already lie on successive steps pass as they are; the rest are aligned."""
    period = config.plant.period_ns
    aligning: _Aligning | None = None
    # The latest rows that passed. The last of them waits, in case the next has the same time.
    tail = Rows(np.empty(0, np.int64), np.empty((0, len(tags))))
    for batch in batches:
        full = batch if isinstance(batch, Rows) and batch.present is None else None
        if full and aligning is None and _on_steps(np.r_[tail.times[-1:], full.times], period):
            yield Block(tail.times[-1:], tail.values[-1:], len(tail.times) == 1)
            yield Block(full.times[:-1], full.values[:-1], not len(tail.times))
            times = np.concatenate([tail.times, full.times[-REMEMBERED:]])
            values = np.concatenate([tail.values, full.values[-REMEMBERED:]])
            tail = Rows(times[-REMEMBERED:], values[-REMEMBERED:])
            continue
        if aligning is None:
            aligning = _Aligning(config, tags, tail.times[-2] if len(tail.times) > 1 else None)
            yield from aligning.add(tail)
        if full and len(full.times) >= REMEMBERED and _on_steps(full.times, period):
            yield from aligning.add(Rows(full.times[:1], full.values[:1]))
            yield from aligning.finish()
            yield Block(full.times[1:-1], full.values[1:-1])
            aligning, tail = None, Rows(full.times[-REMEMBERED:], full.values[-REMEMBERED:])
        else:
            yield from aligning.add(batch)
    if aligning is None:
        yield Block(tail.times[-1:], tail.values[-1:], len(tail.times) == 1)
    else:
        yield from aligning.finish()


def as_updates(batch: Batch) -> Updates:
    if isinstance(batch, Updates):
        return batch
    present = np.ones(batch.values.shape, bool) if batch.present is None else batch.present
    rows, columns = np.nonzero(present)
    return Updates(batch.times[rows], columns, batch.values[present])


def _on_steps(times: Ints, period: int) -> bool:
    return bool(times[0] % period == 0 and (np.diff(times) == period).all())


def _reporting_repeats(batches: Iterable[Batch], name: str) -> Iterator[Batch]:
    repeats, example, last = 0, "", np.empty(0, np.int64)
    for batch in batches:
        if isinstance(batch, Rows) and batch.present is None:
            times = np.r_[last, batch.times]
            again = times[1:][np.diff(times) == 0]
            if len(again) and not repeats:
                (example,) = format_times(again[:1], False)
            repeats, last = repeats + len(again), times[-1:]
        yield batch
    if repeats:
        log.warning(
            "%s: rows that repeat a time, of which the last is used: %s (first at %s)",
            *(name, f"{repeats:,}", example),
        )


class _Aligning:
    """The live aligner, giving only the steps after the time `done`."""

    def __init__(self, config: Config, tags: Sequence[str], done: int | None) -> None:
        from plantwatch.alignment import Aligner, long_gap_ns  # numba is slow to import

        self._aligner = Aligner(config, tags, ordered=True)
        self._done, self._gap = done, long_gap_ns(config)
        self._span = config.plant.period_ns * max(1, _CELLS // len(tags))
        self._waiting: list[Updates] = []

    def add(self, batch: Batch) -> Iterator[Block]:
        """The updates with the last time wait, or their step could close before more of them."""
        updates = as_updates(batch)
        times = updates.times
        if not len(times):
            return
        last = int(np.searchsorted(times, times[-1]))
        if self._waiting and self._waiting[0].times[0] < times[-1]:
            ready, self._waiting = self._waiting, []
            same = int(np.searchsorted(times, ready[0].times[0], "right"))
            yield from self._new(self._aligner.add([*ready, _part(updates, 0, same)]))
        else:
            same = 0
        # A little at a time, since a few updates can stand for very many steps.
        passed = np.cumsum(np.minimum(np.diff(times[same:last] / 1), self._gap))
        edges = [same, *(same + 1 + np.flatnonzero(np.diff(passed // self._span, prepend=0))), last]
        for first, end in pairwise(edges):
            yield from self._new(self._aligner.add(_part(updates, first, end)))
        self._waiting.append(_part(updates, last, len(times)))

    def finish(self) -> Iterator[Block]:
        return self._new(self._aligner.add(self._waiting) + self._aligner.finish())

    def _new(self, blocks: list[Block]) -> Iterator[Block]:
        for block in blocks:
            old = 0 if self._done is None else np.searchsorted(block.times, self._done, "right")
            yield Block(block.times[old:], block.values[old:], block.restart and not old)


def _part(updates: Updates, first: int, end: int) -> Updates:
    return Updates(updates.times[first:end], updates.columns[first:end], updates.values[first:end])
