"""Outages and malformed payloads, in real time, against a watcher in a process of its own."""

import json
import random
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import faults_processes
import numpy as np
from faults_secrets import LOGIN, SecuredInfluxDB, leaks, use_every_command
from paho.mqtt.client import CallbackAPIVersion, Client

from plantwatch.durations import SECOND
from plantwatch.scoring import score_recording
from plantwatch.store import load_model
from servers import Mosquitto, Server, free_port, wait_for


class Child(Server):
    def __init__(self, folder, *role):
        super().__init__(folder)
        self.role = role

    def command(self):
        return [sys.executable, faults_processes.__file__, *map(str, self.role)]


class Watcher(Child):
    def listening(self):
        return True


def publish(client, plant, start, ended):
    while not ended.wait(1 - time.time() % 1):
        row = int(time.time()) - start
        values = dict(zip(plant.tags, plant.values[row].tolist(), strict=True))
        client.publish("boiler", json.dumps({"timestamp": start + row, **values}))


def fault_run(folder, faults, payloads, seed):
    """Half the tags come over Modbus and half over MQTT, in real time, while things break."""
    path, start, chance = folder / "plant.toml", int(time.time()), random.Random(seed)
    plant, base = faults_processes.plant_from(start, seed), path.read_text()
    for name in ("broker", "influxdb", "plc", "watcher"):
        (folder / name).mkdir()
    broker = Mosquitto(folder / "broker")
    database = SecuredInfluxDB(folder / "influxdb")
    plc = Child(folder / "plc", "plc", path, start, seed, free_port())
    watcher = Watcher(folder / "watcher", "watcher", path)
    registers = ", ".join(f"{tag} = {40005 + 4 * n}" for n, tag in enumerate(plant.tags[::2]))
    keys = ", ".join(f'{tag} = "{tag}"' for tag in plant.tags[1::2])
    path.write_text(
        f'{base}[[sources]]\ntype = "modbus"\nhost = "127.0.0.1"\nport = {plc.port}\n'
        f'data_type = "float64"\nclock = 40001\ntags = {{ {registers} }}\n'
        f'[[sources]]\ntype = "mqtt"\nhost = "127.0.0.1"\nport = {broker.port}\n'
        f'topic = "boiler"\ntags = {{ {keys} }}\n{LOGIN}\n'
        f'[[sinks]]\ntype = "influxdb"\nurl = "{database.url}"\ndatabase = "plant"\n{LOGIN}\n'
    )

    def latest(field, measurement):
        found = database.query(f"SELECT last({field}) FROM plantwatch_{measurement}")
        return found[0] if found else {"time": 0, "last": None}

    def recovered():
        since = time.time_ns()
        wait_for(lambda: time.sleep(0.5) or latest("score", "plant")["time"] > since, 180)

    with ExitStack() as running:
        for server in (broker, database, plc):
            running.enter_context(server)
        client, ended = Client(CallbackAPIVersion.VERSION2), threading.Event()
        client.reconnect_delay_set(1, 2)
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        running.callback(client.loop_stop)
        running.callback(ended.set)
        threading.Thread(target=publish, args=(client, plant, start, ended), daemon=True).start()
        running.enter_context(watcher)
        recovered()
        for number in range(0, payloads, 1000):  # paced, so that the broker drops none
            for _ in range(min(1000, payloads - number)):
                client.publish("boiler", malformed(chance, plant.tags[1], start))
            time.sleep(0.25)
        if payloads:
            time.sleep(7)
            recovered()
            rejected = latest("rejected", "health")["last"]
            alive = watcher.process.poll() is None
            yield (
                f"{payloads:,} malformed payloads: {rejected:,.0f} rejections, and scoring goes on",
                alive and rejected >= payloads,
            )
        targets = {"broker": broker, "InfluxDB": database, "PLC": plc}
        kinds = [
            ("watcher", "killed"),
            *((t, how) for t in targets for how in ("killed", "frozen")),
        ]
        for number in range(faults):
            time.sleep(chance.uniform(2, 12))
            if number % len(kinds) == 0:
                chance.shuffle(kinds)
            (name, how), length = kinds[number % len(kinds)], chance.uniform(0.5, 12)
            print(f"  fault {number + 1}: {name} {how} for {length:.1f} s", file=sys.stderr)
            server = targets.get(name, watcher)
            (server.freeze if how == "frozen" else server.stop)()
            time.sleep(length)
            (server.thaw if how == "frozen" else server.start)()
            recovered()
        wait_for(lambda: time.sleep(1) or latest("stale_tags", "health")["last"] == 0, 120)
        watcher.process.terminate()
        watcher.process.wait(60)
        yield from audit(folder, database, plant, faults)
        yield from use_every_command(folder, plant)
        yield leaks(folder, database)
        codes = Counter((folder / "function-codes").read_bytes())
        yield (
            f"{codes.total():,} Modbus requests on the wire, with function codes {sorted(codes)}",
            bool(codes) and set(codes) <= {1, 2, 3, 4},
        )


def audit(folder, database, plant, faults):
    lines = [line.split() for line in (folder / "scored").read_text().splitlines()]
    witnessed = {int(at): float(score) for at, score in lines}
    stored = {p["time"]: p["score"] for p in database.query("SELECT * FROM plantwatch_plant")}
    arrived = all(stored.get(at) == score for at, score in witnessed.items())
    once = len(witnessed) == len(lines)
    yield f"{faults} faults: {len(stored):,} scored steps, each in InfluxDB once", arrived and once
    stretches = database.query("SELECT * FROM plantwatch_blind")
    blind = [p["time"] + n * SECOND for p in stretches for n in range(int(p["steps"]))]
    steps = sorted([*stored, *blind])
    whole = steps == list(range(steps[0], steps[-1] + 1, SECOND))
    yield f"the other {len(blind):,} steps are recorded as blind time", whole
    rows = (plant.times >= steps[0]) & (plant.times <= steps[-1])
    unharmed = replace(plant, times=plant.times[rows], values=plant.values[rows])
    results = list(score_recording(load_model(folder / "plant.toml"), unharmed))
    anyway = {alarm.start: alarm.last for one in results for alarm in one.alarms}
    caused = [
        alarm
        for alarm in database.query("SELECT * FROM plantwatch_alarm")
        if not any(start <= alarm["time"] <= last for start, last in anyway.items())
    ]
    for alarm in caused:
        print(f"  {alarm}", file=sys.stderr)
    yield (
        f"{len(caused)} alarms beyond the {len(anyway)} that the run has with no fault",
        not caused,
    )
    offline = np.concatenate([one.score for one in results])
    raised = sum(
        score > max(1, 2 * offline[(at - steps[0]) // SECOND]) for at, score in stored.items()
    )
    yield f"{raised} steps above the limit and twice their score with no fault", not raised
    yield "no traceback in the log", b"Traceback" not in (folder / "watcher/log").read_bytes()


def malformed(chance, tag, start):
    row = json.dumps({"timestamp": start, tag: 1.5}).encode()
    return chance.choice(
        [
            lambda: b"\xff" + chance.randbytes(chance.randrange(200)),
            lambda: row[: chance.randrange(1, len(row))],
            lambda: b"[" * chance.randrange(1, 2000),
            lambda: b'{"a":' * (depth := chance.randrange(1100, 1200)) + b"1" + b"}" * depth,
            lambda: json.dumps({"timestamp": chance.choice(["soon", [], 1e300]), tag: 1}).encode(),
            lambda: json.dumps({"timestamp": chance.choice([0, 4_070_908_800]), tag: 1}).encode(),
            lambda: row.replace(b"1.5", chance.choice([b"1e999", b"NaN", b"--1", b'"\xc3"'])),
        ]
    )()
