"""The deployment files, as far as they can be tried with no container engine."""

import os
import re
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from paho.mqtt import MQTTException
from paho.mqtt.publish import single

from plantwatch.config import load_config
from plantwatch.influx import schema
from plantwatch.live.inlets import make_sources
from plantwatch_simulators.boiler.tags import TAGS
from servers import Server, program

ROOT = Path(__file__).parents[2]
HERE = ROOT / "grafana"
SERVICES = yaml.safe_load((HERE / "compose.yaml").read_text())["services"]


def test_ports_are_on_loopback_and_no_password_is_built_in():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert len(ports) == 3
    assert all(port.startswith("127.0.0.1:") for port in ports)
    manual = (ROOT / "docs/deployment.md").read_text()
    for service in SERVICES.values():
        for key, value in service.get("environment", {}).items():
            if re.search("PASSWORD|TOKEN|SECRET", key):
                assert re.fullmatch(r"\$\{(\w+):\?[^}]+\}", value)[1] in manual


def test_the_stacks_config_fits_its_services():
    config = load_config(HERE / "stack/plant.toml")
    assert config.tags == TAGS
    (source,) = make_sources(config, list(TAGS))
    assert len(source.columns) == len(TAGS)
    influx, mqtt = (entry.settings for entry in config.sinks)
    setup = SERVICES["influxdb"]["environment"]
    assert influx.org == setup["DOCKER_INFLUXDB_INIT_ORG"]
    assert influx.bucket == setup["DOCKER_INFLUXDB_INIT_BUCKET"]
    assert {influx.token_env, mqtt.password_env} == set(SERVICES["watcher"]["environment"])
    assert influx.token_env in SERVICES["grafana"]["environment"]


def test_the_image_is_not_root_and_its_context_holds_every_package():
    assert re.findall(r"^USER (\d+)", (HERE / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert {*packages, project["project"]["readme"], "constraints.txt"} <= set(allowed)


def test_the_broker_asks_for_its_password(tmp_path, monkeypatch):
    class Broker(Server):
        def command(self):
            folder = str(Path(program("mosquitto")).parent)
            monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
            monkeypatch.setenv("MQTT_LISTENER", f"{self.port} 127.0.0.1")
            return ["sh", HERE / "stack/mosquitto.sh"]

    monkeypatch.setenv("MQTT_PASSWORD", "a $ecret")
    with Broker(tmp_path) as broker:
        address = {"hostname": "127.0.0.1", "port": broker.port}
        single("a", auth={"username": "plantwatch", "password": "a $ecret"}, **address)
        with pytest.raises(MQTTException, match="authorized"):
            single("a", **address)


def test_pruning_keeps_alarms_longest(tmp_path, monkeypatch):
    (tmp_path / "influx").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "influx").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    calls = subprocess.check_output(["sh", HERE / "stack/prune.sh"], text=True)
    days = {
        name: (datetime.now(UTC) - datetime.fromisoformat(stop)).days
        for name, stop in re.findall(r'_measurement="(\w+)" .* --stop (\S+)', calls)
    }
    kept = {one.name for one in schema.MEASUREMENTS} - days.keys()
    assert kept == {schema.ALARM.name, schema.BLIND.name}
    weeks = SERVICES["influxdb"]["environment"]["DOCKER_INFLUXDB_INIT_RETENTION"]
    assert 30 <= min(days.values()) < max(days.values()) < 7 * int(weeks.removesuffix("w"))


def test_systemd_accepts_the_unit(tmp_path):
    text = (HERE / "plantwatch@.service").read_text()
    unit = tmp_path / "plantwatch@boiler.service"
    unit.write_text(text.replace("/opt/plantwatch/bin/plantwatch", sys.executable))
    command = [program("systemd-analyze"), "verify", "--man=no", unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "plantwatch" not in done.stderr
    assert done.returncode == 0
