"""The watcher's account of itself: whether it can see the plant, and what is wrong."""

import logging
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np

from plantwatch.alignment import lateness_ns, stale_ns
from plantwatch.config import Config
from plantwatch.durations import SECOND
from plantwatch.live.checkpoint import Position
from plantwatch.live.printable import printable
from plantwatch.results import Results

_LEAST_SILENCE = 5 * SECOND
_REMEMBERED = 60.0  # seconds that a rising count stays a problem, and between repeats of a warning
_RISING = {
    "clock": "values stamped far from the stream's time are rejected; check the devices' clocks",
    "late": "values arrive after their step has closed; check the clocks, or raise plant.lateness",
    "overflow": "values are dropped because they arrive faster than they can be scored",
    "lost": "points are being lost",
}
log = logging.getLogger(__name__)


class Vigil:
    def __init__(self, config: Config, position: Position) -> None:
        self.position = position
        self.steps = self.blind_steps = self.alarms = 0
        self._period = config.plant.period_ns
        overdue = 2 * self._period + lateness_ns(config.plant)
        # A long `stale` for slow tags must not keep a dead feed green.
        self._longest = max(min(stale_ns(config), 10 * self._period), overdue, _LEAST_SILENCE)
        self._began = time.time_ns()
        self._scored = position.scored_at is not None
        self._stale: list[int] = []
        self._counts: Counter[str] = Counter()
        self._rose: dict[str, float] = {}
        self._logged: dict[str, float] = {}

    def see(self, results: Results) -> None:
        position = self.position
        known = {alarm.start for alarm in position.alarms}
        self.alarms += sum(alarm.start not in known for alarm in results.alarms)
        position.alarms = [alarm for alarm in results.alarms if alarm.open]
        if not len(results.times):
            return
        if position.last_step is not None:
            left_out = (int(results.times[0]) - position.last_step) // self._period - 1
            self.blind_steps += max(0, left_out)
        blind = np.isnan(results.score)
        self.steps += len(blind)
        self.blind_steps += int(blind.sum())
        self._scored = not blind[-1]
        self._stale = np.flatnonzero(np.isnan(results.values[-1])).tolist()
        position.last_step = int(results.times[-1])
        if not blind.all():
            position.scored_at = time.time_ns()

    def silence(self, now: int) -> float:
        return max(0, now - (self.position.scored_at or self._began)) / SECOND

    def state(self, now: int, sources: Mapping[str, bool]) -> Literal["normal", "alarm", "blind"]:
        if not self._scored or self._silent(now) or not any(sources.values()):
            return "blind"
        return "alarm" if self.position.alarms else "normal"

    def stale(self, now: int, tags: Sequence[str], shelved: Collection[str]) -> list[str]:
        """The unknown tags. One that is shelved is known to be out of service, so is left out."""
        columns = range(len(tags)) if self._silent(now) else self._stale
        return [tags[n] for n in columns if n < len(tags) and tags[n] not in shelved]

    def _silent(self, now: int) -> bool:
        return self.silence(now) * SECOND > self._longest

    def rising(self, counts: Mapping[str, int]) -> list[str]:
        """A problem for each count of lost input or output that has risen lately."""
        now = time.monotonic()
        for cause in _RISING:
            if counts.get(cause, 0) > self._counts[cause]:
                self._rose[cause] = now
            self._counts[cause] = counts.get(cause, 0)
        return [_RISING[cause] for cause, at in self._rose.items() if now - at < _REMEMBERED]

    def announce(self, problems: Sequence[str]) -> None:
        """Warn of each problem when it appears, but not as it flickers or its figures change."""
        now = time.monotonic()
        self._logged = {key: at for key, at in self._logged.items() if now - at < _REMEMBERED}
        for problem in problems:
            if (key := re.sub(r"(?<= )[\d,.]+(?= |$)", "", problem)) not in self._logged:
                log.warning("%s", printable(problem))
            self._logged[key] = now
