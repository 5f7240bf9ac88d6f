"""A bounded fault run on loopback, with a synthetic boiler, real Mosquitto and real InfluxDB.

    python benchmarks/faults.py [--faults 50] [--days 30] [--payloads 100000] [--seed 0]

It needs a POSIX system, and ends with status 1 if any claim fails. A size of 0 leaves a part out.
"""

import argparse
import asyncio
import json
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from plantwatch.config import Entry, load_config
from plantwatch.live.sink import Sink
from plantwatch.live.source import Source, Updates
from plantwatch.live.watch import watch
from plantwatch.plugins import Plugin
from plantwatch.scoring import score_recording
from plantwatch.settings import Settings
from plantwatch.store import load_model, save_model
from plantwatch.training_run import fit_model
from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.replay.plc import VirtualPlc
from servers import InfluxDB, Mosquitto, Server, wait_for

SECOND = 10**9
SECRET = "fault-run-s3cret"
LONGEST_RUN = 3 * 3600  # seconds of plant that the virtual PLC holds


def plant_from(start, seed):
    """The normal run that every process of the fault run plays by the wall clock."""
    recording = simulate_boiler(LONGEST_RUN, seed=seed + 1).recording
    return replace(recording, times=(start + np.arange(LONGEST_RUN)) * SECOND, zoned=True)


def rows_from_now(start):
    while True:
        yield int(time.time()) - start
        time.sleep(1 - time.time() % 1)


class Child(Server):
    """This script again, in a role."""

    def __init__(self, folder, *role):
        folder.mkdir()
        super().__init__(folder)
        self.role = role

    def command(self):
        return [sys.executable, __file__, *map(str, self.role)]


class Watcher(Child):
    def listening(self):
        return True


class Witness(Sink):
    """Keeps its own record of what was scored, to hold InfluxDB against."""

    def __init__(self, path):
        self.file = path.open("a", buffering=1)

    def write(self, results):
        steps = zip(results.times.tolist(), results.score.tolist(), strict=True)
        self.file.write("".join(f"{at} {score}\n" for at, score in steps if score == score))


def be_watcher(path):
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    watch(path, sinks=[Witness(Path(path).with_name("scored"))], stop=stop)


def be_plc(path, start, seed):
    config, start = load_config(path), int(start)
    plc = VirtualPlc(
        config.sources[0].settings, config, plant_from(start, int(seed)), lockstep=False
    )

    async def serve():
        await plc.show(int(time.time()) - start)
        await plc.open()
        while True:
            await asyncio.sleep(1 - time.time() % 1)
            await plc.show(int(time.time()) - start)

    asyncio.run(serve())


def publish(client, plant, start, ended):
    for row in rows_from_now(start):
        if ended.is_set():
            return
        values = dict(zip(plant.tags, plant.values[row].tolist(), strict=True))
        client.publish("boiler", json.dumps({"timestamp": start + row, **values}))


class SecuredInfluxDB(InfluxDB):
    def query(self, text):
        """As in the tests, but signed in."""
        opener = urllib.request.build_opener()
        opener.addheaders = [
            ("Authorization", "Basic " + b64encode(f"u:{SECRET}".encode()).decode())
        ]
        urllib.request.install_opener(opener)
        return super().query(text)


def fault_run(folder, faults, payloads, seed):
    """Half the tags come over Modbus and half over MQTT, in real time, while things break."""
    path, start, chance = folder / "plant.toml", int(time.time()), random.Random(seed)
    plant, base = plant_from(start, seed), path.read_text()
    for name in ("broker", "influxdb"):
        (folder / name).mkdir()
    os.environ["FAULT_RUN_SECRET"] = SECRET
    broker = Mosquitto(folder / "broker")
    database = SecuredInfluxDB(folder / "influxdb", "auth-enabled = true")
    plc = Child(folder / "plc", "plc", path, start, seed)
    watcher = Watcher(folder / "watcher", "watcher", path)
    registers = ", ".join(f"{tag} = {40005 + 4 * n}" for n, tag in enumerate(plant.tags[::2]))
    keys = ", ".join(f'{tag} = "{tag}"' for tag in plant.tags[1::2])
    login = 'username = "u"\npassword_env = "FAULT_RUN_SECRET"'
    path.write_text(
        f'{base}[[sources]]\ntype = "modbus"\nhost = "127.0.0.1"\nport = {plc.port}\n'
        f'data_type = "float64"\nclock = 40001\ntags = {{ {registers} }}\n'
        f'[[sources]]\ntype = "mqtt"\nhost = "127.0.0.1"\nport = {broker.port}\n'
        f'topic = "boiler"\ntags = {{ {keys} }}\n{login}\n'
        f'[[sinks]]\ntype = "influxdb"\nurl = "{database.url}"\ndatabase = "plant"\n{login}\n'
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
        database.query(f"CREATE USER u WITH PASSWORD '{SECRET}' WITH ALL PRIVILEGES")
        database.query("CREATE DATABASE plant")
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
                alive,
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
    secrets = [SECRET.encode(), b64encode(f"u:{SECRET}".encode())]
    ours = [path for path in folder.rglob("*") if path.is_file() and "influxdb" not in path.parts]
    texts = [path.read_bytes() for path in ours]
    texts.append(str(database.query("SELECT * FROM plantwatch_health")).encode())
    leaked = any(secret in text for secret in secrets for text in texts)
    yield f"no secret in {len(ours)} logs and files, or in health", not leaked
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


def memory_run(folder, days, seed):
    """The whole watcher, from a source in its own process through to InfluxDB, at full speed."""
    (folder / "store").mkdir()
    with InfluxDB(folder / "store") as database:
        path = folder / "plant.toml"
        sink = f'[[sinks]]\ntype = "influxdb"\nurl = "{database.url}"\ndatabase = "plant"\n'
        path.write_text(f'[plant]\nperiod = "1s"\n[watch]\nstate = "long.state"\n{sink}')
        with Watcher(folder / "long", "long", path, days, seed) as child:
            child.process.wait()
        sizes = json.loads((folder / "sizes").read_text())
        (stored,) = database.query("SELECT count(score) FROM plantwatch_plant")
    fifth = max(1, len(sizes) // 5)
    early, late = max(sizes[:fifth]), max(sizes[-fifth:])
    yield (
        f"{days:g} days at 1 Hz, {stored['count']:,} steps stored: peak memory {early:.0f} MB "
        f"in the first fifth, {late:.0f} MB in the last",
        late < 1.1 * early and stored["count"] > 0.99 * days * 86400,
    )


def be_long_watcher(path, days, seed):
    day, steps, sizes = (
        simulate_boiler(86400, seed=int(seed) + 2).recording,
        int(float(days) * 86400),
        [],
    )

    class Loop(Source):
        name, columns, row = "loop", range(len(day.tags)), 0

        def read(self, timeout):
            self.status.connected = True
            rows = np.arange(self.row, min(steps, self.row + 1000))
            if not len(rows):
                return time.sleep(timeout) or []
            self.row += len(rows)
            if self.row % 10_000 == 0:  # not getrusage, whose peak is inherited from the parent
                rss = subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])
                sizes.append(int(rss) / 1024)
            times = np.repeat(day.times[0] + rows * SECOND, len(self.columns))
            return [
                Updates(times, np.tile(self.columns, len(rows)), day.values[rows % 86400].ravel())
            ]

        def close(self):
            pass

    source = Entry(Plugin("loop", Loop, Settings), Settings())
    watch(replace(load_config(path), sources=[source]), steps=steps)
    Path(path).with_name("sizes").write_text(json.dumps(sizes))


def main():
    roles = {"watcher": be_watcher, "plc": be_plc, "long": be_long_watcher}
    if sys.argv[1:] and sys.argv[1] in roles:
        return roles[sys.argv[1]](*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=50, choices=range(201), metavar="N")
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--payloads", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the logs in")
    options, failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=not options.keep)
        (folder / "plant.toml").write_text('[plant]\nperiod = "1s"\n')
        config = load_config(folder / "plant.toml")
        save_model(
            config, fit_model(config, simulate_boiler(2 * 86400, seed=options.seed).recording)
        )
        parts = []
        if options.faults or options.payloads:
            parts.append(fault_run(folder, options.faults, options.payloads, options.seed))
        if options.days:
            parts.append(memory_run(folder, options.days, options.seed))
        for claim, holds in (result for part in parts for result in part):
            print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
            failed |= not holds
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
