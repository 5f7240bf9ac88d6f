import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.regression.rolling import RollingOLS

from plantwatch import PlantwatchError, Training
from plantwatch.detectors.ssr.detector import Ssr
from plantwatch.detectors.ssr.settings import SsrSettings
from plantwatch.invariants.invariant import Invariant

TAGS = ["y", "a", "b"]


def plant(rows=4_000, seed=0, slope=2.0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return np.column_stack([1 + slope * a - b + 0.1 * noise, a, b])


def fit(values, equation="y ~ a + b", origin="typed", files=1, tags=TAGS, **settings):
    invariants = [Invariant(name="law", equation=equation, origin=origin)] if equation else []
    training = Training(tags, values, np.array([0]), 1.0, invariants, files)
    fitted = Ssr.fit(SsrSettings(**settings), training)
    return fitted, Ssr.load(tags, fitted.parameters, fitted.arrays)


def score(detector, values):
    return detector.score(values, detector.cold_state())


def rolling(values, window):
    return RollingOLS(values[:, 0], sm.add_constant(values[:, 1:]), window).fit()


def test_fields_are_those_of_statsmodels_with_z_from_training():
    history, later = plant(), plant(600, seed=1)
    later[300, 0] += 2
    _, detector = fit(history)
    window, scores = detector.windows[0], score(detector, later)
    usual, wanted = rolling(history, window).ssr, rolling(later, window)
    fields = {name: field[:, 0] for name, field in scores.fields.items()}
    z = (wanted.ssr - np.nanmean(usual)) / np.nanstd(usual)
    np.testing.assert_allclose(fields["ssr"], wanted.ssr)
    np.testing.assert_allclose(fields["z"], z, atol=1e-8)
    np.testing.assert_allclose(fields["coefficient_2"], wanted.params[:, 2])
    expected = (wanted.params * sm.add_constant(later[:, 1:])).sum(axis=1)
    np.testing.assert_allclose(fields["expected"], expected)
    np.testing.assert_array_equal(fields["observed"], later[:, 0])
    np.testing.assert_array_equal(scores.score[:, 0] > 1, z > 3)
    assert "does not fit" in detector.explain(0, 300, later, scores)


@pytest.mark.parametrize("files", [1, 3])
def test_it_takes_the_smallest_window_with_at_most_two_false_alarms_per_file(files):
    history = plant(8_000)

    def alarms(window):
        ssr = rolling(history, window).ssr
        flagged = np.flatnonzero(ssr > np.nanmean(ssr) + 3 * np.nanstd(ssr))
        return np.count_nonzero(np.diff(flagged, prepend=-10_000) > window)

    wanted = next(2**power for power in range(4, 12) if alarms(2**power) <= 2 * files)
    fitted, detector = fit(history, files=files)
    assert detector.windows.tolist() == [wanted] != [16]
    assert f"({wanted} steps)" in fitted.notes[0]


@pytest.mark.parametrize("origin", ["typed", "mined"])
@pytest.mark.parametrize(
    ("rows", "windows", "reason"),
    [
        (4_000, ["16s"], "no window gives at most 2 false alarms per training file"),
        (50, None, "too few unbroken stretches"),
        (4_000, ["5s"], "3 coefficients need a window of at least 12 steps"),
    ],
)
def test_a_dropped_invariant_gets_its_reason(rows, windows, reason, origin):
    history = plant(rows)
    history[100::500, 0] += 5
    fitted, detector = fit(history, origin=origin, windows=windows)
    assert not detector.checks
    assert reason in fitted.notes[0]
    assert "law" in fitted.notes[0]


def test_an_overlong_window_is_refused():
    with pytest.raises(PlantwatchError, match="30d is longer than the limit"):
        fit(plant(), windows=["30d"])


@pytest.mark.parametrize("origin", ["typed", "mined"])
def test_a_changed_coefficient_is_flagged_though_the_fit_is_good(origin):
    _, detector = fit(plant(), origin=origin)
    later = plant(1_000, seed=1, slope=3.0)
    scores = score(detector, later)
    assert scores.fields["z"][-1, 0] < 3
    assert scores.score[-1, 0] > 1
    assert "normal band" in detector.explain(0, 999, later, scores)


@pytest.mark.parametrize("wobble", [0, 1e-4])
def test_a_regressor_that_rests_is_not_flagged(wobble):
    _, detector = fit(plant())
    later = plant(1_000, seed=1)
    later[:, 0] -= 2 * later[:, 1] * (1 - wobble)
    later[:, 1] *= wobble
    scores = score(detector, later)
    np.testing.assert_array_equal(scores.score > 1, scores.fields["z"] > 3)
    assert np.isnan(scores.fields["coefficient_1"]).all() == (wobble == 0)


@pytest.mark.parametrize("origin", ["typed", "mined"])
def test_a_frozen_level_in_the_real_hour_is_flagged_though_z_is_low(data, origin):
    tags = ["P1_LIT01", "P1_FT01Z", "P1_FT03Z"]
    values = pd.read_csv(data / "hai" / "20.07-train1-first-hour.csv", sep=";")[tags].to_numpy()
    _, detector = fit(values, "d(P1_LIT01) ~ P1_FT01Z + P1_FT03Z", origin, tags=tags)
    frozen = values.copy()
    frozen[2_500:, 0] = frozen[2_500, 0]
    scores = score(detector, frozen)
    assert (scores.fields["z"][3_100:] < 0).all()
    assert (scores.score[3_100:] > 1).all()
    assert "too well" in detector.explain(0, 3_400, frozen, scores)


def test_an_exact_relation_is_quiet_until_it_breaks():
    history, later = plant(), plant(seed=1)
    for values in (history, later):
        values[:, 0] = 0.1 * values[:, 1] + 1e6
    later[3_000:, 0] += 0.01
    flags = score(fit(history)[1], later).score[:, 0] > 1
    assert flags.argmax() == 3_000


def test_a_mined_invariant_holds_its_fit_between_hops_but_not_over_an_unknown_row():
    _, detector = fit(plant(), origin="mined", windows=["128s"], false_alarms_per_file=9)
    later = plant(400, seed=1)
    later[390, 2] = np.nan
    ssr, wanted = score(detector, later).fields["ssr"][:, 0], rolling(later, 128).ssr
    np.testing.assert_allclose(ssr[127:383], np.repeat(wanted[127:383:32], 32))
    assert np.isnan(ssr[389:392]).tolist() == [False, True, False]


def test_held_out_scores_use_limits_from_the_other_folds():
    history = plant()
    history[3_200:, 0] += np.random.default_rng(1).normal(0, 0.3, 800)
    fitted, detector = fit(history, windows=["64s"], false_alarms_per_file=9)
    held_out = np.vstack([scores for _, scores in fitted.held_out])
    assert held_out[3_300:].min() > 3
    assert score(detector, history).score[3_300:].max() < 2


@pytest.mark.parametrize("options", [{"equation": ""}, {"origin": "mined", "mined": False}])
def test_it_works_with_nothing_to_watch(options):
    fitted, detector = fit(plant(), **options)
    assert score(detector, plant(9)).score.shape == (9, 0)
    assert {scores.shape[1] for _, scores in fitted.held_out} == {0}
