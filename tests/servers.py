"""Real servers on loopback, each with its own port and folder."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest


def unavailable(reason):
    """Skip a test, except in CI, where nothing may be skipped."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return found or unavailable(f"{name} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout=60):
    """The first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.process = None

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log)
        wait_for(self.listening)

    def listening(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()


class Mosquitto(Server):
    def __init__(self, folder, settings="allow_anonymous true"):
        super().__init__(folder)
        self.settings = settings

    def command(self):
        config = self.folder / "mosquitto.conf"
        user = "user root\n" if os.geteuid() == 0 else ""
        config.write_text(f"{user}listener {self.port} 127.0.0.1\n{self.settings}\n")
        return [program("mosquitto"), "-c", str(config)]


class InfluxDB(Server):
    """InfluxDB 1.x with an empty database named `plant`."""

    def __init__(self, folder, http=""):
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = http

    def command(self):
        config = self.folder / "influxdb.conf"
        config.write_text(
            f'reporting-enabled = false\nbind-address = "127.0.0.1:{free_port()}"\n'
            f'[meta]\ndir = "{self.folder}/meta"\n'
            f'[data]\ndir = "{self.folder}/data"\nwal-dir = "{self.folder}/wal"\n'
            "query-log-enabled = false\n[monitor]\nstore-enabled = false\n"
            f'[http]\nbind-address = "127.0.0.1:{self.port}"\nlog-enabled = false\n{self.http}\n'
        )
        return [program("influxd"), "-config", str(config)]

    def __enter__(self):
        self.start()
        if not self.http:
            self.query("CREATE DATABASE plant")
        return self

    def query(self, text):
        """The rows of an InfluxQL statement as dicts, with times in nanoseconds."""
        form = urllib.parse.urlencode({"db": "plant", "epoch": "ns", "q": text}).encode()
        with urllib.request.urlopen(f"{self.url}/query", form, timeout=60) as reply:
            (result,) = json.load(reply)["results"]
        assert "error" not in result, result["error"]
        return [
            series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
            for series in result.get("series", [])
            for row in series.get("values", [])
        ]
