"""The identified state-space model, and running it over rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from plantwatch.arrays import Arrays, Floats, Ints
from plantwatch.detectors.nsibf.features import Features
from plantwatch.detectors.nsibf.filtering import UnscentedFilter
from plantwatch.detectors.nsibf.networks import Networks
from plantwatch.detectors.nsibf.settings import Score
from plantwatch.detectors.nsibf.windows import Windows

_FIRST_VARIANCE = 1e-5


@dataclass(frozen=True)
class Innovations:
    """How the measurements that ended in a block differed from what was expected."""

    rows: Ints
    """The last row of each."""
    distance: Floats
    """The root of the squared distance per known value; NaN where none is known."""
    expected: Floats
    """Measurements by sensors, scaled, at that last row."""
    shares: Floats
    """Measurements by sensors: how much of the squared distance rests on each."""


@dataclass(frozen=True)
class System:
    features: Features
    windows: Windows
    weights: Arrays
    process_noise: Floats
    """Q."""
    measurement_noise: Floats
    """R."""
    blind_noise: Floats
    """By feature: what Q gains while that input is unknown."""

    def arrays(self) -> Arrays:
        return {
            "windows": np.array([self.windows.stack, self.windows.history]),
            "Q": self.process_noise,
            "R": self.measurement_noise,
            "blind": self.blind_noise,
            **{field.name: getattr(self.features, field.name) for field in fields(Features)},
            **self.weights,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        features = Features(*(arrays[field.name] for field in fields(Features)))
        stack, history = arrays["windows"].tolist()
        weights = {name: array for name, array in arrays.items() if "." in name}
        windows = Windows(stack, history, features.sensors)
        return cls(features, windows, weights, arrays["Q"], arrays["R"], arrays["blind"])

    @cached_property
    def networks(self) -> Networks:
        return Networks(self.weights)

    @cached_property
    def filter(self) -> UnscentedFilter:
        return UnscentedFilter(self.networks.advance, self.networks.decode, self.measurement_noise)

    def cold_state(self) -> Arrays:
        size, past = self.networks.state_size, (self.windows.reach, len(self.features.columns))
        return {
            "features": np.full(past, np.nan),
            "inputs": np.zeros(past),
            "wait": np.array([self.windows.reach]),
            "mean": np.full(size, np.nan),
            "covariance": _FIRST_VARIANCE * np.eye(size),
        }

    def run(self, values: Floats, state: Arrays, score: Score = "filter") -> Innovations:
        windows, networks, reach = self.windows, self.networks, self.windows.reach
        fresh = self.features.of(values)
        features = np.concatenate([state["features"], fresh])
        inputs = np.concatenate([state["inputs"], self.features.filled(fresh)])
        rows = np.arange(state["wait"][0], len(values), windows.stack)
        state["features"][:], state["inputs"][:] = features[-reach:], inputs[-reach:]
        state["wait"] += len(rows) * windows.stack - len(values)

        ends = rows + reach
        x = windows.measurements(features, ends)
        out = np.empty((len(ends), 2, x.shape[1]))
        if score == "filter":
            squares = self._filter(x, features, inputs, ends, state, out)
        else:
            earlier = windows.stack if score == "prediction" else 0
            z = networks.encode(windows.measurements(inputs, ends - earlier))
            if earlier:
                z = networks.advance(z, networks.drive(windows.histories(inputs, ends)))
            out[:, 0] = networks.decode(z)
            out[:, 1] = np.nan_to_num((x - out[:, 0]) ** 2)
            squares = out[:, 1].sum(axis=1)
        known = (~np.isnan(x)).sum(axis=1)
        distance = np.sqrt(squares / np.where(known, known, np.nan))
        steps = out.reshape(len(ends), 2, windows.stack, windows.sensors)
        return Innovations(rows, distance, steps[:, 0, -1], steps[:, 1].sum(axis=1))

    def _filter(
        self, x: Floats, features: Floats, inputs: Floats, ends: Ints, state: Arrays, out: Floats
    ) -> Floats:
        squares = np.empty(len(ends))
        if not len(ends):
            return squares
        windows, mean, covariance = self.windows, state["mean"], state["covariance"]
        if np.isnan(mean[0]):
            mean[:] = self.networks.encode(windows.measurements(inputs, ends[:1] - windows.stack))
        drives = self.networks.drive(windows.histories(inputs, ends))
        noises = [self.process_noise] * len(ends)
        if (unknown := np.isnan(features)).any():
            lost = windows.histories(unknown, ends)
            blindness = np.maximum(lost.mean(axis=0), lost[-1])  # the latest step matters most
            noises = list(self.process_noise + np.tensordot(blindness, self.blind_noise, 1))
        for n, (drive, noise) in enumerate(zip(drives, noises, strict=True)):
            squares[n] = self.filter.step(mean, covariance, drive, noise, x[n], out[n])
        return squares
