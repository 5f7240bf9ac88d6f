"""The Modbus source against servers on loopback."""

import asyncio
import math
import random
import socket
import struct
import threading
import time
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from plantwatch.errors import PlantwatchError
from servers import free_port, wait_for
from sources.device import Device
from sources.rig import configure, listening, make_source, modbus

CLOCK = {"address": 49001, "type": "uint32"}


def word(address, **keys):
    return {"table": "holding", "address": address, "type": "uint16"} | keys


def known(values):
    return [value for value in values if not math.isnan(value)]


@contextmanager
def pymodbus_server(devices, trace):
    port, loop = free_port(), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def start():
        server = ModbusTcpServer(devices, address=("127.0.0.1", port), trace_packet=trace)
        await server.serve_forever(background=True)
        return server

    server = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield port
    finally:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def test_four_tables_of_two_units_are_read_with_read_functions_only(tmp_path):
    def unit(number, holding):
        bits = [
            SimData(0, values=[n == k for n in range(16)], datatype=DataType.BITS) for k in (2, 9)
        ]
        words = [SimData(0, values=v, datatype=DataType.REGISTERS) for v in (holding, [0, 0xFFFE])]
        return SimDevice(number, tuple([block] for block in bits + words))

    functions = set()

    def trace(sending, packet):
        if not sending:
            functions.add(packet[7])
        return packet

    tags = {
        "pump": "00003",
        "idle": "00004",
        "switch": 10010,
        "temperature": {"address": 30002, "type": "int16", "scale": 0.5, "offset": 20},
        "volts": {"address": 40001, "type": "float32"},
        "bit": "40001.14",
        "other": {"address": 40001, "type": "float32", "unit_id": 7, "order": "CDAB"},
    }
    with pymodbus_server([unit(1, [0x436F, 0]), unit(7, [0, 0x436F])], trace) as port:
        config = configure(tmp_path, modbus(port, tags | {"not in the model": 10001}, timeout=30))
        with listening(config, [*tags, "unmapped"]) as plant:
            wait_for(plant.count)
    assert [plant.values(tag)[0] for tag in tags] == [1, 0, 1, 19, 239, 1, 239]
    assert sorted(plant.source.columns) == list(range(7))
    assert functions == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("kind", "order", "data", "value"),
    [
        ("float32", "ABCD", "436F0000", 239.0),
        ("float32", "CDAB", "0000436F", 239.0),
        ("float32", "BADC", "6F430000", 239.0),
        ("float32", "DCBA", "00006F43", 239.0),
        ("float64", "CDAB", "2D18 5444 21FB 4009", math.pi),
        ("int32", "CDAB", "FFFE FFFF", -2),
    ],
)
def test_fixed_bytes_on_the_wire(tmp_path, kind, order, data, value):
    with Device() as device:
        device.put(0, bytes.fromhex(data))
        source = modbus(device.port, {"x": 40001}, data_type=kind, order=order, timeout=30)
        with listening(configure(tmp_path, source), "x") as plant:
            wait_for(plant.count)
    assert plant.values("x")[0] == value


def test_a_late_reply_is_never_taken_for_another_read(tmp_path):
    def slow_once(request):
        if len(device.requests) == 3:
            time.sleep(0.5)

    tags = {"a": word(100), "b": word(200)}
    with Device(fault=slow_once) as device:
        device.echoes_transaction = False  # as some gateways, so that any reply seems to fit
        config = configure(tmp_path, modbus(device.port, tags, timeout=0.3), period=0.05)
        with listening(config, tags) as plant:
            wait_for(lambda: len(known(plant.values("b"))) > 15)
    assert set(known(plant.values("a"))) == {100}
    assert set(known(plant.values("b"))) == {200}
    assert plant.status.rejected["no reply"] >= 1


def test_garbled_replies_give_no_value(tmp_path):
    chance = random.Random(1)
    garbage = [b"\x03\x04\0\1\0\2", b"\x03\x09\0", b"\x04\x02\0\7", b"\x63", b"\x03\x01\7", None]
    with Device(fault=lambda request: chance.choice(garbage + [None] * 12)) as device:
        tags = {"a": word(100), "b": word(200)}
        config = configure(tmp_path, modbus(device.port, tags, timeout=0.1), period=0.01)
        with listening(config, tags) as plant:
            wait_for(lambda: plant.status.rejected["no reply"] >= 5 and known(plant.values("b")))
    assert set(known(plant.values("a") + plant.values("b"))) == {100, 200}


@pytest.mark.parametrize("fault", ["silence", 11])
def test_a_dead_unit_goes_unknown_and_the_others_keep_their_rate(tmp_path, fault):
    tags = {"dead": word(1, unit_id=1), "also": word(500, unit_id=1), "live": word(2, unit_id=2)}
    with Device(fault=lambda request: fault if request.unit == 1 else None) as device:
        config = configure(tmp_path, modbus(device.port, tags, timeout=0.2), period=0.03)
        with listening(config, tags) as plant:
            wait_for(lambda: len(known(plant.values("live"))) >= 30)
            assert "unit 1" in plant.status.problem
            assert not known(plant.values("dead"))
            assert sum(request.unit == 1 for request in device.requests) <= 7
            device.fault = lambda request: None
            wait_for(lambda: known(plant.values("dead")) and not plant.status.problem)


@pytest.mark.parametrize("fault", [2, "silence"])
def test_an_illegal_address_is_named_and_the_rest_are_polled(tmp_path, fault):
    def refuse(request):
        return fault if request.address <= 5 < request.address + request.count else None

    tags = {f"t{n}": word(n) for n in range(8)}
    with Device(fault=refuse) as device:
        config = configure(tmp_path, modbus(device.port, tags, timeout=0.15), period=0.03)
        with listening(config, tags) as plant:
            wait_for(lambda: plant.status.problem.startswith("t5: "))
            wait_for(lambda: np.isnan(plant.updates[-1].values).sum() == 1)
            for n in range(8):
                assert set(known(plant.values(f"t{n}"))) == {n} - {5}
            device.fault = lambda request: None
            wait_for(lambda: known(plant.values("t5")) and device.requests[-1].count == 8)


def test_an_illegal_gap_between_tags_costs_no_value(tmp_path):
    tags = {"a": word(0), "b": word(1), "c": word(2), "d": word(6)}
    with Device(fault=lambda r: 2 if r.address <= 4 < r.address + r.count else None) as device:
        config = configure(tmp_path, modbus(device.port, tags, timeout=30), period=0.02)
        with listening(config, tags) as plant:
            wait_for(lambda: plant.count() >= 12)
    assert [set(plant.values(tag)) for tag in tags] == [{0}, {1}, {2}, {6}]
    assert {(r.address, r.count) for r in device.requests[1:]} == {(0, 3), (6, 1)}


def test_a_slow_device_gets_pauses_and_small_reads(tmp_path):
    tags = {f"t{n}": word(2 * n, type="uint32") for n in range(6)}
    with Device() as device:
        source = modbus(device.port, tags, pause="40ms", largest_read=5, timeout=30)
        with listening(configure(tmp_path, source), tags) as plant:
            wait_for(plant.count)
    assert [(r.address, r.count) for r in device.requests[:3]] == [(0, 4), (4, 4), (8, 4)]
    assert min(b.time - a.time for a, b in pairwise(device.requests)) >= 0.039


@pytest.mark.parametrize("clock", [False, True])
def test_one_connection_one_poll_a_period_and_no_catching_up(tmp_path, clock):
    def tick_and_stall(request):
        if len(device.requests) == 7:
            time.sleep(0.8)
        device.put(9000, struct.pack(">Q", time.time_ns() // 10**6))

    keys = {"clock": CLOCK | {"type": "uint64", "scale": 0.001}} if clock else {}
    with Device(fault=tick_and_stall) as device:
        source = modbus(device.port, {"a": word(0)}, timeout=30, **keys)
        with listening(configure(tmp_path, source, period=0.1), "a") as plant:
            wait_for(lambda: plant.count() >= 12)
    assert len(device.connections) == 1
    after_stall = [request.time for request in device.requests[7:] if request.address == 0]
    spare = 2 + plant.status.rejected["torn"]
    assert len(after_stall) <= (after_stall[-1] - after_stall[0]) / 0.1 + spare + 1


def test_a_device_that_comes_back_is_found_again(tmp_path):
    port = free_port()
    with listening(configure(tmp_path, modbus(port, {"a": word(3)}), period=0.05), "a") as plant:
        for value in (10, 20):
            wait_for(lambda: plant.status.problem == "cannot connect: Connection refused")
            assert not plant.status.connected
            with Device(port) as device:
                device.registers[3] = value
                wait_for(lambda v=value: v in plant.values("a") and plant.status.connected)


def test_a_torn_poll_is_dropped_and_a_still_clock_is_reported(tmp_path):
    def scan(request):
        if len(device.requests) == 3:  # between the two halves of the first poll
            device.put(9000, struct.pack(">I", 1_600_000_001))
            device.registers |= {0: 2, 500: 2}

    tags = {"a": word(0), "b": word(500)}
    with Device(fault=scan) as device:
        device.put(9000, struct.pack(">I", 1_600_000_000))
        device.registers |= {0: 1, 500: 1}
        config = configure(tmp_path, modbus(device.port, tags, clock=CLOCK, timeout=30), period=0.1)
        with listening(config, tags) as plant:
            wait_for(lambda: "stands still" in plant.status.problem)
    (update,) = plant.updates
    assert update.values.tolist() == [2, 2]
    assert update.times[0] == update.complete == 1_600_000_001 * 10**9
    assert plant.status.rejected["torn"] == 1


def test_a_clock_in_the_wrong_unit_is_reported(tmp_path):
    with Device() as device:
        device.put(9000, struct.pack(">Q", 1_600_000_000_000))
        source = modbus(device.port, {"a": word(0)}, clock=CLOCK | {"type": "uint64"}, timeout=30)
        with listening(configure(tmp_path, source), "a") as plant:
            wait_for(lambda: "check type and scale" in plant.status.problem)
    assert not plant.updates


def test_two_sources_cannot_take_two_connections(tmp_path):
    config = configure(tmp_path, modbus(502, {"a": word(0)}), modbus(502, {"b": word(1)}))
    with pytest.raises(PlantwatchError, match="one source"):
        make_source(config, ["a", "b"])


def test_the_load_is_stated(tmp_path):
    tags = {f"t{n}": 40001 + 2 * n for n in range(100)} | {"pump": "00001"}
    source = modbus(502, tags, data_type="float32", clock=CLOCK)
    assert make_source(configure(tmp_path, source, period=2), list(tags)).load() == [
        "101 tags, 5 requests every 2s (2.5 a second), one at a time on one connection",
        "unit 1, function 1, coil 0 to 0 on the wire",
        "unit 1, function 3, holding 0 to 123 on the wire",
        "unit 1, function 3, holding 124 to 199 on the wire",
        "unit 1, function 3, holding 9000 to 9001 on the wire: the clock, before and after",
    ]


def test_a_device_that_closes_idle_connections_costs_no_poll(tmp_path):
    with Device() as device:
        config = configure(tmp_path, modbus(device.port, {"a": word(3)}, timeout=30), period=0.01)
        source = make_source(config, ["a"])
        for _ in range(3):
            assert source.read(30)[0].values.tolist() == [3]
            device.connections[-1].shutdown(socket.SHUT_RDWR)
        source.close()
    assert not source.status.rejected
