"""The MQTT alarm sink, on a real Mosquitto."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from plantwatch.config import load_config
from plantwatch.errors import PlantwatchError
from plantwatch.live.outlets import make_sinks
from plantwatch.live.sink import Health, Layout
from plantwatch.results import Alarm
from servers import Mosquitto, wait_for

ALARM = Alarm(0, 10**9, True, "violation", float("inf"), ("a", "b"), "Why.", (), "violation", "a")


@contextmanager
def scada(broker):
    """What a subscriber has heard, by the topic's last level."""
    heard = SimpleNamespace(status=[], alarm=[], topics=set(), subscribed=False)

    def on_message(client, _, message):
        heard.topics.add(message.topic)
        body = json.loads(message.payload) | {"retained": bool(message.retain)}
        getattr(heard, message.topic.rpartition("/")[2]).append(body)

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message, client.on_subscribe = (
        on_message,
        lambda *_: setattr(heard, "subscribed", True),
    )
    client.connect("127.0.0.1", broker.port)
    client.subscribe("plantwatch/#", 1)
    client.loop_start()
    try:
        wait_for(lambda: heard.subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def sink_of(plant, broker, more=""):
    (sink,) = make_sinks(load_config(plant.configure(plant.mqtt(broker, "sinks", more))))
    return sink


def beat(sink):
    try:
        sink.health(Health(time.time_ns(), "normal"))
    except PlantwatchError as error:
        return str(error)
    return ""


def test_an_attack_is_raised_and_cleared_and_a_stop_is_said(plant, mosquitto):
    plant.configure(plant.mqtt(mosquitto) + plant.mqtt(mosquitto, "sinks", "heartbeat = 1"))
    with scada(mosquitto) as heard:
        with plant.watching() as health:
            wait_for(lambda: heard.status)
            plant.replay(plant.recording(400, attack=slice(100, 103)), health)
            alarmed = wait_for(lambda: [one for one in heard.status if one["state"] == "alarm"])
            beats = heard.status[-1]["heartbeat"]
            wait_for(lambda: heard.status[-1]["heartbeat"] >= beats + 2)
        wait_for(lambda: heard.status[-1]["heartbeat"] == 0)
    raised, *_, cleared = heard.alarm
    assert (raised["event"], cleared["event"]) == ("raised", "cleared")
    assert raised["since"] == alarmed[0]["since"] == "2020-09-13T12:28:20.000Z"
    assert raised["suspects"].startswith(plant.flow)
    assert cleared["until"] > cleared["since"]
    assert len({tuple(one) for one in heard.status}) == 1
    assert {topic.count("/") for topic in heard.topics} == {2}
    with scada(mosquitto) as late:
        (status,) = wait_for(lambda: late.status)
    assert (status["state"], status["retained"], late.alarm) == ("not watching", True, [])


def test_a_killed_watcher_leaves_its_will(plant, mosquitto):
    plant.configure(plant.mqtt(mosquitto) + plant.mqtt(mosquitto, "sinks", ""))
    with scada(mosquitto) as heard:
        process = subprocess.Popen([sys.executable, "-m", "plantwatch", "watch", plant.path])
        try:
            assert wait_for(lambda: heard.status, 250)[0]["heartbeat"] == 1
        finally:
            process.kill()
            process.wait()
        wait_for(lambda: heard.status[-1]["heartbeat"] == 0)
    with scada(mosquitto) as late:
        assert wait_for(lambda: late.status)[0]["code"] == 2


def test_an_alarm_outlasts_a_broker_outage_and_the_status_returns(plant, mosquitto):
    sink = sink_of(plant, mosquitto, 'heartbeat = "1h"')
    sink.start(Layout("1", [], {}, {}))
    with scada(mosquitto) as heard:
        wait_for(lambda: beat(sink) or heard.status)
    mosquitto.stop()
    assert "connect" in wait_for(lambda: beat(sink))
    sink.write(SimpleNamespace(times=[0], alarms=[ALARM]))
    sink._client.loop_stop()  # so that the subscriber is back first
    mosquitto.start()
    with scada(mosquitto) as heard:
        sink._client.reconnect()
        sink._client.loop_start()
        wait_for(lambda: not beat(sink) and heard.alarm and heard.status)
        assert (heard.alarm[0]["event"], heard.status[-1]["state"]) == ("raised", "alarm")
    sink.close()


def test_shadow_mode_and_a_check_publish_nothing(plant, mosquitto):
    with scada(mosquitto) as heard:
        shadow = sink_of(plant, mosquitto)
        shadow.probe()
        shadow.start(Layout("1", [], {}, {}, shadow=True))
        shadow.write(SimpleNamespace(times=[0], alarms=[ALARM]))
        assert not beat(shadow)
        shadow.close()
        live = sink_of(plant, mosquitto, 'topic = "plantwatch/live/"')
        live.start(Layout("1", [], {}, {}))
        wait_for(lambda: beat(live) or heard.status)
        live.close()
    assert heard.topics == {"plantwatch/live/status"}


def test_a_refusal_is_reported(plant, tmp_path):
    broker = Mosquitto(tmp_path, "allow_anonymous false")
    with broker, pytest.raises(PlantwatchError, match="refused us"):
        sink_of(plant, broker).probe()


@pytest.mark.parametrize(
    ("source", "sink", "message"),
    [
        ('topic = "rig"', 'topic = "a/#"', "no wildcard"),
        ('topic = "rig"', 'topic = "a/{tag}"', "the only placeholder"),
        ('topic = "rig/{tag}"', 'topic = "rig"', "among the plant's own values"),
        ('topic = "rig"\nclient_id = "x"', 'client_id = "x"', "client_id of its own"),
    ],
)
def test_mistakes_are_named(source, sink, message, plant):
    broker = SimpleNamespace(port=1)
    plant.configure(plant.mqtt(broker, "sources", source) + plant.mqtt(broker, "sinks", sink))
    with pytest.raises(PlantwatchError, match=message):
        make_sinks(load_config(plant.path))
