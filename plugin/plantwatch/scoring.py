"""`score`: the live scoring path, run over a recording."""

import csv
import io
import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.csv

from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.config import Config, StrPath, load_config
from plantwatch.engine import Engine
from plantwatch.files import refuse_to_overwrite, replacing
from plantwatch.history.reading import stream_history
from plantwatch.history.recording import Recording
from plantwatch.history.table import Column, from_numpy
from plantwatch.history.times import time_column
from plantwatch.model import Model
from plantwatch.progress import progress
from plantwatch.results import Alarm, Results
from plantwatch.store import load_model

if TYPE_CHECKING:
    from plantwatch.backfill import Backfilled

_DECIMALS = 6
log = logging.getLogger(__name__)


def score_recording(
    model: Model, recording: Recording, detector: str | None = None
) -> Iterator[Results]:
    """Every check's scores for a recording in memory, block by block."""
    engine = Engine(model, detector)
    for block in recording.blocks():
        yield from engine.step(block)


@dataclass(frozen=True)
class Summary:
    """What `score` found."""

    model: Model
    steps: int
    blind: int
    """Steps that could not be scored."""
    alarmed: int
    """Steps in alarm."""
    alarms: list[Alarm]
    zoned: bool
    backfilled: "Backfilled | None" = None


def score(
    config: Config | StrPath,
    history: StrPath,
    output: StrPath | None = None,
    *,
    detector: str | None = None,
    backfill: bool = False,
) -> Summary:
    """Score a history with the newest model, and write one row for each step to `output`.

    With `backfill`, the results also go to the config's InfluxDB, at steps that have none yet.
    """
    config = load_config(config)
    model = load_model(config, detector=detector)
    if output is not None:
        refuse_to_overwrite(Path(output), config.path, Path(history))
    engine = Engine(model, detector, advisory=backfill)
    database = None
    if backfill:
        from plantwatch.backfill import Backfill

        database = Backfill(config, engine)
    alarms: dict[tuple[int, str], Alarm] = {}
    steps = blind = alarmed = 0
    zoned = False
    with (
        nullcontext() if output is None else replacing(Path(output)) as file,
        progress("Scoring") as advance,
    ):
        if file:
            file.write(b"timestamp,alarm,score,suspects\n")
        for piece in stream_history(config, history, model.tags):
            zoned, verdicts = piece.zoned, []
            for block in piece.blocks():
                for results in engine.step(block):
                    alarms |= {(one.start, one.opening_suspect): one for one in results.alarms}
                    verdicts.append((results.score, results.alarm, results.suspects))
                    if database:
                        database.write(results, zoned)
                    advance(len(results.times))
            scores, flags, suspects = map(np.concatenate, zip(*verdicts, strict=True))
            steps += len(scores)
            blind += int(np.isnan(scores).sum())
            alarmed += int(flags.sum())
            if file:
                zone, period = config.plant.timezone, config.plant.period_ns
                times = time_column(piece.times, zoned, zone, period)
                file.write(_rows(times, scores, flags, suspects, model.tags))
    for fault in engine.health_faults():
        log.warning("%s: %s", history, fault)
    backfilled = database.finish() if database else None
    return Summary(model, steps, blind, alarmed, list(alarms.values()), zoned, backfilled)


def _rows(times: Column, scores: Floats, alarm: Bools, suspects: Ints, tags: list[str]) -> bytes:
    known, text = ~np.isnan(scores), io.BytesIO()
    flags = from_numpy(alarm.view(np.uint8), pa.uint8(), known)
    columns = [
        times,
        flags,
        from_numpy(scores.round(_DECIMALS), pa.float64(), known),
        pa.nulls(len(scores)),
    ]
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, list("tasn")), text, options)
    if not alarm.any():
        return text.getvalue()
    lines, rows = text.getvalue().splitlines(), np.flatnonzero(alarm)
    rankings, ranking_of = np.unique(suspects[rows], axis=0, return_inverse=True)
    names = [_cell(";".join(tags[n] for n in ranking if n >= 0)) for ranking in rankings.tolist()]
    for row, ranking in zip(rows.tolist(), ranking_of.tolist(), strict=True):
        lines[row] += names[ranking]
    return b"\n".join([*lines, b""])


def _cell(text: str) -> bytes:
    """The last cell of a row. A leading apostrophe keeps a spreadsheet from running it."""
    line = io.StringIO()
    safe = "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
    csv.writer(line).writerow(["", safe])
    return line.getvalue()[1:-2].encode()
