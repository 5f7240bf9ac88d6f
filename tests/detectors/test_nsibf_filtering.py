"""The unscented filter, against an exact Kalman filter and against filterpy."""

import numpy as np
import pytest
from filterpy.kalman import JulierSigmaPoints, UnscentedKalmanFilter
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.detectors.nsibf.filtering import UnscentedFilter


def covariance_of(random, size):
    root = random.normal(size=(size, size + 2))
    return root @ root.T / size


def mahalanobis(innovation, covariance, kept):
    return innovation[kept] @ np.linalg.solve(covariance[np.ix_(kept, kept)], innovation[kept])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.integers(1, 9), st.sampled_from([0, 0.4]), st.integers(0, 99))
def test_on_a_linear_gaussian_system_it_is_the_kalman_filter(size, values, unknown, seed):
    random = np.random.default_rng(seed)
    a, h = (
        0.9 * np.linalg.qr(random.normal(size=(size, size)))[0],
        random.normal(size=(values, size)),
    )
    q, r = covariance_of(random, size), covariance_of(random, values)
    ours = UnscentedFilter(lambda z, u: z @ a.T + u, lambda z: z @ h.T, r)
    mean, covariance, out = np.zeros(size), np.eye(size), np.empty((2, values))
    z, p = mean.copy(), covariance.copy()
    for _ in range(30):
        u, x = random.normal(size=size), random.normal(size=values)
        known = random.random(values) >= unknown
        distance = ours.step(mean, covariance, u, q, np.where(known, x, np.nan), out)

        z, p = a @ z + u, a @ p @ a.T + q
        innovation, s = x - h @ z, h @ p @ h.T + r
        wanted = mahalanobis(innovation, s, known)
        without = [mahalanobis(innovation, s, known & ~own) for own in np.eye(values, dtype=bool)]
        assert distance == pytest.approx(wanted, rel=1e-8)
        np.testing.assert_allclose(out, [h @ z, wanted - np.array(without)], atol=1e-7)
        gain = p @ h[known].T @ np.linalg.inv(s[np.ix_(known, known)])
        z, p = z + gain @ innovation[known], p - gain @ h[known] @ p
        np.testing.assert_allclose(mean, z, atol=1e-8)
        np.testing.assert_allclose(covariance, p, atol=1e-8)


def test_on_a_nonlinear_system_it_is_filterpys_with_the_points_drawn_again():
    random = np.random.default_rng(0)
    a, h = random.normal(size=(3, 3)), random.normal(size=(3, 5))
    transition, measurement = lambda z, _: np.tanh(z @ a), lambda z: np.maximum(z @ h, 0)
    points = JulierSigmaPoints(3, kappa=0)
    theirs = UnscentedKalmanFilter(3, 5, 1, measurement, transition, points)
    theirs.Q, theirs.R = covariance_of(random, 3), covariance_of(random, 5)
    ours, mean, covariance = (
        UnscentedFilter(transition, measurement, theirs.R),
        np.zeros(3),
        np.eye(3),
    )
    for x in random.normal(size=(30, 5)):
        theirs.predict()
        theirs.sigmas_f = points.sigma_points(theirs.x, theirs.P)
        theirs.update(x)
        distance = ours.step(mean, covariance, None, theirs.Q, x, np.empty((2, 5)))
        assert distance == pytest.approx(theirs.mahalanobis**2)


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_large_degenerate_state_never_gives_nan(noise):
    random, size = np.random.default_rng(0), 101
    a, h = np.outer(*random.normal(size=(2, size))), random.normal(size=(size, 40))
    ours = UnscentedFilter(lambda z, _: np.tanh(z @ a), lambda z: np.abs(z @ h), 1e-8 * np.eye(40))
    mean, covariance, out = np.zeros(size), np.zeros((size, size)), np.empty((2, 40))
    for x in random.normal(size=(25, 40)) * 10.0 ** random.integers(-3, 7, (25, 1)):
        assert 0 <= ours.step(mean, covariance, None, noise * np.eye(size), x, out) < np.inf
        assert np.isfinite(mean).all() and np.isfinite(covariance).all()
