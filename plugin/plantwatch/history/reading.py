"""History files as recordings on the plant's grid."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plantwatch.config import Config, StrPath
from plantwatch.errors import PlantwatchError
from plantwatch.history.recording import Recording

log = logging.getLogger(__name__)


def _frame(source: StrPath) -> tuple[Any, Any]:
    import pandas as pd

    try:
        with Path(source).open() as file:
            separator = ";" if ";" in file.readline() else ","
    except OSError as error:
        raise PlantwatchError(f"{source}: {error.strerror}") from None
    frame = pd.read_csv(source, sep=separator, skipinitialspace=True, index_col=0)
    form = "%d/%m/%y %H" if "/" in frame.index[0] else "ISO8601"
    frame.index = pd.to_datetime(frame.index, format=form).as_unit("ns")
    labels = [c for c in frame if c.lower().startswith(("att", "anomaly", "changepoint"))]
    return frame.drop(columns=labels), frame[labels[0]] if labels else None


def read_history(
    config: Config, sources: Sequence[StrPath], tags: Sequence[str] | None = None
) -> Recording:
    """Whole files, end to end."""
    period = config.plant.period_ns
    frames = [_frame(source) for source in sources]
    if tags is None:
        tags = [t for t in config.tags or frames[0][0] if not config.tag(t).ignore]
    times, values, labels, starts = [], [], [], []
    for source, (frame, label) in zip(sources, frames, strict=True):
        if missing := [tag for tag in tags if tag not in frame]:
            log.warning("%s lacks %s", source, ", ".join(missing))
        stamps = frame.index.asi8
        table = frame.reindex(columns=tags).to_numpy(float)
        for part in np.split(stamps, np.flatnonzero(np.diff(stamps) > 5 * period) + 1):
            grid = np.arange(-(-part[0] // period), -(-part[-1] // period) + 1) * period
            rows = np.searchsorted(stamps, grid, "right") - 1
            starts.append(sum(map(len, times)))
            times.append(grid)
            values.append(table[rows])
            if label is not None:
                labels.append(label.to_numpy()[rows] > 0)
    marks = np.concatenate(labels) if len(labels) == len(times) else None
    return Recording(
        list(tags),
        np.concatenate(times),
        np.ascontiguousarray(np.concatenate(values)),
        np.array(starts),
        frames[0][0].index.tz is not None,
        len(sources),
        marks,
    )


def stream_history(config: Config, source: StrPath, tags: Sequence[str]) -> Iterator[Recording]:
    """Successive pieces of one file."""
    yield read_history(config, [source], tags)
