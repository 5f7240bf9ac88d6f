"""Registers history from InfluxDB, and alarms over MQTT."""

from plantwatch import hookimpl
from plantwatch.plugins import Register
from plantwatch_connectors.mqtt.alarm_settings import AlarmSinkSettings


@hookimpl
def register_history_readers(register: Register) -> None:
    register("influxdb:", "plantwatch_connectors.influxdb.history:InfluxHistory")


@hookimpl
def register_sinks(register: Register) -> None:
    register("mqtt", "plantwatch_connectors.mqtt.alarm_sink:AlarmSink", AlarmSinkSettings)
