"""Updates from any source as one flat array, which can be merged, held back and saved."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plantwatch.live.source import Updates

NEVER = -(1 << 62)
"""The time of what has not happened, far enough from the end of int64 to do sums with."""
LATEST = 8 * 10**18
"""In the year 2223. Later times are taken as this one."""
RETAINED, ON_CHANGE, COMPLETE, BELIEVED = 1, 2, 4, 8

SAMPLE = np.dtype(
    [("time", "i8"), ("value", "f8"), ("column", "i4"), ("source", "i2"), ("flags", "i2")]
)
Samples = NDArray[np.void]


def flatten(batch: Sequence[Updates], source: int, tags: int) -> Samples:
    """`alive` and `complete` become samples of the source's own column, after the tags'."""
    if not batch:
        return np.empty(0, SAMPLE)
    samples = np.empty(sum(len(updates.times) for updates in batch), SAMPLE)
    samples["time"] = np.concatenate([updates.times for updates in batch])
    samples["value"] = np.concatenate([updates.values for updates in batch])
    samples["column"] = columns = np.concatenate([updates.columns for updates in batch])
    if len(columns) and not 0 <= columns.min() <= columns.max() < tags:
        raise ValueError("an update names a column that is not one of the tags")
    samples["source"] = source
    sizes = [len(updates.times) for updates in batch]
    flags = [updates.retained * RETAINED | updates.on_change * ON_CHANGE for updates in batch]
    samples["flags"] = np.repeat(flags, sizes)
    end, places, marks = 0, [], []
    for updates, size in zip(batch, sizes, strict=True):
        end += size
        for time, flag in ((updates.alive, 0), (updates.complete, COMPLETE)):
            if time is not None:
                places.append(end)
                marks.append((time, 0.0, tags + source, source, flag))
    if marks:
        samples = np.insert(samples, places, np.array(marks, SAMPLE))
    samples["time"] = samples["time"].clip(NEVER + 2, LATEST)
    return samples
