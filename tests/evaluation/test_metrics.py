import math

import numpy as np
import pytest
from faster_etapr import evaluate_from_preds
from sklearn.metrics import f1_score

from plantwatch.evaluation.metrics import Outcome, measure


def flags(text):
    return np.array([letter == "#" for letter in text])


def outcome(*rows):
    return Outcome(*map(flags, rows))


@pytest.mark.parametrize("seed", range(60))
def test_f1_and_etapr_equal_the_oracles(seed):
    random = np.random.default_rng(seed)
    alarm, labels = (np.cumsum(random.random(600) < rate) % 2 == 1 for rate in (0.1, 0.03))
    theta_p, theta_r = random.choice([0.3, 0.5, 0.8]), random.choice([0.01, 0.1, 0.5])
    ours = measure([Outcome(alarm, labels)], 1, theta_p, theta_r)
    theirs = evaluate_from_preds(alarm * 1, labels * 1, theta_p=theta_p, theta_r=theta_r)
    assert ours.eta_precision == pytest.approx(theirs["eta/precision"])
    assert ours.eta_recall == pytest.approx(theirs["eta/recall"])
    assert ours.eta_f1 == pytest.approx(theirs["eta/f1"], abs=1e-6)
    assert ours.f1 == pytest.approx(f1_score(labels, alarm))


def test_a_worked_example():
    m = measure([outcome("...###..#.......", "..####......##..")], period=3600)
    assert (m.attacks, m.attacks_found, m.mean_delay, m.false_alarms) == (2, 1, 3600, 1)
    assert (m.false_alarm_rate, m.false_alarms_per_day) == pytest.approx((0.1, 2.4))
    assert (m.precision, m.recall, m.f1) == pytest.approx((0.75, 0.5, 0.6))
    assert m.point_adjusted_f1 == pytest.approx(8 / 11)
    assert (m.s_ttd, m.s_clf, m.batadal_s) == pytest.approx((0.375, 0.7, 0.5375))
    assert [(a.first, a.end, a.detected, a.covered) for a in m.per_attack] == [
        (2, 6, 3, 0.75),
        (12, 14, None, 0),
    ]


def test_always_on_has_no_false_alarm_but_shows_in_the_rate():
    m = measure([outcome("########", "..#.....")], 1)
    assert (m.false_alarms, m.false_alarm_rate, m.eta_f1) == (0, 1, 0)


def test_no_run_spans_two_files():
    m = measure([outcome("..##", "..##"), outcome("##..", "...."), outcome("....", "##..")], 1)
    assert (m.attacks, m.attacks_found, m.false_alarms, m.steps) == (2, 1, 1, 12)
    assert [(a.outcome, a.first) for a in m.per_attack] == [(0, 2), (2, 0)]


def test_blind_steps_are_misses_and_never_quietly_normal():
    m = measure([outcome("#.....##", "......##", "..######")], 1)
    assert (m.attacks_found, m.recall, m.false_alarm_rate, m.blind_steps) == (0, 0, 0.5, 6)
    assert m.per_attack[0].blind == 1


def test_a_false_alarm_is_counted_once_through_blind_steps():
    assert measure([outcome("##..##.#.#", "..........", "..##..#...")], 1).false_alarms == 2
    assert measure([outcome("#..", "...", ".##"), outcome(".#", "..", "#.")], 1).false_alarms == 2
    assert measure([outcome("#..#", ".##.", ".##.")], 1).false_alarms == 1


def test_unknown_labels_count_neither_way():
    m = measure([outcome("##..##..", "....##..", "........", "##......")], 1)
    assert (m.false_alarms, m.f1, m.eta_f1, m.unlabelled_steps) == (0, 1, 1, 2)
    only_attacks = measure([outcome("####", "..##", "....", "##..")], 1)
    assert only_attacks.recall == 1
    assert all(map(math.isnan, (only_attacks.f1, only_attacks.eta_f1, only_attacks.batadal_s)))
