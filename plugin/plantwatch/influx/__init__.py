"""What the InfluxDB sink, the InfluxDB history reader and the dashboards share."""
