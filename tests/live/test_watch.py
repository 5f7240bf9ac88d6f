import queue
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from plantwatch.alignment import Aligner
from plantwatch.config import load_config
from plantwatch.engine import Engine
from plantwatch.errors import PlantwatchError
from plantwatch.live import checkpoint, inlets, outlets, vigil, worker
from plantwatch.live import watch as watching
from plantwatch.live.source import Updates
from plantwatch.live.watch import watch
from plantwatch.store import load_model, record_promotions, save_model
from servers import Server, wait_for

FLOW, PRESSURE = 1, 3


def mentions(text):
    return lambda health: any(text in problem for problem in health.problems)


def fail():
    raise RuntimeError("boom")


def test_live_equals_backtest_across_a_restart_in_one_alarm(rig):
    rig.values[200:400, FLOW] += 30
    first, second = rig.watch(0, 300), rig.watch(300, 600)
    offline = rig.offline()
    for name in ("times", "score", "alarm"):
        live = np.concatenate([first.column(name), second.column(name)])
        np.testing.assert_allclose(live, offline.column(name), rtol=1e-9)
    (before,), (after,) = first.alarms(), second.alarms()
    assert before.open
    assert (after.start, after.last) == (before.start, offline.alarms()[0].last)
    assert (first.watched.alarms, second.watched.alarms) == (1, 0)


def test_a_crash_between_checkpoints_resumes_from_the_journal(rig, monkeypatch):
    with monkeypatch.context() as patch, rig.watching() as sink:
        for start in (0, 100, 200):
            rig.send(start, start + 100)
            wait_for(lambda start=start: sink.steps() == start + 100)
            patch.setattr(checkpoint.Checkpoint, "renew", lambda self: None)
    resumed = rig.watch(300, 600).scores("ssr")
    expected = rig.offline().scores("ssr")[300:]
    assert not np.isnan(resumed).any()
    np.testing.assert_allclose(resumed, expected, rtol=1e-9)


@pytest.mark.parametrize("part", [Engine, Aligner])
@pytest.mark.parametrize("change", ["renamed", "shorter"])
def test_state_that_another_build_laid_out_is_not_resumed(
    rig, influxdb, monkeypatch, caplog, part, change
):
    export = part.export_state

    def another_builds(self):
        state = export(self)
        name = max(state, key=lambda name: state[name].size)
        array = state.pop(name)
        return state | ({f"{name} 2": array} if change == "renamed" else {name: array.ravel()[1:]})

    rig.configure(rig.influx(influxdb))
    rig.values[200:300, FLOW] += 30
    influxdb.stop()
    with monkeypatch.context() as patch:
        patch.setattr(part, "export_state", another_builds)
        patch.setattr(watching._Watcher, "_warm_up", lambda self: None)
        (opened,) = rig.watch(0, 300).alarms()
    influxdb.start()
    with caplog.at_level("INFO"):
        after = rig.watch(300, 600)
    assert "the detectors start cold" in caplog.text
    assert after.alarms()[0] == replace(opened, open=False)
    assert np.isnan(after.scores("ssr")[0]).all()
    points = influxdb.query("SELECT score FROM plantwatch_plant")
    assert [point["time"] for point in points] == rig.times.tolist()


def test_cold_scores_the_same_rows_again(rig):
    first = rig.watch(0, 100)
    np.testing.assert_array_equal(
        rig.watch(0, 100, cold=True).column("score"), first.column("score")
    )


def test_a_second_watcher_is_refused(rig):
    with rig.watching(), pytest.raises(PlantwatchError, match="another watcher"):
        watch(rig.config(), duration=0)


def test_a_silent_plant_is_never_normal(rig, monkeypatch):
    monkeypatch.setattr(vigil.Vigil, "_silent", lambda self, now: self.silence(now) > limit)
    limit = 1000
    with rig.watching() as sink:
        assert sink.health_where(bool).state == "blind"
        rig.send(0, 50)
        sink.health_where(lambda health: health.state == "normal")
        limit = 0.1
        assert len(sink.health_where(lambda health: health.state == "blind").stale) == 4
        limit = 1000
        rig.values[50:] = np.nan
        rig.send(50, 60)
        assert sink.health_where(lambda health: health.blind_steps >= 10).state == "blind"


def test_one_sources_backlog_does_not_make_the_other_late(rig, monkeypatch):
    monkeypatch.setattr(inlets, "_PATIENCE", 100)
    other = queue.Queue()
    config = rig.config(
        {"script": rig.script, "columns": [0, 1]}, {"script": other, "columns": [2, 3]}
    )
    with rig.watching(config) as sink:
        rig.script.put(rig.updates(0, 600, [0, 1]))
        for start in range(0, 600, 200):
            sink.health_where(bool)
            other.put(rig.updates(start, start + 200, [2, 3]))
        wait_for(lambda: sink.steps() == 600)
    np.testing.assert_array_equal(sink.column("values"), rig.values)


def test_sources_that_raise_hang_or_garble_are_reported_while_the_rest_go_on(rig, monkeypatch):
    monkeypatch.setattr(worker, "HUNG_AFTER", 0.5)
    bad, release = queue.Queue(), threading.Event()
    config = rig.config({"script": rig.script}, {"script": bad, "columns": [], "name": "odd"})
    with rig.watching(config) as sink:
        for _ in range(3):
            bad.put(fail)
        sink.health_where(mentions("odd: RuntimeError: boom"))
        bad.put(Updates(rig.times[:1], np.array([99]), np.zeros(1)))
        sink.health_where(mentions("odd gave malformed updates"))
        bad.put(lambda: release.wait() and [])
        assert not sink.health_where(mentions("odd: it has stopped responding")).sources["odd"]
        rig.send(0, 100)
        wait_for(lambda: sink.steps() == 100)
        release.set()


def test_sinks_that_raise_or_hang_lose_counted_steps_but_hold_nothing_up(rig, monkeypatch):
    monkeypatch.setattr(outlets, "MOST_QUEUED", 20_000)
    raising, hanging, release = rig.Collector(), rig.Collector(), threading.Event()
    raising.write, raising.name = lambda results: fail(), "raising"
    hanging.start, hanging.name = lambda layout: release.wait(), "hanging"
    rig.values[110:130, FLOW] += 30
    with rig.watching(sinks=[raising, hanging]) as sink:
        for start in range(0, 600, 100):
            rig.send(start, start + 100)
            wait_for(lambda start=start: sink.steps() == start + 100)
        sink.health_where(mentions("raising: RuntimeError: boom"))
        sink.health_where(mentions("hanging: it cannot keep up"))
        release.set()
    assert sink.watched.lost == 600 + 600 - hanging.steps() > 600
    assert hanging.alarms()[0].start == sink.alarms()[0].start


def test_a_source_that_outruns_scoring_is_held_back_and_shown(rig, monkeypatch):
    monkeypatch.setattr(inlets, "MOST_QUEUED", 100)
    for start in range(0, 600, 50):
        rig.send(start, start + 50)
    taking = inlets.Inlets(inlets.make_sources(rig.config(), "abcd"), 4, 0)
    taking.start()
    wait_for(taking.problems)
    time.sleep(0.05)
    assert "faster than they can be scored" in taking.problems()[0]
    assert len(taking.take(0)) == 200
    taking.stop()


def test_a_promoted_model_takes_over_without_a_restart_or_a_lost_step(rig):
    config = load_config(rig.path)
    rig.values[100:200, FLOW] += 30
    with rig.watching() as sink:
        save_model(config, replace(load_model(config), notes=["new"]))
        rig.send(0, 200)
        wait_for(lambda: sink.steps() == 200)
        record_promotions(config, ["0001", "0009"])
        sink.health_where(mentions("model 0009 cannot take over"))
        record_promotions(config, ["0001", "0002"])
        wait_for(lambda: len(sink.layouts) == 2)
        rig.send(200, 600)
        wait_for(lambda: sink.steps() == 600)
    assert [layout.model for layout in sink.layouts] == ["0001", "0002"]
    assert [alarm.open for alarm in sink.alarms()] == [False]


def test_an_unreadable_record_of_promotions_does_not_stop_the_watcher(rig):
    with rig.watching() as sink:
        (rig.folder / "plant.models/live.txt").write_text("0001", encoding="utf-16")
        sink.health_where(mentions("live.txt"))
        rig.send(0, 100)
        wait_for(lambda: sink.steps() == 100)


def test_a_watcher_whose_model_no_longer_loads_points_to_the_newer_one(rig, run):
    config = load_config(rig.path)
    save_model(config, load_model(config, live=True))
    (rig.folder / "plant.models/0001.npz").write_bytes(b"damaged")
    rig.configure(rig.mqtt(Server(rig.folder)))
    assert "Model 0002 is newer" in run("watch", rig.path, code=1).output


def test_an_alarm_left_open_ends_if_the_model_changed_meanwhile(rig):
    config = load_config(rig.path)
    rig.values[100:200, FLOW] += 30
    (opened,) = rig.watch(0, 200).alarms()
    record_promotions(config, [save_model(config, replace(load_model(config), notes=["new"])).id])
    assert rig.watch(200, 300).alarms() == [replace(opened, open=False)]


def test_a_shelved_probe_is_quiet_and_an_attack_elsewhere_still_alarms(rig, run):
    rig.values[50:, FLOW] += 30
    rig.values[400:, PRESSURE] += 2
    assert "did you mean 'flow'" in run("shelve", rig.path, "flw", "--reason", "x", code=1).output
    with rig.watching() as sink:
        rig.send(0, 100)
        sink.health_where(lambda health: health.state == "alarm")
        run("shelve", rig.path, "flow", "--reason", "probe failed", "--for", "2h")
        assert "probe failed" in sink.health_where(lambda health: health.shelved).shelved[0]
        rig.send(100, 600)
        wait_for(lambda: sink.steps() == 600)
        run("unshelve", rig.path, "flow")
        sink.health_where(lambda health: not health.shelved)
    probe, attack = sink.alarms()
    assert not probe.open
    assert (attack.start, attack.suspects[0]) == (rig.times[400], "pressure")


def test_a_dead_probe_is_stale_until_it_is_shelved(rig, run):
    rig.values[:, [FLOW, PRESSURE]] = np.nan
    with rig.watching() as sink:
        rig.send(0, 10)
        sink.health_where(lambda health: health.steps and "flow" in health.stale)
        run("shelve", rig.path, "flow", "--reason", "probe is dead")
        stale = sink.health_where(lambda health: health.shelved).stale
    assert "pressure" in stale and "flow" not in stale


def test_a_shelf_expires(rig, run):
    assert (
        "expires" in run("shelve", rig.path, "flow", "--reason", "x", "--for", "0", code=1).output
    )
    run("shelve", rig.path, "ssr/valve-flow", "--reason", "tuning", "--for", "1ms")
    wait_for(lambda: "Nothing is shelved" in run("shelve", rig.path).output)


def test_a_maintenance_tag_shelves_for_exactly_as_long_as_it_is_set(rig):
    rig.configure('[[watch.maintenance]]\ntag = "cleaning"\nshelves = ["flow"]')
    rig.values = np.column_stack([rig.values, np.zeros(600)])
    rig.values[100:200, 4] = 1
    rig.values[100:200, FLOW] = rig.values[400:, FLOW] = 0
    assert [alarm.start for alarm in rig.watch(0, 600).alarms()] == [rig.times[400]]


def test_the_console_is_the_default_sink_and_logs_each_alarm(rig, capsys, caplog):
    caplog.set_level("INFO")
    rig.values[100:150, FLOW] += 30
    rig.send(0, 600)
    watch(rig.config(), steps=600)
    lines = [line for line in capsys.readouterr().out.splitlines() if "status:" not in line]
    assert lines[0].startswith("2020-09-13 12:28:20 UTC  ALARM (violation); suspects: flow")
    assert "alarm ended" in lines[1]
    assert "ALARM" not in caplog.text


def test_without_a_console_each_alarm_is_in_the_log(rig, caplog):
    caplog.set_level("INFO")
    rig.values[100:150, FLOW] += 30
    rig.watch(0, 600)
    opened, ended = (line for line in caplog.messages if "suspects: flow" in line)
    assert opened.startswith("2020-09-13 12:28:20 UTC  ALARM (violation)")
    assert "alarm ended" in ended


def test_a_config_with_no_source_is_refused(rig, run):
    assert "no [[sources]]" in run("watch", rig.path, code=1).output
