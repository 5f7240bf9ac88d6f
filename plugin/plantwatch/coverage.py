"""Which checks guard each tag, and how small an offset they would catch."""

import math

from plantwatch.model import Coverage, Model
from plantwatch.panel import Panel


def coverage_of(model: Model, panel: Panel) -> list[Coverage]:
    guards: dict[str, dict[str, None]] = {tag: {} for tag in model.tags}
    related: set[str] = set()
    best: dict[str, tuple[float, str]] = {}
    for name in panel.voters:
        detector = panel.detectors[name]
        watched = [list(check.tags) for check in detector.checks]
        for column, tag, offset in detector.detectable_offsets():
            watched[column].append(tag)
            found = float(offset * panel.levels[name][column])
            if found < best.get(tag, (math.inf,))[0]:
                best[tag] = found, f"{name}/{detector.checks[column].name}"
        for check, tags in zip(detector.checks, watched, strict=True):
            related.update(tags if len(set(tags)) > 1 else ())
            for tag in tags:
                guards[tag][f"{name}/{check.name}"] = None
    return [
        Coverage(tag, tuple(checks), tag in related, *best.get(tag, (None, "")))
        for tag, checks in guards.items()
    ]
