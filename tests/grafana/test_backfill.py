"""`score --backfill` into a real InfluxDB."""

import time

import numpy as np
import pytest

from plantwatch.influx import schema
from plantwatch.scoring import score, score_recording
from plantwatch.store import load_model

SECOND = 10**9


def everything(server):
    found = {one.name: server.query(f"SELECT * FROM {one.name}") for one in schema.MEASUREMENTS}
    return {name: sorted(rows, key=lambda p: (p["time"], str(p))) for name, rows in found.items()}


def test_results_are_written_once_and_fire_nothing(plant, influxdb, run, grafana):
    plant.configure(plant.influx(influxdb))
    start = int(time.time()) - 600
    recording = plant.recording(600, start, attack=slice(400, None))
    file = plant.save(recording)
    assert "Backfilled" in run("score", plant.path, file, "--backfill").output
    stored = everything(influxdb)
    scores = np.concatenate([r.score for r in score_recording(load_model(plant.path), recording)])
    written = [point["score"] for point in stored[schema.PLANT.name]]
    assert len(written) >= 536
    assert stored[schema.PLANT.name][-1]["time"] < (time.time() - 60) * SECOND
    np.testing.assert_allclose(written, scores[: len(written)])
    (alarm,) = stored[schema.ALARM.name]
    assert (alarm["time"], alarm["open"]) == (recording.times[400], 0)
    for measurement in (schema.ACTIVE, schema.HEALTH, schema.BLIND):
        assert not stored[measurement.name]

    screens = grafana(plant.path, influxdb, z_alerts=[plant.check])
    for at in (start + 450, time.time()):
        assert [key for key in screens.rules if screens.firing(key, at)] == ["silent"]
    assert screens.variables("invariant", start, start + 600)["check"] == [plant.check]


def test_an_outage_is_filled_and_live_points_stay_as_they_are(plant, influxdb, mosquitto):
    plant.configure(plant.mqtt(mosquitto) + plant.influx(influxdb))
    with plant.watching() as health:
        plant.replay(plant.recording(200, attack=slice(100, 120)), health)
        plant.replay(plant.recording(200, 1_600_000_400, seed=2), health)
    live = everything(influxdb)
    assert live[schema.ALARM.name]
    assert live[schema.BLIND.name]

    other = plant.recording(600, seed=3, attack=np.r_[100:150, 300:320])
    done = score(plant.path, plant.save(other), backfill=True).backfilled
    assert (done.written, done.left, done.refused) == (200, 400, 0)
    after = everything(influxdb)
    outage = range(other.times[200], other.times[400])
    for name in live.keys() - {schema.CHECK.name, schema.CHECK_TAG.name}:
        if name != schema.BLIND.name:
            assert [point for point in after[name] if point["time"] not in outage] == live[name]
    assert after[schema.BLIND.name] == live[schema.BLIND.name]
    assert after[schema.CHECK.name][-1] == live[schema.CHECK.name][-1]
    assert len(after[schema.PLANT.name]) == 600
    assert [p["time"] for p in after[schema.ALARM.name]][1:] == [other.times[300]]

    assert score(plant.path, plant.folder / "history.csv", backfill=True).backfilled.written == 0
    assert everything(influxdb)[schema.SCORE.name] == after[schema.SCORE.name]


@pytest.mark.parametrize("fault", ["no sink", "no zone", "too old", "down"])
def test_what_cannot_be_written_is_said(fault, plant, influxdb, run):
    zone = "" if fault == "no zone" else 'timezone = "UTC"'
    plant.configure("" if fault == "no sink" else plant.influx(influxdb), zone)
    file = plant.save(plant.recording(50), zone="")
    if fault == "too old":
        influxdb.query("ALTER RETENTION POLICY autogen ON plant DURATION 30d")
    if fault == "down":
        influxdb.stop()
    message = {
        "no sink": 'needs a [[sinks]] entry of type "influxdb"',
        "no zone": "set [plant] timezone",
        "too old": "beyond retention policy",
        "down": "cannot connect",
    }[fault]
    assert message in run("score", plant.path, file, "--backfill", code=1).output
