"""InfluxDB 1.x, 2.x and 3.x: the sink, and history from a database."""
