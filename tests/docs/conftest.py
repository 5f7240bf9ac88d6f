"""A reader who follows a page, in a folder that holds the files which the pages speak of."""

import json
import re
import shlex
import shutil
import threading
import time
import tomllib
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt.publish import single

from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.boiler.tags import TAGS
from plantwatch_simulators.synthetic import write_recording
from plantwatch_simulators.tampering import parse_tampering, tamper

ROOT = Path(__file__).parents[2]
KEPT = ["P1_LIT01", "P1_FT01", "P1_FT01Z", "P1_FT03Z", "P1_LCV01D", "P1_LCV01Z"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def boiler(start, hours):
    """The first hours of one two-hour run, moved to `start`."""
    whole, rows = simulate_boiler(7200, seed=1).recording, hours * 3600
    times = np.datetime64(start, "ns").astype(np.int64) + np.arange(rows) * 10**9
    values = whole.values[:rows, [whole.tags.index(tag) for tag in KEPT]]
    return replace(whole, tags=KEPT, times=times, values=values, labels=None, unlabelled=None)


def write_manual(path):
    from matplotlib.figure import Figure

    page = Figure(figsize=(8, 11))
    rows = [("Tag", "Unit", "Description"), *((t, TAGS[t].unit, TAGS[t].description) for t in KEPT)]
    for line, row in enumerate(rows):
        for left, text in zip((0.1, 0.3, 0.45), row, strict=True):
            page.text(left, 0.9 - line * 0.02, text)
    page.savefig(path)


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """Synthetic history. April repeats March, but its level is too high from 08:30 to 08:40."""
    folder = tmp_path_factory.mktemp("exports")
    april = tamper(
        boiler("2024-04-02T08:00", 1), [parse_tampering("P1_LIT01:offset=300@30min+10min")]
    )
    for name, recording in {
        "march.csv": boiler("2024-03-05T07:00", 2),
        "april.csv": replace(april, labels=None),
        "attacked.csv": april,
    }.items():
        write_recording(folder / name, recording)
        # As a historian would write them: local time, with no zone.
        (folder / name).write_text(re.sub(r"(:\d\d)Z", r"\1", (folder / name).read_text()))
    write_manual(folder / "manual.pdf")
    return folder


class Reader:
    """Types a page's blocks as they are printed, but for the ports, and for ending each `watch`."""

    def __init__(self, run):
        self.run = run
        self.ports = {}
        self.database = None
        self.names = {}
        self.said = {}

    def follow(self, page):
        blocks = BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
        assert blocks, f"{page} has no example"
        for language, text in blocks:
            if language == "csv":  # the commands above it need it
                Path("faults.csv").write_text(text)
        self.supply("".join(text for _, text in blocks))
        for language, text in blocks:
            if language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    self.type(shlex.split(line, comments=True))
            elif language == "toml":
                self.append(text)
            elif language == "python":
                exec(compile(text, page, "exec"), self.names)
            elif language == "sql":
                self.database.query(text)

    def type(self, words):
        # These take long, and have tests of their own.
        if words[:1] == ["plantwatch"] and words[1] not in ("demo", "simulate", "replay"):
            ending = ["--steps", "2"] if words[1] == "watch" else []
            self.said[words[1]] = self.run(*words[1:], *ending).output

    def supply(self, text):
        """A file for each other name of a history that the page uses."""
        for name in re.findall(r"(?<![\w/.-])(?<!-o )[\w-]+\.csv", text):
            if not Path(name).exists():
                shutil.copy("attacked.csv" if "attack" in name else "march.csv", name)

    def append(self, text):
        text = re.sub(r"\b(1883|8086)\b", lambda port: str(self.ports[int(port[0])]), text)
        tables = tomllib.loads(text)
        ours = {f"127.0.0.1:{port}" for port in self.ports.values()}
        for entry in tables.get("sources", []) + tables.get("sinks", []):
            address = entry.get("url", f"{entry.get('host')}:{entry.get('port')}")
            assert address.removeprefix("http://") in ours, "only the test's servers may be reached"
        name = "invariants.toml" if set(tables) == {"invariants"} else "plant.toml"
        with Path(name).open("a", encoding="utf-8") as file:
            file.write("\n" + text)

    @contextmanager
    def plant(self, mosquitto, influxdb):
        """March's values, sent to the broker as if they were of now."""
        self.ports, self.database = {1883: mosquitto.port, 8086: influxdb.port}, influxdb
        rows, stop = boiler("2024-03-05T07:00", 1).values.tolist(), threading.Event()

        def publish():
            for row in rows:
                if stop.wait(1 - time.time() % 1):
                    return
                payload = {"timestamp": round(time.time()), **dict(zip(KEPT, row, strict=True))}
                single("plant/boiler", json.dumps(payload), 1, False, "127.0.0.1", mosquitto.port)

        thread = threading.Thread(target=publish)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def reader(run, exports, tmp_path, monkeypatch):
    shutil.copytree(exports, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Reader(run)
