import json
from dataclasses import replace

import numpy as np
import pytest

import plants
import plantwatch
from plants import changed, watch, write_csv
from plantwatch.durations import MONTH, SECOND
from plantwatch.engine import Engine
from plantwatch.history.reading import read_history
from plantwatch.store import live_model_id, load_model, model_path, save_model
from plantwatch.training_run import fit_model
from plantwatch_simulators.synthetic import EPOCH
from plantwatch_simulators.works import simulate_works


def test_the_false_alarm_setting_is_met_without_being_far_too_strict(tmp_path):
    history, later = plants.plant(20_000), plants.plant(130_000, seed=5)
    months = 130_000 * plants.PERIOD / MONTH
    for setting, fewest in ((0.1, 0), (30, 3)):
        model = fit_model(plants.config(tmp_path, f"false_alarms_per_month = {setting}"), history)
        assert fewest <= len(watch(model, later)[1]) <= setting * months + 1


def test_splitting_the_history_into_files_changes_no_alarm_level(tmp_path, model):
    history = plants.plant(8000)
    split = replace(history, starts=np.arange(0, 8000, 200), files=40)
    levels = Engine(fit_model(plants.config(tmp_path), split)).levels
    for name in ("residual", "limits"):
        np.testing.assert_allclose(levels[name], Engine(model).levels[name])


def test_train_says_when_history_is_short_or_shifts(tmp_path, model):
    assert [note for note in model.notes if "too short" in note]
    assert not [note for note in model.notes if "shifts" in note]
    shifting = plants.plant(3000)
    for fold, tag in enumerate(["power", "valve", "level"]):
        shifting = changed(
            shifting, tag, slice(600 * fold + 100, 600 * fold + 160), lambda x: 3 * x
        )
    assert "shifts too much" in " ".join(fit_model(plants.config(tmp_path), shifting).notes)


def test_a_stored_model_scores_as_it_did_and_holds_no_pickle(tmp_path, model, normal):
    config = plants.config(tmp_path)
    path = model_path(config, save_model(config, model).id)
    loaded = load_model(config)
    assert (loaded.invariants, loaded.coverage) == (model.invariants, model.coverage)
    attacked = changed(normal, "level", slice(500, 600), lambda x: x + 2)
    assert watch(loaded, attacked)[1] == watch(model, attacked)[1] != []

    arrays = dict(np.load(path, allow_pickle=False))
    later = json.dumps(json.loads(arrays["model"].tobytes()) | {"format": 99})
    np.savez(path, **arrays | {"model": np.frombuffer(later.encode(), np.uint8)})
    with pytest.raises(plantwatch.PlantwatchError, match="later plantwatch"):
        load_model(config)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(plantwatch.PlantwatchError, match="not a whole model"):
        load_model(config)


def test_the_commands_from_an_export_to_scores(tmp_path, run, normal):
    config, scores = tmp_path / "plant.toml", tmp_path / "scores.csv"
    tags = [name.replace("temperature", "=cmd()") for name in normal.tags]
    history = write_csv(tmp_path / "normal.csv", replace(plants.plant(8000), tags=tags))
    attacked = changed(normal, "temperature", slice(500, 600), lambda x: x + 3)
    attacked.values[50] = np.nan
    recent = write_csv(tmp_path / "recent.csv", replace(attacked, tags=tags))

    run("init", history, "-o", config)
    assert "plantwatch train" in run("score", config, recent, code=1).output
    (tmp_path / "invariants.toml").write_text(
        '[[invariants]]\nname = "old"\nequation = "level ~ gone"'
    )
    assert "skipped old: the history has no gone" in run("train", config, history).output
    assert "outflow" in run("coverage", config).output
    assert "1 alarm," in run("score", config, recent, "-o", scores).output
    header, *rows = (line.split(",") for line in scores.read_text().splitlines())
    assert header == ["timestamp", "alarm", "score", "suspects"]
    assert [row[1] for row in (rows[0], rows[50], rows[550])] == ["0", "", "1"]
    assert rows[550][0] == "2024-01-01 09:10:00"
    assert rows[550][3].startswith("'=cmd();")
    assert "is an input" in run("score", config, recent, "-o", recent, code=1).output
    assert "no model holds" in run("score", config, recent, "--detector", "nsibf", code=1).output


def test_too_little_history_is_refused(tmp_path):
    with pytest.raises(plantwatch.PlantwatchError, match="has 20 steps"):
        fit_model(plants.config(tmp_path), plants.plant(20))


def test_an_excluded_outage_does_not_blunt_the_model(tmp_path):
    config = plants.config(tmp_path)
    history = write_csv(
        tmp_path / "h.csv", changed(plants.plant(2000), "power", slice(60, 121), lambda x: 0)
    )
    (tmp_path / "outages.csv").write_text("start,end\n2024-01-01 01:00,2024-01-01 02:00\n")
    for span in ("2024-01-01 01:00/2024-01-01 02:00", tmp_path / "outages.csv"):
        model = plantwatch.train(config, history, exclude=[span])
        assert model.profile.low[model.tags.index("power")] > 50
        assert model.seconds == (2000 - 61) * plants.PERIOD


def test_a_new_regime_is_marked_retrained_promoted_and_undone(tmp_path, run):
    config = plants.config(tmp_path)
    history = write_csv(tmp_path / "history.csv", plants.plant(2000))
    hot = [plants.plant(600, seed, heat=150) for seed in (6, 7)]
    marked, recent = (
        write_csv(tmp_path / f"{n}.csv", replace(one, times=one.times + n * 864 * 10**12))
        for n, one in enumerate(hot, 1)
    )
    run("train", config.path, history)
    assert load_model(config, live=True).id == "0001"
    run("mark-normal", config.path, marked, "2024-01-11 05:00")
    assert "keeps model 0001" in run("train", config.path, history).output
    assert (load_model(config).id, load_model(config, live=True).id) == ("0002", "0001")

    assert "New model 0002: 0 alarms" in run("promote", config.path, recent).output
    assert live_model_id(config) == "0002"
    assert "not promoted" in run("promote", config.path, recent, "--model", "1", code=1).output
    run("promote", config.path, "--undo")
    assert live_model_id(config) == "0001"
    assert "no promotion to undo" in run("promote", config.path, "--undo", code=1).output


def interpolated(values):
    rows = np.arange(len(values))
    return np.column_stack([np.interp(rows, rows[::5], column[::5]) for column in values.T])


def deadbanded(values):
    held, band = values.copy(), values.std(axis=0)
    for row in range(1, len(held)):
        held[row] = np.where(np.abs(held[row] - held[row - 1]) > band, held[row], held[row - 1])
    return held


@pytest.mark.parametrize("compress", [interpolated, deadbanded])
def test_compressed_history_still_serves_raw_values(data, tmp_path, compress):
    config = plants.config(tmp_path, period=180)
    history = read_history(config, sorted(data.glob("tep/normal-*.csv")))
    values = np.vstack([compress(history.values[rows]) for rows in history.segments()])
    model = fit_model(config, replace(history, values=values))
    faults = sorted(data.glob("tep/fault-*.csv"))
    flags = np.array([watch(model, read_history(config, [path]))[0] for path in faults])
    assert flags[:, :160].mean() < 0.02
    assert flags[:, 160:].mean() >= 0.6


def test_averaged_history_is_a_health_fault_and_no_alarm(tmp_path):
    def probe(seed, noise):
        random = np.random.default_rng(seed)
        x = np.sin(np.arange(3000) / 50)
        return plants.recording(
            {
                "a": x + 0.002 * random.standard_normal(3000),
                "b": x + noise * random.standard_normal(3000),
            }
        )

    engine = Engine(fit_model(plants.config(tmp_path), probe(0, 0.002)))
    assert not any(results.alarm.any() for results in engine.step(probe(1, 0.03).blocks()[0]))
    assert engine.health_faults()[0].startswith("not watching b: far noisier")


def test_a_works_with_totalisers_standby_pumps_and_backwash_is_quiet_for_a_month(tmp_path):
    config, day = plants.config(tmp_path), 86400
    later = EPOCH + 60 * day * SECOND
    model = fit_model(config, simulate_works(60 * day, seed=7).recording)
    assert watch(model, simulate_works(30 * day, seed=7, start=later).recording)[1] == []
    attacked = simulate_works(3 * day, seed=7, attacks=3, start=later)
    flags, _ = watch(model, attacked.recording)
    assert all(flags[attack.rows].any() for attack in attacked.attacks)


def test_detectors_fitted_side_by_side_give_the_same_model(tmp_path, model, monkeypatch):
    monkeypatch.setattr("plantwatch.training_run.LONG_HISTORY", 0)
    threaded = fit_model(plants.config(tmp_path), plants.plant(8000))
    assert threaded.coverage == model.coverage


def test_batadal_with_the_config_that_init_writes(data, tmp_path, run):
    config, folder = tmp_path / "plant.toml", data / "batadal"
    run("init", folder / "normal.csv", "-o", config)
    run("train", config, folder / "normal.csv")
    metrics = json.loads(run("evaluate", config, folder / "attacked.csv", "--json").stdout)
    assert (metrics["attacks_found"], metrics["false_alarms"]) == (7, 0)
    assert metrics["f1"] >= 0.91


def test_a_model_that_lacks_a_part_or_is_not_there_says_so(tmp_path, model, run, normal):
    config, part = plants.config(tmp_path), model.fitted["limits"]
    arrays = {name: array for name, array in part.arrays.items() if name != "rate/most"}
    save_model(config, replace(model, fitted={"limits": replace(part, arrays=arrays)}))
    history = plants.write_csv(tmp_path / "today.csv", normal)
    assert "train again" in run("score", config.path, history, code=1).output
    assert "no model 7" in run("promote", config.path, history, "--model", 7, code=1).output


def test_a_long_history_gives_nearly_the_same_limits_from_an_excerpt(tmp_path, monkeypatch):
    def offsets():
        model = fit_model(plants.config(tmp_path), history, "residual")
        return [one.smallest_offset for one in model.coverage if one.related]

    history = plants.plant(60_000)
    whole = offsets()
    monkeypatch.setattr("plantwatch.detectors.training.LONG_HISTORY", 20_000)
    assert offsets() != whole
    assert offsets() == pytest.approx(whole, rel=0.3)
