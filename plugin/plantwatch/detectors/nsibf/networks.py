"""The three networks, written once: `xp` is `jax.numpy` in training and `numpy` in watching.

encoder     z = g(x)        ReLU layers, then tanh
decoder     x = h(z)        ReLU layers, then linear
transition  z' = f(z, u)    LSTM layers over the history u, joined to z; ReLU layers, then tanh
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from plantwatch.arrays import Arrays, compiled
from plantwatch.detectors.nsibf.settings import NsibfSettings

Tensor = Any  # NumPy's array or JAX's, which share no type
_Cell = Callable[[tuple[Tensor, ...], Tensor], tuple[tuple[Tensor, ...], None]]


def _loop(cell: _Cell, carry: tuple[Tensor, ...], steps: Tensor) -> tuple[Tensor, None]:
    """What `jax.lax.scan` does."""
    for step in steps:
        carry, _ = cell(carry, step)
    return carry, None


@compiled
def _tanh(x: Tensor) -> Tensor:
    """Twice as fast as NumPy's, which was a fifth of a step."""
    return 1.0 - 2.0 / (1.0 + np.exp(2.0 * x))


class Networks:
    def __init__(
        self, weights: Mapping[str, Tensor], xp: ModuleType = np, scan: Callable[..., Any] = _loop
    ) -> None:
        def layers(name: str) -> list[tuple[Tensor, Tensor]]:
            count = sum(key.startswith(f"{name}.w") for key in weights)
            return [(weights[f"{name}.w{n}"], weights[f"{name}.b{n}"]) for n in range(count)]

        self._xp, self._scan = xp, scan
        self._tanh: Callable[[Tensor], Tensor] = _tanh if xp is np else xp.tanh
        self._encoder, self._decoder = layers("encoder"), layers("decoder")
        self._lstm, self._transition = layers("lstm"), layers("transition")
        self.state_size: int = self._decoder[0][0].shape[0]

    def encode(self, x: Tensor) -> Tensor:
        return self._tanh(self._dense(self._encoder, x))

    def decode(self, z: Tensor) -> Tensor:
        return self._dense(self._decoder, z)

    def drive(self, history: Tensor) -> Tensor:
        """What a history (steps by windows by features) adds to the transition's first layer.

        It is the same for every sigma point, so it is computed apart from `advance`.
        """
        xp = self._xp

        def cell(carry: tuple[Tensor, ...], x: Tensor) -> tuple[tuple[Tensor, ...], None]:
            after: list[Tensor] = []
            for (w, b), output, memory in zip(self._lstm, carry[::2], carry[1::2], strict=True):
                units = output.shape[1]
                both = self._tanh(xp.concatenate([x, output], axis=1) @ w + b)
                gates = 0.5 + 0.5 * both[:, units:]  # the logistic function, which cannot overflow
                memory = gates[:, :units] * memory + gates[:, units:-units] * both[:, :units]
                x = gates[:, -units:] * self._tanh(memory)
                after += [x, memory]
            return tuple(after), None

        empty = xp.zeros((history.shape[1], len(self._lstm[0][1]) // 4), history.dtype)
        carry, _ = self._scan(cell, (empty, empty) * len(self._lstm), history)
        w, b = self._transition[0]
        return carry[-2] @ w[self.state_size :] + b

    def advance(self, z: Tensor, drive: Tensor) -> Tensor:
        joined = z @ self._transition[0][0][: self.state_size] + drive
        return self._tanh(self._dense(self._transition[1:], self._xp.maximum(joined, 0.0)))

    def _dense(self, layers: list[tuple[Tensor, Tensor]], x: Tensor) -> Tensor:
        for w, b in layers[:-1]:
            x = self._xp.maximum(x @ w + b, 0.0)
        return x @ layers[-1][0] + layers[-1][1]


def initial_weights(
    settings: NsibfSettings, measured: int, features: int, state: int, random: np.random.Generator
) -> Arrays:
    hidden, units = [settings.dense_units] * settings.dense_layers, settings.lstm_units
    inputs = [features] + [units] * (settings.lstm_layers - 1)
    shapes = {
        "encoder": pairwise([measured, *hidden, state]),
        "decoder": pairwise([state, *hidden, measured]),
        "transition": pairwise([state + units, *hidden, state]),
        "lstm": [(size + units, 4 * units) for size in inputs],
    }
    weights: Arrays = {}
    for name, layers in shapes.items():
        for n, shape in enumerate(layers):
            gain = 0.5 if name == "lstm" else 1.0
            weights[f"{name}.w{n}"] = random.normal(0, gain * np.sqrt(2 / sum(shape)), shape)
            weights[f"{name}.b{n}"] = np.zeros(shape[1])
    return weights
