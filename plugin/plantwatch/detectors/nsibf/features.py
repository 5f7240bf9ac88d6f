"""Tags as the networks see them: scaled sensors, then actuators, with a column for each state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantwatch.arrays import Floats, Ints
from plantwatch.detectors.training import Training
from plantwatch.errors import PlantwatchError

MOST_FEATURES = 2_000
_FARTHEST = 1e6  # in deviations, so that a distance stays finite
_FARTHEST_INPUT = 10.0
_RIDGE = 1e-2
_SELDOM = 0.005  # of steps
_SAMPLE = 20_000


@dataclass(frozen=True)
class Features:
    """Each array has an entry for each feature, except `floor`."""

    columns: Ints
    """The tag that it comes from."""
    states: Floats
    """The value that it stands for, or NaN where it is the tag's own value."""
    centre: Floats
    scale: Floats
    floor: Floats
    """By sensor: the least noise that it is taken to have, after scaling."""
    precision: Floats
    """The features' inverse covariance, for filling unknown values in."""

    @classmethod
    def learn(cls, training: Training, accuracy: float) -> Self:
        profile = training.profile
        sensors, actuators = _roles(training)
        pairs = [(column, np.nan) for column in sensors]
        for column in actuators:
            seen = profile.states[column]
            pairs += [(column, state) for state in seen[~np.isnan(seen)]] or [(column, np.nan)]
        if len(pairs) > MOST_FEATURES:
            raise PlantwatchError(
                f"detector nsibf: {len(pairs)} sensors and actuator states are more than its "
                f"limit of {MOST_FEATURES}; set ignore = true on some in [tags]"
            )
        columns = np.array([column for column, _ in pairs])
        states = np.array([state for _, state in pairs])
        floor = accuracy * np.where(profile.magnitude > 0, profile.magnitude, 1.0)
        floor = np.where(profile.varies, np.minimum(floor, profile.deviation), floor)
        floor = np.maximum(floor, 1e-100)[columns]
        scale = np.where(np.isnan(states), np.maximum(profile.deviation[columns], 10 * floor), 1.0)
        sample = training.values[:: len(training.values) // _SAMPLE + 1, columns]
        shares = (sample == states).sum(axis=0) / np.maximum((~np.isnan(sample)).sum(axis=0), 1)
        centre = np.where(np.isnan(states), profile.mean[columns], shares)
        covariance = second_moment(_scaled(sample, states, centre, scale))
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(pairs))).astype(np.float64)
        return cls(columns, states, centre, scale, (floor / scale)[: len(sensors)], precision)

    @cached_property
    def sensors(self) -> int:
        return len(self.floor)

    def of(self, values: Floats) -> Floats:
        """Rows by features, with unknown as NaN."""
        return _scaled(values[:, self.columns], self.states, self.centre, self.scale)

    def filled(self, features: Floats) -> Floats:
        """Inputs for the networks: bounded, and each unknown what the rest of its row implies."""
        inputs = np.clip(features, -_FARTHEST_INPUT, _FARTHEST_INPUT)
        unknown = np.isnan(inputs)
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(unknown.any(axis=1)).tolist():
            alike.setdefault(unknown[row].tobytes(), []).append(row)
        inputs[unknown] = 0
        for rows in alike.values():
            lost = unknown[rows[0]]
            pull = self.precision[lost] @ inputs[rows].T
            inputs[np.ix_(rows, lost)] = -np.linalg.solve(self.precision[lost][:, lost], pull).T
        return inputs


def second_moment(errors: Floats) -> Floats:
    """The covariance about zero. Unknown values leave it positive semi-definite."""
    unknown = np.isnan(errors)
    scaled = np.where(unknown, 0.0, errors) / np.sqrt(np.maximum((~unknown).sum(axis=0), 1))
    return scaled.T @ scaled  # type: ignore[no-any-return]  # NumPy's stubs lose the type


def _scaled(values: Floats, states: Floats, centre: Floats, scale: Floats) -> Floats:
    plain = np.where(np.isnan(states) | np.isnan(values), values, values == states)
    with np.errstate(over="ignore"):
        return np.clip((plain - centre) / scale, -_FARTHEST, _FARTHEST)


def _roles(training: Training) -> tuple[list[int], list[int]]:
    """Sensors and actuators. Unless the config says otherwise, an actuator is a tag that moves
    between a few states, or as seldom as a setpoint."""
    profile = training.profile
    switched = profile.varies & (profile.discrete | (profile.changing < _SELDOM))
    known = np.flatnonzero(profile.known > 0).tolist()
    for guess in (np.where(switched, "actuator", "sensor"), ["sensor"] * len(switched)):
        roles = {n: training.roles.get(training.tags[n], guess[n]) for n in known}
        if sensors := [n for n in known if roles[n] == "sensor"]:
            return sensors, [n for n in known if roles[n] != "sensor"]
    raise PlantwatchError('detector nsibf: no tag with values is a sensor; see "role" in [tags]')
