"""Alert rules, in the form that provisioning files take. The SDK's types are the HTTP API's."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlencode

from plantwatch.config import Config
from plantwatch.influx import schema
from plantwatch.influx.quoting import quote_string, stored_name
from plantwatch_grafana.escaping import digest, shortened, unexpanded, untemplated
from plantwatch_grafana.frame import uid_of
from plantwatch_grafana.invariant import z_limit
from plantwatch_grafana.queries import RANGE, Database, Query

FOLDER = "plantwatch"
MOST_PAUSED = 100
"""Invariants that get a paused rule of their own."""
_LIVE = '"shadow" = 0'
_SEVERITY = '{{ if eq $labels.kind "unfamiliar" }}warning{{ else }}critical{{ end }}'


@dataclass(frozen=True)
class _Rule:
    key: str
    title: str
    summary: str
    query: str
    seconds: int
    """How far back the query looks."""
    fires: tuple[Literal["gt", "lt"], float]
    panel: tuple[str, int]
    severity: str = "warning"
    pending: str = "0s"
    silence_fires: bool = False
    """Whether no data, or a database that is down, is itself the alert."""
    gate: str | None = None
    """A query that must also give more than 0."""
    paused: bool = False
    variables: dict[str, str] = field(default_factory=dict)


def lookback(config: Config) -> int:
    """Seconds in which an alarm's point is sure to be seen by several evaluations.

    A point carries its step's time, and is written only once that step has closed.
    """
    period, lateness = config.plant.period, config.plant.lateness
    return 120 + math.ceil(2 * period + (2 * period if lateness is None else lateness))


def alert_rules(
    config: Config, database: Database, contact_point: str | None, z_alerts: Collection[str]
) -> dict[str, Any]:
    rules = [*_plant_rules(config, database), *_z_rules(config, database, z_alerts)]
    group = {
        "orgId": 1,
        "name": unexpanded(shortened(config.plant.name)),
        "folder": FOLDER,
        "interval": "10s",
        "rules": [_provisioned(rule, config, database, contact_point) for rule in rules],
    }
    return {"apiVersion": 1, "groups": [group]}


def _named(tag: str, name: str) -> str:
    return f'"{tag}" = {quote_string(stored_name(name))}'


def _plant_rules(config: Config, database: Database) -> Iterator[_Rule]:
    plant, seconds = _named("plant", config.plant.name), lookback(config)

    def health(fields: str, *where: str) -> str:
        return database.select(fields, schema.HEALTH, plant, *where, RANGE)

    yield _Rule(
        "alarm",
        "Plant alarm",
        "{{ $labels.kind }}. Check {{ $labels.suspect }} first.",
        database.select(
            'max("score")', schema.ACTIVE, plant, RANGE, then='GROUP BY "kind", "suspect"'
        ),
        seconds,
        ("gt", -1),  # an open alarm's score may dip below 1, so any point at all counts
        ("Overview", 2),
        _SEVERITY,
    )
    # Heartbeats go by the wall clock, so they show an alarm that the rule above cannot see.
    off_clock = f'("lag" > {seconds - 60} OR "lag" < -30)'
    yield _Rule(
        "late",
        "Plant alarm in late data",
        "an alarm is open, in data that is late or whose clock is wrong.",
        health('count("state")', f'"state" = {schema.STATES["alarm"]}', _LIVE, off_clock),
        120,
        ("gt", 0),
        ("Overview", 2),
        "critical",
    )
    # 1 if the watcher saw the plant in the last minute, or was last heard of in shadow mode.
    shadow = database.select('last("shadow") AS "well"', schema.HEALTH, plant, "time > now() - 2d")
    watching = health('max("watching") AS "well"')
    yield _Rule(
        "silent",
        "Not watching",
        "the watcher, its sources or the database are silent, so no alarm can be raised.",
        f'SELECT max("well") FROM ({watching}), ({shadow})',
        60,
        ("lt", 1),
        ("Health", 1),
        "critical",
        "30s",
        silence_fires=True,
    )
    yield _Rule(
        "stale",
        "Tags stale",
        "some tags have had no value for five minutes, so the checks that need them are blind.",
        health('min("stale_tags")', '"watching" = 1', _LIVE),
        60,
        ("gt", 0),
        ("Health", 7),
        pending="4m",
    )
    yield _Rule(
        "backlog",
        "Backlog growing",
        "results pile up faster than they are scored or delivered, so alarms may come late.",
        health('last("backlog") - first("backlog") + last("queued") - first("queued")', _LIVE),
        300,
        ("gt", 1000),
        ("Health", 11),
        pending="5m",
    )


def _z_rules(config: Config, database: Database, wanted: Collection[str]) -> Iterator[_Rule]:
    plant, ssr = _named("plant", config.plant.name), _named("detector", "ssr")
    # Shadow mode and a backfill write scores too. These count only under an unbroken live watch.
    gate = database.select('min("watching") - max("shadow")', schema.HEALTH, plant, RANGE)
    names = dict.fromkeys([*(one.name for one in config.invariants[:MOST_PAUSED]), *wanted])
    for name in [None, *names]:
        where = [plant, ssr, _named("check", name), RANGE] if name else [plant, ssr, RANGE]
        yield _Rule(
            f"z-{digest(name)}" if name else "z",
            f"Z-score of {shortened(name)}" if name else "Z-score, any invariant",
            "{{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.",
            database.select('max("z")', schema.SCORE, *where, then='GROUP BY "check"'),
            lookback(config),
            ("gt", z_limit(config)),
            ("Invariant", 5),
            "info",
            gate=gate,
            paused=name not in wanted,
            variables={"var-detector": "ssr", "var-check": "{{ urlquery $labels.check }}"},
        )


def _provisioned(
    rule: _Rule, config: Config, database: Database, contact_point: str | None
) -> dict[str, Any]:
    name, (board, panel) = config.plant.name, rule.panel
    # Grafana's own link to the panel cannot choose the plant.
    choice = urlencode({"var-plant": stored_name(name)})
    choice += "".join(f"&{key}={value}" for key, value in rule.variables.items())
    url = f'{{{{ reReplaceAll "/$" "" externalURL }}}}/d/{uid_of(board)}?{choice}'
    entry = {
        "uid": f"pw-{digest(name)}-{rule.key}",
        "title": unexpanded(f"{shortened(name)}: {rule.title}"),
        "condition": "C",
        "data": _steps(rule, database),
        "dashboardUid": uid_of(board),
        "panelId": panel,
        "for": rule.pending,
        # One rule speaks for an outage. The others neither add to it nor claim to be resolved.
        "noDataState": "Alerting" if rule.silence_fires else "OK",
        "execErrState": "Alerting" if rule.silence_fires else "KeepLast",
        "isPaused": rule.paused,
        "labels": {"plant": unexpanded(untemplated(name)), "severity": unexpanded(rule.severity)},
        "annotations": {
            "summary": f"{untemplated(name)}: {rule.summary}",
            "link": url,
            "__dashboardUid__": uid_of(board),
            "__panelId__": str(panel),
        },
    }
    if contact_point:
        entry["notification_settings"] = {"receiver": unexpanded(contact_point), "group_wait": "0s"}
    return entry


def _steps(rule: _Rule, database: Database) -> list[dict[str, Any]]:
    def step(uid: str, seconds: int, model: dict[str, Any]) -> dict[str, Any]:
        span = {"from": seconds, "to": 0}
        ref = model["refId"]
        return {"refId": ref, "datasourceUid": uid, "relativeTimeRange": span, "model": model}

    def query(ref: str, text: str) -> dict[str, Any]:
        model = Query(database.datasource, text, "value", ref).to_json()
        return step(unexpanded(database.uid), rule.seconds, model)

    def expression(ref: str, kind: str, of: str, **options: Any) -> dict[str, Any]:
        source = {"type": "__expr__", "uid": "__expr__"}
        model = {"refId": ref, "datasource": source, "type": kind, "expression": of, **options}
        return step("__expr__", 0, model)

    steps, value = [query("A", rule.query), expression("B", "reduce", "A", reducer="last")], "B"
    if rule.gate:
        value = "F"
        steps += [
            query("D", rule.gate),
            expression("E", "reduce", "D", reducer="last"),
            expression(value, "math", "$B * ($E > 0)"),
        ]
    test = {"evaluator": {"type": rule.fires[0], "params": [rule.fires[1]]}}
    return [*steps, expression("C", "threshold", value, conditions=[test])]
