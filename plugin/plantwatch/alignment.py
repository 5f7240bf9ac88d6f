"""Irregular updates in, blocks of aligned rows out: for live sources and history alike.

Steps are the multiples of the period since 1970. Step t takes each tag's latest value stamped no
later than t, unless that is older than the tag's `stale`. A step closes once every tag has
reported for it, or source time has passed it by the allowed lateness.

An outage is not held through, since a frozen value breaks its invariants. Unless its `stale` is
set, a tag that has been reporting at every step is unknown as soon as it misses one that others
report in, or misses two.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from plantwatch.arrays import Arrays
from plantwatch.blocks import Block
from plantwatch.config import Config, PlantSettings
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.live.grid import CLOCK, FIRST_CREDIT, LATE, RESTART, Rules, State, align
from plantwatch.live.jumps import Jumps
from plantwatch.live.samples import BELIEVED, NEVER, Samples, flatten
from plantwatch.live.source import Updates

_MOST_OPEN_CELLS = 50_000_000
_BLOCK_CELLS = 1 << 20


def stale_ns(config: Config, tag: str | None = None) -> int:
    """How long a tag's value is held, or by default any tag's."""
    own = config.tags[tag].stale if tag in config.tags else None
    seconds = own or config.plant.stale
    return round(seconds * SECOND) if seconds else 5 * config.plant.period_ns


def lateness_ns(plant: PlantSettings) -> int:
    return 2 * plant.period_ns if plant.lateness is None else round(plant.lateness * SECOND)


def long_gap_ns(config: Config) -> int:
    """A longer silence of every tag is left out and restarts windows; a shorter one gives rows."""
    return max(60 * config.plant.period_ns, stale_ns(config))


class Aligner:
    """Aligns `tags` to the plant's grid.

    `sources` lists the columns that each source delivers; by default one delivers them all. With
    `ordered`, for a sorted file, every timestamp is believed. Otherwise a jump in time is followed
    only once the stream bears it out (see `Jumps`).
    """

    def __init__(
        self,
        config: Config,
        tags: Sequence[str],
        sources: Sequence[Sequence[int]] | None = None,
        *,
        ordered: bool = False,
    ) -> None:
        sources = [range(len(tags))] if sources is None else sources
        period, lateness = config.plant.period_ns, 0 if ordered else lateness_ns(config.plant)
        ring = (lateness // period + 3, len(tags) + len(sources))
        if ring[0] * ring[1] > _MOST_OPEN_CELLS:
            raise PlantwatchError(
                f"{config.path}: plant.lateness: {ring[0]:,} open steps of {len(tags):,} tags are "
                f"more than the limit of {_MOST_OPEN_CELLS:,} values"
            )
        source = np.full(len(tags), -1)
        for number, columns in enumerate(sources):
            source[list(columns)] = number
        self._ordered = ordered
        self._rules = Rules(
            period,
            lateness,
            long_gap_ns(config),
            lateness + period,
            max(300 * SECOND, 10 * period, 2 * lateness),
            np.array([stale_ns(config, tag) for tag in tags], np.int64),
            np.array([bool(config.plant.stale or config.tag(tag).stale) for tag in tags], np.bool_),
            source >= 0,
        )
        self._state = State(
            np.array([0, NEVER, 0, 0, 1]),
            np.full(ring[1], NEVER),
            np.full(ring[1], np.nan),
            np.full(ring, NEVER),
            np.full(ring, np.nan),
            np.full(ring[1], NEVER),
            np.zeros(len(tags), np.bool_),
            source.clip(0),
            np.full(len(sources), NEVER),
            np.full(len(tags), FIRST_CREDIT),
            np.zeros(len(tags), np.bool_),
        )
        self._jumps = Jumps(period, self._rules.ahead, self._rules.long_gap, int(sum(source >= 0)))

    @property
    def rejected(self) -> Counter[str]:
        """Values that came after their step had closed, and values from a bad clock."""
        return Counter(late=int(self._state.cursor[LATE]), clock=self._jumps.rejected)

    def add(
        self, updates: Updates | Sequence[Updates], source: int = 0, now: int | None = None
    ) -> list[Block]:
        """The steps that these updates close. `now`, the wall clock, only helps to judge jumps."""
        batch = [updates] if isinstance(updates, Updates) else updates
        return self.add_samples(flatten(batch, source, len(self._rules.stale)), now)

    def add_samples(self, samples: Samples, now: int | None = None) -> list[Block]:
        cursor = self._state.cursor
        blocks = self._feed(samples)
        while jump := self._jumps.confirmed(int(cursor[CLOCK]), self._state.newest, now):
            if jump.start < cursor[CLOCK]:
                blocks += self._close_all()
                self._forget_after(jump.start)
            blocks += self._feed(jump.samples)
        return blocks

    def finish(self) -> list[Block]:
        """Close the steps that are still open, as at the end of a file."""
        last = self._jumps.last_run(int(self._state.cursor[CLOCK]))
        return self._feed(last) + self._close_all()

    def export_state(self) -> Arrays:
        return {name: array.copy() for name, array in self._state._asdict().items()} | (
            self._jumps.export_state()
        )

    def restore_state(self, arrays: Arrays) -> None:
        """Resume from an aligner of the same tags, sources, period and lateness."""
        for name, array in self._state._asdict().items():
            array[...] = arrays[name]
        self._jumps.restore_state(arrays)

    def _forget_after(self, time: int) -> None:
        """Source time went back. What was heard after `time` must not outrank what comes now."""
        state = self._state
        state.held_value[: len(state.on_change)][~state.on_change] = np.nan
        state.held_time[state.held_time >= time] = time - 1
        state.newest[:] = state.complete[:] = state.cursor[CLOCK] = NEVER
        state.cursor[RESTART] = 1

    def _close_all(self) -> list[Block]:
        started = self._state.cursor[CLOCK] != NEVER
        return self._feed(flatten([], 0, 0), final=True) if started else []

    def _feed(self, samples: Samples, final: bool = False) -> list[Block]:
        period, tags = self._rules.period, len(self._rules.stale)
        if self._ordered:
            samples["flags"] |= BELIEVED
        aside = np.zeros(len(samples), np.int64)
        most = max(1, _BLOCK_CELLS // max(1, tags))
        blocks, done, room = [], 0, min(most, 4 + len(samples) // max(1, tags))
        while done >= 0:
            rows = np.empty((room, tags))
            done, count, first, restart = align(
                samples, done, final, self._rules, self._state, aside, rows
            )
            if count:
                times = np.arange(first, first + count) * period
                kept = rows[:count] if 2 * count > room else rows[:count].copy()
                blocks.append(Block(times, kept, bool(restart)))
            if count == room:
                room = min(most, 4 * room)
        if aside.any():
            self._jumps.hold(samples[aside != 0], aside[aside != 0])
        return blocks
