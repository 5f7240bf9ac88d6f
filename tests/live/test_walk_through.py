"""One plant from commissioning to retraining, over Modbus into InfluxDB, under one watcher."""

import asyncio
import math
from dataclasses import replace

import numpy as np

import plants
from plantwatch.durations import SECOND
from plantwatch_simulators.replay.player import Replay
from plantwatch_simulators.replay.plc import VirtualPlc
from servers import free_port, wait_for

HISTORY = 6000
PROBE_FAILS, ATTACK, PROBE_MENDED, NEW_REGIME, PROMOTED, END = 100, 300, 500, 600, 1600, 2000


def story():
    """The history, and the steps that follow it."""
    plant, hotter = plants.plant(HISTORY + END), plants.plant(HISTORY + END, heat=80)
    times = plants.START + np.arange(HISTORY + END) * SECOND
    plant.values[HISTORY + NEW_REGIME :] = hotter.values[HISTORY + NEW_REGIME :]
    live = replace(plant, times=times[HISTORY:], values=plant.values[HISTORY:])
    live = plants.changed(live, "outflow", slice(PROBE_FAILS, PROBE_MENDED), lambda x: 0 * x)
    live = plants.changed(live, "temperature", slice(ATTACK, ATTACK + 50), lambda x: x + 5)
    return replace(plant, times=times[:HISTORY], values=plant.values[:HISTORY]), live


def part(recording, start, end):
    return replace(recording, times=recording.times[start:end], values=recording.values[start:end])


def test_from_commissioning_to_retraining(rig, run, influxdb, tmp_path, monkeypatch):
    (past, live), port = story(), free_port()

    def configure(level_order):
        tags = {tag: 40001 + 2 * n for n, tag in enumerate(live.tags)}
        tags["level"] = f'{{ address = {tags["level"]}, order = "{level_order}" }}'
        source = (
            f'[[sources]]\ntype = "modbus"\nhost = "127.0.0.1"\nport = {port}\ntimeout = 60\n'
            'data_type = "float32"\nclock = { address = 41001, type = "float64" }\n[sources.tags]\n'
        ) + "".join(f"{tag} = {address}\n" for tag, address in tags.items())
        return plants.config(tmp_path, source + rig.influx(influxdb), period=1).path

    path, history = configure("CDAB"), plants.write_csv(tmp_path / "history.csv", past)
    run("train", path, history)

    # The PLC sends the level with its words swapped, and the register map does not say so.
    with Replay(path, part(live, 0, 1)):
        output = run("check", configure("ABCD"), "--connect", "--any-clock", code=1).output
        (fault,) = output.partition("is not ready to watch:")[2].strip().splitlines()
        assert fault.startswith("level: reads") and "words may be swapped" in fault
        run("check", configure("CDAB"), "--connect", "--any-clock")

    # The plant waits between the acts, once the watcher has seen that it is a fast replay.
    played, allowed, show = 0, PROBE_FAILS - 1, VirtualPlc.show

    async def show_when_allowed(plc, row):
        while row > allowed:
            await asyncio.sleep(0.01)
        return await show(plc, row)

    def play_until(end):
        """The suspects of the notifications that an alert rule finds in these steps."""
        nonlocal allowed, played
        first, allowed = live.times[played], end - 1
        played = end
        last = f"SELECT score FROM plantwatch_plant WHERE time = {live.times[allowed]}"
        wait_for(lambda: sink.steps() == end and influxdb.query(last), 200)
        active = influxdb.query(f"SELECT * FROM plantwatch_active WHERE time >= {first}")
        return {point["suspect"] for point in active}

    monkeypatch.setattr(VirtualPlc, "show", show_when_allowed)
    with Replay(path, live, speed=math.inf), rig.watching(path) as sink:
        assert not play_until(PROBE_FAILS)
        assert "outflow" in play_until(PROBE_FAILS + 50)

        run("shelve", path, "outflow", "--reason", "probe failed")
        sink.health_where(lambda health: health.shelved)
        play_until(ATTACK - 50)
        assert not play_until(ATTACK)
        assert play_until(ATTACK + 50) == {"temperature"}

        play_until(PROBE_MENDED + 20)
        run("unshelve", path, "outflow")
        sink.health_where(lambda health: not health.shelved)
        assert not play_until(NEW_REGIME)

        assert play_until(PROMOTED - 20)
        recent = plants.write_csv(tmp_path / "recent.csv", part(live, NEW_REGIME, PROMOTED - 20))
        during = np.datetime64(int(live.times[NEW_REGIME + 500]), "ns").astype("M8[s]")
        run("mark-normal", path, recent, during)
        run("train", path, history)
        assert play_until(PROMOTED), "training alone must not change the watcher's model"

        assert "Model 0002 is live" in run("promote", path, recent).output
        wait_for(lambda: len(sink.layouts) == 2)
        assert not play_until(END)
    assert sink.column("times").tolist() == live.times.tolist()
    assert not influxdb.query("SELECT * FROM plantwatch_alarm WHERE open = 1")
    assert influxdb.query("SELECT last(model) FROM plantwatch_health")[0]["last"] == "0002"
