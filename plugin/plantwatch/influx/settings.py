"""The `influxdb` sink's table."""

from pydantic import Field

from plantwatch.influx.connection import InfluxConnection
from plantwatch.settings import Duration, Settings


class Budget(Settings):
    """How much is written while nothing is wrong."""

    score_interval: Duration | None = None
    """A check that is far from its limit is written once in this time, at its peak; 0 writes every
    step. Default: a minute for each 6,000 checks."""
    tag_points_per_day: int = Field(2_000_000, ge=0)
    """Tag values are sampled evenly to stay within this, apart from the suspects of an alarm.
    0 writes no tag values at all."""


class InfluxSinkSettings(Budget, InfluxConnection):
    """A `[[sinks]]` entry of type `influxdb`."""
