from dataclasses import replace

import numpy as np
import pytest

import plants
from plants import changed, watch
from plantwatch.blocks import Block
from plantwatch.engine import Engine
from plantwatch.training_run import fit_model

EVENT = slice(500, 900)


def test_a_normal_plant_is_quiet(model):
    assert watch(model, plants.plant(20_000, seed=2))[1] == []


@pytest.mark.parametrize("offset", [0.5, 2, 20])
def test_an_offset_is_one_alarm_that_lasts_as_long_and_names_its_tag(model, normal, offset):
    flags, (alarm,) = watch(model, changed(normal, "temperature", EVENT, lambda x: x + offset))
    assert not flags[:500].any()
    assert flags[520:900].all()
    assert not flags[930 if offset < 1 else 910 :].any()
    assert (alarm.kind, alarm.suspects[0], alarm.open) == ("violation", "temperature", False)
    assert "is broken" in alarm.explanation
    assert "expected" in alarm.explanation


@pytest.mark.parametrize("tag", ["power", "current", "temperature", "valve", "outflow"])
def test_a_sensor_forced_far_out_of_range_breaks_the_physics(model, normal, tag):
    _, (alarm,) = watch(model, changed(normal, tag, slice(500, None), lambda x: 3 * x))
    assert (alarm.kind, alarm.suspects[0]) == ("violation", tag)


def test_a_fault_that_comes_and_goes_does_not_chatter(model, normal):
    bursts = np.flatnonzero(np.arange(900) % 12 < 2)[80:]
    assert (
        1 <= len(watch(model, changed(normal, "spare", bursts, lambda x: 1))[1]) <= 4
    )  # of 70 bursts


def test_a_frozen_sensor_and_a_replayed_one_are_caught(tmp_path):
    random = np.random.default_rng(0)
    alone = [plants.recording({"probe": plants.smooth(random, 2000, 0.5)}) for _ in range(2)]
    model = fit_model(plants.config(tmp_path), alone[0])
    for change, words in (
        (lambda x: x[0], "frozen"),
        (lambda x: alone[1].values[50:450, 0], "repeating"),
    ):
        flags, (alarm,) = watch(model, changed(alone[1], "probe", EVENT, change))
        assert flags[520:900].all()
        assert words in alarm.explanation


def test_a_pump_that_fails_to_start_breaks_its_learned_rule(model):
    flags, alarms = watch(model, plants.plant(300, seed=3, pump_starts_at=33))
    assert flags.any()
    assert "pump switches from 0 when level falls to about" in " ".join(
        a.explanation for a in alarms
    )


def test_a_new_regime_that_keeps_the_physics_is_only_unfamiliar(model):
    flags, alarms = watch(model, plants.plant(400, seed=4, heat=150))
    assert flags[5:].all()
    assert {alarm.kind for alarm in alarms} == {"unfamiliar"}


def test_a_state_never_seen_is_unfamiliar(model, normal):
    _, (alarm,) = watch(model, changed(normal, "spare", EVENT, lambda x: 1))
    assert (alarm.kind, alarm.suspects) == ("unfamiliar", ("spare",))


def test_a_bad_probe_does_not_hide_a_fault_elsewhere(model, normal):
    bad = changed(normal, "current", slice(200, None), lambda x: x + 5)
    _, (probe, attack) = watch(model, changed(bad, "outflow", EVENT, lambda x: x + 0.3))
    assert (probe.suspects[0], probe.open) == ("current", True)
    assert (attack.suspects[0], attack.open, attack.start) == ("outflow", False, normal.times[500])


def test_shelving_a_tag_or_its_checks_ends_its_alarm(model, normal):
    (block,) = changed(normal, "spare", slice(None), lambda x: 1).blocks()
    for tags, checks in ((["spare"], []), ([], ["limits/spare state"])):
        engine = Engine(model)
        pieces = engine.step(block)
        assert next(pieces).alarm[5:].all()
        engine.shelve(tags, checks)
        assert not next(pieces).alarm[3:].any()


def test_unknown_values_blind_only_the_checks_that_need_them(model, normal):
    holes = changed(normal, "level", slice(None), lambda x: np.nan)
    holes.values[100:110] = np.nan
    attacked = changed(holes, "temperature", EVENT, lambda x: x + 3)
    scores = np.concatenate([one.score for one in Engine(model).step(attacked.blocks()[0])])
    assert np.flatnonzero(np.isnan(scores)).tolist() == list(range(100, 110))
    assert [alarm.suspects[0] for alarm in watch(model, attacked)[1]] == ["temperature"]


@pytest.mark.parametrize("step", [0.1, 0.25, 1.0])
def test_coarser_rounding_than_in_training_is_no_alarm(model, normal, step):
    values = normal.values.copy()
    values[:, 4:8] = np.round(values[:, 4:8] / step) * step
    rounded = replace(normal, values=values)
    assert watch(model, rounded)[1] == []
    assert watch(model, changed(rounded, "temperature", EVENT, lambda x: x + 5))[0][510:900].all()


@pytest.mark.parametrize("stride", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_cuts_and_restarts_change_nothing(model, normal, seed, stride):
    model = replace(model, stride=stride)
    source = changed(normal, "current", slice(200, 700), lambda x: x + 1)
    source = changed(source, "outflow", EVENT, lambda x: x + 0.3)
    random = np.random.default_rng(seed)
    source.values[random.random(source.values.shape) < 0.003] = np.nan
    whole = list(Engine(model).step(source.blocks()[0]))

    engine, cut = Engine(model), []
    for n, rows in enumerate(np.split(np.arange(1500), np.unique(random.integers(1, 1500, 300)))):
        if n % 40 == 7:
            state, engine = engine.export_state(), Engine(model)
            engine.restore_state(state)
        cut += engine.step(Block(source.times[rows], source.values[rows], n == 0))

    for field in ("score", "alarm", "suspects"):
        a, b = (np.concatenate([getattr(one, field) for one in run]) for run in (whole, cut))
        np.testing.assert_allclose(a, b, rtol=1e-9)
    a, b = ({al.start: al for one in run for al in one.alarms} for run in (whole, cut))
    assert len(a) >= 2
    assert a == b


def test_a_detector_that_raises_is_reported_while_the_rest_go_on(model, normal, monkeypatch):
    engine = Engine(model)
    monkeypatch.setattr(engine.detectors["limits"], "score", lambda *_: 1 / 0)
    (block,) = changed(normal, "temperature", EVENT, lambda x: x + 3).blocks()
    assert np.concatenate([one.alarm for one in engine.step(block)])[EVENT].all()
    assert "ZeroDivisionError" in engine.failures["limits"]


def test_coverage_tells_the_offset_that_is_caught(model, normal):
    (entry,) = (entry for entry in model.coverage if entry.tag == "temperature")
    assert entry.related
    for share, caught in ((1.5, True), (0.3, False)):
        shifted = changed(
            normal,
            "temperature",
            slice(100, None),
            lambda x, k=share: x + k * entry.smallest_offset,
        )
        assert watch(model, shifted)[0].any() == caught


def test_a_drift_is_reported_before_it_alarms(model, normal):
    (offset,) = (entry.smallest_offset for entry in model.coverage if entry.tag == "temperature")
    drifting = changed(
        normal, "temperature", slice(None), lambda x: x + np.linspace(0, 2 * offset, 1500)
    )
    engine = Engine(model)
    for row in range(0, 1500, 10):
        (results,) = engine.step(
            Block(drifting.times[row : row + 10], drifting.values[row : row + 10])
        )
        assert not results.alarm.any()
        if faults := engine.health_faults():
            break
    assert "drifting" in faults[0]


def test_a_smooth_signal_that_steps_is_caught_though_it_often_moves_faster(tmp_path):
    def heater(rows, seed):
        random, phase = np.random.default_rng(seed), np.arange(rows) * 2 * np.pi / 97
        return plants.recording({"temperature": 10 * np.sin(phase) + random.normal(0, 0.01, rows)})

    model = fit_model(plants.config(tmp_path), heater(3000, 0))
    stepped = plants.changed(heater(300, 1), "temperature", slice(150, None), lambda x: x + 0.5)
    alarm, (found,) = plants.watch(model, stepped)
    assert alarm.argmax() == 151 and found.evidence[0].check == "temperature rate"


def test_counts_that_are_stored_inexactly_are_not_taken_for_coarser_rounding(tmp_path):
    def probe(rows, seed):
        random = np.random.default_rng(seed)
        counts = np.rint(2400 + 40 * plants.smooth(random, rows, 0.999))
        return plants.recording({"probe": counts * 0.0153})

    history = probe(5000, 0)
    history.values[::1000] += 1e-5
    model = fit_model(plants.config(tmp_path), history)
    assert model.profile.resolution[0] == pytest.approx(0.0153, rel=0.01)


@pytest.mark.parametrize("rest", [100.0, 60.0])
def test_a_rest_longer_than_a_fold_is_no_alarm_in_its_own_history(tmp_path, rest):
    random = np.random.default_rng(0)
    valve = np.clip(50 + 15 * plants.smooth(random, 5000, 0.9), 0, 100).round(2)
    valve[900:4800] = rest
    history = plants.recording({"valve": valve, "flow": 2 * valve + random.normal(0, 0.5, 5000)})
    assert not plants.watch(fit_model(plants.config(tmp_path), history), history)[0].any()


def test_a_stated_invariant_explains_an_alarm_before_mined_ones(tmp_path, normal):
    law = '[[invariants]]\nname = "heat"\nequation = "temperature ~ current"\ndescription = "Hot."'
    model = fit_model(plants.config(tmp_path, law), plants.plant(8000))
    _, (alarm,) = plants.watch(
        model, plants.changed(normal, "temperature", slice(500, 600), lambda x: x + 8)
    )
    assert alarm.evidence[0].check == "heat" and "Hot." in alarm.explanation
    assert alarm.evidence[0].score < alarm.peak


def test_leaving_out_advisory_detectors_changes_no_verdict(model, normal):
    (block,) = plants.changed(normal, "current", slice(500, 600), lambda x: x + 3).blocks()
    whole, lean = (list(Engine(model, advisory=kept).step(block)) for kept in (True, False))
    assert "ssr" in whole[0].detectors and "ssr" not in lean[0].detectors
    for name in ("score", "alarm", "suspects"):
        a, b = (np.concatenate([getattr(one, name) for one in run]) for run in (whole, lean))
        np.testing.assert_array_equal(a, b)
    assert any(one.alarm.any() for one in lean)
