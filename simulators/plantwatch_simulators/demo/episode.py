"""What the demo trains on and then watches: the synthetic boiler, or parts of a recording."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plantwatch.config import StrPath, TagSettings
from plantwatch.durations import SECOND, rough_duration
from plantwatch.errors import PlantwatchError, counted
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.initialise import init
from plantwatch.model import Model
from plantwatch.report.findings import examine
from plantwatch.training_run import FEWEST_ROWS
from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.tampering import Tampering

MOST_TAGS = 5_000
_HISTORY, _WATCHED = 12 * 3600, 2400  # rows of the boiler
_SEED = 1
# These keep the demo short on a long or wide recording.
_TRAINED_VALUES, _WATCHED_VALUES = 2_000_000, 400_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Episode:
    name: str
    tags: dict[str, TagSettings]
    period: float
    history: Recording
    live: Recording
    attack: str = ""
    """What the labelled rows of `live` are, in words."""


def boiler_episode() -> Episode:
    """Half a day of normal running, and then an attack on the level that hides itself."""
    run = simulate_boiler(_HISTORY + _WATCHED, seed=_SEED, attacks=["AP15"], calm=_HISTORY)
    history, live = _part(run.recording, 0, _HISTORY), _part(run.recording, _HISTORY, None)
    return Episode("Synthetic boiler", run.tags, 1, history, live, run.attacks[0].description)


def recorded_episode(source: StrPath, scratch: Path) -> Episode:
    """The last rows of a recording to watch, and those before them to train on."""
    config = init([source], scratch / "recording.toml")
    if len(config.tags) > MOST_TAGS:
        raise PlantwatchError(f"{source}: the demo takes at most {MOST_TAGS:,} tags")
    whole = read_history(config, [source])
    rows, width = whole.values.shape
    if rows < 2 * FEWEST_ROWS:
        raise PlantwatchError(
            f"{source}: has {counted(rows, 'row')}; the demo needs {2 * FEWEST_ROWS}"
        )
    split = rows - min(rows // 4, _WATCHED, _WATCHED_VALUES // width)
    history = _part(whole, max(0, split - max(_TRAINED_VALUES // width, 1000)), split)
    if history.labels is not None and history.labels.any():
        log.info("Training leaves out %s of labelled attack.", counted(history.labels.sum(), "row"))
        history = replace(history, values=np.where(history.labels[:, None], np.nan, history.values))
    live = _part(whole, split, None)
    attack = "as labelled in the recording" if live.labels is not None and live.labels.any() else ""
    tags = {tag: config.tag(tag) for tag in whole.tags}
    return Episode(Path(source).name, tags, config.plant.period, history, live, attack)


def choose_tampering(model: Model, live: Recording) -> Tampering:
    """An offset on a well-guarded analogue tag, sized so that the model ought to see it.

    A tag whose checks alarm even untampered would show nothing, and is passed over.
    """
    profile, known = model.profile, np.isfinite(live.values).sum(axis=0) > 0
    analogue = known & profile.varies & ~profile.discrete & (profile.changing > 0.2)
    guards, peaks = model.coverage, examine(model, live).peaks

    def merit(n: int) -> tuple[bool, bool, bool, bool, float]:
        quiet = not any(peaks.get(check.partition("/")[2], 0) >= 1 for check in guards[n].checks)
        sensitivity = profile.deviation[n] / (guards[n].smallest_offset or np.inf)
        return known[n], quiet, analogue[n], guards[n].related, np.nan_to_num(sensitivity)

    column = max(range(len(guards)), key=merit)
    size = max(3 * (guards[column].smallest_offset or 0), profile.deviation[column]) or 1.0
    rows = len(live.times)
    start, end = (live.times[[rows * 5 // 10, rows * 6 // 10]] - live.times[0]) / SECOND
    return Tampering(model.tags[column], "offset", start, end - start, float(f"{size:.2g}"))


def describe_tampering(tampering: Tampering) -> str:
    amount = "" if tampering.amount is None else f" {tampering.amount:g}"
    start = rough_duration(tampering.start)
    return f"{tampering.kind}{amount} on {tampering.tag}, {start} into the replay"


def _part(recording: Recording, first: int, end: int | None) -> Recording:
    rows = slice(first, end)
    times, starts = recording.times[rows], recording.starts - first
    return replace(
        recording,
        times=times,
        values=recording.values[rows],
        starts=np.append(0, starts[(starts > 0) & (starts < len(times))]),
        labels=None if recording.labels is None else recording.labels[rows],
        unlabelled=None if recording.unlabelled is None else recording.unlabelled[rows],
    )
