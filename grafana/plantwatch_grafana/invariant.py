"""Invariant: one check, what it expected, and the tags behind it."""

from collections import defaultdict
from collections.abc import Mapping

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models import dashboard as model

from plantwatch.config import Config
from plantwatch.influx import schema
from plantwatch.influx.quoting import stored_name
from plantwatch_grafana import panels
from plantwatch_grafana.frame import Site
from plantwatch_grafana.panels import AMBER, GREY, INK, SLATE, Column, Place
from plantwatch_grafana.queries import DESCRIBED, chosen

_THINNED = 600.0  # seconds that the points of a quiet check or a tag may lie apart
_CHECK, _DETECTOR, _SSR = chosen("check"), chosen("detector"), "\"detector\" = 'ssr'"
_BOTH_ENDS = "Each interval's highest and lowest value are drawn."


def z_limit(config: Config) -> float:
    return float(config.detector("ssr").settings.model_dump()["z"])


def invariant(site: Site) -> model.Dashboard:
    database, first, plant = site.database, site.plants[0], chosen("plant")
    # It opens on an invariant: the config's first, or else SSR's, whose checks are all invariants.
    wanted = ["residual", "ssr"] if first.invariants else ["ssr"]
    listed = {entry.plugin.name for entry in first.detectors}
    detector = next((name for name in wanted if name in listed), None)
    unit = database.query('last("unit")', schema.CHECK_TAG, _CHECK, '"position" = 0', DESCRIBED)
    variables = [
        site.variable("detector", database.names("detector", schema.CHECK, plant), detector),
        site.variable(
            "check",
            database.names("check", schema.CHECK, plant, _DETECTOR),
            next((one.name for one in first.invariants), None),
        ),
        site.variable("tag", database.names("name", schema.CHECK_TAG, plant, _CHECK), every=True),
        site.variable("unit", unit.text).hide(model.VariableHide.HIDE_VARIABLE),
    ]
    about = panels.listing(
        Place("${check}", "~ means: is a linear function of. d(x) is the change in x.", 12, 6),
        database.query(
            '"equation", "description", "level"',
            *(schema.CHECK, _DETECTOR, _CHECK, DESCRIBED),
            then="ORDER BY time DESC LIMIT 1",
        ),
        "No such check",
        equation=Column("Equation"),
        description=Column("Description"),
        level=Column("Alarms at score", 130, {"null": ("never", GREY)}),
    )
    tags = panels.listing(
        Place("Tags involved", "The tags that this check needs.", 12, 6),
        database.query(
            'last("position") AS "position", "unit", "description"',
            *(schema.CHECK_TAG, _CHECK, DESCRIBED),
            then='GROUP BY "name"',
        ),
        "No such check",
        name=Column("Tag", 170),
        position=Column("Position", 100, {0: ("predicted", INK)}),
        unit=Column("Unit", 80),
        description=Column("Description"),
    )
    compared = _envelopes(
        site,
        Place("Observed against expected", f"The equation's two sides. {_BOTH_ENDS}", 24, 9),
        {"Observed": ("observed", INK), "Expected": ("expected", SLATE)},
        _DETECTOR,
        "${unit}",
        "This check predicts no value, or was not scored in these times",
    )
    score = panels.chart(
        Place("Score", "1 is this check's own limit. Each point is its interval's peak.", 8, 8),
        [database.trend("Score", 'max("score")', schema.SCORE, _DETECTOR, _CHECK)],
        "score (1 = its limit)",
        _bridge(site),
    )
    z = panels.chart(
        Place("SSR Z-score", "How badly the equation fits a sliding window. Peaks.", 8, 8),
        [database.trend("Z", 'max("z")', schema.SCORE, _SSR, _CHECK)],
        "standard deviations",
        _bridge(site),
        "SSR does not watch this check, or its window is still filling",
    )
    shades = (INK, SLATE, GREY, "#a39272")
    coefficients = _envelopes(
        site,
        Place("Coefficients", f"Of the first four terms, refitted by SSR. {_BOTH_ENDS}", 8, 8),
        {f"Term {n}": (f"coefficient_{n}", shade) for n, shade in enumerate(shades, 1)},
        _SSR,
        "left side per unit of term",
        "SSR has recorded no coefficients in these times",
    )
    return site.board(
        "Invariant",
        variables,
        [
            about,
            tags,
            compared,
            panels.with_limit(score, 1, AMBER),
            panels.with_limit(z, z_limit(first), AMBER),
            coefficients,
            _tag_plots(site),
        ],
    )


def _bridge(site: Site) -> float:
    return max(_THINNED, 2 * site.slowest)


def _envelopes(
    site: Site,
    place: Place,
    lines: Mapping[str, tuple[str, str]],
    where: str,
    axis: str,
    empty: str,
) -> timeseries.Panel:
    """Each field's highs and lows, since a fault can point either way. `lines` gives colours."""
    queries = [
        site.database.trend(name, f'{end}("{field}")', schema.SCORE, where, _CHECK)
        for name, (field, _) in lines.items()
        for end in ("max", "min")
    ]
    panel = panels.chart(place, queries, axis, _bridge(site), empty)
    hidden = panels.properties(custom_hideFrom={"legend": True, "tooltip": False, "viz": False})
    for lows in "BDFH"[: len(lines)]:
        panel.override_by_query(lows, hidden)
    return panels.with_colours(panel, {name: colour for name, (_, colour) in lines.items()})


def _tag_plots(site: Site) -> timeseries.Panel:
    """A plot for each tag, so that each has an axis of its own."""
    queries = [
        site.database.trend(
            "$tag_name", f'{end}("value")', schema.TAG, chosen("name", "tag"), by='"name"'
        )
        for end in ("max", "min")
    ]
    place = Place("${tag}", f"As the watcher read it. {_BOTH_ENDS}", 8, 7)
    panel = panels.chart(place, queries, "", _bridge(site), "No values are stored for these times")
    for unit, names in _tags_by_unit(site).items():
        matcher = model.MatcherConfig("byNames", {"mode": "include", "names": names})
        panel.with_override(matcher, panels.properties(custom_axisLabel=unit))
    return panel.repeat("tag").repeat_direction("h").max_per_row(3)


def _tags_by_unit(site: Site) -> dict[str, list[str]]:
    """Without any tag that has different units in different plants."""
    units, tags = defaultdict(set), defaultdict(list)
    for config in site.plants:
        for name, tag in config.tags.items():
            units[stored_name(name)].add(tag.unit)
    for name, (unit, *others) in units.items():
        if unit and not others:
            tags[unit].append(name)
    return tags
