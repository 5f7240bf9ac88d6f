"""A small synthetic plant of two unrelated halves, and shortcuts to train on it and score it."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from plantwatch.config import load_config
from plantwatch.detectors.training import Training
from plantwatch.durations import SECOND
from plantwatch.history.recording import Recording
from plantwatch.scoring import score_recording

PERIOD = 60
START = 1_704_067_200 * SECOND  # 2024-01-01


def smooth(random, rows, memory):
    """Noise of unit variance that keeps `memory` of itself from step to step."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.standard_normal(rows))


def recording(columns, period=PERIOD):
    values = np.column_stack(list(columns.values())).astype(float)
    times = START + np.arange(len(values)) * period * SECOND
    return Recording(list(columns), times, values, np.zeros(1, np.int64))


def training(columns):
    return Training(list(columns), recording(columns).values, np.zeros(1, np.int64), PERIOD)


def plant(rows, seed=0, pump_starts_at=40.0, heat=0.0):
    """A tank with a pump that switches on its level, and an unrelated heater."""
    random = np.random.default_rng(seed)
    valve = 50 + 8 * smooth(random, rows, 0.9)
    pump, level = np.zeros(rows), np.full(rows, 50.0)
    for t in range(1, rows):
        pump[t] = level[t - 1] < (60 if pump[t - 1] else pump_starts_at)
        level[t] = level[t - 1] + 2 * pump[t] - valve[t] / 50
    power = 100 + heat + 10 * smooth(random, rows, 0.8)
    noise = random.standard_normal((6, rows))
    return recording(
        {
            "pump": pump,
            "inflow": pump * (2 + 0.01 * noise[0]),
            "valve": valve,
            "outflow": valve / 50 + 0.01 * noise[1],
            "level": level + 0.02 * noise[2],
            "power": power,
            "current": power / 4 + 0.1 * noise[3],
            "temperature": 20 + power / 2 + 0.2 * noise[4],
            "spare": np.zeros(rows),
        }
    )


def changed(source, tag, rows, change):
    values = source.values.copy()
    column = source.tags.index(tag)
    values[rows, column] = change(values[rows, column])
    return replace(source, values=values)


def config(folder, extra="", period=PERIOD):
    path = folder / "plant.toml"
    path.write_text(f"[plant]\nperiod = {period}\n{extra}")
    return load_config(path)


def write_csv(path, source):
    stamps = np.datetime_as_string(source.times.view("M8[ns]"), "s")
    rows = (
        ",".join([stamp, *map(repr, row)])
        for stamp, row in zip(stamps, source.values.tolist(), strict=True)
    )
    path.write_text("\n".join([",".join(["time", *source.tags]), *rows]) + "\n")
    return path


def watch(model, source):
    """Whether each step is in alarm, and each alarm as it ended."""
    results = list(score_recording(model, source))
    alarms = {alarm.start: alarm for one in results for alarm in one.alarms}
    return np.concatenate([one.alarm for one in results]), list(alarms.values())
