"""Changing the model that a watcher uses. Nothing else ever does."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.config import Config, StrPath, load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.model import Model
from plantwatch.results import Alarm
from plantwatch.scoring import score_recording
from plantwatch.store import live_model_id, load_model, promotions, record_promotions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """What one model made of the recent history."""

    model: str
    alarms: list[Alarm]
    steps: int
    alarmed: int
    blind: int
    zoned: bool


@dataclass(frozen=True)
class Comparison:
    live: Trial | None
    """None until a watcher has run, or if the live model no longer loads."""
    candidate: Trial

    @property
    def worse(self) -> bool:
        """Whether the candidate spends more time in alarm, or blind."""
        live, candidate = self.live, self.candidate
        if live is None:
            return False
        slack = live.steps // 100
        return candidate.alarmed > live.alarmed + slack or candidate.blind > live.blind + slack


def compare_models(
    config: Config | StrPath, history: Sequence[StrPath], model_id: str | None = None
) -> Comparison:
    """The live model against `model_id`, or against the newest."""
    config = load_config(config)
    candidate, live_id = load_model(config, model_id=model_id), live_model_id(config)
    if candidate.id == live_id:
        raise PlantwatchError(f"model {live_id} is live already; train a new one first")
    try:
        live = load_model(config, model_id=live_id) if live_id else None
    except PlantwatchError as error:  # as after a change of period, when promoting is the cure
        log.warning("The live model %s cannot be compared: %s", live_id, error)
        live = None
    trial = _trial(config, live, history) if live else None
    return Comparison(trial, _trial(config, candidate, history))


def _trial(config: Config, model: Model, history: Sequence[StrPath]) -> Trial:
    recording = read_history(config, history, model.tags)
    alarms: dict[int, Alarm] = {}
    alarmed = blind = 0
    for results in score_recording(model, recording):
        alarms |= {alarm.start: alarm for alarm in results.alarms}
        alarmed += int(results.alarm.sum())
        blind += int(np.isnan(results.score).sum())
    steps = len(recording.times)
    return Trial(model.id, list(alarms.values()), steps, alarmed, blind, recording.zoned)


def promote(config: Config | StrPath, model_id: str) -> None:
    """Make this model live. A running watcher takes it up by itself."""
    config = load_config(config)
    record_promotions(config, [*promotions(config), load_model(config, model_id=model_id).id])


def undo_promotion(config: Config | StrPath) -> str:
    """Go back to the model that was live before, and give its number."""
    config = load_config(config)
    earlier = promotions(config)[:-1]
    if not earlier:
        raise PlantwatchError(f"{config.path}: there is no promotion to undo")
    load_model(config, model_id=earlier[-1])
    record_promotions(config, earlier)
    return earlier[-1]
