"""`check --connect`: listening to the sources for a moment, and what is wrong with what came."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from plantwatch.arrays import Bools, Floats
from plantwatch.config import Config
from plantwatch.durations import SECOND, rough_duration
from plantwatch.errors import some_of
from plantwatch.live.comparison import compare
from plantwatch.live.inlets import Inlets
from plantwatch.live.samples import RETAINED
from plantwatch.live.source import Source
from plantwatch.model import Model
from plantwatch.progress import progress

if TYPE_CHECKING:
    from plantwatch.checking import Findings

_CLOCK_TOLERANCE = 60.0  # seconds, beyond one period


@dataclass(frozen=True)
class Heard:
    sources: Sequence[Source]
    tags: Sequence[str]
    wait: float
    came: Bools
    """By tag, as are the latest `values`."""
    values: Floats
    offsets: dict[int, float]
    """By source: the seconds that its clock is ahead of this machine's."""
    connected: list[bool]
    problems: list[str]


def listen(sources: Sequence[Source], tags: Sequence[str], wait: float) -> Heard:
    """Read until every mapped tag has come, or `wait` seconds have passed."""
    values, came = np.full(len(tags), np.nan), np.zeros(len(tags), np.bool_)
    mapped = [column for source in sources for column in source.columns]
    offsets: dict[int, float] = {}
    inlets, deadline = Inlets(sources, len(tags), 0), time.monotonic() + wait
    inlets.start()
    try:
        with progress("Listening to the plant"):
            while time.monotonic() < deadline and not (came[mapped].all() and offsets):
                samples = inlets.take(0.1, everything=True)
                samples = samples[samples["column"] < len(tags)]
                values[samples["column"]], came[samples["column"]] = samples["value"], True
                fresh = samples[samples["flags"] & RETAINED == 0]
                for number in np.unique(fresh["source"]).tolist():
                    stamps = fresh["time"][fresh["source"] == number]
                    offsets[number] = (float(np.median(stamps)) - time.time_ns()) / SECOND
        connected = [source.status.connected for source in sources]
        return Heard(sources, tags, wait, came, values, offsets, connected, inlets.problems())
    finally:
        inlets.stop()


def review(
    heard: Heard, config: Config, model: Model | None, any_clock: bool, found: "Findings"
) -> None:
    """Add to `found` all that `heard` shows."""
    tags, came, values, problems = heard.tags, heard.came, heard.values, list(heard.problems)
    within = f"within {rough_duration(heard.wait)}"
    mapped, reachable = set[int](), set[int]()
    for source, connected in zip(heard.sources, heard.connected, strict=True):
        mapped.update(source.columns)
        reachable.update(source.columns if connected else ())
        if connected or came[list(source.columns)].any():
            found.lines.append(f"Reached source {source.name}")
        elif not any(problem.startswith(source.name) for problem in problems):
            problems.append(f"{source.name}: no connection {within}")
    (found.faults if np.isnan(values[list(mapped)]).any() else found.warnings).extend(problems)
    silent = [tags[column] for column in sorted(reachable) if not came[column]]
    # A tag that reports rarely may well be quiet for this long.
    rare = {t for t in silent if 2 * (config.tag(t).stale or config.plant.period) > heard.wait}
    for is_rare, into in ((False, found.faults), (True, found.warnings)):
        if names := [tag for tag in silent if (tag in rare) == is_rare]:
            into.append(f"nothing came for {some_of(names)} {within}")
    if unknown := list(compress(tags, came & np.isnan(values))):
        found.faults.append(f"the value of {some_of(unknown)} is bad or unreadable")
    (found.warnings if any_clock else found.faults).extend(_clocks(heard, config.plant.period))
    if came.any():
        found.readings = compare(tags, values, model)
        found.faults += [f"{one.tag}: {one.remark}" for one in found.readings if one.mistaken]


def _clocks(heard: Heard, period: float) -> Iterator[str]:
    for number, offset in heard.offsets.items():
        if abs(offset) > _CLOCK_TOLERANCE + period:
            zone = abs(offset) < 15 * 3600 and abs((offset + 900) % 1800 - 900) < _CLOCK_TOLERANCE
            yield (
                f"{heard.sources[number].name}: its clock is {rough_duration(abs(offset))} "
                f"{'ahead of' if offset > 0 else 'behind'} this machine's; "
                + ("check its time zone" if zone else "if this is a replay, pass --any-clock")
            )
