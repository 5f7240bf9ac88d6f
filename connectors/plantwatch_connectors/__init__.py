"""MQTT, Modbus/TCP and InfluxDB for plantwatch."""
