"""Ordered batches as steps of the plant's grid, just as the live aligner would give them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from plantwatch.blocks import Block
from plantwatch.config import Config
from plantwatch.history.reader import Batch, Rows
from plantwatch.history.times import format_times
from plantwatch.live.source import Updates

_CELLS = 1 << 20
log = logging.getLogger(__name__)


def steps(
    config: Config, tags: Sequence[str], batches: Iterable[Batch], name: str
) -> Iterator[Block]:
    """Full rows that already lie on successive steps pass as they are; the rest are aligned.

    Such a row settles every tag, so alignment can stop at one and start afresh from another.
    """
    period = config.plant.period_ns
    aligning: _Aligning | None = None
    held: Rows | None = None  # the last row waits, in case the next has the same time
    started, repeats, example, last = False, 0, "", np.empty(0, np.int64)
    for batch in batches:
        times = batch.times
        if isinstance(batch, Rows) and batch.present is None:
            again = np.flatnonzero(np.diff(np.r_[last, times]) == 0)
            if len(again) and not repeats:
                (example,) = format_times(times[again[:1]], False)
            repeats, last = repeats + len(again), times[-1:]
            regular = len(times) > 2 and times[0] % period == 0 and (np.diff(times) == period).all()
        else:
            regular = False
        follows = (
            regular and aligning is None and (held is None or held.times[0] + period == times[0])
        )
        if not follows and aligning is None:
            aligning = _Aligning(config, tags, started)
            if held is not None:
                yield from aligning.add(held)
            held = None
        if isinstance(batch, Rows) and regular:
            first = 0
            if aligning is not None:
                yield from aligning.add(Rows(times[:1], batch.values[:1]))
                yield from aligning.finish()
                aligning, first, started = None, 1, True
            elif held is not None:
                yield Block(held.times, held.values)
            yield Block(times[first:-1], batch.values[first:-1], not started)
            held, started = Rows(times[-1:], batch.values[-1:]), True
        elif aligning is not None:
            yield from aligning.add(batch)
    if aligning is not None:
        yield from aligning.finish()
    elif held is not None:
        yield Block(held.times, held.values)
    if repeats:
        log.warning(
            "%s: rows that repeat a time, of which the last is used: %s (first at %s)",
            *(name, f"{repeats:,}", example),
        )


def as_updates(batch: Batch) -> Updates:
    if isinstance(batch, Updates):
        return batch
    present = np.ones(batch.values.shape, bool) if batch.present is None else batch.present
    rows, columns = np.nonzero(present)
    return Updates(batch.times[rows], columns, batch.values[present])


class _Aligning:
    def __init__(self, config: Config, tags: Sequence[str], continues: bool) -> None:
        from plantwatch.alignment import Aligner, long_gap_ns  # numba is slow to import

        self._aligner = Aligner(config, tags, ordered=True)
        self._continues, self._gap = continues, long_gap_ns(config)
        self._span = config.plant.period_ns * max(1, _CELLS // len(tags))

    def add(self, batch: Batch) -> Iterator[Block]:
        """Feed a little at a time, since a few updates can stand for very many steps."""
        updates = as_updates(batch)
        times = updates.times
        passed = np.cumsum(np.minimum(np.diff(times / 1, prepend=times[:1]), self._gap))
        edges = [0, *(np.flatnonzero(np.diff(passed // self._span)) + 1).tolist(), len(times)]
        for rows in map(slice, edges, edges[1:]):
            part = Updates(times[rows], updates.columns[rows], updates.values[rows])
            yield from self._marked(self._aligner.add(part))

    def finish(self) -> Iterator[Block]:
        return self._marked(self._aligner.finish())

    def _marked(self, blocks: list[Block]) -> Iterator[Block]:
        for block in blocks:
            yield replace(block, restart=False) if self._continues else block
            self._continues = False
