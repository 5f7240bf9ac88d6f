"""Why a model may not meet its false-alarm figure, in words for the user."""

import numpy as np

from plantwatch.calibration import surprises
from plantwatch.durations import MONTH, rough_duration
from plantwatch.errors import some_of
from plantwatch.history.recording import Recording
from plantwatch.history.times import format_times
from plantwatch.model import Model
from plantwatch.panel import Panel

_STRETCHES_SHOWN = 4


def doubts_about(model: Model, panel: Panel, recording: Recording, zone: str | None) -> list[str]:
    doubts = []
    interval = MONTH / model.false_alarms_per_month
    if model.seconds < interval:
        doubts.append(
            f"The history is too short to confirm one false alarm in {rough_duration(interval)}: "
            f"it spans {rough_duration(model.seconds)}, so the limits are extrapolated, and a way "
            "of operating that it does not show may alarm."
        )
    odd = surprises(panel.peaks)
    runs = np.flatnonzero(np.diff(odd.any(axis=1), prepend=False, append=False)).reshape(-1, 2)
    if len(runs) > max(1, model.seconds / interval):
        doubts.append(
            f"The history shifts too much to support the false-alarm figure: {len(runs)} stretches "
            "are unlike all the rest. Train on one that shows each way of operating several times."
        )
    for first, end in sorted(runs, key=lambda run: -odd[slice(*run)].sum())[:_STRETCHES_SHOWN]:
        weights = odd[first:end].max(axis=0)
        votes = np.argsort(-weights)[: np.count_nonzero(weights)]
        tags = dict.fromkeys(tag for n in votes for tag in panel.votes[n].check.tags[:1])
        rows = np.array([first, end]) * len(recording.times) // len(odd) - [0, 1]
        span = "/".join(format_times(recording.times[rows], recording.zoned, zone))
        doubts.append(
            f"Unlike the rest{f' in {some_of(list(tags), 3)}' if tags else ''}, which widens their "
            f'limits. If it was a fault, train with --exclude "{span}".'
        )
    return doubts
