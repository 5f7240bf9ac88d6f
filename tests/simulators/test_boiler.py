import numpy as np
import pandas as pd
import pytest

from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.boiler.attacks import SCENARIOS
from plantwatch_simulators.boiler.process import NOISE

DAY = 86400


def table(run):
    return pd.DataFrame(run.recording.values, columns=run.recording.tags)


@pytest.fixture(scope="module")
def normal():
    return table(simulate_boiler(DAY))


def unexplained(frame, target, *inputs):
    """What a linear model with two lags leaves of a tag's change."""
    lags = [frame[name].shift(n) for name in inputs for n in range(3)]
    known = pd.concat([frame[target].diff(), *lags], axis=1).dropna().to_numpy()
    terms = np.column_stack([np.ones(len(known)), known[:, 1:]])
    return np.std(known[:, 0] - terms @ np.linalg.lstsq(terms, known[:, 0])[0])


def test_it_resembles_the_real_hour(normal, data):
    real = pd.read_csv(data / "hai" / "20.07-train1-first-hour.csv", sep=";")
    assert set(normal) <= set(real)
    for tag in ("P1_PIT01", "P1_LIT01", "P1_FT01Z", "P1_FT03Z", "P1_TIT01", "P1_LCV01D"):
        assert normal[tag].mean() == pytest.approx(real[tag].mean(), rel=0.15), tag
        assert 0.6 < normal[tag].diff().std() / real[tag].diff().std() < 1.6, tag
    for law in (
        ("P1_LIT01", "P1_FT01Z", "P1_FT03Z"),
        ("P1_PCV01D", "P1_B2016", "P1_PIT01"),
        ("P1_FCV03D", "P1_B3005", "P1_FT03Z"),
        ("P1_LCV01D", "P1_B3004", "P1_LIT01", "P1_FCV03D"),
    ):
        assert 0.5 < unexplained(normal, *law) / unexplained(real, *law) < 2, law


def test_loops_follow_the_operators_and_valves_stick(normal):
    assert normal.P1_B3004.max() - normal.P1_B3004.min() > 20
    assert (normal.P1_LIT01 - normal.P1_B3004).abs().median() < 3
    assert (normal.P1_FT03Z - normal.P1_B3005).abs().median() < 5
    assert (normal.P1_PIT01 - normal.P1_B2016).abs().median() < 0.1
    assert (normal.P1_TIT01 - normal.P1_B4022).abs().median() < 0.5
    assert (normal.P1_LCV01Z.diff().abs() < 0.02).mean() > 0.6


def test_water_is_conserved(normal):
    stored = normal.P1_LIT01.diff(600)
    net = (normal.P1_FT01Z - normal.P1_FT03Z).rolling(600).mean()
    assert stored.corr(net) > 0.95


@pytest.mark.parametrize("name", SCENARIOS)
def test_an_attack_moves_a_valve_and_looks_like_no_operator(name):
    seed = int(name[2:])
    run, twin = (simulate_boiler(3600, seed=seed, attacks=a) for a in ([name], 0))
    (attack,) = run.attacks
    change = (table(run) - table(twin)).abs()
    assert not change[: attack.rows.start].to_numpy().any()
    assert not change[["P1_B2004", "P1_B3004", "P1_B3005", "P1_B4002"]].to_numpy().any()
    assert change[attack.rows].filter(regex=r"V0\dZ").to_numpy().max() > 0.5
    assert np.flatnonzero(run.recording.labels).tolist() == list(range(3600))[attack.rows]


def test_a_concealed_level_stays_put_while_the_tank_does_not():
    run = simulate_boiler(3600, seed=3, attacks=["AP10"])
    rows, level = run.attacks[0].rows, table(run).P1_LIT01
    assert run.attacks[0].tags == ("P1_B3005", "P1_FT03Z", "P1_LIT01")
    held = level[rows.start - 1 : rows.start + (rows.stop - rows.start) * 3 // 4]
    assert held.std() == pytest.approx(NOISE[1], rel=0.4)
    assert level[rows.stop :].std() > 10 * NOISE[1]


def test_simulate_writes_the_same_labelled_files_for_a_seed(run, tmp_path):
    short = ("--normal", "1h", "--holdout", "10min", "--attacked", "3h")
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert (
            "synthetic" in run("simulate", "-o", tmp_path / folder, "--seed", seed, *short).output
        )
    a, b, c = ((tmp_path / name / "synthetic-attacked.csv").read_bytes() for name in "abc")
    assert a == b != c
    normal, attacked, attacks = (
        pd.read_csv(tmp_path / "a" / f"synthetic-{name}.csv")
        for name in ("normal", "attacked", "attacks")
    )
    assert (len(normal), normal.attack.sum(), len(attacks)) == (3600, 0, 3)
    listed = sum(attacked.timestamp.between(one.start, one.end) for one in attacks.itertuples())
    assert (listed == attacked.attack).all()
    assert set(";".join(attacks.tags).split(";")) <= set(attacked)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--normal", "400d"), "between 1 s and 35 days"),
        (("--normal", "0"), "between 1 s and 35 days"),
        (
            ("--normal", "1h", "--holdout", "1h", "--attacked", "1h", "--attacks", 5),
            "ask for fewer",
        ),
        (("--plant", "works", "--attacks", 50), "ask for fewer"),
    ],
)
def test_simulate_refuses_what_it_cannot_do_and_writes_nothing(run, tmp_path, options, cause):
    assert cause in run("simulate", "-o", tmp_path, *options, code=1).output
    assert not list(tmp_path.iterdir())
