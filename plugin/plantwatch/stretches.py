"""Stretches of history that an engineer leaves out of training, or adds to it as normal."""

import logging
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from plantwatch.arrays import Bools
from plantwatch.config import Config, StrPath, as_list, load_config
from plantwatch.errors import PlantwatchError, counted
from plantwatch.evaluation.labels import read_labels
from plantwatch.files import replacing
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.history.stamps import DAY
from plantwatch.scoring import score_recording
from plantwatch.store import load_model, model_folder

_NO_ZONE = "the history's times have no offset from UTC; leave it out, or set [plant] timezone"
log = logging.getLogger(__name__)


def without_stretches(
    config: Config, recording: Recording, spans: Sequence[StrPath] | StrPath
) -> Recording:
    """Each span is "START/END", or a CSV file with `start` and `end` columns."""
    dropped = np.zeros(len(recording.times), bool)
    for span in as_list(spans):
        if Path(span).suffix.lower() == ".csv":
            listed, order = read_labels(config, span), np.argsort(recording.times)
            if listed.zoned and not recording.zoned:
                raise PlantwatchError(f"{span}: {_NO_ZONE}")
            rows = np.empty_like(dropped)
            rows[order] = listed.of(recording.times[order], config.plant.period_ns)[0]
        else:
            rows = _between(recording, *_span(config, recording, str(span)))
        if not rows.any():
            log.warning("Nothing to leave out: the history has no step in %s", span)
        dropped |= rows
    if dropped.all():
        raise PlantwatchError("the excluded stretches cover the whole history")
    return _only(recording, ~dropped) if dropped.any() else recording


def mark_normal(config: Config | StrPath, history: StrPath, when: str) -> Path:
    """Keep a stretch of `history` for every later training, and give the file that holds it.

    `when` is "START/END", or one time within an alarm, which stands for that alarm's stretch.
    """
    config = load_config(config)
    recording = read_history(config, [history])
    if "/" in when:
        first, last = _span(config, recording, when)
    else:
        first, last = _alarm_at(config, history, _time(config, recording, when), when)
    if not (rows := _between(recording, first, last)).any():
        raise PlantwatchError(f"{history}: has no step in {when}")
    kept = _only(recording, rows)
    ends = np.datetime_as_string(kept.times[[0, -1]].view("M8[ns]"), "s")
    path = _folder(config) / f"{'_'.join(ends).replace(':', '')}.npz"
    with replacing(path) as file:
        np.savez(
            file,
            tags=kept.tags,
            times=kept.times,
            values=kept.values,
            starts=kept.starts,
            period=config.plant.period_ns,
        )
    return path


def with_marked_stretches(config: Config, recording: Recording) -> Recording:
    """The recording, and after it the steps marked as normal that it does not already hold."""
    for path in sorted(_folder(config).glob("*.npz")):
        marked = _read_marked(path, config, recording.tags)
        if (new := ~np.isin(marked.times, recording.times)).any():
            log.info("Adding %s marked as normal in %s", counted(new.sum(), "step"), path)
            marked = _only(marked, new)
            recording = replace(
                recording,
                times=np.concatenate([recording.times, marked.times]),
                values=np.concatenate([recording.values, marked.values]),
                starts=np.concatenate([recording.starts, marked.starts + len(recording.times)]),
            )
    return recording


def _folder(config: Config) -> Path:
    return model_folder(config) / "normal"


def _read_marked(path: Path, config: Config, tags: list[str]) -> Recording:
    try:
        with np.load(path, allow_pickle=False) as file:
            names, times, stored, starts, period = (
                file[key] for key in ("tags", "times", "values", "starts", "period")
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise PlantwatchError(f"{path}: not a whole stretch; remove it and mark it again") from None
    if period != config.plant.period_ns:
        raise PlantwatchError(
            f"{path}: marked at another plant.period; remove it and mark it again"
        )
    columns = {name: column for column, name in enumerate(names.tolist())}
    padded = np.column_stack([stored, np.full(len(times), np.nan)])
    return Recording(tags, times, padded[:, [columns.get(tag, -1) for tag in tags]], starts)


def _alarm_at(config: Config, history: StrPath, time: int, when: str) -> tuple[int, int]:
    model = load_model(config)
    scored = score_recording(model, read_history(config, [history], model.tags))
    latest = {alarm.start: alarm.last for results in scored for alarm in results.alarms}
    found = [(start, last) for start, last in latest.items() if start <= time <= last]
    if not found:
        raise PlantwatchError(f"{history}: no alarm is open at {when}; give START/END instead")
    return min(start for start, _ in found), max(last for _, last in found)


def _span(config: Config, recording: Recording, text: str) -> tuple[int, int]:
    if text.count("/") != 1:
        raise PlantwatchError(
            f'{text!r} is not START/END, as in "2024-03-01 08:00/2024-03-01 12:00"'
        )
    first, last = (_time(config, recording, part) for part in text.split("/"))
    if len(text.rpartition("/")[2].strip()) <= len("2024-03-01"):  # a date alone is its whole day
        last += DAY - 1
    if last < first:
        raise PlantwatchError(f"{text!r} ends before it starts")
    return first, last


def _time(config: Config, recording: Recording, text: str) -> int:
    """A time as the recording counts it. Without an offset, it is as `score` would print it."""
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise PlantwatchError(f'{text!r} is not a time such as "2024-03-01 08:00"') from None
    if time.tzinfo is None:
        zone = config.plant.timezone if recording.zoned else None
        time = time.replace(tzinfo=ZoneInfo(zone) if zone else UTC)
    elif not recording.zoned:
        raise PlantwatchError(f"{text!r}: {_NO_ZONE}")
    return (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1) * 1000


def _between(recording: Recording, first: int, last: int) -> Bools:
    return (recording.times >= first) & (recording.times <= last)


def _only(recording: Recording, kept: Bools) -> Recording:
    begins = np.concatenate([[True], ~kept[:-1]])
    begins[recording.starts] = True
    starts = np.flatnonzero(begins[kept])
    times, values = recording.times[kept], recording.values[kept]
    return Recording(recording.tags, times, values, starts, recording.zoned, recording.files)
