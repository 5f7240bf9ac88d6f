"""The sliding least squares, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.regression.rolling import RollingOLS

from plantwatch.detectors.ssr.regression import INTERCEPT, SLOPES, SSR, trace


def plant(rows, terms=2, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(terms, rows))
    return np.vstack([x, 3 + np.arange(1, terms + 1) @ x + random.normal(0, 0.1, rows)])


def slide(nodes, window, hop=1):
    return trace(nodes, np.arange(len(nodes)), np.array([0, nodes.shape[1]]), window, hop)


def oracle(nodes, end, window):
    rows = nodes[:, end + 1 - window : end + 1]
    rows = rows[:, ~np.isnan(rows).any(axis=0)]
    rows = rows - rows[:, :1]
    return sm.OLS(rows[-1], sm.add_constant(rows[:-1].T, has_constant="add")).fit()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.integers(1, 9), st.integers(10, 20), st.integers(0, 99))
def test_it_matches_rolling_ols(terms, hop, hops, seed):
    nodes, window = plant(400, terms, seed), hop * hops
    ends, fits = slide(nodes, window, hop)
    wanted = RollingOLS(nodes[-1], sm.add_constant(nodes[:-1].T), window).fit()
    np.testing.assert_allclose(fits[:, SSR], wanted.ssr[ends], rtol=1e-6)
    np.testing.assert_allclose(fits[:, INTERCEPT : SLOPES + terms], wanted.params[ends], rtol=1e-8)
    errors = np.sqrt(fits[:, [SSR]] / (window - terms - 1) / fits[:, SLOPES + terms :])
    np.testing.assert_allclose(errors, wanted.bse[ends, 1:], rtol=1e-6)


@pytest.mark.parametrize("hop", [1, 8])
def test_it_is_accurate_after_weeks_with_spikes_and_a_large_offset(hop):
    nodes = plant(14 * 86_400) + np.array([[1e9], [-1e6], [5e8]])
    nodes[0, 500::10_007], nodes[2, 900::20_011] = 1e30, -1e99
    nodes[:, -300] = 1e25
    ends, fits = slide(nodes, 128, hop)
    assert np.isfinite(fits[ends >= 127]).all()
    clear = np.searchsorted(ends, nodes.shape[1] - 300 + 128)
    for fit in (clear, -1):
        assert fits[fit, SSR] == pytest.approx(oracle(nodes, ends[fit], 128).ssr, rel=1e-5)


@pytest.mark.parametrize("hop", [1, 8])
@pytest.mark.parametrize("kind", ["constant", "collinear", "all constant"])
def test_a_useless_regressor_leaves_the_ssr_right_and_its_slope_undetermined(kind, hop):
    nodes = plant(300)
    nodes[1] = 0.3 * nodes[0] + 7.1 if kind == "collinear" else 540833.1
    if kind == "all constant":
        nodes[0] = 0.1
    ends, fits = slide(nodes, 64, hop)
    for end, fit in zip(ends[-20:], fits[-20:], strict=True):
        rows = nodes[:, end - 63 : end + 1]
        alone = oracle(nodes[[0, 2]], end, 64).ssr if kind != "all constant" else 64 * rows[2].var()
        assert fit[SSR] == pytest.approx(alone)
        assert (fit[SLOPES + 2 :] > 0).tolist() == [kind == "constant", False]


@pytest.mark.parametrize("hop", [1, 8])
def test_unknown_rows_are_left_out_and_the_ssr_is_scaled_to_a_full_window(hop):
    nodes = plant(400)
    nodes[0, 3::17] = nodes[2, 8::31] = nodes[1, 200:240] = np.nan
    ends, fits = slide(nodes, 64, hop)
    for end, fit in zip(ends, fits, strict=True):
        if end < 63 or (~np.isnan(nodes[:, end - 63 : end + 1]).any(axis=0)).sum() < 48:
            assert np.isnan(fit).all()
        else:
            assert fit[SSR] == pytest.approx(oracle(nodes, end, 64).mse_resid * 61)


def test_no_window_crosses_the_start_of_a_segment():
    nodes = plant(100)
    ends, fits = trace(nodes, np.arange(3), np.array([0, 40, 45, 100]), 16, 1)
    assert ends[~np.isnan(fits[:, SSR])].tolist() == [*range(15, 40), *range(60, 100)]
