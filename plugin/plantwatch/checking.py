"""`check`: what a config will do and, with a connection, whether the plant matches the model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from plantwatch.config import Config, StrPath, load_config
from plantwatch.durations import exact_duration, rough_duration
from plantwatch.errors import PlantwatchError, counted, some_of
from plantwatch.live.inlets import make_sources, unmapped
from plantwatch.live.outlets import make_sinks
from plantwatch.live.worker import describe

if TYPE_CHECKING:
    from plantwatch.live.comparison import Reading
    from plantwatch.model import Model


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
    found.lines[:0] = [f"Plant {config.plant.name}: {counted(len(tags), 'tag')}, every {period}"]
    checks = sum(part.peaks.shape[1] for part in model.fitted.values()) if model else 0
    sources, sinks = make_sources(config, tags), make_sinks(config)
    for source in sources:
        found.lines += [f"Source {source.name}", *(f"  {line}" for line in source.load())]
    for sink in sinks:
        found.lines += [
            f"Sink {sink.name}",
            *(f"  {line}" for line in sink.load(len(tags), checks)),
        ]
    if sources and (missing := unmapped(sources, tags)):
        (found.faults if connect else found.warnings).append(
            f"no source delivers {some_of(missing)}; map each, or ignore it and train again"
        )
    if not connect:
        return found
    for sink in sinks:
        try:
            sink.probe()
            found.lines.append(f"Reached sink {sink.name}")
        except Exception as error:  # whatever a plugin raises is a finding
            found.faults.append(f"{sink.name}: {describe(error)}")
        finally:
            sink.close()
    if not sources:
        found.faults.append("no [[sources]] are listed, so nothing can be read")
    elif not tags:
        found.faults.append("there are no tags to read; list them in [tags], or train first")
    else:
        from plantwatch.live.listening import listen, review

        wait = min(30.0, max(10.0, 3 * config.plant.period)) if wait is None else wait
        review(listen(sources, tags, wait), config, model, any_clock, found)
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
    check_names(config, model, config.watch.shelved_in_maintenance())
    checks = ", ".join(f"{part.peaks.shape[1]} {name}" for name, part in model.fitted.items())
    found.lines.append(
        f"Model {model.id}: {rough_duration(model.seconds)} of history; checks: {checks}"
    )
    return model


def _tags(config: Config, model: "Model | None") -> list[str]:
    listed = model.tags if model else [name for name, tag in config.tags.items() if not tag.ignore]
    return config.watch.with_maintenance_tags(listed)
