"""A line in the watcher's log when an alarm opens, and another when it ends."""

import logging
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from plantwatch.config import Config
from plantwatch.durations import SECOND, rough_duration
from plantwatch.live.printable import printable
from plantwatch.live.sink import Layout, Sink
from plantwatch.results import Alarm, Results

log = logging.getLogger(__name__)


class AlarmLog(Sink):
    name = "log"

    def __init__(self, settings: Any, config: Config) -> None:
        self._zone = ZoneInfo(config.plant.timezone) if config.plant.timezone else UTC
        self._open: dict[int, Alarm] = {}

    def start(self, layout: Layout) -> None:
        self._layout = layout

    def write(self, results: Results) -> None:
        for alarm in results.alarms:
            suspects = f"suspects: {', '.join(alarm.suspects) or 'none'}"
            # A block with no rows only ends alarms, which may be an earlier run's.
            if self._open.pop(alarm.start, None) is None and len(results.times):
                word = "SHADOW ALARM" if self._layout.shadow else "ALARM"
                text = f"{word} ({alarm.kind}); {suspects}. {alarm.explanation}"
                self._say(alarm.start, text, "red")
            if alarm.open:
                self._open[alarm.start] = alarm
            else:
                length = rough_duration((alarm.last - alarm.start) / SECOND)
                text = f"alarm ended after {length}; peak score {alarm.peak:.3g}; {suspects}"
                self._say(alarm.last, text)

    def _clock(self, moment: int) -> str:
        return f"{datetime.fromtimestamp(moment // SECOND, self._zone):%Y-%m-%d %H:%M:%S %Z}"

    def _say(self, moment: int, text: str, style: str = "") -> None:
        self._print(printable(f"{self._clock(moment)}  {text}"), style)

    def _print(self, line: str, style: str) -> None:
        log.info("%s", line)
