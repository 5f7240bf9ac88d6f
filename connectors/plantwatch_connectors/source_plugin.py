"""Registers the Modbus/TCP and MQTT sources."""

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
