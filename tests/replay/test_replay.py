"""A replay, read back by the real sources."""

import logging
import math
import re
import socket
import time
from pathlib import Path

import numpy as np
import pytest
from pymodbus.client import ModbusTcpClient

from plantwatch.config import load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch_simulators.replay.player import Replay
from plantwatch_simulators.replay.publisher import choose_broker
from servers import free_port, wait_for
from sources.rig import aligned, configure, listening, make_source, modbus, mqtt

EXAMPLE = Path(__file__).parents[2] / "examples" / "hai"
START = 1_568_232_000 * 10**9
TAGS = ["a", "b", "c"]
EXACT = {"data_type": "float64", "clock": 40001, "timeout": 30}
REGISTERS = {"a": 40005, "b": 40009, "c": {"address": 30001, "unit_id": 2, "order": "DCBA"}}


def recording(rows=150, period=10**9):
    """With unknown values, and a day's gap in the middle."""
    values = np.random.default_rng(0).normal(size=(rows, 3))
    values[7:9, 1] = np.nan
    times = START + period * np.arange(rows)
    times[rows // 2 :] += 86400 * 10**9
    return Recording(TAGS, times, values, np.array([0, rows // 2]), zoned=True)


def assert_arrives(config, plant, served):
    wait_for(lambda: plant.count() >= served.values.size)
    times, values = aligned(config, served.tags, plant.updates)
    np.testing.assert_array_equal(times, served.times)
    np.testing.assert_array_equal(values, served.values)


@pytest.mark.parametrize(("period", "speed"), [(3600, math.inf), (0.1, math.inf), (1, 100)])
def test_modbus_is_followed_faster_than_the_period_and_exactly(tmp_path, period, speed):
    config = configure(tmp_path, modbus(free_port(), REGISTERS, **EXACT), period=period)
    served = recording(period=config.plant.period_ns)
    if period == 3600:
        served.times[75:] += 30 * 86400 * 10**9
    with Replay(config, served, speed=speed) as player:
        assert not player.wait(0.1)
        assert player.rows_served == 0
        with listening(config, TAGS) as plant:
            assert_arrives(config, plant, served)
            assert player.wait(60)
    assert "torn" not in plant.status.rejected


def test_a_watcher_that_reconnects_loses_no_row(tmp_path):
    config = configure(tmp_path, modbus(free_port(), REGISTERS, **EXACT))
    served, updates = recording(30), []
    with Replay(config, served, speed=math.inf) as player:
        while player.rows_served < 30:
            source = make_source(config, TAGS)
            updates += source.read(0)
            source.close()
    np.testing.assert_array_equal(np.unique([u.times[0] for u in updates]), served.times)


def test_port_probes_during_polls_do_not_stall_it(tmp_path):
    port = free_port()
    config = configure(tmp_path, modbus(port, REGISTERS, pause="10ms", **EXACT))
    served = recording(10)
    with Replay(config, served, speed=math.inf), listening(config, TAGS) as plant:
        for _ in range(50):
            socket.create_connection(("127.0.0.1", port)).close()
            time.sleep(0.004)
        assert_arrives(config, plant, served)


def test_a_poll_split_by_a_reconnection_does_not_stall_it(tmp_path):
    config = configure(tmp_path, modbus(free_port(), REGISTERS, **EXACT), period=0.1)
    served, source, updates = recording(6, 10**8), make_source(config, TAGS), []
    request = source._link.request

    def drop_once(read):
        if read.unit == 2 and source._link.connections == 1:
            source._link.close()
            time.sleep(0.05)
        return request(read)

    source._link.request = drop_once
    with Replay(config, served, speed=math.inf) as player:
        wait_for(lambda: updates.extend(source.read(0.05)) or player.wait(0))
    source.close()
    np.testing.assert_array_equal(aligned(config, TAGS, updates)[1], served.values)


def test_two_plcs_move_together(tmp_path):
    sources = [modbus(free_port(), {tag: 40005}, **EXACT) for tag in "ab"]
    config, served = configure(tmp_path, *sources, period="1h"), recording(40, 3600 * 10**9)
    with Replay(config, served, speed=math.inf), listening(config, TAGS, 0) as first:
        wait_for(first.count)
        with listening(config, TAGS, 1) as second:
            wait_for(lambda: first.count() == second.count() == 40)
    np.testing.assert_array_equal([first.values("a"), second.values("b")], served.values.T[:2])


def test_in_real_time_another_client_reads_plain_registers_and_cannot_write(tmp_path, caplog):
    port = free_port()
    tags = {"a": {"address": 40001, "type": "float32"}, "b": "40003.2", "c": "00002"}
    config = configure(tmp_path, modbus(port, tags, host="plc.invalid"), period=0.01)
    values = np.array([[1.1, 0, 0], [239, 1, 1]])
    served = Recording(TAGS, np.array([0, 10**7]), values, np.array([0]))
    with caplog.at_level(logging.INFO), Replay(config, served) as player:
        assert player.wait(60)
        with ModbusTcpClient("127.0.0.1", port=port, timeout=30) as client:
            assert client.write_register(0, 1).isError()
            assert client.write_coil(1, False).isError()
            assert client.read_holding_registers(0, count=3).registers == [0x436F, 0, 4]
            assert client.read_coils(1).bits[0]
            assert client.read_holding_registers(3).exception_code == 2
    for notice in ("stays on loopback", "on 127.0.0.1", "served as UTC", "of a cannot hold"):
        assert notice in caplog.text
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize(
    ("topic", "keys"),
    [
        ("plant/boiler", {}),
        ("plant/+/rows", {"time_key": "at", "client_id": "watcher"}),
        ("plant/{tag}", {}),
        ("plant/{tag}/pv", {"tags": {"a": "x/y#p.q", "b": "x/y#r", "c": "z"}}),
        ("spBv1.0/plant", {"tags": {"a": "plc/a", "b": "b", "c": "Folder/c"}}),
    ],
)
def test_mqtt_arrives_exactly(tmp_path, mosquitto, topic, keys):
    config, served = configure(tmp_path, mqtt(mosquitto.port, topic, **keys)), recording(600)
    with listening(config, TAGS) as plant:
        plant.wait_until_connected()
        with Replay(config, served, speed=math.inf) as player:
            assert player.wait(60)
        assert_arrives(config, plant, served)


def test_the_command_keeps_to_its_speed_and_tampers(tmp_path, mosquitto, run):
    history = tmp_path / "history.csv"
    history.write_text("time,a\n" + "".join(f"2020-01-01 00:00:{n:02},{n}\n" for n in range(10)))
    config = configure(tmp_path, mqtt(mosquitto.port, "p"), timezone="Europe/Berlin")
    with listening(config, "a") as plant:
        plant.wait_until_connected()
        began = time.monotonic()
        result = run("replay", config.path, history, "--speed", 20, "--tamper", "a:offset=100@8s")
        assert time.monotonic() - began >= 0.45
        wait_for(lambda: plant.count() == 10)
    assert "Replayed 10 rows" in result.output
    assert plant.values("a") == [*range(8), 108, 109]
    assert plant.updates[0].times[0] == (1_577_836_800 - 3600) * 10**9


def test_a_production_config_stays_on_loopback_and_keeps_its_password(tmp_path):
    source = mqtt(1884, "p", host="scada.invalid", username="u", password_env="SECRET")
    settings = configure(tmp_path, source).sources[0].settings

    def chosen(named):
        broker = choose_broker(settings, named)
        return broker.host, broker.tcp_port, broker.password_env

    assert chosen(None) == ("127.0.0.1", 1884, None)
    assert chosen("lab.invalid:1999") == ("lab.invalid", 1999, None)
    assert chosen("scada.invalid") == ("scada.invalid", 1884, "SECRET")
    for wrong in ("", "mqtt://lab.invalid", "u:p@lab.invalid", "lab.invalid:x"):
        with pytest.raises(PlantwatchError, match="HOST:PORT"):
            chosen(wrong)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (modbus(0, REGISTERS, data_type="float64"), "needs a clock register"),
        (modbus(0, {"a": 40005, "b": 40007}, **EXACT), "'a' and 'b' overlap"),
        (modbus(0, {"x": 40005}, **EXACT), "no tag of the register map"),
        (modbus(0, REGISTERS, **EXACT | {"clock": {"address": 40001, "type": "int32"}}), "float64"),
        (mqtt(0, "p"), "needs a broker"),
    ],
)
def test_what_cannot_be_served_is_refused(tmp_path, source, message):
    config = configure(tmp_path, source | {"port": free_port()}, period=0.1)
    with pytest.raises(PlantwatchError, match=message):
        Replay(config, recording(period=10**8), speed=10).start()


def test_a_port_in_use_is_named(tmp_path):
    config = configure(tmp_path, modbus(free_port(), REGISTERS, **EXACT))
    with Replay(config, recording()), pytest.raises(PlantwatchError, match="port is in use"):
        Replay(config, recording()).start()


def test_the_hai_example_serves_the_real_hour(tmp_path, data):
    text = (EXAMPLE / "plant.toml").read_text().replace("5020", f"{free_port()}\ntimeout = 30")
    (tmp_path / "plant.toml").write_text(text)
    (tmp_path / "registers.csv").write_bytes((EXAMPLE / "registers.csv").read_bytes())
    config = load_config(tmp_path / "plant.toml")
    hour = read_history(config, [data / "hai" / "20.07-train1-first-hour.csv"])
    served = Recording(hour.tags, hour.times[:600], hour.values[:600], hour.starts, True)
    with Replay(config, served, speed=math.inf), listening(config, hour.tags) as plant:
        assert_arrives(config, plant, served)


def test_the_hai_example_covers_release_22_04(data):
    tags = re.findall(r"P\d_\w+", (data / "hai" / "22.04-summaries" / "train1.txt").read_text())
    config = load_config(EXAMPLE / "plant.toml")
    assert len(make_source(config, tags).columns) == len(tags) == 86
    assert len(config.invariants) == 8
    assert all(set(invariant.parsed.tags) <= set(tags) for invariant in config.invariants)
