"""The live rows of the speed table: python benchmarks/speed_live.py [--mine]

`plantwatch watch` runs as a process of its own, with default detectors and settings, on a synthetic
plant, and is timed until its last step can be read from InfluxDB. Each peer is a process too, and
gets the same traffic from the same server. Start-up is left out on both sides. It needs Linux.

Mining 10,000 tags takes minutes, so that plant's invariants are stated, four to every nine tags.
With --mine they are mined, as they always are for 86 tags, which gives about twice the checks.
"""

import logging
import math
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import plants
from plantwatch.durations import SECOND
from plantwatch.store import load_model, save_model
from plantwatch.training_run import fit_model
from plantwatch_simulators.replay.player import Replay
from servers import InfluxDB, Mosquitto, free_port, wait_for

Row = tuple[str, str, str, str, bool]
STEPS = 5000
LARGE_TAGS, LARGE_HISTORY, LARGE_STEPS, TAMPERED_AT = 10_000, 300, 20, 14
STATED = [
    "{0}outflow ~ {0}valve",
    "d({0}level) ~ {0}inflow + {0}outflow",
    "{0}current ~ {0}power",
    "{0}temperature ~ {0}power",
]

BARE_SUBSCRIBER = """
import sys
from paho.mqtt.client import CallbackAPIVersion, Client
port, left = map(int, sys.argv[1:])
def discard(client, *_):
    global left
    left -= 1
    if not left:
        print(flush=True)
client = Client(CallbackAPIVersion.VERSION2)
client.on_message, client.on_subscribe = discard, lambda *_: print(flush=True)
client.connect("127.0.0.1", port)
client.subscribe("plant/+")
client.loop_forever()
"""
BARE_POLLER = """
import sys
from pymodbus.client import ModbusTcpClient
with ModbusTcpClient("127.0.0.1", port=int(sys.argv[1])) as client:
    while True:
        for address, count in ((1000, 4), (0, 124), (124, 48), (1000, 4)):
            client.read_holding_registers(address, count=count)
"""


def rows(mine: bool = False) -> Iterator[Row]:
    """For each path: its name, our figure, the peer's, the target, and whether that is met."""
    with tempfile.TemporaryDirectory() as scratch:
        small = trained(Path(scratch, "small"), 86, 10_000, STEPS)
        yield over_mqtt(Path(scratch, "small"), small)
        yield over_modbus(Path(scratch, "small"), small)
        large = trained(Path(scratch, "large"), LARGE_TAGS, LARGE_HISTORY, LARGE_STEPS, mine)
        yield at_scale(Path(scratch, "large"), large)


def trained(folder, tags, history, steps, mine=True):
    """Train on many small plants side by side, and give the steps that follow the history."""
    parts = [plants.plant(history + steps, seed) for seed in range(math.ceil(tags / 9))]
    names = [f"u{n}_{tag}" for n, part in enumerate(parts) for tag in part.tags][:tags]
    values = np.hstack([part.values for part in parts]).round(4)
    folder.mkdir()
    stated = (equation.format(f"u{n}_") for n in range(tags // 9) for equation in STATED)
    tables = (f'[[invariants]]\nname = "i{n}"\nequation = "{e}"\n' for n, e in enumerate(stated))
    config = plants.config(folder, "" if mine else f"mine = false\n{''.join(tables)}", period=1)
    past = plants.recording(dict(zip(names, values[:history].T, strict=False)), period=1)
    save_model(config, fit_model(config, past))
    live = plants.recording(dict(zip(names, values[history:].T, strict=False)), period=1)
    return replace(live, zoned=True)


def over_mqtt(folder, plant):
    traffic = b"".join(map(packets, [plant.tags] * STEPS, plant.times, plant.values))
    with brokering(folder) as (broker, publisher, source):
        with running("-c", BARE_SUBSCRIBER, broker.port, plant.values.size) as bare:
            bare.stdout.readline()
            began = time.perf_counter()
            publisher.sendall(traffic)
            bare.stdout.readline()
            peer = plant.values.size / (time.perf_counter() - began)
        with storing(folder, source) as (path, database), watching(path, database):
            began = time.perf_counter()
            publisher.sendall(traffic)
            ours = plant.values.size / (all_stored(database, plant) - began)
    path = "`watch` over MQTT, 86 tags, one value a message"
    target = "≥ 70% of a bare paho subscriber"
    return path, f"{ours:,.0f} messages/s", f"{peer:,.0f} messages/s", target, ours >= 0.7 * peer


def over_modbus(folder, plant):
    """A poll is four requests on both sides: the clock, two of data, and the clock again."""
    logging.getLogger("plantwatch_simulators").setLevel(logging.ERROR)  # float32 rounds values
    port = free_port()
    registers = ", ".join(f"{tag} = {40001 + 2 * n}" for n, tag in enumerate(plant.tags))
    source = (
        f'type = "modbus"\nhost = "127.0.0.1"\nport = {port}\ndata_type = "float32"\n'
        f'clock = {{ address = 41001, type = "float64" }}\ntags = {{ {registers} }}'
    )

    def rate(*reader, until=time.perf_counter):
        with Replay(path, plant, speed=math.inf) as replay, running(*reader):
            wait_for(lambda: replay.rows_served, 200)
            began, first = time.perf_counter(), replay.rows_served
            assert replay.wait(200)
            return (STEPS - first) / (until() - began)

    with storing(folder, source) as (path, database):
        peer = rate("-c", BARE_POLLER, port)
        ours = rate("-m", "plantwatch", "watch", path, until=lambda: all_stored(database, plant))
    path, target = "`watch` over Modbus, 86 tags", "≥ 80% of a bare pymodbus loop"
    return path, f"{ours:,.0f} polls/s", f"{peer:,.0f} polls/s", target, ours >= 0.8 * peer


def at_scale(folder, plant):
    """One value a message, in real time. Delays run from a step's first message being sent."""
    plant = plants.changed(plant, "u0_current", slice(TAMPERED_AT, None), lambda x: x + 100)
    with (
        brokering(folder) as (_, publisher, source),
        storing(folder, source) as (path, database),
        watching(path, database) as watcher,
    ):
        for thread in Path(f"/proc/{watcher.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), [max(os.sched_getaffinity(0))])
        first, used, delays = int(time.time()) + 2, cpu_seconds(watcher), []
        began = time.perf_counter()
        for step, row in enumerate(plant.values, first):
            traffic = packets(plant.tags, step * SECOND, row)
            time.sleep(max(0, step - time.time()))
            publisher.sendall(traffic)
            wait_for(lambda step=step: latest(database, "score", "plant")["time"] == step * SECOND)
            delays.append(time.time() - step)
        share = (cpu_seconds(watcher) - used) / (time.perf_counter() - began)
        # Alarms are delivered before plant scores, so a step's delay bounds that of its alarm.
        alarms = database.query("SELECT * FROM plantwatch_alarm")
    opened = [a["time"] // SECOND - first for a in alarms if "u0_current" in a["suspects"]]
    alarm = max(opened[0] - TAMPERED_AT, 0) + delays[opened[0]] if opened else math.inf
    ours = f"{share:.0%} of one core; alarm in {alarm:.2f} s; slowest step {max(delays):.2f} s"
    met = share < 1 and max(alarm, *delays) <= 2
    checks = sum(part.peaks.shape[1] for part in load_model(path).fitted.values())
    return (
        f"10,000 tags at 1 Hz, live, with {checks:,} checks",
        ours,
        "",
        "keeps up on one core; alarm within 2 s",
        met,
    )


def packets(tags, at, values):
    """A step as MQTT packets. They are built here because paho cannot publish fast enough."""
    stamp, built = np.datetime64(int(at), "ns").astype("M8[s]"), []
    for tag, value in zip(tags, values.tolist(), strict=True):
        topic, payload = f"plant/{tag}", f'{{"timestamp":"{stamp}Z","value":{value}}}'
        built.append(f"\x30{2 + len(topic + payload):c}\0{len(topic):c}{topic}{payload}")
    return "".join(built).encode("ascii")


@contextmanager
def brokering(folder):
    """A broker that drops nothing, a connection to publish on, and the source that listens."""
    settings = "allow_anonymous true\nmax_queued_messages 0"
    with (
        Mosquitto(Path(tempfile.mkdtemp(dir=folder)), settings) as broker,
        socket.create_connection(("127.0.0.1", broker.port)) as publisher,
    ):
        publisher.sendall(b"\x10\x0d\0\x04MQTT\x04\x02\xff\xff\0\x01p")  # CONNECT
        publisher.recv(4)
        source = f'type = "mqtt"\nhost = "127.0.0.1"\nport = {broker.port}\ntopic = "plant/{{tag}}"'
        yield broker, publisher, source


@contextmanager
def storing(folder, source):
    """An empty InfluxDB, and a config that takes `source` there from a cold start."""
    with InfluxDB(Path(tempfile.mkdtemp(dir=folder))) as database:
        sink = f'type = "influxdb"\nurl = "{database.url}"\ndatabase = "plant"'
        state = f"state = '{database.folder}/state'"
        tables = f"[watch]\n{state}\n[[sources]]\n{source}\n[[sinks]]\n{sink}\n"
        yield plants.config(folder, tables, period=1).path, database


@contextmanager
def running(*arguments):
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def watching(path, database):
    with running("-m", "plantwatch", "watch", path) as watcher:
        wait_for(lambda: latest(database, "sources_down", "health")["last"] == 0, 200)
        yield watcher


def latest(database, field, measurement):
    found = database.query(f"SELECT last({field}) FROM plantwatch_{measurement}")
    return found[0] if found else {"time": None, "last": None}


def all_stored(database, plant):
    """The moment at which every step is in InfluxDB. Tag values are the last to be delivered."""
    for what in (("score", "plant"), ("value", "tag")):
        wait_for(lambda what=what: latest(database, *what)["time"] == plant.times[-1], 200)
    ended = time.perf_counter()
    (stored,) = database.query("SELECT count(score) FROM plantwatch_plant")
    assert stored["count"] == STEPS, stored
    return ended


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    for *cells, met in rows(mine="--mine" in sys.argv):
        print(" | ".join([*cells, "met" if met else "NOT MET"]), flush=True)
