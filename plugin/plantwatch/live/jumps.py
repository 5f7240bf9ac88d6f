"""Telling a real gap in source time from a bad clock.

Samples stamped far from source time wait here. They are followed, with none lost, once they have
gone on for a few steps while the old time has not. They are rejected once it has.
"""

from typing import NamedTuple

import numpy as np

from plantwatch.arrays import Arrays, Bools, Ints
from plantwatch.durations import SECOND
from plantwatch.live.samples import BELIEVED, NEVER, SAMPLE, Samples

_DAY = 86400 * SECOND
_YEAR_1980 = 3652 * _DAY
_MOST_RUNS = 16


class Jump(NamedTuple):
    start: int
    samples: Samples


class Jumps:
    def __init__(self, period: int, near: int, long_gap: int, tags: int) -> None:
        self.rejected = 0
        self._period, self._near, self._long_gap, self._tags = period, near, long_gap, tags
        self._patience = max(3, min(30, 600 * SECOND // period))
        self._samples: Samples = np.empty(0, SAMPLE)
        self._clocks: Ints = np.empty(0, np.int64)
        self._left = NEVER  # source time before the last jump ahead

    def hold(self, samples: Samples, clocks: Ints) -> None:
        """Keep samples, each with source time as it stood when the sample came."""
        self._samples = np.concatenate([self._samples, samples])
        self._clocks = np.concatenate([self._clocks, clocks])

    def confirmed(self, clock: int, newest: Ints, now: int | None) -> Jump | None:
        """A run of held samples to follow. `newest` is each column's latest believed time."""
        if not len(self._samples):
            return None
        lost = (self._clocks < clock - self._long_gap) & (self._clocks > NEVER + 1)
        for run in self._runs():
            times = self._samples["time"][run]
            tags = len(np.unique(self._samples["column"][run]))
            if 2 * np.count_nonzero(newest > self._clocks[run].min()) >= tags:
                lost[run] = True
            elif self._borne_out(times, tags, clock, now):
                return self._follow(run, clock)
        lost[: -max(4096, 2 * self._patience * self._tags)] = True
        self.rejected += int(lost.sum())
        self._keep(~lost)
        return None

    def last_run(self, clock: int) -> Samples:
        """For a stream that ends: what is held within a short gap, or else before any start."""
        times = self._samples["time"]
        near = (times > clock) & (times <= clock + self._long_gap)
        if clock == NEVER and len(times):
            near[max(self._runs(), key=len)] = True
        samples = self._samples[near]
        samples["flags"] |= BELIEVED
        self.rejected += len(times) - len(samples)
        self._keep(np.zeros(len(times), np.bool_))
        return samples

    def export_state(self) -> Arrays:
        counts = np.array([self._left, self.rejected])
        return {"jump_samples": self._samples, "jump_clocks": self._clocks.copy(), "jumps": counts}

    def restore_state(self, arrays: Arrays) -> None:
        self._samples, self._clocks = arrays["jump_samples"], arrays["jump_clocks"].copy()
        self._left, self.rejected = arrays["jumps"].tolist()

    def _follow(self, run: Ints, clock: int) -> Jump:
        """Believe each sample that a later one bears out. The rest will be judged again."""
        times = self._samples["time"][run]
        start = int(times.min())
        earliest_to_come = np.minimum.accumulate(times[::-1])[::-1]
        in_order = times <= earliest_to_come + self._near
        believed = (in_order & (times < times.max() - self._near)) | (times <= start + self._near)
        self._samples["flags"][run[believed]] |= BELIEVED
        if not 0 <= start - clock <= self._long_gap:
            self._left = clock if start > clock else NEVER
        jump = Jump(start, self._samples[run[0] :])
        self.rejected += int(run[0])
        self._keep(np.zeros(len(self._samples), np.bool_))
        return jump

    def _keep(self, kept: Bools) -> None:
        self._samples, self._clocks = self._samples[kept], self._clocks[kept]

    def _runs(self) -> list[Ints]:
        """The largest groups of held samples that no long gap divides, by order of arrival."""
        order = np.argsort(self._samples["time"], kind="stable")
        times = self._samples["time"][order]
        runs = np.split(order, np.flatnonzero(times[1:] > times[:-1] + self._long_gap) + 1)
        return sorted(map(np.sort, sorted(runs, key=len)[-_MOST_RUNS:]), key=lambda run: run[0])

    def _borne_out(self, times: Ints, tags: int, clock: int, now: int | None) -> bool:
        start, end = int(times.min()), int(times.max())
        forward = start > clock or (self._left != NEVER and start > self._left)
        if forward and now is not None and abs(end - now) <= self._near and 2 * tags > self._tags:
            return True
        steps = len(np.unique(-(-times // self._period)))
        if not forward or (now is not None and not _YEAR_1980 < start < now + _DAY):
            return steps >= self._patience
        return steps >= (2 if clock == NEVER or 0 < start - clock <= self._long_gap else 3)
