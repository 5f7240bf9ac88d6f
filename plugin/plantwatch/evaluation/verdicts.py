"""A model's verdict on each step of a recording, by its plant alarm or by the paper's Z-score."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.engine import Engine
from plantwatch.history.recording import Recording
from plantwatch.model import Model
from plantwatch.results import SUSPECTS, Results

Z_LIMIT = 3.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdicts:
    alarm: Bools
    blind: Bools
    suspects: Ints
    """A row for each step in alarm: columns of the model's tags, padded with -1."""

    def ranked(self, first: int, end: int) -> list[int]:
        """The suspects over these steps: first place counts 1 at each, second 1/2, and so on."""
        before = int(self.alarm[:first].sum())
        named = self.suspects[before : before + int(self.alarm[first:end].sum())]
        weights = np.broadcast_to(1 / np.arange(1, SUSPECTS + 1), named.shape)
        votes = np.bincount(named[named >= 0], weights[named >= 0])
        return [tag for tag in np.argsort(-votes, kind="stable")[:SUSPECTS].tolist() if votes[tag]]


def plant_alarm(model: Model, pieces: Iterable[Recording], detector: str | None) -> Verdicts:
    """Exactly what `score` and `watch` give."""
    engine, parts = Engine(model, detector, advisory=False), []
    for results in _scored(engine, pieces):
        blind = np.isnan(results.score)
        alarm = results.alarm & ~blind
        parts.append((alarm, blind, results.suspects[alarm]))
    for fault in engine.health_faults():
        log.warning("At the end of the file: %s", fault)
    return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


def whole_recording_z(model: Model, pieces: Callable[[], Iterable[Recording]]) -> Verdicts:
    """In alarm where the window that ends at a step has Z > 3 for any invariant."""
    checks = model.detectors["ssr"].checks
    tags_of = np.full((len(checks), SUSPECTS), -1)
    for number, check in enumerate(checks):
        columns = [model.tags.index(tag) for tag in check.tags[:SUSPECTS]]
        tags_of[number, : len(columns)] = columns
    parts = []
    for z in z_scores(model, pieces):
        alarm = (z > Z_LIMIT).any(axis=1)
        worst = np.nan_to_num(z[alarm]).argmax(axis=1)
        parts.append((alarm, np.isnan(z).all(axis=1), tags_of[worst]))
    return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


def z_scores(model: Model, pieces: Callable[[], Iterable[Recording]]) -> Iterator[Floats]:
    """Blocks of steps by invariants, each SSR against its mean and deviation in this recording.

    That uses the future, so no live system can do it. It scores twice, to keep memory bounded.
    """
    count, mean, squares = np.zeros((3, len(model.detectors["ssr"].checks)))
    for ssr in _sums_of_squares(model, pieces()):  # Chan's pooling of means and variances
        more = (~np.isnan(ssr)).sum(axis=0)
        own = np.nansum(ssr, axis=0) / np.maximum(more, 1)
        share = more / np.maximum(count + more, 1)
        squares += np.nansum((ssr - own) ** 2, axis=0) + (own - mean) ** 2 * count * share
        mean += (own - mean) * share
        count += more
    deviation = np.sqrt(squares / np.maximum(count, 1))
    for ssr in _sums_of_squares(model, pieces()):
        yield (ssr - mean) / np.where(deviation > 0, deviation, np.inf)


def _sums_of_squares(model: Model, pieces: Iterable[Recording]) -> Iterator[Floats]:
    for results in _scored(Engine(model, "ssr"), pieces):
        scores = results.detectors["ssr"]
        yield scores.fields.get("ssr", scores.score)  # all NaN if the detector failed


def _scored(engine: Engine, pieces: Iterable[Recording]) -> Iterator[Results]:
    for piece in pieces:
        for block in piece.blocks():
            yield from engine.step(block)
