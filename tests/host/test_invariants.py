from collections import Counter

import numpy as np
import pytest
import statsmodels.api as sm

import plants
from plantwatch.detectors.training import Training
from plantwatch.history.reading import read_history
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.mining import mine
from plantwatch.invariants.validation import validate_invariants


def judge(equation, training):
    return validate_invariants([Invariant(name="it", equation=equation)], training)[0]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_true_law_is_accepted_with_its_coefficients(random):
    x, z = plants.smooth(random, 2000, 0.9), plants.smooth(random, 2000, 0.5)
    y = 3 + 2 * x - z + 0.1 * random.standard_normal(2000)
    verdict = judge("y ~ x + z", plants.training({"x": x, "y": y, "z": z}))
    assert verdict.status == "accepted"
    oracle = sm.OLS(y, sm.add_constant(np.column_stack([x, z]))).fit().params
    for coefficient, value, truth in zip(verdict.coefficients, oracle, (3, 2, -1), strict=True):
        assert coefficient.value == pytest.approx(value)
        assert coefficient.low < value < coefficient.high
        assert coefficient.by_fold == pytest.approx([truth] * 5, abs=0.03)


def test_false_is_told_from_untestable(random):
    x, noise = plants.smooth(random, 2000, 0.9), random.standard_normal(2000)
    rare = np.arange(2000) // 20 == 3
    flipping = np.where(np.arange(2000) // 400 % 2, x, -x)
    training = plants.training(
        {
            "x": x,
            "noise": noise,
            "still": 0 * x,
            "rare": rare,
            "flow": 5 * rare,
            "flipping": flipping,
        }
    )
    assert judge("noise ~ x", training).status == "rejected"
    assert judge("flipping ~ x", training).status == "rejected"
    assert judge("x ~ lag(x, 1) + noise", training).status == "rejected"
    assert judge("x ~ still", training).status == "undecided"
    assert judge("flow ~ rare", training).status == "undecided"
    assert judge("x ~ mean(noise, 1990)", training).status == "undecided"
    missing = judge("x ~ noize", training)
    assert (missing.status, missing.reason) == (
        "skipped",
        "the history has no noize; did you mean 'noise'?",
    )


def test_unrelated_drifting_tags_are_not_accepted(random):
    walks = random.standard_normal((30, 3000)).cumsum(axis=1) + random.standard_normal((30, 3000))
    training = plants.training({f"t{n}": walk for n, walk in enumerate(walks)})
    pairs = [random.choice(30, 3, replace=False) for _ in range(100)]
    made_up = [Invariant(name="it", equation="t{} ~ t{} + t{}".format(*tags)) for tags in pairs]
    counts = Counter(verdict.status for verdict in validate_invariants(made_up, training))
    assert counts["accepted"] == 0
    assert counts["rejected"] >= 95


def test_a_noisy_real_balance_is_accepted(data, tmp_path):
    config = plants.config(tmp_path, period=1)
    hour = Training.of(config, read_history(config, [data / "hai/20.07-train1-first-hour.csv"]))
    assert judge("d(P1_LIT01) ~ P1_FT01Z + P1_FT03Z", hour).status == "accepted"
    assert judge("P1_LIT01 ~ P1_B3004", hour).status == "undecided"
    assert judge("P1_LIT01 ~ P2_24Vdc", hour).status == "rejected"


def mined_terms(training):
    return {one.name: set(map(str, one.parsed.terms)) for one in mine(training)}


def test_the_miner_finds_a_product_with_a_state_and_a_control_error(random):
    rows = 4000
    speed, running = 50 + 5 * plants.smooth(random, rows, 0.8), plants.smooth(random, rows, 0.9) > 0
    setpoint = np.repeat(random.uniform(0, 100, 100), 40)
    error = 0.5 * plants.smooth(random, rows, 0.5)
    found = mined_terms(
        plants.training(
            {
                "speed": speed,
                "running": running,
                "flow": running * speed + 0.1 * random.standard_normal(rows),
                "setpoint": setpoint,
                "level": setpoint - error,
                "output": 4 * error + 0.05 * random.standard_normal(rows),
            }
        )
    )
    assert found["flow relation"] == {"running * speed"}
    assert found["output relation"] == {"setpoint", "level"}


def test_the_miner_finds_a_balance_under_noise_and_a_totaliser_that_rolls_over(random):
    rows = 6000
    inflow, outflow = (10 + plants.smooth(random, rows, 0.95) for _ in range(2))
    level = np.cumsum(inflow - outflow) + 3 * random.standard_normal(rows)
    columns = {"in": inflow, "out": outflow, "level": level, "total": np.cumsum(inflow) % 9000}
    found = mined_terms(plants.training(columns))
    assert found["level balance"] == {"mean(in, 32)", "mean(out, 32)"}
    assert found["total dynamics"] == {"in"}


def test_a_large_plant_is_screened_down_to_the_right_partners(random):
    sources = [plants.smooth(random, 600, 0.7) for _ in range(80)]
    columns = {f"a{n}": x for n, x in enumerate(sources)}
    columns |= {f"b{n}": 2 * x + 0.05 * random.standard_normal(600) for n, x in enumerate(sources)}
    found = mined_terms(plants.training(columns))
    assert all(found[f"a{n} relation"] == {f"b{n}"} for n in range(80))
