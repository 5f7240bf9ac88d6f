"""A password that the fault run really needs, and a search for it in all that is written."""

import os
import subprocess
import sys
import urllib.request
from base64 import b64encode
from dataclasses import replace

from plants import write_csv
from plantwatch.influx.schema import MEASUREMENTS
from servers import InfluxDB

VARIABLE, SECRET, REFUSED = "FAULT_RUN_SECRET", "fault-run-s3cret", "mistyped-s3cret"
LOGIN = f'username = "u"\npassword_env = "{VARIABLE}"'


def _basic(password):
    return b64encode(f"u:{password}".encode())


class SecuredInfluxDB(InfluxDB):
    """As in the tests, but it asks for the password, which child processes inherit."""

    def __init__(self, folder):
        super().__init__(folder, "auth-enabled = true")
        os.environ[VARIABLE] = SECRET
        opener = urllib.request.build_opener()
        opener.addheaders = [("Authorization", f"Basic {_basic(SECRET).decode()}")]
        urllib.request.install_opener(opener)

    def __enter__(self):
        self.start()
        self.query(f"CREATE USER u WITH PASSWORD '{SECRET}' WITH ALL PRIVILEGES")
        self.query("CREATE DATABASE plant")
        return self


def use_every_command(folder, plant):
    """The commands that read the sources' or sinks' settings, or write files, with their logs."""
    write_csv(folder / "h.csv", replace(plant, times=plant.times[:600], values=plant.values[:600]))
    runs = [
        (SECRET, 0, "check plant.toml"),
        (SECRET, 0, "check plant.toml --connect"),
        (REFUSED, 1, "check plant.toml --connect"),
        (REFUSED, 0, "watch plant.toml --duration 3s"),
        (SECRET, 0, "grafana plant.toml -o grafana"),
        (SECRET, 0, "score plant.toml h.csv -o scores.csv"),
        (SECRET, 0, "report plant.toml h.csv -o report.html"),
    ]
    with (folder / "commands.log").open("w") as log:
        unexpected = [
            words
            for password, status, words in runs
            if status
            != subprocess.call(
                [sys.executable, "-m", "plantwatch", *words.split()],
                cwd=folder,
                env=os.environ | {VARIABLE: password},
                stdout=log,
                stderr=log,
            )
        ]
    claim = f"{len(runs)} commands, two with a wrong password, end as they should"
    yield "; but not ".join([claim, *unexpected]), not unexpected


def leaks(folder, database):
    """InfluxDB's own folder is left out, since it keeps its users there."""
    files = [f for f in folder.rglob("*") if f.is_file() and database.folder not in f.parents]
    texts = {str(file.relative_to(folder)): file.read_bytes() for file in files}
    for measurement in MEASUREMENTS:
        points = database.query(f"SELECT * FROM {measurement.name}") if measurement.texts else []
        texts[measurement.name] = str(points).encode()
    secrets = [form for word in (SECRET, REFUSED) for form in (word.encode(), _basic(word))]
    found = [name for name, text in texts.items() if any(secret in text for secret in secrets)]
    claim = f"no secret in {len(files)} logs, reports and generated files, or in InfluxDB's points"
    return "; but in ".join([claim, *found]), not found
