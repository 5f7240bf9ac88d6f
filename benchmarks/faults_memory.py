"""Weeks of 1 Hz data through the whole watcher to InfluxDB, as fast as InfluxDB takes them."""

import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np

from plantwatch.config import Entry, load_config
from plantwatch.durations import SECOND
from plantwatch.live.sink import Sink
from plantwatch.live.source import Source, Updates
from plantwatch.live.watch import watch
from plantwatch.plugins import Plugin
from plantwatch.settings import Settings
from plantwatch_simulators.boiler import simulate_boiler
from servers import InfluxDB

DAY = 86400
ROWS_A_READ = 1000
MOST_BACKLOG = 500_000  # points


class Gauge(Sink):
    """Notes the watcher's backlog and its resident memory, about once a second."""

    def __init__(self):
        self.backlog, self.megabytes = 0, []

    def write(self, results):
        pass

    def health(self, health):
        self.backlog = health.backlog
        # Not getrusage, whose peak is inherited from the parent.
        size = subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])
        self.megabytes.append((health.steps, int(size) / 1024))


class Loop(Source):
    """One day over and over. Like a real plant, it does not outrun the database for long."""

    name = "loop"

    def __init__(self, day, steps, gauge):
        super().__init__(None, None, day.tags)
        self.columns, self.status.connected = range(len(day.tags)), True
        self.day, self.steps, self.gauge, self.row = day, steps, gauge, 0

    def read(self, timeout):
        rows = np.arange(self.row, min(self.steps, self.row + ROWS_A_READ))
        if not len(rows) or self.gauge.backlog > MOST_BACKLOG:
            time.sleep(timeout)
            return []
        self.row += len(rows)
        times = np.repeat(self.day.times[0] + rows * SECOND, len(self.columns))
        values = self.day.values[rows % DAY].ravel()
        return [Updates(times, np.tile(self.columns, len(rows)), values)]

    def close(self):
        pass


def long_watch(path, steps, seed):
    gauge = Gauge()
    loop = Loop(simulate_boiler(DAY, seed=seed + 2).recording, steps, gauge)
    source = Entry(Plugin("loop", lambda *_: loop, Settings), Settings())
    ended = watch(replace(load_config(path), sources=[source]), sinks=[gauge], steps=steps)
    return ended, np.array(gauge.megabytes).T


def memory_run(folder, days, seed):
    path, steps = folder / "plant.toml", round(days * DAY)
    (folder / "store").mkdir()
    with InfluxDB(folder / "store") as database:
        sink = f'[[sinks]]\ntype = "influxdb"\nurl = "{database.url}"\ndatabase = "plant"\n'
        path.write_text(f'[plant]\nperiod = "1s"\n[watch]\nstate = "long.state"\n{sink}')
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            ended, (done, megabytes) = process.submit(long_watch, path, steps, seed).result()
        (stored,) = database.query("SELECT count(score) FROM plantwatch_plant")
    early, late = megabytes[done <= 0.2 * steps].max(), megabytes[done >= 0.8 * steps].max()
    yield (
        f"{days:g} days at 1 Hz: peak memory {early:.0f} MB in the first fifth, "
        f"{late:.0f} MB in the last",
        late < 1.1 * early,
    )
    yield (
        f"{stored['count']:,} of their {steps:,} steps are in InfluxDB; {ended.lost} points lost",
        stored["count"] == steps and not ended.lost,
    )
