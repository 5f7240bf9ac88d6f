"""InfluxQL as Grafana sends it. InfluxDB 1.x, 2.x and 3.x all answer it."""

from dataclasses import dataclass
from typing import Any

from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

from plantwatch.influx.quoting import quote_identifier
from plantwatch.influx.schema import Measurement

RANGE = "$timeFilter"
DESCRIBED = "time > now() - 365d"
"""Checks are described daily by the wall clock, whichever dates a dashboard shows."""


def chosen(tag: str, variable: str | None = None) -> str:
    """Matches a dashboard variable. Only the `regex` format escapes every character of a name.

    >>> chosen("plant")
    '"plant" =~ /^${plant:regex}$/'
    """
    return f'"{tag}" =~ /^${{{variable or tag}:regex}}$/'


@dataclass(frozen=True)
class Query(Dataquery, Builder[Dataquery]):
    """A target, for which the SDK has no builder."""

    datasource: DataSourceRef
    text: str
    alias: str | None = None
    """What each series is called. Without it, the result is one table."""
    ref: str = "A"

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, Any]:
        return {
            "refId": self.ref,
            "datasource": self.datasource.to_json(),
            "query": self.text,
            "rawQuery": True,
            "resultFormat": "time_series" if self.alias else "table",
        } | ({"alias": self.alias} if self.alias else {})


@dataclass(frozen=True)
class Database:
    """Where the watcher's points are, as Grafana knows it."""

    uid: str
    retention_policy: str | None = None

    @property
    def datasource(self) -> DataSourceRef:
        return DataSourceRef("influxdb", self.uid)

    def source(self, measurement: Measurement) -> str:
        parts = filter(None, [self.retention_policy, measurement.name])
        return ".".join(map(quote_identifier, parts))

    def select(self, fields: str, measurement: Measurement, *where: str, then: str = "") -> str:
        conditions = " AND ".join(where)
        return f"SELECT {fields} FROM {self.source(measurement)} WHERE {conditions} {then}".strip()

    def names(self, tag: str, measurement: Measurement, *where: str) -> str:
        conditions = " AND ".join([*where, DESCRIBED])
        source = self.source(measurement)
        return f'SHOW TAG VALUES FROM {source} WITH KEY = "{tag}" WHERE {conditions}'

    def query(self, fields: str, measurement: Measurement, *where: str, then: str = "") -> Query:
        """A table about the chosen plant."""
        text = self.select(fields, measurement, chosen("plant"), *where, then=then)
        return Query(self.datasource, text)

    def trend(
        self, name: str, field: str, measurement: Measurement, *where: str, by: str = ""
    ) -> Query:
        """A series over the dashboard's range. An interval with no point stays a gap."""
        grouping = ", ".join(filter(None, ["time($__interval)", by]))
        table = self.query(
            field, measurement, *where, RANGE, then=f"GROUP BY {grouping} fill(null)"
        )
        return Query(self.datasource, table.text, name)
