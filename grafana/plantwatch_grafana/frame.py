"""What the three dashboards share: the plant picker, links, annotations and the plant's state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from grafana_foundation_sdk.builders import dashboard, stat
from grafana_foundation_sdk.models import dashboard as model

from plantwatch.config import Config
from plantwatch.durations import SECOND
from plantwatch.influx import schema
from plantwatch.influx.quoting import stored_name
from plantwatch_grafana.panels import AMBER, QUIET, RED, Panel, Place, Words, figure, limits, link
from plantwatch_grafana.queries import RANGE, Database, Query

BOARDS = ("Overview", "Invariant", "Health")
BEATING = f"time > now() - {6 * schema.HEARTBEAT}s"
"""Holds the latest heartbeat of a running watcher."""
LATELY = "time > now() - 1d"
STATES: Words = {
    schema.STATES["normal"]: ("Normal", QUIET),
    schema.STATES["alarm"]: ("ALARM", RED),
    schema.STATES["blind"]: ("NOT WATCHING", AMBER),
}


def uid_of(board: str) -> str:
    return f"plantwatch-{board.lower()}"


def address(board: str) -> str:
    """Another dashboard, with the same plant and times."""
    return f"/d/{uid_of(board)}?${{plant:queryparam}}&${{__url_time_range}}"


@dataclass(frozen=True)
class Site:
    """The plants that share a database and the dashboards. The first is shown by default."""

    database: Database
    plants: Sequence[Config]

    @property
    def slowest(self) -> float:
        return max(config.plant.period for config in self.plants)

    @property
    def interval(self) -> str:
        """The narrowest that a plot's intervals need to be."""
        fastest = min(config.plant.period_ns for config in self.plants)
        return f"{fastest // SECOND}s" if fastest >= SECOND else f"{fastest // 1_000_000}ms"

    def variable(
        self, name: str, query: str, default: str | None = None, *, every: bool = False
    ) -> dashboard.QueryVariable:
        """A picker; or, with `every`, a hidden list of all that the query gives."""
        variable = (
            dashboard.QueryVariable(name)
            .label(name.capitalize())
            .datasource(self.database.datasource)
            .query(query)
            .allow_custom_value(False)
            .sort(model.VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
            .refresh(
                model.VariableRefresh.ON_TIME_RANGE_CHANGED
                if RANGE in query
                else model.VariableRefresh.ON_DASHBOARD_LOAD
            )
        )
        if every:
            variable.multi(True).include_all(True).hide(model.VariableHide.HIDE_VARIABLE)
            variable.current(model.VariableOption(True, ["All"], ["$__all"]))
        elif default:
            variable.current(model.VariableOption(True, *[stored_name(default)] * 2))
        return variable

    def board(
        self, name: str, variables: Sequence[dashboard.QueryVariable], panels: Sequence[Panel]
    ) -> model.Dashboard:
        first = self.plants[0].plant
        plant = self.variable("plant", self.database.names("plant", schema.CHECK), first.name)
        hours = max(1, math.ceil(200 * first.period / 3600))
        board = (
            dashboard.Dashboard(f"plantwatch {name}")
            .uid(uid_of(name))
            .tags(["plantwatch"])
            .timezone("browser")
            .time(f"now-{hours}h", "now")
            .refresh("10s")
            .tooltip(model.DashboardCursorSync.CROSSHAIR)
            .variables([plant, *variables])
            .annotation(self._alarms())
            .links([link(other, address(other)) for other in BOARDS if other != name])
        )
        for number, panel in enumerate(panels, 1):
            if panel.build().interval is None:
                panel.interval(self.interval)
            board.with_panel(panel.id(number))
        return board.build()

    def _alarms(self) -> dashboard.AnnotationQuery:
        # Grafana finds an annotation's parts by these column names.
        alarm = (
            '"end" AS "timeEnd", "suspects" AS "title", "explanation" AS "text", "kind" AS "tags"'
        )
        query = self.database.query(alarm, schema.ALARM, RANGE, then="ORDER BY time DESC LIMIT 200")
        return (
            dashboard.AnnotationQuery()
            .name("Alarms")
            .datasource(self.database.datasource)
            .icon_color(RED)
            .target(query)
        )

    def latest(self, field: str, within: str = LATELY) -> Query:
        """A field of the latest heartbeat, whichever times the dashboard shows."""
        return self.database.query(f'last("{field}") AS "{field}"', schema.HEALTH, within)

    def state(self, width: int, height: int) -> stat.Panel:
        help_text = (
            "The plant now, whichever times are shown. Not watching: the watcher, its sources or "
            "the database are silent, so nothing can be said of the plant."
        )
        words = {**STATES, "null": STATES[schema.STATES["blind"]]}
        place = Place("${plant} now", help_text, width, height)
        return figure(place, self.latest("state", BEATING), words, limits(AMBER))

    def count(self, place: Place, field: str) -> stat.Panel:
        """A figure of the latest heartbeat that should be zero."""
        return figure(place, self.latest(field), {}, limits(QUIET, (1, AMBER))).decimals(0)
