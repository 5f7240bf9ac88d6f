"""The running state, saved with every batch of points at a cost that does not grow with windows.

The engine's state can be large, so it is saved once a minute at most. Between times each commit
adds the blocks that were scored, and a restart runs them through the engine again.
"""

import hashlib
import json
import logging
import math
import time
from importlib.metadata import version

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel

from plantwatch.alignment import Aligner
from plantwatch.arrays import Arrays
from plantwatch.blocks import Block
from plantwatch.config import Config
from plantwatch.engine import Engine
from plantwatch.model import Model
from plantwatch.results import Alarm
from plantwatch.store import model_path

_INTERVAL = 60.0  # seconds
_STATE_RATE = 200_000  # bytes a second that saving the engine may write on average
_LEAST_JOURNAL = 8_000_000  # bytes
log = logging.getLogger(__name__)


class Position(BaseModel):
    """Where the watcher stands."""

    model: str = ""
    """A digest of the model and of the code that runs it."""
    grid: str = ""
    """A digest of the tags and the period."""
    last_step: int | None = None
    scored_at: int | None = None
    """The wall clock when a step was last scored."""
    alarms: list[Alarm] = []
    shelved: list[str] = []


def model_digest(config: Config, model: Model) -> str:
    with model_path(config, model.id).open("rb") as file:
        return f"{version('plantwatch')} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def grid_digest(config: Config, tags: list[str]) -> str:
    return hashlib.sha256(repr((config.plant.period_ns, tags)).encode()).hexdigest()


class Checkpoint:
    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._entries = self._room = 0
        self._due = 0.0

    def record(self, block: Block) -> None:
        self._blocks.append(block)
        self._room -= block.values.nbytes

    def renew(self) -> None:
        """Save the whole state next time, since the journal no longer leads to it."""
        self._due = 0.0

    def entries(
        self, position: Position, aligner: Aligner, engine: Engine
    ) -> tuple[dict[str, bytes], bool]:
        """What to save now, and whether that is the whole state."""
        blocks, self._blocks = self._blocks, []
        state = {
            "position": position.model_dump_json().encode(),
            "aligner": _pack(aligner.export_state()),
        }
        began = time.monotonic()
        if whole := began >= self._due or self._room < 0:
            state["engine"] = _pack(engine.export_state())
            self._due = began + max(_INTERVAL, len(state["engine"]) / _STATE_RATE)
            self._entries, self._room = 0, max(_LEAST_JOURNAL, len(state["engine"]))
        elif blocks:
            self._entries += 1
            state[f"journal {self._entries:09d}"] = _pack(
                {
                    "times": np.concatenate([block.times for block in blocks]),
                    "values": np.concatenate([block.values for block in blocks]),
                    "restart": np.concatenate(
                        [np.arange(len(block)) < block.restart for block in blocks]
                    ),
                }
            )
        return state, whole


def resume(saved: dict[str, bytes], now: Position, aligner: Aligner, engine: Engine) -> Position:
    """Restore what still fits the config and the model, and give the position that was saved."""
    if not saved:
        return now
    try:
        position = Position.model_validate_json(saved["position"])
        if position.model == now.model:
            engine.restore_state(_unpack(saved["engine"]))
            engine.shelve(position.shelved, position.shelved)
            for name in sorted(name for name in saved if name.startswith("journal")):
                _replay(_unpack(saved[name]), engine)
    except (ValueError, KeyError, TypeError):
        log.warning("The saved state cannot be read, so the detectors start cold.")
        return now
    try:
        if position.grid == now.grid:
            aligner.restore_state(_unpack(saved["aligner"]))
    except ValueError:
        log.info("The sources or the lateness have changed, so alignment starts afresh.")
    return position


def _replay(journal: Arrays, engine: Engine) -> None:
    cuts = np.flatnonzero(journal["restart"][1:]) + 1
    parts = (np.split(journal[name], cuts) for name in ("times", "values", "restart"))
    for times, values, restart in zip(*parts, strict=True):
        for _ in engine.step(Block(times, values, bool(restart[0]))):
            pass


def _pack(arrays: Arrays) -> bytes:
    """A line of JSON, then the arrays' bytes. `np.savez` would cost more than scoring a step."""
    index = [(name, dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()]
    return b"".join([json.dumps(index).encode(), b"\n", *(a.tobytes() for a in arrays.values())])


def _unpack(content: bytes) -> Arrays:
    arrays, at = {}, content.index(b"\n") + 1
    for name, kind, shape in json.loads(content[:at]):
        flat = np.frombuffer(content, descr_to_dtype(kind), math.prod(shape), at)
        arrays[name] = flat.reshape(shape).copy()
        at += flat.nbytes
    return arrays
