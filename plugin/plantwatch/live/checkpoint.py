"""The running state, saved with every batch of points at a cost that does not grow with windows.

The engine's state can be large, so it is saved once a minute at most. Between times each commit
adds the samples that came, and a restart runs them through the aligner and the engine again.
"""

import hashlib
import json
import logging
import math
import time
from collections import deque
from dataclasses import replace
from importlib.metadata import version

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel

from plantwatch.alignment import Aligner, lateness_ns
from plantwatch.arrays import Arrays
from plantwatch.blocks import Block
from plantwatch.config import Config
from plantwatch.engine import Engine
from plantwatch.live.samples import Samples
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
    """A digest of the model, and of the form in which this build keeps its running state."""
    grid: str = ""
    """A digest of all that shapes the aligner's state."""
    last_step: int | None = None
    scored_at: int | None = None
    """The wall clock when a step was last scored."""
    alarms: list[Alarm] = []
    shelved: list[str] = []


def model_digest(config: Config, cold: Engine) -> str:
    with model_path(config, cold.model.id).open("rb") as file:
        return _digest(cold.export_state(), hashlib.file_digest(file, "sha256").hexdigest())


def grid_digest(config: Config, tags: list[str], cold: Aligner) -> str:
    return _digest(cold.export_state(), config.plant.period_ns, lateness_ns(config.plant), tags)


def _digest(cold: Arrays, *facts: object) -> str:
    """Compiled loops check no bounds, so they must never get arrays that another build laid out.

    Cold states are what is compared, since an entry such as the open alarms grows as it runs.
    """
    text = repr((version("plantwatch"), sorted(_index(cold)), facts))
    return hashlib.sha256(text.encode()).hexdigest()


class Checkpoint:
    def __init__(self) -> None:
        self._journal: dict[str, bytes] = {}
        self._entries = self._room = 0
        self._due = 0.0

    def record(self, samples: Samples, now: int) -> None:
        """Note what the aligner is given."""
        self._entries += 1
        entry = _pack({"samples": samples, "now": np.array(now)})
        self._journal[f"journal {self._entries:09d}"] = entry
        self._room -= len(entry)

    def renew(self) -> None:
        """Save the whole state next time, since the journal no longer leads to it."""
        self._due = 0.0

    def entries(
        self, position: Position, aligner: Aligner, engine: Engine
    ) -> tuple[dict[str, bytes], bool]:
        """What to save now, and whether that is the whole state."""
        state, self._journal, now = self._journal, {}, time.monotonic()
        if whole := not self._due or (now >= self._due and self._entries > 0) or self._room < 0:
            state = {
                "aligner": _pack(aligner.export_state()),
                "engine": _pack(engine.export_state()),
            }
            size = sum(map(len, state.values()))
            self._due = now + max(_INTERVAL, size / _STATE_RATE)
            self._entries, self._room = 0, max(_LEAST_JOURNAL, size)
        return state | {"position": position.model_dump_json().encode()}, whole


def resume(
    saved: dict[str, bytes], fresh: Position, aligner: Aligner, engine: Engine, cold: bool
) -> tuple[Position, bool]:
    """Restore what still fits the config, the model and this build; with `cold`, nothing.

    Gives the position that was saved, and whether the engine has resumed from it.
    """
    if not saved:
        return fresh, False
    try:
        position = Position.model_validate_json(saved["position"])
        states = {name: _unpack(saved[name]) for name in ("aligner", "engine")}
        journal = [_unpack(saved[name]) for name in sorted(saved) if name.startswith("journal")]
    except (ValueError, KeyError, TypeError):
        log.warning("The saved state cannot be read, so the detectors start cold.")
        return fresh, False
    if cold:
        return Position(alarms=position.alarms), False
    warm = (position.model, position.grid) == (fresh.model, fresh.grid)
    if not warm:
        log.info("The saved state is of another model, config or build; the detectors start cold.")
    if position.grid != fresh.grid:
        return position, False
    aligner.restore_state(states["aligner"])
    if warm:
        engine.restore_state(states["engine"])
        engine.shelve(position.shelved, position.shelved)
    for entry in journal:
        for block in aligner.add_samples(entry["samples"], int(entry["now"])):
            if warm:
                deque(engine.step(for_model(block, engine.model)), maxlen=0)
    return position, warm


def for_model(block: Block, model: Model) -> Block:
    """A block without the maintenance tags, which follow the model's."""
    return replace(block, values=np.ascontiguousarray(block.values[:, : len(model.tags)]))


def _index(arrays: Arrays) -> list[tuple[str, object, tuple[int, ...]]]:
    return [(name, dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()]


def _pack(arrays: Arrays) -> bytes:
    """A line of JSON, then the arrays' bytes. `np.savez` would cost more than scoring a step."""
    index = json.dumps(_index(arrays)).encode()
    return b"".join([index, b"\n", *(a.tobytes() for a in arrays.values())])


def _unpack(content: bytes) -> Arrays:
    arrays, at = {}, content.index(b"\n") + 1
    for name, kind, shape in json.loads(content[:at]):
        flat = np.frombuffer(content, descr_to_dtype(kind), math.prod(shape), at)
        arrays[name] = flat.reshape(shape).copy()
        at += flat.nbytes
    return arrays
