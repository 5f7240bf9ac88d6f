"""Controllers: their laws are mined, and attacks inside them are caught and held."""

import re
from dataclasses import replace

import numpy as np
import pytest

import plants
from plantwatch import Block, Engine
from plantwatch.invariants.mining import mine
from plantwatch.training_run import fit_model


def loop(rows, seed, push=None, hidden=None, stop=np.inf, move=4.0):
    """A PI flow controller at 1 Hz, whose operator moves the setpoint every ten minutes."""
    random = np.random.default_rng(seed)
    push, hidden = (np.zeros(rows) if one is None else one for one in (push, hidden))
    setpoint = np.repeat(50 + move * random.uniform(-1, 1, rows // 600 + 1), 600)[:rows]
    load, noise = 4 * plants.smooth(random, rows, 0.995), random.normal(0, 0.02, (2, rows))
    flow, command, output, error, true = np.zeros(rows), np.zeros(rows), 50.0, 0.0, 50.0
    for t in range(rows):
        flow[t] = true + noise[0, t]
        before, error = error, setpoint[t] + hidden[t] - flow[t]
        output = min(output + 0.5 * (error - before) + 0.1 * error, stop)
        command[t] = output + push[t] + noise[1, t] * (output < stop)
        true += 0.2 * (command[t] + load[t] - true)
    return plants.recording({"setpoint": setpoint, "flow": flow, "command": command}, 1)


def during(first, end, size, rows=1800):
    return size * ((np.arange(rows) >= first) & (np.arange(rows) < end))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fit_model(plants.config(tmp_path_factory.mktemp("loop"), period=1), loop(40_000, 0))


def test_the_law_is_mined_with_its_gains(model):
    (verdict,) = [one for one in model.verdicts if one.invariant.name == "command loop"]
    assert verdict.invariant.equation == (
        "d(command, 32) ~ mean(setpoint - flow, 32) + d(setpoint, 32) + d(flow, 32)"
    )
    gains = [coefficient.value for coefficient in verdict.coefficients[1:]]
    assert gains == pytest.approx([32 * 0.1, 0.5, -0.5], rel=0.02)


def test_an_output_that_rests_on_a_stop_follows_its_law_where_it_is_free(tmp_path):
    model = fit_model(plants.config(tmp_path, period=1), loop(40_000, 0, stop=53.3))
    (law,) = [one.equation for one in model.invariants if one.name == "command loop"]
    assert re.search(r"mean\(\(command < 53\.2\d+\) \* \(setpoint - flow\), 32\)", law)
    live = loop(6000, 1, stop=53.3)
    assert (live.values[:, 2] == 53.3).mean() > 0.05
    through_a_register = replace(live, values=live.values.astype(np.float32).astype(float))
    assert plants.watch(model, through_a_register)[1] == []


def test_very_long_tag_names_cost_only_the_longest_equations():
    source = loop(10_000, 0, stop=53.3)
    names = [f"{'plant/area/' * 26}{name}" for name in source.tags]
    mined = mine(plants.training(dict(zip(names, source.values.T, strict=True))))
    assert mined and not any(one.name.endswith("command loop") for one in mined)


def test_a_hidden_change_of_setpoint_is_caught_though_it_is_within_the_usual_range(model):
    alarm, alarms = plants.watch(model, loop(1800, 1, hidden=during(800, 1000, 0.5)))
    assert alarm[810:1000].all() and not alarm[:800].any() and not alarm[1150:].any()
    assert len(alarms) == 1 and "command" in alarms[0].suspects[:2]


def test_a_push_that_the_controller_absorbs_is_one_alarm_until_it_is_taken_off(model):
    alarm, alarms = plants.watch(model, loop(1800, 1, push=during(800, 1100, 3.0)))
    assert alarm[800:1100].all() and not alarm[:800].any() and not alarm[1250:].any()
    assert len(alarms) == 1


def test_a_jump_that_never_returns_is_let_go(model):
    alarm, _ = plants.watch(model, loop(1800, 1, push=during(800, 1800, 3.0)))
    assert alarm[800:1150].all() and not alarm[1300:].any()


def test_limits_are_wider_just_after_an_operator_moves_a_setpoint(model):
    def score(at):
        spiked = plants.changed(loop(1800, 1), "command", [at], lambda x: x + 20)
        *_, results = Engine(model).step(Block(spiked.times[: at + 1], spiked.values[: at + 1]))
        names = [check.name for check in model.detectors["residual"].checks]
        return results.detectors["residual"].score[-1, names.index("command loop")]

    assert score(610) == pytest.approx(score(1100) / 2, rel=0.15)
