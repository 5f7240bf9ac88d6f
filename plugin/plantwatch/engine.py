"""The one scoring path: aligned blocks in, scores and alarms out, live and offline alike."""

import logging
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from plantwatch.alarms import Alarms
from plantwatch.arrays import Arrays, Floats
from plantwatch.blocks import Block
from plantwatch.detectors.contract import Scores
from plantwatch.detectors.training import BLOCK_ROWS
from plantwatch.errors import some_of
from plantwatch.intake import Intake
from plantwatch.model import Model
from plantwatch.panel import Panel
from plantwatch.results import Alarm, Results
from plantwatch.store import under

_BLOCK_CELLS = 2_000_000
_MANY_ROWS = 128
log = logging.getLogger(__name__)


class Engine:
    """Runs a model's detectors, or `detector` alone, and holds all of their running state."""

    def __init__(self, model: Model, detector: str | None = None, *, advisory: bool = True) -> None:
        """With `advisory` off, detectors that have no say in the plant's alarm are not run."""
        self.model = model
        panel = Panel(model, detector, advisory)
        self.detectors = panel.detectors
        self.levels = panel.levels
        """By detector: the score at which each check raises the plant alarm; infinite if never."""
        self.failures: dict[str, str] = {}
        """By detector: why it could not score the latest block."""
        self._alarms = Alarms(panel, model.tags, model.period)
        self._states = {name: found.cold_state() for name, found in self.detectors.items()}
        self._beside = ThreadPoolExecutor(1, "plantwatch-detector")
        self._shelved: list[int] = []
        counts = {name: len(found.checks) for name, found in self.detectors.items()}
        self._intake = Intake(model.intake, model.profile, model.stride, counts)
        self._rows = int(np.clip(_BLOCK_CELLS // (sum(counts.values()) + 1), 16, BLOCK_ROWS))

    def step(self, block: Block) -> Iterator[Results]:
        """Score a block of any length, in pieces of bounded size."""
        for row in range(0, len(block), self._rows):
            rows = slice(row, row + self._rows)
            piece = Block(block.times[rows], block.values[rows], block.restart and not row)
            yield self._score(piece)

    def _score(self, block: Block) -> Results:
        if block.restart:
            self._states = {name: found.cold_state() for name, found in self.detectors.items()}
            self._intake.restart()
        values = block.values
        if self._shelved:
            values = values.copy()
            values[:, self._shelved] = np.nan
        unsure = self._intake.unsure()
        values, ends = self._intake.take(values)
        scores = self._run_all(values)
        if ends is not None:
            scores = {n: self._intake.spread(n, one, ends, len(block)) for n, one in scores.items()}
        return self._alarms.judge(block, scores, unsure)

    def _run_all(self, values: Floats) -> dict[str, Scores]:
        """On many rows the last detector runs beside the others: compiled loops hold no lock."""
        if len(values) < _MANY_ROWS or len(self.detectors) < 2:
            return {name: self._run(name, values) for name in self.detectors}
        *names, last = self.detectors
        beside = self._beside.submit(self._run, last, values)
        try:
            scores = {name: self._run(name, values) for name in names}
        finally:
            wait([beside])
        return scores | {last: beside.result()}

    def _run(self, name: str, values: Floats) -> Scores:
        detector = self.detectors[name]
        shape = (len(values), len(detector.checks))
        if not len(values):
            return Scores(np.empty(shape))
        try:
            scores = detector.score(values, self._states[name])
            if scores.score.shape != shape:
                raise ValueError(f"scores of shape {scores.score.shape}, not {shape}")
        except Exception as error:  # a plugin's fault must not stop the other detectors
            if name not in self.failures:
                log.warning("The detector %s failed, and the others go on: %r", name, error)
            self.failures[name] = repr(error)
            self._states[name] = detector.cold_state()
            return Scores(np.full(shape, np.nan))
        self.failures.pop(name, None)
        return scores

    def shelve(self, tags: Collection[str], checks: Collection[str]) -> None:
        """Set all that is out of service. A check is named "check" or "detector/check"."""
        self._shelved = [column for column, name in enumerate(self.model.tags) if name in tags]
        self._alarms.silence(checks)

    def close_alarms(self) -> list[Alarm]:
        """End the open alarms, as before another model takes over."""
        return self._alarms.close()

    def health_faults(self) -> list[str]:
        """What is wrong with the watching rather than with the plant, in words."""
        faults = [
            fault
            for name, detector in self.detectors.items()
            for fault in detector.health_faults(self._states[name])
        ]
        if rough := self._intake.mismatched(self.model.tags):
            faults.append(
                f"not watching {some_of(rough)}: far noisier than in the history, "
                "which may have been averaged or compressed; train on raw values"
            )
        return faults

    def export_state(self) -> Arrays:
        """A copy of the running state, which `restore_state` takes under the same model."""
        parts = {f"detector/{name}": state for name, state in self._states.items()}
        parts |= {"alarms": self._alarms.export_state(), "intake": self._intake.state}
        return {
            f"{owner}/{key}": array.copy()
            for owner, state in parts.items()
            for key, array in state.items()
        }

    def restore_state(self, arrays: Arrays) -> None:
        for name in self._states:
            state = under(f"detector/{name}/", arrays)
            self._states[name] = {key: array.copy() for key, array in state.items()}
        self._intake.state = {key: array.copy() for key, array in under("intake/", arrays).items()}
        self._alarms.restore_state(under("alarms/", arrays))
