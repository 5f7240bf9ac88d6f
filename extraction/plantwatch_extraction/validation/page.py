"""The page of verdicts: each fit, its coefficients by fold, and the passage that it rests on."""

import math
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np

from plantwatch.arrays import Floats
from plantwatch.invariants.regression import predict, samples
from plantwatch.invariants.verdict import Verdict
from plantwatch.report.page import write_page
from plantwatch.report.plots import POINTS, Line, Plot
from plantwatch_extraction.validation.judging import Validation

STATUSES = ("accepted", "repaired", "rejected", "undecided", "skipped")
_MOST_PLOTTED = 1000
_ROWS = 20_000


def write_validation_page(validation: Validation, path: Path) -> None:
    judgements = sorted(validation.judgements, key=lambda one: STATUSES.index(one.status))
    fitted = [one.final for one in judgements if one.final.coefficients][:_MOST_PLOTTED]
    counts = Counter(one.status for one in judgements)
    write_page(
        path,
        (files(__package__) / "page.html").read_text(encoding="utf-8"),
        config=validation.config,
        seconds=len(validation.recording.times) * validation.config.plant.period,
        counts={status: counts[status] for status in STATUSES},
        judgements=judgements,
        plots=dict(
            zip((v.invariant.name for v in fitted), _plots(validation, fitted), strict=True)
        ),
    )


def _plots(validation: Validation, verdicts: list[Verdict]) -> Iterator[Plot]:
    """Rows are averaged, or a rate's noise would hide its fit."""
    config, recording = validation.config, validation.recording
    rows = len(recording.times)
    count = min(len(validation.training.values), _ROWS)
    firsts = np.arange(0, count, math.ceil(count / POINTS))
    steps = firsts * rows // count
    # Files that overlap, or lie far apart, are shown end to end.
    continuous = len(recording.starts) == 1
    zone = (recording.zoned and config.plant.timezone) or "UTC"
    equations = [verdict.invariant.parsed for verdict in verdicts]
    drawn = samples(equations, validation.training, count)
    for verdict, equation, sample in zip(verdicts, equations, drawn, strict=True):
        beta = np.nan_to_num([coefficient.value for coefficient in verdict.coefficients])
        expected = predict(beta, sample[1:])
        observed = np.where(np.isnan(expected), np.nan, sample[0])
        yield Plot(
            str(equation.target) + ", averaged" * (len(firsts) < rows),
            recording.times[steps] if continuous else steps,
            [
                Line("expected", _means(expected, firsts), "expected"),
                Line("observed", _means(observed, firsts)),
            ],
            unit=config.tag(equation.target.name).unit,
            zone=zone if continuous else None,
        )


def _means(values: Floats, firsts: np.ndarray) -> Floats:
    known = np.add.reduceat(~np.isnan(values), firsts, dtype=np.int64)
    sums = np.add.reduceat(np.nan_to_num(values), firsts)
    return np.where(known > 0, sums / np.maximum(known, 1), np.nan)
