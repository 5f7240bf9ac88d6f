"""The `influxdb` sink's table."""

import math

from pydantic import Field

from plantwatch.durations import SECOND
from plantwatch.influx.connection import InfluxConnection
from plantwatch.influx.schema import HEARTBEAT
from plantwatch.settings import Duration, Settings

_DAY = 86400 * SECOND


class Budget(Settings):
    """How much is written while nothing is wrong."""

    score_interval: Duration | None = None
    """A check that is far from its limit is written once in this time, at its peak; 0 writes every
    step. Default: a minute for each 6,000 checks."""
    tag_points_per_day: int = Field(2_000_000, ge=0)
    """Tag values are sampled evenly to stay within this, apart from the suspects of an alarm.
    0 writes no tag values at all."""

    def interval(self, period: int, checks: int) -> int:
        """Nanoseconds between the points of a quiet check."""
        seconds = self.score_interval
        seconds = 60 * math.ceil(checks / 6000) if seconds is None else seconds
        return max(period, round(seconds * SECOND))

    def stride(self, period: int, tags: int) -> int:
        """Steps between the points of a tag, or 0 if none is written."""
        budget = self.tag_points_per_day
        return budget and math.ceil(tags * _DAY / period / budget)

    def load(self, period: int, tags: int, checks: int) -> tuple[int, int]:
        """Series of numbers, and points a day, while no check is near its limit."""
        stride = self.stride(period, tags)
        tags = tags if stride else 0
        points = _DAY / period * (1 + tags / (stride or 1)) + _DAY / SECOND / HEARTBEAT
        return 4 + tags + checks, round(points + checks * _DAY / self.interval(period, checks))


class InfluxSinkSettings(Budget, InfluxConnection):
    """A `[[sinks]]` entry of type `influxdb`."""
