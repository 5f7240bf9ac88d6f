#!/bin/sh
# InfluxDB 2 has one retention for a whole bucket. That keeps the alarms; this removes the rest.
set -eu
keep() {
    influx delete --bucket plant --predicate "_measurement=\"$1\"" \
        --start 1970-01-01T00:00:00Z --stop "$(date -u -d "$2 days ago" +%Y-%m-%dT%H:%M:%SZ)"
}
keep plantwatch_tag 30
keep plantwatch_score 90
keep plantwatch_health 90
keep plantwatch_active 90
keep plantwatch_plant 400
keep plantwatch_check 400
keep plantwatch_check_tag 400
