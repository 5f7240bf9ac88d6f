"""`watch`: sources in, through the same engine as `score`, and out to sinks."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from plantwatch.alignment import Aligner, lateness_ns
from plantwatch.blocks import Block
from plantwatch.config import Config, StrPath, load_config
from plantwatch.detectors.contract import Scores
from plantwatch.engine import Engine
from plantwatch.errors import PlantwatchError, counted, some_of
from plantwatch.live.alarm_log import AlarmLog
from plantwatch.live.checkpoint import (
    Checkpoint,
    Position,
    for_model,
    grid_digest,
    model_digest,
    resume,
)
from plantwatch.live.console import ConsoleSink
from plantwatch.live.inlets import Inlets, make_sources, unmapped
from plantwatch.live.outlets import Outlets, make_sinks
from plantwatch.live.samples import Samples
from plantwatch.live.shelves import Shelving, check_names, state_folder
from plantwatch.live.sink import Health, Layout, Sink
from plantwatch.live.spool import Spool
from plantwatch.live.vigil import Vigil
from plantwatch.live.worker import describe
from plantwatch.model import Model
from plantwatch.results import SUSPECTS, Alarm, Results
from plantwatch.settings import Settings
from plantwatch.store import live_model_id, load_model, model_ids

# In seconds. Scoring rests between rounds so that a fast stream is taken in blocks.
_REST = 0.1
_HEALTH_EVERY = 1.0
_DRAIN = 15.0
_PIECE = 50_000  # values
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Watched:
    """How a watch ended."""

    steps: int
    alarms: int
    backlog: int
    """Points that are still in the spool, and go out at the next start."""
    lost: int


def watch(
    config: Config | StrPath,
    *,
    sinks: Sequence[Sink] = (),
    stop: threading.Event | None = None,
    steps: int | None = None,
    duration: float | None = None,
    shadow: bool = False,
    cold: bool = False,
    ready: Callable[[], object] | None = None,
) -> Watched:
    """Watch the plant until `stop` is set, `steps` have closed or `duration` seconds have passed.

    `sinks` are used as well as the config's; with none at all, results go to the console. Alarms
    that no console shows are logged. `cold` ignores the saved windows, but not the spool. `ready`
    is called once the sources are started.
    """
    config = load_config(config)
    if not config.sources:
        raise PlantwatchError(f"{config.path}: no [[sources]] are listed, so nothing can be read")
    stop = stop or threading.Event()
    all_sinks = [*make_sinks(config), *sinks] or [ConsoleSink(Settings(), config)]
    if not any(isinstance(sink, AlarmLog) for sink in all_sinks):
        all_sinks.append(AlarmLog(Settings(), config))
    if (ids := model_ids(config)) and live_model_id(config) not in (None, ids[-1]):
        log.info("Model %s is newer, but is not used until `plantwatch promote`.", ids[-1])
    model = load_model(config, live=True)
    check_names(config, model, config.watch.shelved_in_maintenance())
    with closing(Spool(state_folder(config), int(config.watch.spool_megabytes * 1e6))) as spool:
        watcher = _Watcher(config, model, shadow or config.watch.shadow)
        outlets = Outlets(all_sinks, spool)
        try:
            watcher.start(outlets, spool.state(), cold)
            if ready:
                ready()
            watcher.run(stop, steps, duration)
        finally:
            watcher.inlets.stop()
            outlets.drain(_DRAIN)
        vigil = watcher.vigil
        vigil.announce(outlets.problems())
        return Watched(vigil.steps, vigil.alarms, outlets.backlog, outlets.lost)


def layout_of(engine: Engine, shadow: bool = False, last_step: int | None = None) -> Layout:
    checks = {name: detector.checks for name, detector in engine.detectors.items()}
    return Layout(engine.model.id, engine.model.tags, checks, engine.levels, shadow, last_step)


class _Watcher:
    """Everything that happens on the scoring thread."""

    def __init__(self, config: Config, model: Model, shadow: bool) -> None:
        self._config, self._shadow = config, shadow
        self._engine = Engine(model)
        self._model_digest = model_digest(config, self._engine)
        self._checkpoint = Checkpoint()
        self._refused: dict[str, str] = {}  # by id: why a promoted model cannot be used
        self._connect(config.watch.with_maintenance_tags(model.tags))

    def _connect(self, tags: list[str]) -> None:
        sources = make_sources(self._config, tags)
        aligner = Aligner(self._config, tags, [source.columns for source in sources])
        self._tags, self._aligner = tags, aligner
        self._grid_digest = grid_digest(self._config, tags, aligner)
        self.inlets = Inlets(sources, len(tags), lateness_ns(self._config.plant))
        self._shelving = Shelving(self._config, tags)
        self._unmapped = unmapped(sources, tags)

    def start(self, outlets: Outlets, saved: dict[str, bytes], cold: bool) -> None:
        self._outlets = outlets
        self._warm_up()
        fresh = Position(model=self._model_digest, grid=self._grid_digest)
        position, warm = resume(saved, fresh, self._aligner, self._engine, cold)
        self.vigil = Vigil(self._config, position)
        self._counted = self._aligner.rejected
        outlets.start(layout_of(self._engine, self._shadow, position.last_step))
        if not warm:
            self._end_alarms([replace(alarm, open=False) for alarm in position.alarms])
            position.shelved = []
        self._adopt_position()
        self.inlets.start()
        model = self._engine.model
        mode = " in shadow mode" if self._shadow else ""
        log.info("Watching %s with model %s%s.", counted(len(model.tags), "tag"), model.id, mode)

    def _adopt_position(self) -> None:
        position = self.vigil.position
        position.model, position.grid = self._model_digest, self._grid_digest
        self._checkpoint.renew()

    def _warm_up(self) -> None:
        """Compile the hot loops now, rather than while the first values or an alarm wait."""
        self._aligner.add([])
        cold, profile = self._engine.export_state(), self._engine.model.profile
        values = np.array([profile.mean] * 3 + [profile.high + 1e3 * (1 + profile.magnitude)])
        for _ in self._engine.step(Block(np.arange(4), values, True)):
            pass
        self._engine.restore_state(cold)

    def run(self, stop: threading.Event, steps: int | None, duration: float | None) -> None:
        began = time.monotonic()
        end = float("inf") if duration is None else began + duration
        next_health = began
        while not stop.is_set() and (steps is None or self.vigil.steps < steps):
            if (now := time.monotonic()) >= end:
                break
            self._take(self.inlets.take(_REST))
            if now >= next_health:
                next_health = now + _HEALTH_EVERY
                self._shelving.poll()
                self._follow_promotion()
                self._report()
                self._commit()
            stop.wait(max(0.0, now + _REST - time.monotonic()))
        self.inlets.stop()
        self._take(self.inlets.take(0, everything=True))
        self._outlets.flush()
        self._report(stopped=True)
        self._checkpoint.renew()
        self._commit()

    def _take(self, samples: Samples) -> None:
        """Score and commit in pieces, so that a backlog needs little more memory than a trickle."""
        size = max(_PIECE, 10 * len(self._tags))
        for start in range(0, len(samples), size):
            self._score(samples[start : start + size])
            if self._outlets.waiting:
                self._commit()

    def _score(self, samples: Samples) -> None:
        self._checkpoint.record(samples, now := time.time_ns())
        for block in self._aligner.add_samples(samples, now):
            for piece in self._shelving.split(block):
                if (names := self._shelving.names()) != self.vigil.position.shelved:
                    self._engine.shelve(names, names)
                    self.vigil.position.shelved = names
                    self._checkpoint.renew()
                for results in self._engine.step(for_model(piece, self._engine.model)):
                    self.vigil.see(results)
                    self._outlets.write(results)

    def _commit(self) -> None:
        state, whole = self._checkpoint.entries(self.vigil.position, self._aligner, self._engine)
        if not self._outlets.commit(state, whole):
            self._checkpoint.renew()

    def _end_alarms(self, alarms: list[Alarm]) -> None:
        if alarms:
            scores = {
                name: Scores(np.empty((0, len(detector.checks))))
                for name, detector in self._engine.detectors.items()
            }
            times, values = np.empty(0, np.int64), np.empty((0, len(self._engine.model.tags)))
            suspects = np.empty((0, SUSPECTS), np.int64)
            results = Results(times, values, np.empty(0), times > 0, suspects, scores, alarms)
            self.vigil.see(results)
            self._outlets.write(results)

    def _follow_promotion(self) -> None:
        try:
            wanted = live_model_id(self._config) or self._engine.model.id
        except PlantwatchError as error:
            self._refused = {"": f"the models' live.txt cannot be read: {describe(error)}"}
            return
        self._refused = {key: why for key, why in self._refused.items() if key == wanted}
        if wanted == self._engine.model.id or self._refused:
            return
        try:
            engine = Engine(load_model(self._config, model_id=wanted))
            digest = model_digest(self._config, engine)
            tags = self._config.watch.with_maintenance_tags(engine.model.tags)
            make_sources(self._config, tags)
        except Exception as error:  # whatever a detector's plugin raises, the old model goes on
            self._refused[wanted] = f"model {wanted} cannot take over: {describe(error)}"
            return
        if rewire := tags != self._tags:
            self.inlets.stop()
            self._take(self.inlets.take(0, everything=True))
        self._end_alarms(self._engine.close_alarms())
        self._outlets.flush()
        self._engine, self._model_digest, self.vigil.position.shelved = engine, digest, []
        if rewire:
            self._connect(tags)
            self._counted = Counter()
            self.inlets.start()
        self._adopt_position()
        self._outlets.start(layout_of(engine, self._shadow, self.vigil.position.last_step))
        log.info("Now watching with model %s.", wanted)

    def _report(self, stopped: bool = False) -> None:
        now, vigil, outlets = time.time_ns(), self.vigil, self._outlets
        rejected = self.inlets.rejected() + (self._aligner.rejected - self._counted)
        problems = [
            *self.inlets.problems(),
            *outlets.problems(),
            *vigil.rising({**rejected, "lost": outlets.lost}),
            *(f"the detector {name} failed: {why}" for name, why in self._engine.failures.items()),
            *self._detector_faults(),
            *self._refused.values(),
            *filter(None, [self._shelving.problem]),
        ]
        if self._unmapped:
            problems.append(f"no source delivers {some_of(self._unmapped)}")
        vigil.announce(problems)
        sources = self.inlets.connected()
        health = Health(
            now,
            "blind" if stopped else vigil.state(now, sources),
            vigil.position.last_step,
            vigil.silence(now),
            vigil.steps,
            vigil.blind_steps,
            vigil.stale(now, self._engine.model.tags, set(self._shelving.names())),
            sources,
            self.inlets.queued,
            outlets.backlog,
            rejected,
            outlets.lost,
            problems,
            self._shelving.sentences(),
            stopped,
        )
        outlets.health(health)

    def _detector_faults(self) -> list[str]:
        try:
            return self._engine.health_faults()
        except Exception as error:  # a plugin's fault must not stop the watcher
            return [f"a detector cannot report its health: {describe(error)}"]
