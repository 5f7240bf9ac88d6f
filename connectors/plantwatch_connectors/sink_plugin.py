"""Registers the InfluxDB sink."""

from plantwatch import hookimpl
from plantwatch.influx.settings import InfluxSinkSettings
from plantwatch.plugins import Register


@hookimpl
def register_sinks(register: Register) -> None:
    register("influxdb", "plantwatch_connectors.influxdb.sink:InfluxSink", InfluxSinkSettings)
