from dataclasses import replace

import pytest

import plants
from plantwatch.config import load_config
from plantwatch.history.recording import Recording
from plantwatch.store import live_model_id, load_model, model_path, record_promotions, save_model


@pytest.mark.parametrize("cause", ["period", "file"])
def test_a_live_model_that_can_no_longer_run_can_be_replaced(rig, run, cause):
    config = load_config(rig.path)
    model = load_model(config)
    old = save_model(config, replace(model, period=2.0 if cause == "period" else model.period))
    record_promotions(config, [old.id])
    new = save_model(config, model)
    if cause == "file":
        model_path(config, old.id).write_bytes(b"damaged")
    recording = Recording(model.tags, rig.times, rig.values, [0])
    output = run("promote", rig.path, plants.write_csv(rig.folder / "recent.csv", recording)).output
    assert f"live model {old.id} cannot be compared" in output
    assert live_model_id(config) == new.id
