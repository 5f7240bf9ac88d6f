"""The MQTT source against Mosquitto."""

import json
import socket
import struct
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from plantwatch.errors import PlantwatchError
from plantwatch_connectors.mqtt import inbox
from servers import Mosquitto, program, wait_for
from sources.rig import NAN, aligned, configure, listening, make_source, mqtt, samples

START = 1_568_232_000


@contextmanager
def gateway(broker):
    """A function that publishes at QoS 1 and waits for the broker."""
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()

    def publish(topic, payload, retain=False):
        payload = json.dumps(payload) if isinstance(payload, dict) else payload
        client.publish(topic, payload, 1, retain).wait_for_publish(60)

    try:
        yield publish
    finally:
        client.disconnect()
        client.loop_stop()


def flood(broker, topic, payloads, qos):
    """Write messages straight to the broker's socket, far faster than any Python client."""

    def packet(kind, body):
        size, length = len(body), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([kind]) + length + bytes([size]) + body

    name = struct.pack(">H", len(topic)) + topic.encode()
    stream = [packet(0x10, b"\0\4MQTT\4\2\0\0\0\5flood")]
    for number, payload in enumerate(payloads, 1):
        identifier = struct.pack(">H", number) if qos else b""
        stream.append(packet(0x30 | qos << 1, name + identifier + payload.encode()))
    with socket.create_connection(("127.0.0.1", broker.port)) as connection:
        connection.sendall(b"".join(stream) + packet(0xC0, b""))
        expected = 4 + 4 * qos * len(payloads) + 2  # CONNACK, each PUBACK, PINGRESP
        assert len(connection.makefile("rb").read(expected)) == expected


@pytest.mark.parametrize(
    ("qos", "keys"), [(0, {}), (1, {}), (1, {"persistent": True, "client_id": "w"})]
)
def test_a_burst_of_old_rows_loses_none(tmp_path, mosquitto, qos, keys):
    if keys:  # only a persistent session needs more than the broker's defaults
        mosquitto.stop()
        mosquitto.settings += "\nmax_queued_messages 10000"
        mosquitto.start()
    tags = [f"P1_T{n:02}" for n in range(59)]
    values = np.random.default_rng(0).normal(size=(6000, 59)).round(4)
    stamps = np.datetime_as_string(np.arange(START, START + 6000).astype("M8[s]"), timezone="UTC")
    rows = [
        json.dumps({"timestamp": stamp} | dict(zip(tags, row, strict=True)))
        for stamp, row in zip(stamps, values.tolist(), strict=True)
    ]
    config = configure(tmp_path, mqtt(mosquitto.port, "plant/boiler", **keys))
    with listening(config, tags) as plant:
        plant.wait_until_connected()
        flood(mosquitto, "plant/boiler", rows, qos)
        wait_for(lambda: plant.count() >= values.size)
    times, scored = aligned(config, tags, plant.updates)
    np.testing.assert_array_equal(scored, values)
    assert times[0] == START * 10**9
    assert not plant.status.rejected


def test_messages_of_every_size_arrive_whole_and_in_order(tmp_path, mosquitto):
    sizes = [*range(140), *range(16370, 16390), 300_000] * 3
    np.random.default_rng(1).shuffle(sizes)
    with listening(configure(tmp_path, mqtt(mosquitto.port, "p/{tag}")), "a") as plant:
        plant.wait_until_connected()
        flood(mosquitto, "p/a", [str(size).rjust(size) for size in sizes], 0)
        wait_for(lambda: plant.count() == len(sizes))
    assert plant.values("a") == sizes


def test_after_a_broker_restart_it_subscribes_again_and_reports_silence(tmp_path, mosquitto):
    config = configure(tmp_path, mqtt(mosquitto.port, "plant/{tag}"), period=0.05)
    with listening(config, "az") as plant:
        plant.wait_until_connected()
        mosquitto.stop()
        wait_for(lambda: plant.status.problem and not plant.status.connected)
        mosquitto.start()
        wait_for(lambda: "no message" in plant.status.problem)
        with gateway(mosquitto) as publish:
            publish("plant/b", "1")
            wait_for(lambda: (publish("plant/b", "1"), "none holds" in plant.status.problem)[1])
            publish("plant/a", "12.5")
        assert wait_for(lambda: plant.values("a")) == [12.5]


def test_a_frozen_broker_is_noticed(tmp_path, mosquitto):
    with listening(configure(tmp_path, mqtt(mosquitto.port, "p", keepalive=1)), "a") as plant:
        plant.wait_until_connected()
        mosquitto.freeze()
        wait_for(lambda: not plant.status.connected)
        mosquitto.thaw()
        wait_for(lambda: plant.status.connected and not plant.status.problem)


def test_slow_scoring_keeps_the_connection_and_a_bounded_queue(tmp_path, mosquitto, monkeypatch):
    monkeypatch.setattr(inbox, "LARGEST_BACKLOG", 100_000)
    source = make_source(configure(tmp_path, mqtt(mosquitto.port, "p/{tag}", keepalive=2)), ["a"])
    wait_for(lambda: source.read(0.05) or source.status.connected)
    flood(mosquitto, "p/a", [str(n) for n in range(1000)], 0)
    time.sleep(4.2)  # the broker waits three seconds for a sign of life
    kept = []
    wait_for(
        lambda: (
            kept.extend(value for _, value in samples(source.read(0.05), 0))
            or len(kept) + source.status.rejected["overflow"] == 1000
        )
    )
    source.close()
    assert kept == list(range(len(kept)))
    assert 200 < len(kept) < 400
    assert "timeout" not in (mosquitto.folder / "log").read_text()


def test_retained_messages_only_seed(tmp_path, mosquitto):
    config = configure(tmp_path, mqtt(mosquitto.port, "p/{tag}"))
    with gateway(mosquitto) as publish:
        publish("p/old", "7", retain=True)
        with listening(config, ["old", "new"]) as plant:
            wait_for(lambda: plant.updates)
            assert plant.count() == 0
            for second in range(10):
                publish("p/new", {"timestamp": START + second, "value": second}, retain=True)
            wait_for(lambda: plant.count() == 10)
    _, rows = aligned(config, plant.tags, plant.updates)
    np.testing.assert_array_equal(rows[:, 0], [7] * 5 + [NAN] * 5)


def test_a_setpoint_sent_on_change_lasts_while_the_gateway_is_alive(tmp_path, mosquitto):
    source = mqtt(mosquitto.port, "p/{tag}", on_change=["setpoint"], heartbeat="gateway")
    config = configure(tmp_path, source, period="1h")
    with listening(config, ["setpoint", "level"]) as plant, gateway(mosquitto) as publish:
        plant.wait_until_connected()
        publish("p/setpoint", {"timestamp": START, "value": 400})
        publish("p/level", {"timestamp": START, "value": 398})
        for hour in range(1, 72):
            publish("gateway", {"timestamp": START + 3600 * hour, "value": hour % 2})
        publish("gateway", "offline")
        publish("p/level", {"timestamp": START + 3600 * 72, "value": 399})
        wait_for(lambda: 399 in plant.values("level"))
    _, rows = aligned(config, plant.tags, plant.updates)
    assert set(rows[:68, 0]) == {400}
    assert np.isnan(rows[6:72, 1]).all()
    np.testing.assert_array_equal(rows[72], [NAN, 399])


def test_a_persistent_session_gets_what_came_while_it_was_away(tmp_path, mosquitto):
    config = configure(tmp_path, mqtt(mosquitto.port, "p/{tag}", persistent=True, client_id="w"))
    with listening(config, "a") as plant:
        plant.wait_until_connected()
    with gateway(mosquitto) as publish:
        publish("p/a", {"timestamp": START, "value": 1.5})
    with listening(config, "a") as plant:
        assert wait_for(lambda: plant.values("a")) == [1.5]


def test_payloads_of_every_sort_and_an_oversize_one(tmp_path, mosquitto):
    payloads = ["12.5", '"12.5"', "true", "ON", '{"value": {"v": 3}}', "null"]
    payloads += ['{"value": 4, "quality": "Bad"}', " " * inbox.LARGEST_PAYLOAD + "1", "5"]
    config = configure(tmp_path, mqtt(mosquitto.port, "{tag}", tags={"a": "site/area 1/LT-1"}))
    with listening(config, "a") as plant, gateway(mosquitto) as publish:
        plant.wait_until_connected()
        for payload in payloads:
            publish("site/area 1/LT-1", payload)
        wait_for(lambda: 5 in plant.values("a"))
    np.testing.assert_array_equal(plant.values("a"), [12.5, 12.5, 1, 1, 3, NAN, NAN, 5])
    assert plant.status.rejected == {"value": 1, "quality": 1, "oversize": 1}


def test_a_password_is_used_and_never_shown(tmp_path, monkeypatch, caplog):
    passwords = tmp_path / "passwords"
    passwords.write_text("watcher:s3cret\n")
    subprocess.run([program("mosquitto_passwd"), "-U", passwords], check=True)
    (tmp_path / "secret").write_bytes(b"s3cret\r\n")
    monkeypatch.setenv("WRONG", "n0t-it")
    with Mosquitto(tmp_path, f"password_file {passwords}") as broker:
        source = mqtt(broker.port, "p", username="watcher")
        with listening(configure(tmp_path, source | {"password_file": "secret"}), "a") as plant:
            plant.wait_until_connected()
        with listening(configure(tmp_path, source | {"password_env": "WRONG"}), "a") as plant:
            problem = wait_for(lambda: plant.status.problem)
    assert problem == "the broker refused us: Not authorized"
    for key in ("password", "password_env", "password_file"):
        with pytest.raises(PlantwatchError, match="password") as error:
            make_source(configure(tmp_path, source | {key: "s3cret"}), ["a"])
        assert "s3cret" not in str(error.value) + caplog.text


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker that demands a client certificate. Its own is for 127.0.0.1."""
    folder = tmp_path_factory.mktemp("tls")

    def issue(name, *extra):
        command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
        arguments = [program("openssl"), *command.split(), *extra]
        subprocess.run(arguments, cwd=folder, check=True, capture_output=True)

    for authority in ("ca", "stranger"):
        issue(authority, "-addext", "keyUsage=keyCertSign")
    for name in ("broker", "client"):
        issue(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    files = f"cafile {folder}/ca.pem\ncertfile {folder}/broker.pem\nkeyfile {folder}/broker.key"
    with Mosquitto(folder, f"{files}\nrequire_certificate true\nallow_anonymous true") as broker:
        yield broker


CERTIFIED = {"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"}


def test_tls_with_a_client_certificate(secure):
    client = Client(CallbackAPIVersion.VERSION2)
    client.tls_set(*(str(secure.folder / name) for name in CERTIFIED.values()))
    with listening(configure(secure.folder, mqtt(secure.port, "p", **CERTIFIED)), "a") as plant:
        plant.wait_until_connected()
        client.connect("127.0.0.1", secure.port)
        client.loop_start()
        for number in range(20):  # each spans several TLS records
            client.publish("p", json.dumps({"a": number, "note": "x" * 50_000}), 1)
        wait_for(lambda: plant.count() == 20)
        client.disconnect()
        client.loop_stop()
    assert plant.values("a") == list(range(20))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (CERTIFIED | {"ca_file": "stranger.pem"}, "not trusted"),
        (CERTIFIED | {"host": "localhost"}, "Hostname mismatch"),
        ({"tls": True}, "not trusted"),
        ({"ca_file": "ca.pem"}, "certificate"),
        ({}, "TLS"),
    ],
)
def test_a_tls_failure_says_why(secure, keys, message):
    with listening(configure(secure.folder, mqtt(secure.port, "p", **keys)), "a") as plant:
        wait_for(lambda: message in plant.status.problem)
        assert not plant.status.connected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"host": "mqtt://broker:1883"}, "bare name"),
        ({"topic": "p/{name}"}, "only placeholder"),
        ({"topic": "p/#/x"}, "whole level"),
        ({"topic": "p/+/{tag}"}, "no wildcard"),
        ({"ca_file": "missing.pem"}, "missing.pem: No such file"),
        ({"ca_file": "plant.toml"}, "not a PEM certificate"),
        ({"persistent": True}, "client_id"),
        ({"tags": {"a": "x", "b": "x"}}, "share an address"),
    ],
)
def test_mistakes_in_the_config(tmp_path, keys, message):
    with pytest.raises(PlantwatchError, match=message):
        make_source(configure(tmp_path, mqtt(1883, "p") | keys), ["a", "b"])
