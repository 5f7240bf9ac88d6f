"""Registers the sources, the sinks, and history from InfluxDB."""

from typing import TYPE_CHECKING

from plantwatch import hookimpl

if TYPE_CHECKING:
    from plantwatch.plugins import Register


@hookimpl
def register_sources(register: "Register") -> None:
    from plantwatch_connectors.modbus.settings import ModbusSettings
    from plantwatch_connectors.mqtt.settings import MqttSettings

    register("modbus", "plantwatch_connectors.modbus.source:ModbusSource", ModbusSettings)
    register("mqtt", "plantwatch_connectors.mqtt.source:MqttSource", MqttSettings)


@hookimpl
def register_sinks(register: "Register") -> None:
    from plantwatch.influx.settings import InfluxSinkSettings
    from plantwatch_connectors.mqtt.alarm_settings import AlarmSinkSettings

    register("influxdb", "plantwatch_connectors.influxdb.sink:InfluxSink", InfluxSinkSettings)
    register("mqtt", "plantwatch_connectors.mqtt.alarm_sink:AlarmSink", AlarmSinkSettings)


@hookimpl
def register_history_readers(register: "Register") -> None:
    register("influxdb:", "plantwatch_connectors.influxdb.history:InfluxHistory")
