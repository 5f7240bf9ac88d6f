"""What a synthetic plant gives, and its files."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from plantwatch.arrays import Floats, Ints
from plantwatch.config import TagSettings
from plantwatch.durations import SECOND, rough_duration
from plantwatch.errors import PlantwatchError
from plantwatch.files import replacing
from plantwatch.history.recording import Recording

EPOCH = int(np.datetime64("2024-01-01T00:00:00", "ns").astype(np.int64))
MOST_ROWS = 3_000_000
_ROWS_WRITTEN = 100_000


@dataclass(frozen=True)
class Attack:
    rows: slice
    scenario: str
    tags: tuple[str, ...]
    """The manipulated tag, then any that were concealed."""
    description: str


@dataclass(frozen=True)
class Simulation:
    recording: Recording
    attacks: Sequence[Attack]
    tags: dict[str, TagSettings]
    """Units and descriptions."""
    period: int
    """Seconds between rows."""

    @classmethod
    def of(
        cls,
        tags: dict[str, TagSettings],
        values: Floats,
        attacks: Sequence[Attack],
        start: int,
        period: int,
    ) -> "Simulation":
        labels = np.zeros(len(values), bool)
        for attack in attacks:
            labels[attack.rows] = True
        times = start + np.arange(len(values)) * period * SECOND
        recording = Recording(list(tags), times, values, np.zeros(1, np.int64), True, 1, labels)
        return cls(recording, attacks, tags, period)


def tag_table(*rows: tuple[str, str, str]) -> dict[str, TagSettings]:
    """Tags from their names, units and descriptions."""
    return {name: TagSettings(unit=unit, description=text) for name, unit, text in rows}


def count_rows(seconds: float, period: int) -> int:
    if not 1 <= seconds / period <= MOST_ROWS:
        longest = rough_duration(MOST_ROWS * period)
        raise PlantwatchError(f"this plant can be simulated for between {period} s and {longest}")
    return round(seconds / period)


def write_recording(path: Path, recording: Recording) -> None:
    """A CSV of `timestamp`, the tags and the label column `attack`."""
    labels = np.zeros(len(recording.times)) if recording.labels is None else recording.labels
    names = ["timestamp", *recording.tags, "attack"]
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with replacing(path) as file:
        file.write(_lines([names]))
        for row in range(0, len(recording.times), _ROWS_WRITTEN):
            rows = slice(row, row + _ROWS_WRITTEN)
            columns = [_iso(recording.times[rows]), *recording.values[rows].T]
            table = pa.table([*columns, labels[rows].astype(np.int8)], names)
            pyarrow.csv.write_csv(table, file, options)


def write_attacks(path: Path, simulation: Simulation) -> None:
    """A CSV with each attack's first and last row, scenario and tags."""
    lines: list[Sequence[object]] = [("attack", "start", "end", "scenario", "tags", "description")]
    for number, attack in enumerate(simulation.attacks, 1):
        span = _iso(simulation.recording.times[attack.rows][[0, -1]])
        lines.append((number, *span, attack.scenario, ";".join(attack.tags), attack.description))
    with replacing(path) as file:
        file.write(_lines(lines))


def _iso(times: Ints) -> list[str]:
    texts: list[str] = np.datetime_as_string(times.astype("M8[ns]"), "s", "UTC").tolist()
    return texts


def _lines(rows: Sequence[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
