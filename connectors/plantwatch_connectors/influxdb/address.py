"""`influxdb:MEASUREMENT?from=...`, which names history in a database."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from plantwatch.config import Config
from plantwatch.durations import SECOND, parse_duration
from plantwatch.errors import PlantwatchError, did_you_mean
from plantwatch.influx.connection import InfluxConnection
from plantwatch.settings import parse_table

EXAMPLE = "influxdb:modbus?from=-30d"
_WHERE = "where."
_KEYS = ("from", "to", "by", *InfluxConnection.model_fields)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    name: str
    """For messages: it holds nothing of the connection."""
    connection: InfluxConnection
    measurements: list[str]
    """`*` stands for any text."""
    start: int
    end: int
    """The first time that is left out."""
    where: dict[str, str]
    by: list[str] | None
    """The InfluxDB tags whose values name the plant's tags."""


def parse_address(source: str, config: Config) -> Address:
    path, _, query = source.partition(":")[2].partition("?")
    if path.startswith("//"):
        raise PlantwatchError(f"write InfluxDB history as '{EXAMPLE}&url=http://HOST:8086'")
    name = f"influxdb:{path}"
    options: dict[str, str] = {}
    for pair in filter(None, query.split("&")):
        key, equals, value = map(unquote, pair.partition("="))  # a + stays, as in +02:00
        if key in ("token", "password"):
            raise PlantwatchError(f"{name}: a {key} stays out of commands; use {key}_env")
        if not equals or key in options:
            raise PlantwatchError(f"{name}: write each option once, as KEY=VALUE")
        if key not in _KEYS and not key.startswith(_WHERE):
            hint = did_you_mean(key, _KEYS) or f"; to choose series, write {_WHERE}{key}=..."
            raise PlantwatchError(f"{name}: unknown option {key!r}{hint}")
        options[key] = value
    if "from" not in options:
        raise PlantwatchError(f"{name}: say from when, in quotes, as in '{EXAMPLE}'")
    now = time.time_ns()
    start, end = (_time(name, key, options.get(key, "now"), now, config) for key in ("from", "to"))
    if start >= end:
        raise PlantwatchError(f"{name}: `from` should be before `to`")
    return Address(
        name,
        _connection(name, options, config),
        [unquote(part).strip() for part in path.split(",") if part.strip()],
        start,
        end,
        {key.removeprefix(_WHERE): one for key, one in options.items() if key.startswith(_WHERE)},
        [key.strip() for key in options["by"].split(",")] if options.get("by") else None,
    )


def _time(name: str, key: str, text: str, now: int, config: Config) -> int:
    try:
        if not (ago := text.strip().removeprefix("now")):
            return now
        if ago.startswith("-"):
            return now - round(parse_duration(ago[1:]) * SECOND)
        moment = datetime.fromisoformat(text.strip())
        if not 1700 < moment.year < 2200:
            raise ValueError
    except ValueError:
        raise PlantwatchError(
            f"{name}: {key}: should be a time such as 2024-03-01, 2024-03-01T06:00+01:00 or -30d"
        ) from None
    if moment.tzinfo is None:
        if config.plant.timezone is None:
            log.info("%s: `%s` is taken as UTC, since the plant has no timezone.", name, key)
        moment = moment.replace(tzinfo=ZoneInfo(config.plant.timezone or "UTC"))
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def _connection(name: str, options: dict[str, str], config: Config) -> InfluxConnection:
    """The sink's, with the address's changes. Its credentials never go to another server."""
    fields = InfluxConnection.model_fields
    given = {key: value for key, value in options.items() if key in fields}
    sink = next((s for e in config.sinks if isinstance(s := e.settings, InfluxConnection)), None)
    table = {}
    if sink and given.get("url", sink.url).rstrip("/") == sink.url:
        table = sink.model_dump(include=set(fields), exclude_none=True)
    elif not given.keys() & {"database", "bucket"}:
        raise PlantwatchError(
            f"{name}: say where it is, with &url=...&database=... (or bucket); "
            "the default is the config's influxdb sink"
        )
    for group in (
        {"database", "bucket", "retention_policy"},
        {"username", "password_env", "password_file", "token_env", "token_file"},
    ):
        if given.keys() & group - {"retention_policy"}:
            table = {key: value for key, value in table.items() if key not in group}
    try:
        return parse_table(InfluxConnection, table | given, Path("-"))
    except PlantwatchError as error:
        raise PlantwatchError(name + str(error).removeprefix("-")) from None
