"""The demo's steps, told through the log as they happen."""

import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plantwatch.config import Config, StrPath
from plantwatch.durations import SECOND, rough_duration
from plantwatch.errors import PlantwatchError, counted
from plantwatch.evaluation.metrics import runs
from plantwatch.files import refuse_to_overwrite
from plantwatch.history.recording import Recording
from plantwatch.influx.settings import InfluxSinkSettings
from plantwatch.live.outlets import make_sinks
from plantwatch.live.printable import printable
from plantwatch.report.findings import Findings
from plantwatch.report.writing import write_report
from plantwatch.results import Alarm
from plantwatch.settings import parse_table
from plantwatch.store import save_model
from plantwatch.training_run import fit_model
from plantwatch_simulators.demo.episode import (
    boiler_episode,
    choose_tampering,
    describe_tampering,
    recorded_episode,
)
from plantwatch_simulators.demo.wiring import PLANT, serve_and_watch, write_config
from plantwatch_simulators.tampering import parse_tampering, tamper

_EARLIEST = int(np.datetime64("1981", "ns").astype(np.int64))  # a watcher distrusts older clocks
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    alarms: list[Alarm]
    """Those that the watcher raised."""
    findings: Findings
    """The same rows scored offline, as the report shows them."""
    outcome: list[str]
    """What became of each attack, and the alarms outside them, in words."""


def demo(
    output: StrPath,
    recording: StrPath | None = None,
    *,
    tamperings: Sequence[str] = (),
    influxdb: Mapping[str, str] | None = None,
) -> Demo:
    """Run the whole chain, leaving only the report at `output`.

    `influxdb` holds the settings of an `influxdb` sink, to which results are also written.
    """
    changes = [parse_tampering(text) for text in tamperings]
    if influxdb:
        parse_table(InfluxSinkSettings, dict(influxdb), Path("--influxdb"))
    if recording is not None:
        refuse_to_overwrite(Path(output), Path(recording))
    with tempfile.TemporaryDirectory(prefix="plantwatch-demo-") as name:
        folder = Path(name)
        if recording is None:
            log.info("1/4 Simulating a boiler. All of this data is synthetic.")
            episode = boiler_episode()
        else:
            log.info("1/4 Reading %s.", printable(str(recording)))
            episode = recorded_episode(recording, folder)
        live = tamper(episode.live, changes)
        config = write_config(folder, episode, influxdb)
        _probe_sinks(config)

        rows = np.isfinite(episode.history.values).any(axis=1).sum()
        length = rough_duration(int(rows) * episode.period)
        log.info("2/4 Training on %s of history, with no labels. A first run compiles.", length)
        model = save_model(config, fit_model(config, episode.history))
        found = counted(len(model.invariants), "invariant")
        log.info("    Found %s among %s.", found, counted(len(model.tags), "tag"))

        if not changes and not episode.attack:
            changes = [choose_tampering(model, live)]
            live = tamper(live, changes)
        now = time.time_ns()
        if recording is None or influxdb or not _EARLIEST < live.times[0] <= live.times[-1] < now:
            shift = (now - live.times[-1]) // config.plant.period_ns * config.plant.period_ns
            live = replace(live, times=live.times + shift, zoned=True)
        length = rough_duration(len(live.times) * episode.period)
        log.info("3/4 Serving the next %s over Modbus/TCP on loopback, and watching it.", length)
        for attack in filter(None, [episode.attack, *map(describe_tampering, changes)]):
            log.info("    Attack: %s.", printable(attack))
        config = write_config(folder, episode, influxdb)  # the port may have been taken since
        watched, alarms = serve_and_watch(config, live)

        log.info("4/4 Writing the report.")
        titled = replace(config, plant=config.plant.model_copy(update={"name": episode.name}))
        findings = write_report(titled, model, live, output, name="demo")
    if influxdb and (unsent := watched.backlog + watched.lost):
        raise PlantwatchError(f"{unsent:,} points did not reach InfluxDB; the report is {output}")
    written = [f"Results are in InfluxDB as plant {PLANT!r}, timed to end now."] * bool(influxdb)
    return Demo(alarms, findings, _outcome(live, alarms, model.period) + written)


def _probe_sinks(config: Config) -> None:
    for sink in make_sinks(config):
        try:
            with closing(sink):
                sink.probe()
        except PlantwatchError as error:
            raise PlantwatchError(f"{sink.name}: {error}") from None


def _outcome(live: Recording, alarms: list[Alarm], period: float) -> list[str]:
    """An alarm that was open before an attack began gets no credit for it."""
    assert live.labels is not None  # `tamper` sets them
    lines, explained = [], set()
    first, end = runs(live.labels)
    for start, last in zip(live.times[first], live.times[end - 1], strict=True):
        during = [alarm for alarm in alarms if start <= alarm.start <= last]
        explained.update(during)
        length = rough_duration((last - start) / SECOND + period)
        if during:
            delay = f"after {rough_duration((during[0].start - start) / SECOND)}"
            when = "under way as watching began" if start == live.times[0] else delay
            suspects = printable(", ".join(during[0].suspects[:3]))
            lines.append(f"Caught: an attack of {length}, {when}. Suspects: {suspects}.")
        elif any(alarm.start < start <= alarm.last for alarm in alarms):
            lines.append(f"Unclear: an attack of {length} began while an alarm was open.")
        else:
            lines.append(f"Missed: an attack of {length} raised no alarm.")
    others = len(alarms) - len(explained)
    hint = " The shorter the history, the more that is ordinary looks new." * bool(others)
    return [*lines, f"Alarms that began outside an attack: {others}.{hint}"]
