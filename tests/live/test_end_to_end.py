"""From `replay`, over real protocols, into real InfluxDB."""

import csv
import json
import math
import signal
import subprocess
import sys

import numpy as np
import pytest
from paho.mqtt.publish import multiple

from plantwatch.config import load_config
from plantwatch.history.reading import read_history
from plantwatch.influx.quoting import quote_string
from plantwatch.scoring import score_recording
from plantwatch.store import load_model
from plantwatch_simulators.replay.player import Replay
from servers import free_port, wait_for

TAMPERING = "P1_LIT01:offset=20@40min+5min"
BALANCE = """
[[invariants]]
name = "return-tank-balance"
equation = "d(P1_LIT01) ~ P1_FT01Z + P1_FT03Z"
"""


@pytest.fixture(scope="module")
def hai(data, run, tmp_path_factory):
    path, hour = (
        tmp_path_factory.mktemp("hai") / "plant.toml",
        data / "hai/20.07-train1-first-hour.csv",
    )
    run("init", hour, "-o", path)
    path.write_text(path.read_text() + BALANCE)
    run("train", path, hour)
    return path, path.read_text(), hour


@pytest.mark.parametrize("protocol", ["modbus", "mqtt"])
def test_the_tampered_hai_hour_reads_back_as_score_gives_it(
    hai, rig, run, influxdb, protocol, request, tmp_path
):
    path, text, hour = hai
    path.write_text(text)
    tags = read_history(load_config(path), [hour]).tags
    if protocol == "mqtt":
        source = rig.mqtt(request.getfixturevalue("mosquitto"))
    else:
        source = (
            f'[[sources]]\ntype = "modbus"\nhost = "127.0.0.1"\nport = {free_port()}\n'
            'data_type = "float64"\nclock = { address = 49001, type = "float64" }\n[sources.tags]\n'
        ) + "".join(f"{tag} = {40001 + 4 * n}\n" for n, tag in enumerate(tags))
    path.write_text(f"{text}{source}{rig.influx(influxdb)}[watch]\nstate = '{tmp_path}/state'")
    plant = Replay(path, hour, speed=math.inf, tamperings=[TAMPERING])
    served = plant.recording
    with rig.watching(path) as sink:
        if protocol == "mqtt":
            sink.health_where(lambda health: all(health.sources.values()))
        with plant:
            wait_for(lambda: sink.steps() == len(served.times), 250)

    with (tmp_path / "served.csv").open("w", newline="") as file:
        stamps = np.datetime_as_string(served.times.astype("datetime64[ns]"), "s")
        rows = ([stamp, *row] for stamp, row in zip(stamps, served.values.tolist(), strict=True))
        csv.writer(file).writerows([["time", *served.tags], *rows])
    run("score", path, tmp_path / "served.csv", "-o", tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open() as file:
        offline = [row for row in csv.DictReader(file) if row["alarm"]]
    live = influxdb.query("SELECT * FROM plantwatch_plant")
    assert [point["alarm"] for point in live] == [int(row["alarm"]) for row in offline]
    scores = [float(row["score"]) for row in offline]
    np.testing.assert_allclose([point["score"] for point in live], scores, rtol=1e-3, atol=1e-3)

    model = load_model(path)
    z = np.vstack([one.detectors["ssr"].fields["z"] for one in score_recording(model, served)])
    score = np.vstack([one.detectors["ssr"].score for one in score_recording(model, served)])
    names = [check.name for check in model.detectors["ssr"].checks]
    points = influxdb.query(
        "SELECT z, anomaly, \"check\" FROM plantwatch_score WHERE detector = 'ssr'"
    )
    cells = (
        np.searchsorted(served.times, [point["time"] for point in points]),
        [names.index(point["check"]) for point in points],
    )
    read = np.array([point["z"] for point in points], float)
    np.testing.assert_allclose(read, z[cells], rtol=1e-6, atol=1e-6)
    flags = np.zeros(score.shape, bool)
    flags[cells] = [point["anomaly"] for point in points]
    np.testing.assert_array_equal(flags, score > 1)

    tampered = served.times[served.labels]
    during = f"time >= {tampered[0]} AND time <= {tampered[-1]}"
    level = [c.name for c in model.detectors["ssr"].checks if "P1_LIT01" in c.tags]
    checks = " OR ".join(f'"check" = {quote_string(name)}' for name in level)
    assert influxdb.query(f"SELECT z FROM plantwatch_score WHERE z > 3 AND {during} AND ({checks})")
    alarms = influxdb.query(f"SELECT * FROM plantwatch_alarm WHERE {during}")
    assert "P1_LIT01" in alarms[0]["suspects"]


def test_a_killed_watcher_resumes_its_alarm_and_sigterm_drains(rig, mosquitto, influxdb):
    rig.configure(rig.mqtt(mosquitto) + rig.influx(influxdb))
    rig.values[200:400, 1] += 30
    tags = load_model(rig.path).tags

    def watch_rows(start, end):
        def latest(field, measurement, since=0):
            found = influxdb.query(f"SELECT last({field}) FROM {measurement} WHERE time > {since}")
            return found[0] if found else {"time": 0, "last": None}

        since = latest("heartbeat", "plantwatch_health")["time"]
        process = subprocess.Popen([sys.executable, "-m", "plantwatch", "watch", rig.path])
        started.append(process)
        wait_for(lambda: latest("sources_down", "plantwatch_health", since)["last"] == 0, 200)
        rows = zip(rig.times[start:end].tolist(), rig.values[start:end].tolist(), strict=True)
        payloads = [dict(zip(tags, row, strict=True), timestamp=at // 10**9) for at, row in rows]
        multiple([("rig", json.dumps(one), 1) for one in payloads], "127.0.0.1", mosquitto.port)
        wait_for(lambda: latest("score", "plantwatch_plant")["time"] == rig.times[end - 1])
        return process

    started = []
    try:
        watch_rows(0, 300).kill()
        last = watch_rows(300, 600)
        last.send_signal(signal.SIGTERM)
        assert last.wait(60) == 0
    finally:
        for process in started:
            process.kill()
            process.wait()
    offline = rig.offline()
    scores = [point["score"] for point in influxdb.query("SELECT * FROM plantwatch_plant")]
    np.testing.assert_allclose(scores, offline.column("score"), rtol=1e-9)
    (alarm,) = influxdb.query("SELECT * FROM plantwatch_alarm")
    assert (alarm["time"], alarm["end"] * 10**6) == (
        offline.alarms()[0].start,
        offline.alarms()[0].last,
    )
    assert influxdb.query(f"SELECT * FROM plantwatch_score WHERE time > {rig.times[570]}")
