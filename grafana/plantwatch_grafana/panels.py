"""The kinds of panel, in control-room style: grey when normal, and colour only for trouble."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as model

from plantwatch_grafana.queries import Query

GREY, SLATE, INK = "#8e8e8e", "#6f87a3", "text"
QUIET, AMBER, RED = "#55595f", "orange", "red"
Panel = stat.Panel | table.Panel | timeseries.Panel | statetimeline.Panel
Words = Mapping[float | str, tuple[str, str]]
"""The text and colour that stand for a value."""
_Panel = TypeVar("_Panel", stat.Panel, table.Panel, timeseries.Panel, statetimeline.Panel)
_SPECIAL: dict[float | str, model.SpecialValueMatch] = {
    "null": model.SpecialValueMatch.NULL,
    "": model.SpecialValueMatch.EMPTY,
}


class Place(NamedTuple):
    """A panel's title, the help behind it, and its size in a grid 24 wide."""

    title: str
    help: str
    width: int
    height: int


def properties(**values: Any) -> list[model.DynamicConfigValue]:
    """An override's settings, with `custom_x` for `custom.x`."""
    return [model.DynamicConfigValue(key.replace("_", "."), one) for key, one in values.items()]


def limits(base: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    found = [model.Threshold(None, base), *(model.Threshold(*step) for step in steps)]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(found)


def fixed(colour: str) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(colour)


def mappings(words: Words) -> list[model.ValueMapping]:
    results = {value: model.ValueMappingResult(*shown) for value, shown in words.items()}
    plain = {str(value): one for value, one in results.items() if value not in _SPECIAL}
    special = [
        model.SpecialValueMap(model.DashboardSpecialValueMapOptions(_SPECIAL[value], one))
        for value, one in results.items()
        if value in _SPECIAL
    ]
    return [model.ValueMap(plain), *special] if plain else [*special]


def link(title: str, url: str) -> dashboard.DashboardLink:
    built = dashboard.DashboardLink(title).type(model.DashboardLinkType.LINK).url(url)
    built.build().placement = None  # type: ignore[assignment]  # the SDK's default hides it in a menu
    return built


def _placed(panel: _Panel, place: Place, queries: Sequence[Query], empty: str) -> _Panel:
    panel.title(place.title).description(place.help).span(place.width).height(place.height)
    panel.datasource(queries[0].datasource).no_value(empty)
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
    for ref, query in zip(ascii_uppercase, queries, strict=False):
        panel.with_target(replace(query, ref=ref))
    return panel


def figure(place: Place, query: Query, words: Words, colours: Any = None) -> stat.Panel:
    """One value on a block of colour. No value at all is trouble, never normal."""
    words = {"null": ("Unknown", AMBER), **words}
    return (
        _placed(stat.Panel(), place, [query], words["null"][0])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(kinds.BigValueColorMode.BACKGROUND_SOLID)
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .text_mode(kinds.BigValueTextMode.VALUE)
        .justify_mode(kinds.BigValueJustifyMode.CENTER)
        .mappings(mappings(words))
        .thresholds(colours or limits(QUIET))
    )


class Column(NamedTuple):
    title: str
    width: int | None = None
    """In pixels. Columns without one share what is left."""
    words: Words | None = None
    unit: str | None = None


def listing(place: Place, query: Query, empty: str, **columns: Column) -> table.Panel:
    """These columns of a query, in this order, with long text wrapped."""
    arrangement = {
        "excludeByName": {} if "Time" in columns else {"Time": True},
        "indexByName": {name: index for index, name in enumerate(columns)},
        "renameByName": {name: column.title for name, column in columns.items()},
    }
    panel = _placed(table.Panel(), place, [query], empty).thresholds(limits(INK))
    panel.with_transformation(model.DataTransformerConfig("organize", options=arrangement))
    panel.show_header(len(columns) > 1).cell_options(kinds.TableAutoCellOptions())
    panel.build().options.footer = None  # type: ignore[attr-defined]  # Grafana 12 has dropped it
    panel.align(kinds.FieldTextAlignment.LEFT).inspect(True)
    for column in columns.values():
        words: Words = {"": ("-", INK), "null": ("-", INK), **(column.words or {})}
        settings: dict[str, Any] = {"custom_wrapText": True, "mappings": mappings(words)}
        if column.width:
            settings["custom_width"] = column.width
        if column.words:
            settings["custom_cellOptions"] = {"type": "color-text"}
        if column.unit:
            settings["unit"] = column.unit
        panel.override_by_name(column.title, properties(**settings))
    return panel


def chart(
    place: Place, queries: Sequence[Query], axis: str, bridge: float, empty: str = "No data"
) -> timeseries.Panel:
    """Lines over time. A gap of up to `bridge` seconds is only the spacing of the points."""
    legend = common.VizLegendOptions().display_mode(kinds.LegendDisplayMode.LIST)
    legend.placement(kinds.LegendPlacement.BOTTOM)
    return (
        _placed(timeseries.Panel(), place, queries, empty)
        .color_scheme(fixed(GREY))
        .thresholds(limits(GREY))
        .legend(legend.show_legend(len({query.alias for query in queries}) > 1))
        .tooltip(_tooltip(kinds.TooltipDisplayMode.MULTI))
        .axis_label(axis)
        .axis_width(70)
        .show_points(kinds.VisibilityMode.AUTO)
        .point_size(3)
        .span_nulls(round(1000 * bridge))
    )


def with_limit(panel: timeseries.Panel, limit: float, colour: str) -> timeseries.Panel:
    """Draw a limit, keep it in view, and colour the line where it is above."""
    line = common.GraphThresholdsStyleConfig().mode(kinds.GraphThresholdsStyleMode.DASHED)
    return (
        panel.thresholds(limits(GREY, (limit, colour)))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .gradient_mode(kinds.GraphGradientMode.SCHEME)
        .thresholds_style(line)
        .axis_soft_min(0)
        .axis_soft_max(1.2 * limit)
    )


def with_colours(panel: timeseries.Panel, colours: Mapping[str, str]) -> timeseries.Panel:
    for name, colour in colours.items():
        panel.override_by_name(name, properties(color=fixed(colour).build()))
    return panel


def timeline(place: Place, query: Query, empty: str) -> statetimeline.Panel:
    legend = common.VizLegendOptions().display_mode(kinds.LegendDisplayMode.LIST)
    return (
        _placed(statetimeline.Panel(), place, [query], empty)
        .legend(legend.placement(kinds.LegendPlacement.BOTTOM).show_legend(False))
        .tooltip(_tooltip(kinds.TooltipDisplayMode.SINGLE))
        .show_value(kinds.VisibilityMode.NEVER)
        .merge_values(True)
        .row_height(0.8)
        .fill_opacity(90)
        .max_data_points(300)  # so that one step is still wide enough to see and to click
    )


def _tooltip(mode: kinds.TooltipDisplayMode) -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(mode).sort(kinds.SortOrder.NONE)
