"""`plant.toml`, checked before any other I/O."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from plantwatch import plugins
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.history.settings import HistorySettings
from plantwatch.invariants.invariant import Invariant, read_invariants, unique_names
from plantwatch.live.settings import WatchSettings
from plantwatch.settings import Duration, LocalPath, Settings, Zone, parse_table, read_toml

MOST_TAGS = 50_000
DEFAULT_DETECTORS = ("residual", "limits", "ssr")
PRUNED = "-pruned"
StrPath = str | os.PathLike[str]


class PlantSettings(Settings):
    """The `[plant]` table."""

    name: str = Field("plant", min_length=1, max_length=200)
    """Names this plant in InfluxDB and Grafana."""
    period: Duration = Field(ge=0.001)
    """The time between steps. Tags are aligned to this grid."""
    timezone: Zone | None = None
    """The zone of times that carry none, such as "Europe/Berlin" or "UTC"."""
    false_alarms_per_month: float = Field(0.1, gt=0)
    """How often a normal plant may raise the alarm. Lower is quieter and less sensitive."""
    stale: Duration | None = Field(None, gt=0)
    """How long a value is held with no update before it is unknown. Default: five periods; but
    a tag that has been reporting at every step is unknown as soon as it misses one."""
    lateness: Duration | None = None
    """How far source time may pass a step before it closes without a tag. Default: two periods."""
    invariants: list[LocalPath] | None = None
    """Files of invariants. Default: `invariants.toml` beside the config, if it exists."""
    mine: bool = True
    """Whether `train` also looks for invariants in the history."""

    @property
    def period_ns(self) -> int:
        return round(self.period * SECOND)


class TagSettings(Settings):
    """An entry of `[tags]`. Its key is the tag's name in the history."""

    description: str = ""
    """What the tag measures or drives."""
    unit: str = ""
    """The engineering unit, for explanations and plots."""
    role: Literal["sensor", "actuator"] | None = None
    """Whether the tag is measured or commanded. Default: inferred from history."""
    stale: Duration | None = Field(None, gt=0)
    """Overrides `[plant] stale`, for a tag that updates rarely."""
    ignore: bool = False
    """Leave this tag out of training and watching."""


class _File(Settings):
    plant: PlantSettings
    history: HistorySettings = Field(default_factory=HistorySettings)
    watch: WatchSettings = Field(default_factory=WatchSettings)
    tags: dict[str, TagSettings] = Field({}, max_length=MOST_TAGS)
    invariants: list[Invariant] = Field([])
    sources: list[dict[str, Any]] = Field([])
    detectors: list[dict[str, Any]] = Field([])
    sinks: list[dict[str, Any]] = Field([])
    extract: dict[str, Any] = Field({})


@dataclass(frozen=True)
class Entry:
    """One of `[[sources]]`, `[[detectors]]` or `[[sinks]]`: a plugin and its checked settings."""

    plugin: plugins.Plugin
    settings: Settings


@dataclass(frozen=True)
class Config:
    path: Path
    plant: PlantSettings
    history: HistorySettings
    watch: WatchSettings
    tags: dict[str, TagSettings]
    """As listed. Where none is listed, every tag in the history is used."""
    invariants: list[Invariant]
    """Those in use: none that a pruned one replaces."""
    sources: list[Entry]
    detectors: list[Entry]
    sinks: list[Entry]
    extract: dict[str, Any]
    """The `[extract]` table, which the command of that name checks."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "invariants", in_use(self.invariants))

    def tag(self, name: str) -> TagSettings:
        return self.tags.get(name) or TagSettings()

    def detector(self, name: str) -> Entry:
        """The detector of this type, with its defaults if the config does not list it."""
        for entry in self.detectors:
            if entry.plugin.name == name:
                return entry
        return _entry("detectors", {"type": name}, self.path, f"detector {name}")


def as_list(paths: Sequence[StrPath] | StrPath) -> list[StrPath]:
    """For a function that takes one path, or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def load_config(config: "Config | StrPath") -> Config:
    """Read and check a `plant.toml`, and the invariant files that it names."""
    if isinstance(config, Config):
        return config
    path = Path(config)
    file = parse_table(_File, read_toml(path), path)
    detectors = _entries(
        "detectors", file.detectors or [{"type": name} for name in DEFAULT_DETECTORS], path
    )
    if len({entry.plugin.name for entry in detectors}) < len(detectors):
        raise PlantwatchError(f"{path}: detectors: each type can be listed only once")
    files = file.plant.invariants
    if files is None:
        files = [beside] if (beside := path.parent / "invariants.toml").exists() else []
    invariants = [*file.invariants, *(item for name in files for item in read_invariants(name))]
    return Config(
        path,
        file.plant,
        file.history,
        file.watch,
        file.tags,
        unique_names(invariants, path),
        _entries("sources", file.sources, path),
        detectors,
        _entries("sinks", file.sinks, path),
        file.extract,
    )


def in_use(invariants: Sequence[Invariant]) -> list[Invariant]:
    """An extracted invariant gives way to the `NAME-pruned` that `validate` made of it.

    If what is left after pruning is another invariant's equation, only that other is used.
    """
    kept = {one.name: one for one in invariants}
    pruned = []
    for one in invariants:
        whole = kept.get(one.name.partition(PRUNED)[0]) if PRUNED in one.name else None
        if whole and whole.origin == "extracted" and one.parsed.is_part_of(whole.parsed):
            del kept[whole.name]
            pruned.append(kept.pop(one.name))
    equations = {one.parsed: one for one in kept.values()}
    return [
        *kept.values(),
        *(one for one in pruned if equations.setdefault(one.parsed, one) is one),
    ]


def _entries(kind: plugins.Kind, tables: list[dict[str, Any]], path: Path) -> list[Entry]:
    return [_entry(kind, table, path, f"{kind}[{n}]") for n, table in enumerate(tables, 1)]


def _entry(kind: plugins.Kind, table: dict[str, Any], path: Path, place: str) -> Entry:
    if "type" not in table:
        choices = ", ".join(sorted(plugins.registered(kind)))
        raise PlantwatchError(f"{path}: {place}.type: this key is required; one of {choices}")
    try:
        plugin = plugins.find(kind, str(table["type"]))
    except PlantwatchError as error:
        raise PlantwatchError(f"{path}: {place}: {error}") from None
    rest = {key: value for key, value in table.items() if key != "type"}
    return Entry(plugin, parse_table(plugin.settings, rest, path, place))
