"""Plain and JSON payloads, decoded without a broker."""

import json
import random

import numpy as np
import pytest

from plantwatch_connectors.mqtt.inbox import LOSS
from sources.rig import NAN, aligned, configure, make_source, mqtt, samples

START = 1_568_232_000
NOW = 1_800_000_000 * 10**9


def message(topic, payload, retained=False, arrival=NOW):
    text = payload if isinstance(payload, str | bytes) else json.dumps(payload)
    return (topic, text.encode() if isinstance(text, str) else text, retained, arrival)


def source_for(folder, topic="p", plant=(), **keys):
    config = configure(folder, mqtt(1883, topic, **keys), **dict(plant))
    return config, make_source(config, ["a", "b"])


@pytest.mark.parametrize(
    "row",
    [
        {"timestamp": "2019-09-11T20:00:00Z", "a": 1.5, "b": 1, "other": "text"},
        {"time": "2019-09-11 22:00:00.000+02:00", "b": True, "a": "1.5"},
        {"ts": START * 1000, "values": {"a": 1.5, "b": "ON"}},
        {"name": "plc", "tags": {"host": "x"}, "fields": {"a": 1.5, "b": 1}, "timestamp": START},
        {"timestamp": 1, "values": [{"id": n, "v": v, "q": True, "t": START * 1000}
                                    for n, v in (("a", 1.5), ("b", 1))]},
        [{"timestamp": str(START), "a": 1.5}, {"timestamp": START * 10**9, "b": 1}],
        {"timestamp": float(START), "a": {"value": 1.5, "quality": 192}, "b": 1},
        {"timestamp": START, "a": 1.5, "b": 1, "pump": {"a": 9}, "c": NAN},
        "\ufeff" + json.dumps({"timestamp": START, "a": 1.5, "b": 1}) + "\r\n\0",
    ],
)  # fmt: skip
def test_rows_as_gateways_send_them(tmp_path, row):
    _, source = source_for(tmp_path)
    updates = source.decode([message("p", row)])
    assert samples(updates, 0) + samples(updates, 1) == [(START * 10**9, 1.5), (START * 10**9, 1)]
    assert not source.status.rejected


@pytest.mark.parametrize(
    ("row", "expected", "rejected"),
    [
        ('{"a": NaN, "b": 2}', [NAN, 2], {"value": 1}),
        ('{"a": Infinity, "b": 2}', [NAN, 2], {"value": 1}),
        ('{"a": 1' + "0" * 400 + ', "b": 2}', [NAN, 2], {"value": 1}),
        ({"a": None, "b": "I/O Timeout"}, [NAN, NAN], {"value": 2}),
        ({"a": 1, "b": 2, "quality": "Bad"}, [NAN, NAN], {"quality": 2}),
        ({"a": {"v": 1, "q": False}, "b": [2]}, [NAN, NAN], {"quality": 1, "value": 1}),
        ({"a": 1, "b": 2, "timestamp": "09/11/2019"}, [], {"timestamp": 1}),
        ({"a": 1, "b": 2, "timestamp": "2019-09-11 20:00:00"}, [], {"timestamp": 1}),
        ({"a": 1, "b": 2, "timestamp": 1e300}, [], {"timestamp": 1}),
        ('{"a": 1, "b"', [], {"payload": 1}),
        ("12.5", [], {"payload": 1}),
        pytest.param("[" * 17 + "]" * 17, [], {"payload": 1}, id="deep"),
        pytest.param("[" * 10**6, [], {"payload": 1}, id="very deep"),
    ],
)
def test_the_rest_is_unknown_and_counted(tmp_path, row, expected, rejected):
    _, source = source_for(tmp_path)
    updates = source.decode([message("p", row)])
    np.testing.assert_array_equal([v for update in updates for v in update.values], expected)
    assert source.status.rejected == rejected


def test_the_repeated_autumn_hour_is_settled_by_arrival(tmp_path):
    _, source = source_for(tmp_path, plant={"timezone": "Europe/Berlin"})
    first = 1_572_136_200 * 10**9
    times = [first, first + 3600 * 10**9]
    row = {"timestamp": "2019-10-27 02:30:00", "a": 1}
    updates = source.decode([message("p", row, arrival=time) for time in times])
    assert [time for time, _ in samples(updates, 0)] == times


def test_addresses_come_from_a_csv_and_can_name_a_key(tmp_path):
    (tmp_path / "tags.csv").write_text(
        "Tag;Topic\na;one/tele#ENERGY.Power\nb;two/tele#ENERGY.Power"
    )
    _, source = source_for(tmp_path, "site/{tag}", map="tags.csv")
    sent = [
        message(f"site/{n}/tele", {"ENERGY": {"Power": v}}) for n, v in (("two", 2), ("one", 1))
    ]
    updates = source.decode(sent)
    assert (samples(updates, 0), samples(updates, 1)) == ([(NOW, 1)], [(NOW, 2)])
    assert "site/# at QoS 0" in source.load()[0]


def test_repeats_disorder_and_wild_clocks_change_no_row(tmp_path):
    config, source = source_for(tmp_path, "p/{tag}")
    chance = random.Random(3)
    sent = [(n + chance.random() * 1.5, tag, n) for n in range(200) for tag in "ab" * 2]
    sent += [(50, "a", 4_070_908_800 - START), (90, "b", -START)]
    updates = source.decode(
        [message(f"p/{tag}", {"timestamp": START + n, "value": n}) for _, tag, n in sorted(sent)]
    )
    np.testing.assert_array_equal(aligned(config, ["a", "b"], updates)[1].T, [range(200)] * 2)


@pytest.mark.parametrize(("retained", "expected"), [(False, NAN), (True, 5)])
def test_a_setpoint_may_have_changed_while_messages_were_lost(tmp_path, retained, expected):
    config, source = source_for(tmp_path, "p/{tag}", on_change=["a"])
    setpoint = {"timestamp": START, "value": 5}
    levels = [message("p/b", {"timestamp": START + n, "value": n}) for n in range(20)]
    again = [message("p/a", setpoint, retained=True)] * retained
    updates = source.decode([LOSS, message("p/a", setpoint), *levels[:10], LOSS])
    updates += source.decode([*again, *levels[10:]])
    _, rows = aligned(config, ["a", "b"], updates)
    np.testing.assert_array_equal(rows[[0, 6, 10, 19], 0], [5, 5, expected, expected])


def test_bare_heartbeats_follow_the_gateways_clock(tmp_path):
    _, source = source_for(tmp_path, "p/{tag}", on_change=True, heartbeat="beat")
    for stamp in (START, START, 4_070_908_800):
        source.decode([message("p/a", {"timestamp": stamp, "value": 1})])
    (update,) = source.decode([message("beat", "0", arrival=NOW + 10**9)])
    assert update.alive == (START + 1) * 10**9


def test_a_gateways_will_counts_whatever_its_timestamp(tmp_path):
    _, source = source_for(tmp_path, "p/{tag}", on_change=True, heartbeat="beat")
    source.decode([message("p/a", {"timestamp": START, "value": 1})])
    updates = source.decode([message("beat", {"status": "offline", "timestamp": ""})])
    np.testing.assert_array_equal([value for _, value in samples(updates, 0)], [NAN])


def random_json(chance, depth=0):
    keys = ["a", "b", "value", "v", "q", "quality", "t", "timestamp", "values", "id", "status"]
    kind = chance.randrange(4 if depth < 4 else 2)
    if kind == 2:
        return [random_json(chance, depth + 1) for _ in range(chance.randrange(3))]
    if kind == 3 or depth == 0:
        return {chance.choice(keys): random_json(chance, depth + 1) for _ in range(4)}
    numbers = [0, -1, 1.5, START, 10**30, 10**400, -9e18, 9e18, 1e308, NAN, float("inf")]
    texts = ["a", "", "\ud800", "0001-01-01T00:00+23:59", "9999-12-31", "1e999", "²", "offline"]
    return chance.choice([*numbers, *texts, None, True])


@pytest.mark.parametrize("topic", ["p/+", "p/{tag}"])
def test_fuzzed_payloads_neither_crash_nor_poison(tmp_path, topic):
    _, source = source_for(tmp_path, topic, {"timezone": "Asia/Seoul"}, heartbeat="beat")
    chance, count = random.Random(4), 0
    for _ in range(200):
        sent = []
        for _ in range(50):
            payload = bytearray(json.dumps(random_json(chance)).encode())
            if chance.random() < 0.3:
                at = chance.randrange(len(payload))
                payload[at : at + chance.randrange(4)] = chance.randbytes(chance.randrange(3))
            name = chance.choice(["p/a", "p/b", "beat"])
            sent.append(message(name, bytes(payload), chance.random() < 0.1))
        for update in source.decode(sent):
            assert len(update.times) == len(update.columns) == len(update.values)
            assert not np.isinf(update.values).any()
            count += len(update.values)
    assert count > 1000
    updates = source.decode([message("p/a", {"timestamp": START, "a": 2, "value": 2})])
    assert samples(updates, 0) == [(START * 10**9, 2)]
