import shutil
import struct
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from plantwatch.checking import check
from plantwatch.history.recording import Recording
from plantwatch.live.comparison import judge
from plantwatch.store import load_model
from plantwatch_simulators.replay.player import Replay
from servers import Server, free_port


def modbus(port, flow="40003"):
    return (
        f'[[sources]]\ntype = "modbus"\nhost = "127.0.0.1"\nport = {port}\ndata_type = "float32"\n'
        f"tags = {{ valve = 40001, flow = {flow}, speed = 40005, pressure = 40007 }}\n"
    )


def test_check_shows_the_load_and_connects_to_nothing(rig, run):
    sink = f'[[sinks]]\ntype = "influxdb"\nurl = "http://127.0.0.1:{free_port()}"\ndatabase = "d"'
    rig.configure(modbus(free_port()) + sink)
    output = run("check", rig.path).output
    assert "4 tags, 1 request every" in output
    assert "points a day" in output
    assert not (rig.folder / "plant.models/live.txt").exists()
    output = run("check", rig.path, "--connect", "--wait", "0.5", code=1).output
    assert output.count("cannot connect") == 2


@pytest.mark.parametrize("trained", [True, False])
def test_check_imports_nothing_heavy(rig, trained):
    nowhere = Server(rig.folder)
    nowhere.url = f"http://127.0.0.1:{nowhere.port}"
    rig.configure(modbus(free_port()) + rig.mqtt(nowhere) + rig.influx(nowhere))
    if not trained:
        shutil.rmtree(rig.folder / "plant.models")
    command = [sys.executable, "-X", "importtime", "-m", "plantwatch", "check", rig.path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "pymodbus" in imported or "paho" in imported
    assert not imported & {"numba", "scipy", "pandas"}


def test_connect_shows_live_values_and_finds_swapped_words(rig, run, influxdb):
    port, tags = free_port(), load_model(rig.path).tags
    rig.configure(modbus(port) + rig.influx(influxdb))
    with Replay(rig.path, Recording(tags, rig.times, rig.values, np.array([0]), True)):
        output = run("check", rig.path, "--connect").output
        assert "Training range" in output
        assert "Reached source modbus" in output and "Reached sink influxdb" in output
        rig.configure(modbus(port, '{ address = 40003, order = "CDAB" }'))
        output = run("check", rig.path, "--connect", code=1).output
    assert "flow: reads" in output
    assert "words may be swapped" in output


def test_connect_fails_on_an_unmapped_tag_a_silent_tag_and_a_clock_that_is_off(rig):
    config = rig.config({"script": rig.script, "columns": [0, 1, 2]})
    now = replace(rig.updates(0, 1, [0, 1]), times=np.full(2, time.time_ns() + 3600 * 10**9))
    rig.script.put(now)
    faults = "\n".join(check(config, connect=True, wait=2).faults)
    assert "no source delivers pressure" in faults
    assert "nothing came for speed" in faults
    assert "60 min ahead of this machine's; check its time zone" in faults


@pytest.mark.parametrize(
    ("value", "low", "high", "mistaken"),
    [
        (400, 380, 420, False),
        (470, 380, 420, False),
        (0, 380, 420, False),
        (50, 0, 0, False),
        (4000, 380, 420, True),
        (0.4, 380, 420, True),
        (65531, -10, 10, True),
        (struct.unpack(">f", bytes.fromhex("0000436f"))[0], 0, 250, True),
    ],
)
def test_a_new_value_is_told_from_a_wiring_mistake(value, low, high, mistaken):
    assert judge("tag", float(value), low, high).mistaken == mistaken
