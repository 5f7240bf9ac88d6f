"""`grafana`: the files of Grafana's provisioning folder."""

import json
import logging
import os
import re
from collections.abc import Collection, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from plantwatch.config import Config, StrPath, load_config
from plantwatch.errors import PlantwatchError, did_you_mean
from plantwatch.files import replacing
from plantwatch.influx.connection import InfluxConnection
from plantwatch.settings import parse_table
from plantwatch_grafana.alerts import FOLDER, alert_rules
from plantwatch_grafana.datasource import UID, datasource
from plantwatch_grafana.escaping import digest, unexpanded
from plantwatch_grafana.frame import Site
from plantwatch_grafana.health import health
from plantwatch_grafana.invariant import invariant
from plantwatch_grafana.overview import overview
from plantwatch_grafana.queries import Database

_CONTACT_POINT = "contact-point.example.yaml"
_HEADING = "# Written by `plantwatch grafana`, which replaces this file when it is run again.\n"
log = logging.getLogger(__name__)


def provision(
    configs: Config | StrPath | Sequence[Config | StrPath],
    output: StrPath,
    *,
    datasource: str | None = None,
    influxdb_url: str | None = None,
    contact_point: str | None = None,
    z_alerts: Collection[str] = (),
    installed_at: str = "/etc/grafana/provisioning",
) -> list[Path]:
    """Write the datasource, dashboards and alert rules for plants that share a database.

    `datasource` is the uid of one that Grafana has already. `z_alerts` names the invariants whose
    Z-score rules are not paused. `installed_at` is where Grafana will find `output`'s folders.
    """
    listed = [configs] if isinstance(configs, Config | str | os.PathLike) else configs
    plants = [load_config(config) for config in listed]
    connection = _shared_connection(plants)
    if datasource is not None and not re.fullmatch(r"[\w-]{1,40}", datasource, re.ASCII):
        raise PlantwatchError("give the datasource's uid, which ends its address in Grafana")
    if datasource and influxdb_url:
        raise PlantwatchError("an existing datasource has its own URL; give one or the other")
    site = Site(Database(datasource or UID, connection.retention_policy), plants)
    texts = {} if datasource else _datasource_file(plants[0], connection, influxdb_url)
    texts["dashboards/plantwatch.yaml"] = _yaml(_provider(installed_at))
    for build in (overview, invariant, health):
        board = json.dumps(build(site), cls=JSONEncoder, indent=2, ensure_ascii=False)
        texts[f"dashboards/plantwatch/{build.__name__}.json"] = board + "\n"
    for config, wanted in zip(plants, _z_alerts_by_plant(plants, z_alerts), strict=True):
        rules = alert_rules(config, site.database, contact_point, wanted)
        path = f"alerting/plantwatch-{_file_name(config.plant.name)}.yaml"
        texts[path] = _yaml(rules | _deletions(Path(output, path), rules))
    texts[_CONTACT_POINT] = files(__package__).joinpath(_CONTACT_POINT).read_text()
    for name, text in texts.items():
        with replacing(Path(output, name)) as file:
            file.write(text.encode())
    return [Path(output, name) for name in texts]


def _shared_connection(plants: Sequence[Config]) -> InfluxConnection:
    if not plants:
        raise PlantwatchError("no config was given")
    found: list[InfluxConnection] = []
    named: dict[str, Config] = {}
    for config in plants:
        if (other := named.setdefault(config.plant.name, config)) is not config:
            raise PlantwatchError(f"{config.path}: plant.name is the same as in {other.path}")
        sinks = [one.settings for one in config.sinks if isinstance(one.settings, InfluxConnection)]
        if not sinks:
            log.warning("%s has no influxdb sink, so nothing will reach Grafana yet.", config.path)
        found += sinks[:1]
        if len({(one.query_database, one.retention_policy) for one in found}) > 1:
            raise PlantwatchError(f"{config.path}: plants that share dashboards share a database")
    return found[0] if found else InfluxConnection(database="plant")


def _datasource_file(
    config: Config, connection: InfluxConnection, url: str | None
) -> dict[str, str]:
    if url is not None:
        table = {"url": url, "database": "any"}
        checked = parse_table(InfluxConnection, table, Path("--influxdb-url")).url
        connection = connection.model_copy(update={"url": checked})
    try:
        return {"datasources/plantwatch.yaml": _yaml(datasource(connection))}
    except PlantwatchError as error:
        raise PlantwatchError(f"{config.path}: {error}") from None


def _provider(installed_at: str) -> dict[str, Any]:
    path = unexpanded(installed_at.rstrip("/\\") + "/dashboards/plantwatch")
    provider = {"name": "plantwatch", "orgId": 1, "folder": FOLDER, "type": "file"}
    return {"apiVersion": 1, "providers": [provider | {"options": {"path": path}}]}


def _z_alerts_by_plant(plants: Sequence[Config], wanted: Collection[str]) -> list[list[str]]:
    """A misspelt name would give a rule that never fires. Mined invariants are in the model."""
    if not wanted:
        return [[] for _ in plants]
    from plantwatch.live.shelves import watched_model
    from plantwatch.store import model_ids

    known = []
    for config in plants:
        mined = watched_model(config).invariants if model_ids(config) else []
        known.append({one.name for one in (*config.invariants, *mined)})
    for name in wanted:
        if name not in (every := set().union(*known)):
            raise PlantwatchError(f"no invariant is named {name!r}{did_you_mean(name, every)}")
    return [[name for name in wanted if name in names] for names in known]


def _deletions(path: Path, rules: dict[str, Any]) -> dict[str, Any]:
    """Grafana keeps a rule that has left its file, and lets no one remove it by hand."""

    def uids(document: dict[str, Any]) -> set[str]:
        listed = [rule for group in document["groups"] for rule in group["rules"]]
        return {rule["uid"] for rule in (*listed, *document.get("deleteRules", ()))}

    try:
        gone = sorted(uids(yaml.safe_load(path.read_bytes())) - uids(rules))
    except (OSError, yaml.YAMLError, LookupError, TypeError):  # there is no earlier file of ours
        gone = []
    return {"deleteRules": [{"orgId": 1, "uid": uid} for uid in gone]} if gone else {}


def _file_name(plant: str) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", plant.lower()).strip("-")[:40]
    return plain if plain == plant else f"{plain}-{digest(plant)}".lstrip("-")


def _yaml(document: dict[str, Any]) -> str:
    return _HEADING + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)
