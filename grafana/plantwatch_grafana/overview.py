"""Overview: what is wrong, since when, and which instrument to check."""

from grafana_foundation_sdk.builders import common, statetimeline, table
from grafana_foundation_sdk.models import dashboard as model

from plantwatch.influx import schema
from plantwatch_grafana import panels
from plantwatch_grafana.frame import Site, address
from plantwatch_grafana.panels import AMBER, GREY, INK, QUIET, RED, Column, Place
from plantwatch_grafana.queries import RANGE, Query, chosen

MOST_FIRED = 12
"""Checks in the timeline, so that it stays readable and quick however many the plant has."""
_FIRED = '"score" > 1'
_ALARM = '"open", "suspects", "explanation"'


def overview(site: Site) -> model.Dashboard:
    database = site.database
    top = f'top("score", "check", {MOST_FIRED})'
    fired = database.query(top, schema.SCORE, _FIRED, RANGE)
    score = panels.chart(
        Place("Plant score", "The alarm rises at 1. Each point is its interval's peak.", 24, 7),
        [database.trend("Plant score", 'max("score")', schema.PLANT)],
        "score (1 = alarm)",
        2 * site.slowest,
        "Nothing was scored in these times",
    )
    mode = panels.figure(
        Place("Mode", "In shadow mode, alarms are shown and no one is notified.", 4, 3),
        site.latest("shadow"),
        {0: ("Live", QUIET), 1: ("SHADOW", AMBER)},
    )
    stale = site.count(Place("Stale tags", "Tags that have no value now.", 3, 3), "stale_tags")
    problems = site.count(Place("Problems", "With the watching, not the plant.", 3, 3), "problems")
    to_health = [panels.link("Health", address("Health"))]
    shelved = panels.listing(
        Place("Shelved", "Tags and checks that are out of service, and raise no alarm.", 14, 3),
        site.latest("shelved_text"),
        "Unknown",
        shelved_text=Column("Shelved", words={"": ("Nothing is shelved", GREY)}),
    )
    return site.board(
        "Overview",
        [site.variable("fired", fired.text, every=True)],
        [
            site.state(6, 8),
            _alarms(
                Place("Latest alarms", "The last three, whichever times are shown.", 18, 8),
                database.query(f'top("end", 3) AS "end", {_ALARM}', schema.ALARM),
                "No alarm so far",
            ),
            mode,
            stale.data_links([*to_health]),
            problems.data_links([*to_health]),
            shelved.thresholds(panels.limits(AMBER)),
            panels.with_limit(score, 1, RED),
            _timeline(site),
            _alarms(
                Place("Alarms in these times", "The newest 200 that began in them.", 24, 10),
                database.query(
                    f'"end", {_ALARM}, "peak", "shadow"',
                    schema.ALARM,
                    RANGE,
                    then="ORDER BY time DESC LIMIT 200",
                ),
                "No alarm began in these times",
                peak=Column("Peak", 90, unit="short"),
                shadow=Column("Mode", 80, {1: ("shadow", INK), 0: ("live", INK)}),
            ),
        ],
    )


def _alarms(place: Place, query: Query, empty: str, **more: Column) -> table.Panel:
    panel = panels.listing(
        place,
        query,
        empty,
        Time=Column("Since", 170),
        open=Column("State", 80, {1: ("OPEN", RED), 0: ("ended", GREY)}),
        suspects=Column("Check first", 190),
        explanation=Column("What is wrong"),
        end=Column("Until", 170, unit="dateTimeAsIso"),
        **more,
    )
    return panel.sort_by([common.TableSortByFieldState().display_name("Since").desc(True)])


def _timeline(site: Site) -> statetimeline.Panel:
    help_text = (
        f"Where the {MOST_FIRED} worst checks were above their own limits. Click one to see it. "
        "Grey is SSR, which passes its limit now and then in a normal plant."
    )
    query = site.database.trend(
        "$tag_check ($tag_detector)",
        'max("score")',
        schema.SCORE,
        chosen("check", "fired"),
        _FIRED,
        by='"check", "detector"',
    )
    labels = "".join(
        f"&var-{label}=${{__field.labels.{label}:percentencode}}" for label in ("detector", "check")
    )
    advisory = panels.properties(thresholds=panels.limits(QUIET, (1, GREY)).build())
    return (
        panels.timeline(Place("Checks that fired", help_text, 24, 11), query, "No check fired")
        .thresholds(panels.limits(GREY, (1, AMBER)))
        .override_by_regexp(r"/ \(ssr\)$/", advisory)
        .data_links([panels.link("See this check", address("Invariant") + labels)])
    )
