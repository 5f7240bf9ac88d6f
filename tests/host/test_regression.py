"""Least squares from sums by fold, against fits of the rows themselves."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.invariants.regression import folds, residuals
from plantwatch.invariants.selection import Moments


def held_out(y, x):
    design = np.vstack([np.ones(len(y)), x - x[:, :1]]).T
    return np.concatenate(
        [
            y[fold]
            - design[fold] @ np.linalg.lstsq(np.delete(design, fold, 0), np.delete(y, fold))[0]
            for fold in folds(len(y))
        ]
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(0, 5), st.integers(60, 400), st.sampled_from([0, 1e3, 1e7]))
def test_residuals_match_a_fit_of_the_other_folds(seed, terms, rows, offset):
    random = np.random.default_rng(seed)
    x = random.normal(size=(terms, rows))
    y = random.normal(size=terms) @ x + random.normal(size=rows)
    x = np.vstack([x + offset, np.full(rows, 0.1 + offset), x[:1] + offset])  # and useless ones
    np.testing.assert_allclose(residuals(y, x)[0], held_out(y, x[:terms]), atol=1e-6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(0, 6))
def test_selection_scores_a_set_by_its_held_out_error(seed, terms):
    random = np.random.default_rng(seed)
    features = random.normal(size=(8, 8)) @ random.normal(size=(8, 300))
    chosen = 1 + random.permutation(7)[:terms]
    error = Moments(features).errors(0, chosen[None]).sum()
    wanted = np.mean(held_out(features[0], features[chosen]) ** 2) / features[0].var()
    np.testing.assert_allclose(error, wanted, rtol=1e-4)
