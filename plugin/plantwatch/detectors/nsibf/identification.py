"""System identification: networks from most of the history, and their noise from the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.detectors.nsibf.features import MOST_FEATURES, Features, second_moment
from plantwatch.detectors.nsibf.networks import Networks, Tensor
from plantwatch.detectors.nsibf.settings import NsibfSettings
from plantwatch.detectors.nsibf.system import System
from plantwatch.detectors.nsibf.windows import Windows, thinned
from plantwatch.detectors.training import Training
from plantwatch.errors import PlantwatchError

_LARGEST_STATE = 24
_FEWEST_WINDOWS = 20
_NOISE_WINDOWS, _BLIND_WINDOWS = 2_048, 128  # the most that are used, of a fold and of all
_LEAST_PROCESS_NOISE = 1e-6


class TooShortError(PlantwatchError):
    """The history cannot support these windows."""


@dataclass(frozen=True)
class Identified:
    system: System
    trials: list[tuple[System, slice]]
    """Held-out stretches, each with a system whose noise comes from the other folds."""


def identify(settings: NsibfSettings, training: Training) -> Identified:
    if not (find_spec("jax") and find_spec("optax")):
        raise PlantwatchError(
            "training the nsibf detector needs JAX; install it with: "
            "pip install 'plantwatch[nsibf]'"
        )
    features = Features.learn(training, settings.accuracy)
    windows = Windows(settings.stack, settings.history, features.sensors)
    measured = windows.stack * windows.sensors
    if measured > MOST_FEATURES:
        raise PlantwatchError(
            f"detector nsibf: stack: {windows.stack} steps of {windows.sensors} sensors are more "
            f"than the limit of {MOST_FEATURES} values"
        )
    rows: Tensor = np.empty((len(training.values), len(features.columns)), np.float32)
    inputs = np.empty_like(rows)
    for block, _ in training.blocks():
        rows[block] = scaled = features.of(training.values[block])
        inputs[block] = features.filled(scaled)
    trained, folds = windows.split(training, rows)
    held_out = np.concatenate(folds)
    if min(len(trained), len(held_out)) < _FEWEST_WINDOWS:
        raise TooShortError(
            f"detector nsibf: the history has too few unbroken stretches of {windows.reach + 1} "
            "steps; train on more, or shorten `history` and `stack`"
        )
    from plantwatch.detectors.nsibf.learning import learn_weights

    state = settings.state or min(measured, _LARGEST_STATE)
    weights = learn_weights(settings, windows, state, inputs, ~np.isnan(rows), trained, held_out)
    networks = Networks(weights)
    errors = [_errors(networks, windows, rows, inputs, ends) for ends in folds]
    floor = np.tile(features.floor, windows.stack)
    blind = _blind_noise(networks, windows, features, inputs, thinned(held_out, _BLIND_WINDOWS))
    system = System(features, windows, weights, *_noise(errors, floor), blind)
    trials = []
    for fold, ends in enumerate(folds):
        process, measurement = _noise(errors[:fold] + errors[fold + 1 :], floor)
        unseen = replace(system, process_noise=process, measurement_noise=measurement)
        trials += [(unseen, stretch) for stretch in _stretches(ends, training.starts, windows)]
    return Identified(system, trials)


def _stretches(ends: Ints, starts: Ints, windows: Windows) -> Iterator[slice]:
    """The rows of these windows, cut where a segment starts."""
    for run in np.split(ends, np.unique(np.searchsorted(ends, starts))):
        if len(run):
            yield slice(int(run[0]) - windows.reach, int(run[-1]) + 1)


def _errors(
    networks: Networks, windows: Windows, rows: Floats, inputs: Floats, ends: Ints
) -> tuple[Floats, Floats]:
    """f(g(x), u) - g(y) and h(g(y)) - y, for windows that training did not see."""
    ends = thinned(ends, _NOISE_WINDOWS)
    before = networks.encode(windows.measurements(inputs, ends - windows.stack))
    after = networks.encode(windows.measurements(inputs, ends))
    predicted = networks.advance(before, networks.drive(windows.histories(inputs, ends)))
    return predicted - after, networks.decode(after) - windows.measurements(rows, ends)


def _noise(errors: list[tuple[Floats, Floats]], floor: Floats) -> tuple[Floats, Floats]:
    """Q and R."""
    process, measurement = (np.concatenate(parts) for parts in zip(*errors, strict=True))
    return _shrunk(process, _LEAST_PROCESS_NOISE), _shrunk(measurement, floor**2 + 1e-8)


def _shrunk(errors: Floats, least: Floats | float) -> Floats:
    """A covariance that leans to its diagonal where there are few rows to estimate it from."""
    rows, size = errors.shape
    covariance, lean = second_moment(errors), size / (size + rows)
    variance = np.where(np.isnan(errors).all(axis=0), 1.0, covariance.diagonal())
    covariance *= 1 - lean
    np.fill_diagonal(covariance, variance + least)
    return covariance


def _blind_noise(
    networks: Networks, windows: Windows, features: Features, inputs: Floats, ends: Ints
) -> Floats:
    """How the predicted state moves when each tag in turn is filled in from the others."""
    z = networks.encode(windows.measurements(inputs, ends - windows.stack))
    histories = windows.histories(inputs, ends)
    sighted = networks.advance(z, networks.drive(histories))
    rows = inputs[(ends[:, None] + np.arange(-windows.reach, 1)).ravel()]
    own_ends = np.arange(windows.reach, len(rows), windows.reach + 1)
    noise = np.empty((len(features.columns), networks.state_size, networks.state_size))
    for column in np.unique(features.columns):
        lost = features.columns == column
        filled = features.filled(np.where(lost, np.nan, rows))
        blind = networks.advance(z, networks.drive(windows.histories(filled, own_ends)))
        noise[lost] = second_moment(blind - sighted) / lost.sum()
    return noise
