"""A small synthetic plant with a trained model, and a source and a sink that tests can drive."""

import queue
import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from plantwatch.blocks import Block
from plantwatch.config import Entry, load_config
from plantwatch.engine import Engine
from plantwatch.history.recording import Recording
from plantwatch.live import watch as watching
from plantwatch.live.sink import Sink
from plantwatch.live.source import Source, Updates
from plantwatch.plugins import Plugin
from plantwatch.settings import Settings
from plantwatch.store import load_model, save_model
from plantwatch.training_run import fit_model
from servers import wait_for

TAGS = ["valve", "flow", "speed", "pressure"]
HEAD = '[plant]\nname = "rig"\nperiod = "1s"\nmine = false\n'
INVARIANTS = """
[[invariants]]
name = "valve-flow"
equation = "flow ~ valve"
[[invariants]]
name = "pump-curve"
equation = "pressure ~ speed"
"""


def simulate(rows, seed):
    random, steps = np.random.default_rng(seed), np.arange(rows)
    valve, speed = random.uniform([30, 1300], [70, 1500], (rows, 2))[steps // 5].T
    values = np.column_stack([valve, 400 + 2 * valve, speed, speed / 100])
    values += random.normal(size=values.shape) * [0.2, 0.5, 1, 0.02]
    return (1_600_000_000 + steps) * 10**9, values


class Feed(Source):
    """Gives what the test has put in `script`: updates, or a function to call."""

    def __init__(self, script, tags, columns=None, name="feed"):
        super().__init__(None, None, tags)
        self.name, self.script = name, script
        self.columns = range(len(tags)) if columns is None else columns
        self.status.connected = True

    def read(self, timeout):
        try:
            item = self.script.get(timeout=timeout)
        except queue.Empty:
            return []
        return item() if callable(item) else [item]

    def close(self):
        pass


class Collector(Sink):
    name = "collector"

    def __init__(self):
        self.results, self.healths, self.layouts = [], [], []
        self.write, self.health = self.results.append, self.healths.append
        self.start = self.layouts.append

    def write(self, results):
        """Replaced above."""

    def column(self, name):
        return np.concatenate([getattr(results, name) for results in self.results])

    def scores(self, detector):
        return np.vstack([results.detectors[detector].score for results in self.results])

    def steps(self):
        return sum(len(results.times) for results in self.results)

    def alarms(self):
        return list({a.start: a for results in self.results for a in results.alarms}.values())

    def health_where(self, condition):
        seen = len(self.healths)
        return wait_for(lambda: next(filter(condition, self.healths[seen:]), None))


class Rig:
    Collector = Collector

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "plant.toml"
        self.times, self.values = simulate(600, seed=1)
        self.script = queue.Queue()

    def configure(self, text=""):
        self.path.write_text(HEAD + INVARIANTS + text)

    def influx(self, server, more=""):
        return f'[[sinks]]\ntype = "influxdb"\nurl = "{server.url}"\ndatabase = "plant"\n{more}\n'

    def mqtt(self, server):
        return (
            f'[[sources]]\ntype = "mqtt"\nhost = "127.0.0.1"\nport = {server.port}\ntopic = "rig"\n'
        )

    def config(self, *feeds):
        """With scripted sources, each given as arguments of `Feed`."""

        def entry(script, **options):
            def make(settings, config, tags):
                return Feed(script, tags, **options)

            return Entry(Plugin("feed", make, Settings), Settings())

        feeds = feeds or [{"script": self.script}]
        return replace(load_config(self.path), sources=[entry(**feed) for feed in feeds])

    def updates(self, start, end, columns=None):
        columns = list(range(self.values.shape[1]) if columns is None else columns)
        times = np.repeat(self.times[start:end], len(columns))
        return Updates(
            times, np.tile(columns, end - start), self.values[start:end, columns].ravel()
        )

    def send(self, start, end):
        self.script.put(self.updates(start, end))

    def offline(self):
        engine = Engine(load_model(self.path))
        sink = Collector()
        sink.results += engine.step(Block(self.times, self.values, True))
        return sink

    def watch(self, start, end, **options):
        self.send(start, end)
        sink = Collector()
        sink.watched = watching.watch(self.config(), sinks=[sink], steps=end - start, **options)
        return sink

    @contextmanager
    def watching(self, config=None, sinks=()):
        sink, stop, ready = Collector(), threading.Event(), threading.Event()

        def run():
            options = {"sinks": [sink, *sinks], "stop": stop, "ready": ready.set}
            sink.watched = watching.watch(config or self.config(), **options)

        thread = threading.Thread(target=run)
        thread.start()
        try:
            wait_for(lambda: ready.is_set() or not thread.is_alive(), 200)
            assert thread.is_alive()
            yield sink
        finally:
            stop.set()
            thread.join()


@pytest.fixture(scope="session")
def trained_rig(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    rig.configure()
    config = load_config(rig.path)
    recording = Recording(TAGS, *simulate(6000, seed=0), np.array([0]), zoned=True)
    save_model(config, fit_model(config, recording))
    return rig.folder


@pytest.fixture
def rig(trained_rig, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_HEALTH_EVERY", 0.05)
    return Rig(shutil.copytree(trained_rig, tmp_path / "rig"))
