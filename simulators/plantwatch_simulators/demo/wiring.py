"""Watching a recording live: a virtual PLC on loopback, and the real watcher polling it."""

import socket
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import tomli_w

from plantwatch.config import Config, load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.recording import Recording
from plantwatch.live.console import ConsoleSink
from plantwatch.live.sink import Health
from plantwatch.live.watch import Watched, watch
from plantwatch.results import Alarm, Results
from plantwatch.settings import Settings
from plantwatch_simulators.demo.episode import Episode
from plantwatch_simulators.replay.player import Replay

PLANT = "plantwatch-demo"
_SHOW_SECONDS, _PATIENCE = 6.0, 600.0
_CLOCK = 400001  # the first holding register; each value takes four


def write_config(folder: Path, episode: Episode, influxdb: Mapping[str, str] | None) -> Config:
    """A config whose source is a free port on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    source = {
        "type": "modbus",
        "host": "127.0.0.1",
        "port": port,
        "data_type": "float64",
        "clock": {"address": _CLOCK},
        "tags": {tag: _CLOCK + 4 * n for n, tag in enumerate(episode.tags, 1)},
    }
    tables = {
        "plant": {"name": PLANT, "period": episode.period},
        "tags": {name: tag.model_dump(exclude_defaults=True) for name, tag in episode.tags.items()},
        "sources": [source],
        "sinks": [{"type": "influxdb", **influxdb}] if influxdb else [],
    }
    path = folder / "demo.toml"
    path.write_text(tomli_w.dumps(tables), encoding="utf-8")
    return load_config(path)


class _Console(ConsoleSink):
    """Also keeps the alarms, and logs no status lines, whose wall clock is not the replay's."""

    def __init__(self, config: Config) -> None:
        super().__init__(Settings(), config)
        self.alarms: dict[tuple[int, str], Alarm] = {}

    def write(self, results: Results) -> None:
        self.alarms |= {(alarm.start, alarm.opening_suspect): alarm for alarm in results.alarms}
        super().write(results)

    def health(self, health: Health) -> None:
        if sys.stdout.isatty():
            super().health(health)


def serve_and_watch(config: Config, live: Recording) -> tuple[Watched, list[Alarm]]:
    """Replay `live` in a few seconds, with alarms on the console, and give those that it raised."""
    speed = max(len(live.times) * config.plant.period / _SHOW_SECONDS, 2.0)
    stop, console = threading.Event(), _Console(config)
    with Replay(config, live, speed=speed) as player:

        def stop_at_the_end() -> None:
            with suppress(Exception):  # raised again below, where the user sees it
                player.wait()
            stop.set()

        threading.Thread(target=stop_at_the_end, daemon=True).start()
        watched = watch(config, sinks=[console], stop=stop, duration=_PATIENCE)
        if not player.wait(0):
            raise PlantwatchError(
                f"the watcher read only {player.rows_served:,} of {len(live.times):,} rows"
            )
    return watched, sorted(console.alarms.values(), key=lambda alarm: alarm.start)
