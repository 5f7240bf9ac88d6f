"""A small synthetic plant with awkward names, and Grafana's part in running a query."""

import csv
import json
import re
import shutil
import threading
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager

import numpy as np
import pytest
import yaml

from plantwatch.config import load_config
from plantwatch.history.recording import Recording
from plantwatch.invariants.equation import tag
from plantwatch.live import watch as watching
from plantwatch.live.sink import Sink
from plantwatch.store import save_model
from plantwatch.training_run import fit_model
from plantwatch_grafana.provisioning import provision
from plantwatch_simulators.replay.player import Replay
from servers import wait_for

SECOND = 10**9


class Plant:
    name = "Bob's $HOME {{ rig }} a/b\\c, (1)"
    flow = 'flow "in", l/h\'s'
    check = "valve/flow (o'clock) $x"
    tags = ("valve", flow, "speed", "pressure", "setpoint")

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "plant.toml"

    def configure(self, more="", plant='timezone = "UTC"'):
        quoted, target = json.dumps(self.flow), tag(self.flow)
        self.path.write_text(
            f'[plant]\nname = {json.dumps(self.name)}\nperiod = "1s"\nmine = false\n{plant}\n'
            f'[tags]\n{quoted} = {{ unit = "l/h" }}\npressure = {{ unit = "bar" }}\n'
            "valve = {}\nspeed = {}\nsetpoint = {}\n"
            f'[[invariants]]\nname = {json.dumps(self.check)}\ndescription = "Flow follows."\n'
            f"equation = {json.dumps(str(target) + ' ~ valve + speed + pressure + setpoint')}\n"
            f'[[invariants]]\nname = "pump-curve"\nequation = "pressure ~ speed"\n{more}'
        )
        return self.path

    @staticmethod
    def influx(server):
        return f'[[sinks]]\ntype = "influxdb"\nurl = "{server.url}"\ndatabase = "plant"\n'

    @staticmethod
    def mqtt(server, table="sources", more='topic = "rig"'):
        return f'[[{table}]]\ntype = "mqtt"\nhost = "127.0.0.1"\nport = {server.port}\n{more}\n'

    def recording(self, rows, start=1_600_000_000, seed=1, attack=slice(0)):
        random, steps = np.random.default_rng(seed), np.arange(rows)
        valve, speed, goal = random.uniform([30, 1300, 0], [70, 1500, 9], (rows, 3))[steps // 5].T
        pressure = speed / 100 + random.normal(size=rows) * 0.2
        flow = 400 + 2 * valve + speed / 10 + 5 * pressure + goal
        values = np.column_stack([valve, flow, speed, pressure, goal])
        values += random.normal(size=values.shape) * [0.2, 0.5, 1, 0.002, 0.01]
        values[attack, 1] += 40
        return Recording(list(self.tags), (start + steps) * SECOND, values, np.array([0]), True)

    def save(self, recording, name="history.csv", zone="Z"):
        stamps = np.datetime_as_string(recording.times.astype("datetime64[ns]"), "s")
        rows = zip(stamps, recording.values.tolist(), strict=True)
        with (self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([["time", *self.tags], *([t + zone, *r] for t, r in rows)])
        return self.folder / name

    @contextmanager
    def watching(self, **options):
        """A running watcher, connected to its sources. Gives its health so far."""

        class Listener(Sink):
            def write(self, results):
                pass

            def health(self, health):
                seen.append(health)

        seen, stop = [], threading.Event()
        options |= {"stop": stop, "sinks": [Listener(None, None)], "cold": True}
        thread = threading.Thread(target=watching.watch, args=[self.path], kwargs=options)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(watching, "_HEALTH_EVERY", 0.05)
            thread.start()
            try:
                wait_for(
                    lambda: not thread.is_alive() or any(all(h.sources.values()) for h in seen), 250
                )
                assert thread.is_alive()
                yield seen
            finally:
                stop.set()
                thread.join()

    def replay(self, recording, health):
        before = health[-1].steps
        with Replay(self.path, recording, speed=float("inf")):
            wait_for(lambda: health[-1].steps == before + len(recording.times), 250)
        wait_for(lambda: not health[-1].backlog)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    plant = Plant(tmp_path_factory.mktemp("plant"))
    config = load_config(plant.configure())
    save_model(config, fit_model(config, plant.recording(6000, seed=0)))
    return plant


@pytest.fixture(scope="session")
def copy_of_plant(trained, tmp_path_factory):
    return lambda: Plant(shutil.copytree(trained.folder, tmp_path_factory.mktemp("copy") / "plant"))


@pytest.fixture
def plant(copy_of_plant):
    return copy_of_plant()


class Grafana:
    """Reads provisioning files, and runs their queries as Grafana's source says that it does."""

    def __init__(self, config, folder, server=None, **options):
        self.paths = provision(config, folder, **options)
        self.folder, self.server = folder, server
        self.boards = {p.stem: json.loads(p.read_text()) for p in self.paths if p.suffix == ".json"}
        files = [yaml.safe_load(p.read_text()) for p in self.paths if p.parent.name == "alerting"]
        self.groups = [group for file in files for group in file["groups"]]
        self.rules = {rule["uid"].split("-", 2)[2]: rule for rule in self.groups[0]["rules"]}

    @staticmethod
    def expand(text, **environment):
        """What provisioning does to a value."""
        parts = text.split("$$")
        named = r"\$\{?(\w+)\}?"
        return "$".join(re.sub(named, lambda m: environment.get(m[1], ""), part) for part in parts)

    def panel(self, board, title):
        return next(one for one in self.boards[board]["panels"] if one["title"] == title)

    def series(self, text, start, end, variables=None, interval="10s", now=None):
        def escaped(match):
            values = [re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", v) for v in variables[match[1]]]
            return values[0] if len(values) == 1 else f"({'|'.join(values)})"

        text = re.sub(r"\$\{(\w+):regex\}", escaped, text).replace("$__interval", interval)
        span = f"time >= {round(start * 1000)}ms and time <= {round(end * 1000)}ms"
        text = text.replace("$timeFilter", span)
        text = text.replace("now()", f"{round(now * 1000)}ms") if now else text
        form = urllib.parse.urlencode({"db": "plant", "epoch": "ms", "q": text}).encode()
        with urllib.request.urlopen(f"{self.server.url}/query", form, timeout=60) as reply:
            (result,) = json.load(reply)["results"]
        assert "error" not in result, (text, result["error"])
        return result.get("series", [])

    def rows(self, target, *arguments, **options):
        return [
            one.get("tags", {}) | dict(zip(one["columns"], row, strict=True))
            for one in self.series(target["query"], *arguments, **options)
            for row in one["values"]
        ]

    def variables(self, board, start, end, **chosen):
        """Each variable's values, once the dashboard has loaded."""
        values = {}
        for variable in self.boards[board]["templating"]["list"]:
            found = self.series(variable["query"], start, end, values)
            cells = (cell for one in found for row in one["values"] for cell in row[1:])
            options = list(dict.fromkeys(map(str, cells)))
            wanted = chosen.get(variable["name"], variable.get("current", {}).get("value"))
            assert options, variable["query"]
            assert wanted in (None, ["$__all"], *options), variable["query"]
            values[variable["name"]] = options if variable["includeAll"] else [wanted or options[0]]
        return values

    def firing(self, key, at=None):
        """The labels of each alert whose condition holds at a time, before any pending period."""
        rule, at, found = self.rules[key], at or time.time(), {}
        for step in rule["data"]:
            model = step["model"]
            if step["datasourceUid"] != "__expr__":
                series = self.series(
                    model["query"], at - step["relativeTimeRange"]["from"], at, now=at
                )
                if not series:
                    return [{}] if rule["noDataState"] == "Alerting" else []
                for one in series:  # Grafana can reduce only a time and one number
                    assert len(one["columns"]) == 2
                    assert all(isinstance(row[1], int | float) for row in one["values"])
                value = [(one.get("tags", {}), one["values"]) for one in series]
            elif model["type"] == "reduce":
                assert model["reducer"] == "last"
                value = [(labels, rows[-1][1]) for labels, rows in found[model["expression"]]]
            elif model["type"] == "math":
                main, gate = re.fullmatch(r"\$(\w) \* \(\$(\w) > 0\)", model["expression"]).groups()
                value = [(labels, n * (found[gate][0][1] > 0)) for labels, n in found[main]]
            else:
                ((test,),) = [[one["evaluator"] for one in model["conditions"]]]
                sign = {"gt": 1, "lt": -1}[test["type"]]
                over = [(k, sign * (n - test["params"][0])) for k, n in found[model["expression"]]]
                value = [labels for labels, excess in over if excess > 0]
            found[step["refId"]] = value
        return found[rule["condition"]]


@pytest.fixture(scope="session")
def grafana(tmp_path_factory):
    def provisioned(config, server=None, folder=None, **options):
        return Grafana(config, folder or tmp_path_factory.mktemp("grafana"), server, **options)

    return provisioned


@pytest.fixture(scope="session")
def write():
    def write(server, lines):
        body = "\n".join(lines).encode()
        urllib.request.urlopen(f"{server.url}/write?db=plant", body, timeout=60).close()

    return write
