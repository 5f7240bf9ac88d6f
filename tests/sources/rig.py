"""Configs, and a source read on a thread of its own, as the watcher reads it."""

import threading
from contextlib import contextmanager

import numpy as np
import tomli_w

from plantwatch.alignment import Aligner
from plantwatch.config import load_config
from servers import wait_for

NAN = float("nan")


def configure(folder, *sources, **plant):
    path = folder / "plant.toml"
    path.write_text(tomli_w.dumps({"plant": {"period": 1} | plant, "sources": list(sources)}))
    return load_config(path)


def make_source(config, tags, number=0):
    entry = config.sources[number]
    return entry.plugin.load()(entry.settings, config, tags)


def modbus(port, tags, **keys):
    return {"type": "modbus", "host": "127.0.0.1", "port": port, "tags": tags} | keys


def mqtt(port, topic, **keys):
    return {"type": "mqtt", "host": "127.0.0.1", "port": port, "topic": topic} | keys


def aligned(config, tags, updates):
    """The times and rows that a watcher would score."""
    aligner = Aligner(config, tags)
    blocks = [block for update in updates for block in aligner.add(update)] + aligner.finish()
    return np.concatenate([b.times for b in blocks]), np.concatenate([b.values for b in blocks])


def samples(updates, column, retained=False):
    """One tag's times and values."""
    return [
        (time, value)
        for update in updates
        if update.retained == retained
        for time, at, value in zip(
            update.times.tolist(), update.columns.tolist(), update.values.tolist(), strict=True
        )
        if at == column
    ]


class Listener:
    def __init__(self, source, tags):
        self.source, self.status, self.tags = source, source.status, list(tags)
        self.updates = []
        self.done = threading.Event()

    def run(self):
        while not self.done.is_set():
            self.updates += self.source.read(0.05)
        self.source.close()

    def values(self, tag):
        return [value for _, value in samples(list(self.updates), self.tags.index(tag))]

    def count(self):
        return sum(len(update.values) for update in self.updates if not update.retained)

    def wait_until_connected(self):
        wait_for(lambda: self.status.connected)


@contextmanager
def listening(config, tags, number=0):
    listener = Listener(make_source(config, list(tags), number), tags)
    thread = threading.Thread(target=listener.run, daemon=True)
    thread.start()
    try:
        yield listener
        assert thread.is_alive(), "the source raised"
    finally:
        listener.done.set()
        thread.join()
