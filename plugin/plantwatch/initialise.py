"""Writing a first config from a history export."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plantwatch.config import Config, StrPath, load_config
from plantwatch.durations import SECOND, exact_duration
from plantwatch.history.reading import _frame


def init(history: Sequence[StrPath], output: StrPath) -> Config:
    """Write a config that is ready to train on these files."""
    frame = _frame(history[0])[0]
    period = exact_duration(float(np.median(np.diff(frame.index.asi8))) / SECOND)
    tags = "".join(f"{json.dumps(tag)} = {{}}\n" for tag in frame)
    Path(output).write_text(f'[plant]\nperiod = "{period}"\n\n[tags]\n{tags}')
    return load_config(output)
