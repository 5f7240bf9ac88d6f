"""MQTT: the source, and the sink that publishes alarms."""
