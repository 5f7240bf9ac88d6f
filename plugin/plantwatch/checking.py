"""`check`: what a config will do and, with a connection, whether the plant matches the model."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from plantwatch.config import Config, StrPath, load_config
from plantwatch.durations import SECOND, exact_duration, rough_duration
from plantwatch.errors import PlantwatchError

if TYPE_CHECKING:
    from plantwatch.live.comparison import Reading
    from plantwatch.live.source import Source
    from plantwatch.model import Model

_CLOCK_TOLERANCE = 60.0  # seconds, beyond one period
_NAMES_SHOWN = 10


@dataclass
class Findings:
    lines: list[str] = field(default_factory=list)
    """What the config describes, and the load that it will cause."""
    readings: "list[Reading]" = field(default_factory=list)
    """With `connect`: each tag's live value beside its training range."""
    warnings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What must be put right before watching."""


def check(
    config: Config | StrPath,
    *,
    connect: bool = False,
    wait: float | None = None,
    any_clock: bool = False,
) -> Findings:
    """Check a config. With `connect`, try each sink, and listen to the sources for up to `wait`
    seconds. `any_clock` accepts source times far from this machine's, as from a replay."""
    config = load_config(config)
    found = Findings()
    model = _model(config, found)
    tags = _tags(config, model)
    period = exact_duration(config.plant.period)
    found.lines[:0] = [f"Plant {config.plant.name}: {len(tags)} tags, every {period}"]
    sources: list[Source] = []
    checks = sum(part.peaks.shape[1] for part in model.fitted.values()) if model else 0
    for entry in config.sources:
        sources.append(source := entry.plugin.load()(entry.settings, config, tags))
        found.lines += [f"Source {source.name}", *(f"  {line}" for line in source.load())]
    sinks = [entry.plugin.load()(entry.settings, config) for entry in config.sinks]
    for sink in sinks:
        found.lines += [
            f"Sink {sink.name}",
            *(f"  {line}" for line in sink.load(len(tags), checks)),
        ]
    mapped = {column for source in sources for column in source.columns}
    if sources and (unmapped := [tag for n, tag in enumerate(tags) if n not in mapped]):
        (found.faults if connect else found.warnings).append(
            f"no source delivers {_some(unmapped)}; map each, or ignore it and train again"
        )
    if not connect:
        return found
    for sink in sinks:
        try:
            sink.probe()
            found.lines.append(f"Reached {sink.name}")
        except Exception as error:  # whatever a plugin raises is a finding
            from plantwatch.live.worker import describe

            found.faults.append(f"{sink.name}: {describe(error)}")
        finally:
            sink.close()
    if not sources:
        found.faults.append("no [[sources]] are listed, so nothing can be read")
    elif not tags:
        found.faults.append("there are no tags to read; list them in [tags], or train first")
    else:
        wait = min(30.0, max(10.0, 3 * config.plant.period)) if wait is None else wait
        _listen(config, model, tags, sources, wait, any_clock, found)
    return found


def _model(config: Config, found: Findings) -> "Model | None":
    if not config.path.with_suffix(".models").exists():  # spares importing the numerics
        found.lines.append("No model yet")
        return None
    from plantwatch.live.shelves import check_names, watched_model

    try:
        model = watched_model(config)
    except PlantwatchError as error:
        found.warnings.append(str(error))
        return None
    check_names(config, model, [name for rule in config.watch.maintenance for name in rule.shelves])
    checks = ", ".join(f"{part.peaks.shape[1]} {name}" for name, part in model.fitted.items())
    found.lines.append(
        f"Model {model.id}: {rough_duration(model.seconds)} of history; {checks} checks"
    )
    return model


def _tags(config: Config, model: "Model | None") -> list[str]:
    listed = model.tags if model else [name for name, tag in config.tags.items() if not tag.ignore]
    return config.watch.with_maintenance_tags(listed)


def _listen(
    config: Config,
    model: "Model | None",
    tags: list[str],
    sources: "list[Source]",
    wait: float,
    any_clock: bool,
    found: Findings,
) -> None:
    import numpy as np

    from plantwatch.live.comparison import compare
    from plantwatch.live.intake import Intake
    from plantwatch.live.samples import RETAINED
    from plantwatch.progress import progress

    values, heard = np.full(len(tags), np.nan), np.zeros(len(tags), np.bool_)
    mapped = sorted({column for source in sources for column in source.columns})
    offsets: dict[int, float] = {}
    intake, deadline = Intake(sources, len(tags), 0), time.monotonic() + wait
    intake.start()
    try:
        with progress("Listening to the plant"):
            while time.monotonic() < deadline and not (heard[mapped].all() and offsets):
                samples = intake.take(0.1, everything=True)
                samples = samples[samples["column"] < len(tags)]
                values[samples["column"]], heard[samples["column"]] = samples["value"], True
                fresh = samples[samples["flags"] & RETAINED == 0]
                for number in np.unique(fresh["source"]).tolist():
                    stamps = fresh["time"][fresh["source"] == number]
                    offsets[number] = (float(np.median(stamps)) - time.time_ns()) / SECOND
        connected = [source.status.connected for source in sources]
        # A plant that reports rarely may well be quiet for this long.
        rare = [(config.tag(tag).stale or config.plant.period) * 2 > wait for tag in tags]
        problems = intake.problems()
    finally:
        intake.stop()
    for source, up in zip(sources, connected, strict=True):
        if up or heard[list(source.columns)].any():
            found.lines.append(f"Reached {source.name}")
        elif not any(problem.startswith(source.name) for problem in problems):
            problems.append(f"{source.name}: no connection within {rough_duration(wait)}")
    complete = heard[mapped].all() and not np.isnan(values[mapped]).any()
    (found.warnings if complete else found.faults).extend(problems)
    live = [n for source, up in zip(sources, connected, strict=True) if up for n in source.columns]
    for seldom, into in ((False, found.faults), (True, found.warnings)):
        if silent := [tags[n] for n in live if not heard[n] and rare[n] == seldom]:
            into.append(f"nothing came for {_some(silent)} within {rough_duration(wait)}")
    if unknown := [tags[n] for n in mapped if heard[n] and np.isnan(values[n])]:
        found.faults.append(f"the value of {_some(unknown)} is bad or unreadable")
    (found.warnings if any_clock else found.faults).extend(_clocks(config, sources, offsets))
    if heard.any():
        found.readings = compare(tags, values, model)
        found.faults += [f"{one.tag}: {one.remark}" for one in found.readings if one.mistaken]


def _clocks(config: Config, sources: "list[Source]", offsets: dict[int, float]) -> Iterator[str]:
    for number, offset in offsets.items():
        if abs(offset) > _CLOCK_TOLERANCE + config.plant.period:
            zone = abs(offset) < 15 * 3600 and abs((offset + 900) % 1800 - 900) < _CLOCK_TOLERANCE
            yield (
                f"{sources[number].name}: its clock is {rough_duration(abs(offset))} "
                f"{'ahead of' if offset > 0 else 'behind'} this machine's; "
                + ("check its time zone" if zone else "if this is a replay, pass --any-clock")
            )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
