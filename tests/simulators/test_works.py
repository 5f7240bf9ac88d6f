import numpy as np
import pandas as pd
import pytest

from plantwatch_simulators.synthetic import EPOCH
from plantwatch_simulators.works import simulate_works

DAY = 86400


def table(run):
    return pd.DataFrame(run.recording.values, columns=run.recording.tags)


@pytest.fixture(scope="module")
def month():
    return table(simulate_works(30 * DAY))


def test_totalisers_roll_over_and_reset(month):
    assert (month.FQ101.diff() < -65000).sum() >= 3
    assert (month.FQ101.diff() % 65536).sum() == pytest.approx(month.FIT101.sum() / 60, rel=1e-3)
    assert np.flatnonzero(month.FQ501.diff() < 0).tolist() == list(range(1440, 30 * 1440, 1440))


def test_pumps_swap_and_the_filter_is_washed(month):
    assert (month.P101A_RUN + month.P101B_RUN == 1).all()
    assert month.P101A_RUN.diff().abs().sum() >= 10
    assert 25 <= (month.P302_RUN.diff() == 1).sum() <= 45
    assert (month.FIT301[month.P302_RUN == 1] == 0).all()


def test_analysers_are_slow_and_late(month):
    assert len(set(np.flatnonzero(month.AIT401.diff().abs() > 0) % 5)) == 1
    assert len(set(np.flatnonzero(month.AIT101.diff().abs() > 0) % 3)) == 1
    raw, settled = month.AIT101.diff(30), month.AIT201.diff(30)
    assert max(range(0, 180, 3), key=lambda lag: settled.corr(raw.shift(lag))) == 90


def test_the_clearwell_balances(month):
    net = (month.FIT301 - month.FIT302 - month.FIT501).rolling(30).sum() / 60 / 300
    assert (month.LIT401.diff(30) - net).abs().max() < 0.03


def test_runs_continue_each_other_and_the_controller_believes_a_tampered_level(month):
    run = simulate_works(9 * DAY, attacks=3, start=EPOCH + 21 * DAY * 10**9)
    change = table(run) - month[21 * 1440 :].reset_index(drop=True)
    assert [attack.scenario for attack in run.attacks] == ["offset", "ramp", "freeze"]
    offset, _, freeze = (attack.rows for attack in run.attacks)
    assert not change[: offset.start].to_numpy().any()
    assert 0.3 <= abs(change.LIT401[offset.start]) <= 0.8
    assert change.FIT301[offset].abs().max() > 30
    assert table(run).LIT401[freeze].nunique() == 1
