"""Tiny networks on the conformance kit's tank. benchmarks/nsibf_sine.py has the paper's test."""

import itertools
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from paho.mqtt.publish import multiple

from plantwatch import PlantwatchError, Training
from plantwatch.detectors.conformance import sample_plant
from plantwatch.detectors.nsibf import search
from plantwatch.detectors.nsibf.detector import Nsibf
from plantwatch.detectors.nsibf.features import Features
from plantwatch.detectors.nsibf.identification import identify
from plantwatch.detectors.nsibf.networks import Networks, initial_weights
from plantwatch.detectors.nsibf.settings import NsibfSettings
from plantwatch.detectors.nsibf.windows import Windows
from servers import wait_for

TRAINING, _ = sample_plant()
TINY = {"epochs": 25, "lstm_units": 4, "dense_units": 8}
PUMP, INFLOW, VALVE, OUTFLOW, LEVEL = range(5)


@pytest.fixture(scope="module")
def fitted():
    return Nsibf.fit(NsibfSettings(**TINY), TRAINING)


@pytest.fixture
def values():
    return TRAINING.values[1_100:].copy()


def scored(fitted, values, score="filter"):
    detector = Nsibf.load(TRAINING.tags, {"score": score}, fitted.arrays)
    return detector, detector.score(values, detector.cold_state())


def test_an_offset_is_flagged_and_blamed_on_its_tag(fitted, values):
    values[500:540, INFLOW] += 1
    detector, scores = scored(fitted, values)
    assert (scores.score[20:500] > 1).mean() < 0.02
    assert (scores.score[500:540].max(axis=1) > 1.5).all()
    assert scores.blame[500:540].mean(axis=0).argmax() == INFLOW
    assert "inflow carries" in detector.explain(0, 520, values, scores)


def test_the_stated_offsets_score_about_one_as_they_begin(fitted, values):
    stated = list(scored(fitted, values)[0].detectable_offsets())
    assert [tag for _, tag, _ in stated] == list(TRAINING.tags[1:6])
    for check, tag, offset in stated:
        moved = values.copy()
        moved[100::50, TRAINING.tags.index(tag)] += 5 * offset
        assert 3 < np.median(scored(fitted, moved)[1].score[100::50, check]) < 8


@pytest.mark.parametrize("attack", [5.0, 1e300, np.nan])
def test_it_recovers_soon_after_a_long_attack_or_outage(fitted, values, attack):
    clean = scored(fitted, values)[1].score
    values[100:700] = attack * np.random.default_rng(0).uniform(-1, 1, (600, 7))
    score = scored(fitted, values)[1].score
    assert np.isfinite(score[100:700]).all() != np.isnan(attack)
    np.testing.assert_allclose(score[750:], clean[750:], atol=0.02)


@pytest.mark.parametrize("lost", [PUMP, VALVE, OUTFLOW, LEVEL])
def test_with_a_tag_unknown_it_stays_quiet_and_still_sees_the_others(fitted, values, lost):
    values[100:, lost] = np.nan
    values[800:, 5] = 1
    scores = scored(fitted, values)[1]
    assert (scores.score[100:800] < 2).all()
    assert (scores.score[800:, 0] > 2).all()
    assert scores.blame[100:, lost].max() < 1e-9


@pytest.mark.parametrize("score", ["filter", "reconstruction", "prediction"])
def test_each_score_rises_at_the_row_of_a_spike(fitted, values, score):
    values[300, OUTFLOW] += 100
    assert np.nanargmax(scored(fitted, values, score)[1].score[:301, 0]) == 300


def test_stacked_rows_are_scored_as_each_stack_ends(values):
    fitted = Nsibf.fit(NsibfSettings(**TINY | {"epochs": 2}, stack=5, history=3), TRAINING)
    detector, scores = scored(fitted, values)
    assert [check.name for check in detector.checks] == ["filter-5", "filter-15"]
    assert np.isnan(scores.score[:9]).all()
    stacks = scores.score[9:509, 0].reshape(-1, 5)
    assert (stacks == stacks[:, :1]).all() and np.diff(stacks[:, 0]).all()
    state = detector.cold_state()
    pieces = [detector.score(block, state).score for block in np.array_split(values, 300)]
    np.testing.assert_allclose(np.vstack(pieces), scores.score, rtol=1e-6)


def test_no_training_window_holds_a_held_out_row_or_crosses_a_segment():
    windows = Windows(stack=3, history=7, sensors=1)
    trained, folds = windows.split(TRAINING, TRAINING.values[:, 2:3])
    seen = trained[:, None] - np.arange(windows.reach + 1)
    judged = np.concatenate(folds)[:, None] - np.arange(windows.stack)
    assert len(trained) > 1_300 and len(judged) > 400
    assert not np.isin(judged, seen).any()
    assert not (seen[:, :-1] == 1_100).any()


def test_roles_are_inferred_and_can_be_set():
    def roles(**given):
        features = Features.learn(replace(TRAINING, roles=given), 0.001)
        return [part.tolist() for part in np.split(features.columns, [features.sensors])]

    assert roles() == [[1, 2, 3, 4, 5], [PUMP, PUMP]]
    assert roles(pump="sensor", valve="actuator") == [[0, 1, 3, 4, 5], [VALVE]]
    setpoint = TRAINING.values.copy()
    setpoint[:, 5] = np.arange(2_000) // 500 * 0.3
    assert Features.learn(replace(TRAINING, values=setpoint), 0.001).sensors == 4
    with pytest.raises(PlantwatchError, match="no tag with values is a sensor"):
        roles(**dict.fromkeys(TRAINING.tags, "actuator"))


def test_the_networks_give_the_same_in_jax_and_numpy():
    import jax

    random = np.random.default_rng(0)
    weights = initial_weights(NsibfSettings(lstm_layers=2, dense_layers=2), 3, 5, 2, random)
    x, history = random.normal(size=(4, 3)), random.normal(size=(6, 4, 5))

    def predict(networks, x, history):
        return networks.decode(networks.advance(networks.encode(x), networks.drive(history)))

    theirs = jax.jit(lambda w, *rest: predict(Networks(w, jax.numpy, jax.lax.scan), *rest))
    ours = predict(Networks(weights), x, history)
    np.testing.assert_allclose(ours, theirs(weights, x, history), atol=1e-5)


def test_the_search_keeps_the_best_networks_and_stops_on_time(monkeypatch):
    good = identify(NsibfSettings(**TINY), TRAINING)
    deaf = [
        (replace(s, measurement_noise=np.diag([1e-8, *[1e4] * 4])), rows) for s, rows in good.trials
    ]
    deaf = [
        (replace(s, weights=s.weights | {"decoder.b1": np.full(5, 1e3)}), rows) for s, rows in deaf
    ]
    poor, tried = replace(good, trials=deaf), []

    def pretend(settings, training):
        tried.append(settings)
        return good if len(tried) == 2 else poor

    monkeypatch.setattr(search, "identify", pretend)
    monkeypatch.setattr(search, "monotonic", itertools.count().__next__)
    best, (note,) = search.search(NsibfSettings(search="3s", history=8), TRAINING)
    assert best is good
    assert "tried: 3" in note and f"dense_units = {tried[1].dense_units}" in note
    assert {trial.history for trial in tried} == {8}


@pytest.mark.parametrize(
    ("shape", "stack", "message"),
    [
        ((60, 2), 1, "too few unbroken stretches"),
        ((60, 2_001), 1, "limit of 2000"),
        ((60, 20), 200, "limit of 2000"),
    ],
)
def test_a_history_that_it_cannot_use_is_refused(shape, stack, message):
    values = np.random.default_rng(0).normal(size=shape)
    training = Training([f"t{n}" for n in range(shape[1])], values, np.array([0]), 1.0)
    with pytest.raises(PlantwatchError, match=message):
        Nsibf.fit(NsibfSettings(stack=stack), training)


def test_without_the_extra_training_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(PlantwatchError, match=r"pip install 'plantwatch\[nsibf\]'"):
        Nsibf.fit(NsibfSettings(), TRAINING)


def test_it_runs_live_into_influxdb_without_jax(run, mosquitto, influxdb, tmp_path):
    times = pd.date_range("2024-01-01", periods=2_000, freq="s", name="timestamp", tz="UTC")
    frame = pd.DataFrame(TRAINING.values, times, TRAINING.tags).iloc[:, :-1]
    frame.to_csv(tmp_path / "normal.csv")
    frame = frame[-300:].copy()
    frame.iloc[200:240, INFLOW] += 3
    frame.to_csv(tmp_path / "attack.csv")
    config = tmp_path / "plant.toml"
    config.write_text(
        '[plant]\nperiod = "1s"\nmine = false\n[[detectors]]\ntype = "nsibf"\n'
        + "".join(f"{key} = {value}\n" for key, value in TINY.items())
        + f'[[sources]]\ntype = "mqtt"\nhost = "127.0.0.1"\nport = {mosquitto.port}\ntopic = "t"\n'
        f'[[sinks]]\ntype = "influxdb"\nurl = "{influxdb.url}"\ndatabase = "plant"\n'
    )
    run("train", config, tmp_path / "normal.csv")
    run("score", config, tmp_path / "attack.csv", "-o", tmp_path / "scores.csv")
    offline = pd.read_csv(tmp_path / "scores.csv").dropna(subset="score")

    without_jax = "import sys; sys.modules['jax'] = None; from plantwatch.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", without_jax, "watch", config]) as watcher:

        def found(query):
            assert watcher.poll() is None
            return influxdb.query(query)

        try:
            wait_for(lambda: found("SELECT * FROM plantwatch_health WHERE sources_down = 0"), 200)
            rows = (dict(row, timestamp=at.isoformat()) for at, row in frame.iterrows())
            multiple([("t", json.dumps(row), 1) for row in rows], "127.0.0.1", mosquitto.port)
            wait_for(lambda: len(found("SELECT * FROM plantwatch_plant")) == len(offline), 200)
        finally:
            watcher.terminate()
    live = pd.DataFrame(influxdb.query("SELECT * FROM plantwatch_plant"))
    np.testing.assert_allclose(live.score, offline.score, rtol=1e-3, atol=1e-3)
    assert live.alarm.tolist() == offline.alarm.tolist()
    assert influxdb.query("SELECT distance FROM plantwatch_score WHERE detector = 'nsibf'")
    assert influxdb.query("SELECT * FROM plantwatch_alarm")[0]["suspects"].startswith("inflow")
