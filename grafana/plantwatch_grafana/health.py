"""Health: whether the watcher can see the plant, and whether its results get through."""

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models import dashboard as model

from plantwatch.influx import schema
from plantwatch_grafana import panels
from plantwatch_grafana.frame import STATES, Site
from plantwatch_grafana.panels import AMBER, GREY, INK, SLATE, Column, Place

_INTERVAL = f"{2 * schema.HEARTBEAT}s"


def health(site: Site) -> model.Dashboard:
    def words(title: str, help_text: str, field: str, nothing: str) -> panels.Panel:
        column = Column(title, words={"": (nothing, GREY)})
        place = Place(title, help_text, 12, 5)
        listing = panels.listing(place, site.latest(field), "Unknown", **{field: column})
        return listing.thresholds(panels.limits(AMBER))

    model_in_use = panels.listing(
        Place("Last heartbeat", "When the watcher last spoke, and with which model.", 8, 4),
        site.latest("model"),
        "None for a day",
        Time=Column("Time"),
        model=Column("Model"),
    )
    history = panels.timeline(
        Place("State", "The worst in each interval. A gap means no heartbeat.", 24, 4),
        site.database.trend("State", 'max("state")', schema.HEALTH),
        "No heartbeat in these times",
    )
    history.mappings(panels.mappings(STATES)).color_scheme(panels.fixed(GREY)).interval(_INTERVAL)
    lag = "Lag: how far the latest step is behind the clock. Silence: time since one was scored."
    backlog = "Points that wait for the database, and values that wait to be scored."
    return site.board(
        "Health",
        [],
        [
            site.state(7, 4),
            model_in_use,
            site.count(Place("Sources down", "Sources not connected.", 3, 4), "sources_down"),
            site.count(Place("Stale tags", "Tags that have no value now.", 3, 4), "stale_tags"),
            site.count(Place("Lost points", "Since the watcher started.", 3, 4), "lost"),
            words("Problems", "With the watching, not the plant.", "problem_text", "None"),
            words("Stale now", "The first 20 tags that have no value.", "stale_names", "None"),
            history,
            _peaks(site, "Lag", lag, "time", Lag="lag", Silence="silence").unit("s"),
            _peaks(
                site, "Stale tags", "Checks that need them are blind.", "tags", Stale="stale_tags"
            ),
            _peaks(site, "Backlog", backlog, "points", Undelivered="backlog", Unscored="queued"),
            _peaks(
                site,
                "Rejected input",
                "Late, unreadable or bad-quality values since the watcher started.",
                "values",
                Rejected="rejected",
            ),
        ],
    )


def _peaks(site: Site, title: str, help_text: str, axis: str, **fields: str) -> timeseries.Panel:
    queries = [
        site.database.trend(name, f'max("{field}")', schema.HEALTH)
        for name, field in fields.items()
    ]
    panel = panels.chart(Place(title, help_text, 12, 7), queries, axis, 3 * schema.HEARTBEAT)
    panel.interval(_INTERVAL).axis_soft_min(0).axis_soft_max(1)
    return panels.with_colours(panel, dict(zip(fields, (INK, SLATE), strict=False)))
