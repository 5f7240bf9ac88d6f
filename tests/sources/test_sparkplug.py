"""Sparkplug B, on bytes that owe nothing to the decoder's own schema."""

import random

import numpy as np
import pytest
from paho.mqtt.publish import multiple

from servers import wait_for
from sources.rig import NAN, aligned, configure, listening, make_source, mqtt, samples
from sources.sparkplug_bytes import (
    BOOLEAN,
    DOUBLE,
    INT8,
    INT16,
    INT32,
    INT64,
    KINDS,
    SEEDS,
    START,
    STRING,
    TAGS,
    UINT32,
    birth,
    data,
    double,
    field,
    message,
    metric,
    quality,
    session,
)


def source_for(folder, **keys):
    config = configure(folder, mqtt(1883, "spBv1.0/plant", **keys))
    return config, make_source(config, TAGS)


def rows(folder, messages, **keys):
    config, source = source_for(folder, **keys)
    return aligned(config, TAGS, source.decode(messages))[1], source.status.rejected


def test_literal_bytes(tmp_path):
    _, source = source_for(tmp_path)
    payload = bytes.fromhex("08e807 120e 0a056c6576656c 2009 6500006f43 1800")
    updates = source.decode([("spBv1.0/plant/NBIRTH/edge", payload, False, 0)])
    assert samples(updates, 0) == [(10**9, 239.0)]


def test_births_and_aliases_through_a_broker_which_hears_no_command(tmp_path, mosquitto):
    mosquitto.stop()
    mosquitto.settings += "\nlog_type all"
    mosquitto.start()
    config = configure(tmp_path, mqtt(mosquitto.port, "spBv1.0/plant/edge"))
    sent = [birth(), *map(data, range(1, 300))]  # the sequence number wraps at 256
    with listening(config, TAGS) as plant:
        plant.wait_until_connected()
        multiple([(m[0], m[1], 1, False) for m in sent], "127.0.0.1", mosquitto.port)
        wait_for(lambda: 299 in plant.values("level"))
    _, found = aligned(config, TAGS, plant.updates)
    np.testing.assert_array_equal(found.T, [range(300), [400] * 300])
    assert not plant.status.rejected
    log = (mosquitto.folder / "log").read_text()
    assert "Received SUBSCRIBE from plantwatch" in log
    assert "Received PUBLISH from plantwatch" not in log


@pytest.mark.parametrize(
    ("datatype", "value", "expected"),
    [
        (INT8, field(10, 0xFF), -1),
        (INT16, field(10, 0xFFFFFFFE), -2),
        (INT16, field(10, 2**64 - 2), -2),
        (INT32, field(10, 2**32 - 3), -3),
        (INT64, field(11, 2**64 - 4), -4),
        (UINT32, field(10, 2**32 - 1), 2**32 - 1),
        (UINT32, field(11, 2**32 - 1), 2**32 - 1),
        (BOOLEAN, field(14, 1), 1),
        (BOOLEAN, field(14, 0), 0),
        (STRING, field(15, "OFF"), 0),
        (STRING, field(15, b"\xff"), NAN),
        (DOUBLE, field(7, 1), NAN),
        (DOUBLE, double(1) + quality(192), 1),
        (DOUBLE, double(1) + quality(0), NAN),
        (DOUBLE, double(1) + quality(500), NAN),
        (16, field(17, b""), NAN),
    ],
)
def test_a_value_takes_the_type_of_its_birth(tmp_path, datatype, value, expected):
    born = message("NBIRTH", 0, 0, metric("level", field(7, 1), 0, datatype))
    found, _ = rows(tmp_path, [born, message("NDATA", 1, 1, metric(None, value, 0))])
    np.testing.assert_array_equal(found[1, 0], expected)


def test_a_death_ends_its_own_session_only_and_a_rebirth_may_swap_aliases(tmp_path):
    other = [message("NDATA", n, n, metric("x", double(0)), where="other") for n in range(9)]
    sent = [birth(), data(1), message("NDEATH", -99, None, session(4)), *map(data, range(2, 9))]
    sent += [message("NDEATH", 0, None, session(5)), *other, birth(11, 2, 1), data(12, 1, 2)]
    found, _ = rows(tmp_path, sent)
    np.testing.assert_array_equal(
        found[[3, 9, 10, 12]], [[3, 400], [NAN] * 2, [NAN] * 2, [12, 400]]
    )


def test_a_devices_death_spares_its_node(tmp_path):
    sent = [
        message("NBIRTH", 0, 0, metric("level", double(1), 1, DOUBLE)),
        message("DBIRTH", 0, 1, metric("Loop/SP", double(400), 2, DOUBLE), where="edge/plc"),
        message("DCMD", 1, None, metric("Loop/SP", double(999)), where="edge/plc"),
        message("DDEATH", 2, 2, where="edge/plc"),
        data(3),
    ]
    found, _ = rows(tmp_path, sent, tags={"level": "level", "setpoint": "plc/Loop/SP"})
    np.testing.assert_array_equal(found, [[1, 400], [1, 400], [1, NAN], [3, NAN]])


def test_after_a_gap_only_what_is_sent_again_is_known(tmp_path):
    found, rejected = rows(tmp_path, [birth(), data(1), data(1), data(3), data(4)])
    np.testing.assert_array_equal(found[[1, 3, 4]], [[1, 400], [3, NAN], [4, NAN]])
    assert rejected == {"sequence": 1}


def test_a_missed_birth_is_reported_and_a_stored_one_gives_aliases_but_no_values(tmp_path):
    _, source = source_for(tmp_path, stored_births=True)
    assert source.decode([data(1)]) == []
    assert source.status.rejected == {"alias": 1}
    topic, payload, _, arrival = birth()
    updates = source.decode([(f"$sparkplug/certificates/{topic}", payload, True, arrival), data(2)])
    assert [update.values.tolist() for update in updates] == [[2]]


def test_a_name_that_two_devices_use_gives_neither_value(tmp_path):
    sent = [
        message("DDATA", n, n, metric("level", double(n)), where=f"edge/plc{n % 2}")
        for n in range(4)
    ]
    found, rejected = rows(tmp_path, sent)
    assert np.isnan(found[1:, 0]).all()
    assert rejected == {"ambiguous": 2}


def test_members_of_a_template(tmp_path):
    born = metric("Tank", field(18, metric("PV", field(10, 1), datatype=INT16)), 9, 19)
    later = metric(None, field(18, metric("PV", field(10, 0xFFFF))), 9)
    sent = [message("NBIRTH", 0, 0, born), message("NDATA", 1, 1, later)]
    assert rows(tmp_path, sent, tags={"level": "Tank/PV"})[0][:, 0].tolist() == [1, -1]


@pytest.mark.parametrize("depth", [20, 2000])
def test_deep_templates_are_refused(tmp_path, depth):
    nested = b""
    for _ in range(depth):
        nested = metric("t", field(18, nested))
    _, source = source_for(tmp_path)
    source.decode([message("NBIRTH", 0, 0, nested)])
    assert source.status.rejected == {"payload": 1}


def test_fuzzed_payloads_neither_crash_nor_poison(tmp_path):
    _, source = source_for(tmp_path)
    chance = random.Random(5)
    for _ in range(200):
        sent = []
        for _ in range(50):
            payload = bytearray(chance.choice(SEEDS))
            for _ in range(chance.randrange(3)):
                at = chance.randrange(len(payload))
                payload[at : at + 1] = chance.randbytes(chance.choice([1, 1, 1, 2, 9]))
            topic = f"spBv1.0/plant/{chance.choice(KINDS)}/edge"
            sent.append((topic, bytes(payload), chance.random() < 0.1, 0))
        assert not any(np.isinf(update.values).any() for update in source.decode(sent))
    assert source.status.rejected["payload"] > 1000
    assert samples(source.decode([birth(), data(1)]), 0)[-1] == ((START + 1) * 10**9, 1)
