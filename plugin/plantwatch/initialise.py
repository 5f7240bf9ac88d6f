"""Writing a first config from a history export."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w

from plantwatch.config import Config, PlantSettings, StrPath, as_list, load_config
from plantwatch.durations import exact_duration
from plantwatch.errors import PlantwatchError
from plantwatch.files import refuse_to_overwrite, replacing
from plantwatch.history.reading import open_all
from plantwatch.history.settings import HistorySettings
from plantwatch.history.survey import Survey, survey
from plantwatch.live.settings import WatchSettings
from plantwatch.settings import parse_table

_STAMP = "# Written by `plantwatch init`, which will not replace this file once it is edited: "
_TEMPLATE = """\
# Next: plantwatch train THIS_FILE NORMAL_HISTORY...

[plant]
{name}  # names this plant in InfluxDB and Grafana
{period}  # the time between steps
{timezone}  # the zone of times that carry none
# false_alarms_per_month = 0.1  # lower is quieter and less sensitive
{history}
# Each tag can take a description, a unit, `stale` (how long its value is held without an update)
# and `ignore = true`, as in: LT101 = {{ description = "Feed tank level", unit = "m" }}
[tags]
{tags}

# To watch the plant live, add a source and a sink, then run `plantwatch check --connect`.

# [[sources]]
# type = "mqtt"
# host = "127.0.0.1"
# port = 1883
# topic = "plant/boiler"  # JSON rows; or "plant/boiler/{{tag}}" with one value a message

# [[sinks]]
# type = "influxdb"
# url = "http://127.0.0.1:8086"
# database = "plant"  # InfluxDB 1.x; 2.x and 3.x take bucket, org and token_env
"""


def init(
    history: Sequence[StrPath] | StrPath,
    output: StrPath,
    *,
    name: str | None = None,
    period: str | float | None = None,
    timezone: str | None = None,
    settings: Mapping[str, object] | None = None,
    force: bool = False,
) -> Config:
    """Write a config that is ready to train on these files.

    `settings` are those of `[history]`. A file at `output` is replaced only with `force`, or if
    it is still as `init` wrote it.
    """
    path = Path(output)
    if not force and not _is_replaceable(path):
        raise PlantwatchError(
            f"{path}: exists, and is not as init wrote it; name another file, or use --force"
        )
    given = {"name": name, "timezone": timezone}
    table = {key: value for key, value in given.items() if value} | {"period": period or 1}
    plant = parse_table(PlantSettings, table, path, "plant")
    chosen = parse_table(HistorySettings, dict(settings or {}), path, "history")
    draft = Config(path, plant, chosen, WatchSettings(), {}, [], [], [], [], {})
    readers = open_all(draft, history)
    refuse_to_overwrite(path, *map(Path, as_list(history)))
    body = _render(plant, chosen, survey(readers, plant.period if period else None))
    with replacing(path) as file:
        file.write(f"{_STAMP}{_digest(body)}\n{body}".encode())
    return load_config(path)


def _render(plant: PlantSettings, history: HistorySettings, found: Survey) -> str:
    lines = []
    for tag, unit in found.units.items():
        keys = [_pair("unit", unit)] if unit else []
        note = ""
        if tag in found.unusable:
            keys, note = [*keys, "ignore = true"], "  # it has no numbers in this history"
        elif tag in found.stale:
            keys.append(_pair("stale", exact_duration(found.stale[tag])))
        table = f"{{ {', '.join(keys)} }}" if keys else "{}"
        lines.append(f"{_pair(tag, 0).removesuffix('0')}{table}{note}")
    chosen = history.model_dump(exclude_defaults=True)
    return _TEMPLATE.format(
        name=_pair("name", plant.name),
        period=_pair("period", exact_duration(found.period)),
        timezone=("" if plant.timezone else "# ") + _pair("timezone", plant.timezone or "UTC"),
        history="\n" + tomli_w.dumps({"history": chosen}) if chosen else "",
        tags="\n".join(lines),
    )


def _pair(key: str, value: object) -> str:
    return tomli_w.dumps({key: value}).rstrip("\n")


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:8]


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return True
    try:
        with path.open(encoding="utf-8") as file:
            first = file.readline(200)
            stamp = re.fullmatch(re.escape(_STAMP) + r"(\w+)\n", first)
            return not first or (stamp is not None and stamp[1] == _digest(file.read()))
    except (OSError, UnicodeError):
        return False
