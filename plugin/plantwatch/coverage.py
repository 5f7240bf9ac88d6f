"""Which checks guard each tag, and how small an offset they would catch."""

import math

from plantwatch.model import Coverage, Model
from plantwatch.panel import Panel


def coverage_of(model: Model, panel: Panel) -> list[Coverage]:
    guards: dict[str, list[str]] = {tag: [] for tag in model.tags}
    related = set()
    for vote in panel.votes:
        for tag in vote.check.tags:
            guards[tag].append(f"{vote.detector}/{vote.check.name}")
            if len(vote.check.tags) > 1:
                related.add(tag)

    best: dict[str, tuple[float, str]] = {}
    for name in panel.voters:
        detector = panel.detectors[name]
        for column, tag, offset in detector.detectable_offsets():
            found = float(offset * panel.levels[name][column])
            if found < best.get(tag, (math.inf,))[0]:
                best[tag] = found, f"{name}/{detector.checks[column].name}"
    return [
        Coverage(tag, tuple(checks), tag in related, *best.get(tag, (None, "")))
        for tag, checks in guards.items()
    ]
