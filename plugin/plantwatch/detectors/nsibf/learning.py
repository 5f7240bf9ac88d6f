"""Training the three networks end to end. This is the only module that imports JAX.

    loss = 0.45 |h(g(x)) - x|^2 + 0.45 |h(f(g(x), u)) - y|^2 + 0.1 |f(g(x), u) - g(x)|^2

where y is the measurement after x, and each part is a mean. A small penalty keeps states near 0.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

from plantwatch.arrays import Arrays, Floats, Ints
from plantwatch.detectors.nsibf.networks import Networks, Tensor, initial_weights
from plantwatch.detectors.nsibf.settings import NsibfSettings
from plantwatch.detectors.nsibf.windows import Windows, thinned
from plantwatch.progress import track

_BATCH = 64
_FEWEST_BATCHES, _MOST_BATCHES = 32, 256  # in an epoch
_JUDGED = 2_048
_LEARNING_RATE = 5e-3
_PENALTY = 0.01
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
_DECAY = 0.01


def learn_weights(
    settings: NsibfSettings,
    windows: Windows,
    state: int,
    inputs: Floats,
    known: Floats,
    trained: Ints,
    held_out: Ints,
) -> Arrays:
    """The weights after the epoch with the least loss on the held-out windows."""
    random = np.random.default_rng(settings.seed)
    measured = windows.stack * windows.sensors
    start = initial_weights(settings, measured, inputs.shape[1], state, random)
    batches = int(np.clip(len(trained) // _BATCH, _FEWEST_BATCHES, _MOST_BATCHES))
    judged = thinned(held_out, _JUDGED)
    with jax.default_device(jax.devices("cpu")[0]):
        rows = jnp.asarray(inputs, jnp.float32), jnp.asarray(known)
        best = weights = {name: jnp.asarray(array, jnp.float32) for name, array in start.items()}
        moments, least = _ADAM.init(weights), np.inf
        for epoch in track(range(settings.epochs), "Training nsibf"):
            order = np.resize(random.permutation(trained), (batches, _BATCH))
            rate = _LEARNING_RATE * (1 + np.cos(np.pi * epoch / settings.epochs)) / 2
            weights, moments, loss = _epoch(windows, weights, moments, rate, rows, order, judged)
            if loss < least:
                best, least = weights, loss
    return {name: np.asarray(array, np.float64) for name, array in best.items()}


@partial(jax.jit, static_argnums=0)
def _epoch(
    windows: Windows,
    weights: Tensor,
    moments: Tensor,
    rate: float,
    rows: Tensor,
    batches: Ints,
    judged: Ints,
) -> Tensor:
    def step(carry: Tensor, ends: Tensor) -> Tensor:
        weights, moments = carry
        steps, moments = _ADAM.update(jax.grad(_loss)(weights, windows, rows, ends), moments)
        weights = jax.tree.map(lambda w, step: w - rate * (step + _DECAY * w), weights, steps)
        return (weights, moments), None

    (weights, moments), _ = jax.lax.scan(step, (weights, moments), batches)
    return weights, moments, _loss(weights, windows, rows, judged)


def _loss(weights: Tensor, windows: Windows, rows: Tensor, ends: Tensor) -> Tensor:
    networks, (inputs, known) = Networks(weights, jnp, jax.lax.scan), rows

    def error(z: Tensor, ends: Tensor) -> Tensor:
        squares = (networks.decode(z) - windows.measurements(inputs, ends)) ** 2
        return jnp.mean(squares * windows.measurements(known, ends))

    z = networks.encode(windows.measurements(inputs, ends - windows.stack))
    after = networks.advance(z, networks.drive(windows.histories(inputs, ends, jnp)))
    return (
        0.45 * error(z, ends - windows.stack)
        + 0.45 * error(after, ends)
        + 0.1 * jnp.mean((after - z) ** 2)
        + _PENALTY * (jnp.mean(z**2) + jnp.mean(after**2))
    )
