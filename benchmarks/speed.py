"""Every speed target, each beside its peer in one run.

python benchmarks/speed.py DATA [--only WORD] [--rows N]

DATA is the folder of public recordings. The large plants are synthetic.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
import speed_live
from river.anomaly import HalfSpaceTrees
from scipy.signal import lfilter

import plantwatch
from plantwatch.history.recording import Recording
from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.synthetic import EPOCH, write_recording

PLANTWATCH = [sys.executable, "-m", "plantwatch"]


def seconds(work, repeats=5):
    """The best of a few runs, after one that loads and compiles."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def process(*command):
    """A whole process's wall time in seconds, and its peak memory in GB."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        log.seek(0)
        assert status == 0, log.read().decode()
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def boilers(rows, seed):
    """Three synthetic boilers side by side, cut to 86 tags."""
    runs = [simulate_boiler(rows, seed=seed + n).recording for n in range(3)]
    tags = [f"U{n}_{tag}" for n, run in enumerate(runs) for tag in run.tags][:86]
    return Recording(
        tags, runs[0].times, np.hstack([run.values for run in runs])[:, :86], runs[0].starts
    )


def many_units(tags, rows):
    """Units of five tags: a command, a lagging valve, two flows and a level that balances them."""
    random, units = np.random.default_rng(0), tags // 5
    command, outflow = 50 + lfilter(
        [1], [1, -0.97], random.standard_normal((2, rows, units)), axis=1
    )
    valve = 50 + lfilter([0.3], [1, -0.7], command - 50, axis=0)
    level = 50 + lfilter([0.05], [1, -0.99], valve - outflow, axis=0)
    values = np.hstack([command, valve, 2 * valve, outflow, level])
    values = (values + 0.05 * random.standard_normal(values.shape)).round(3)
    names = [f"T{n}" for n in range(5 * units)]
    return Recording(names, EPOCH + np.arange(rows) * 10**9, values, np.zeros(1, np.int64))


def prepared(folder, name, recording):
    history, config = folder / f"{name}.csv", folder / f"{name}.toml"
    write_recording(history, recording)
    plantwatch.init([history], config)
    return config, history


def tree_seconds(recording):
    """One HalfSpaceTrees step, scoring and learning, on values scaled beforehand."""
    values = recording.values[:2000]
    scaled = (values - values.min(axis=0)) / np.maximum(np.ptp(values, axis=0), 1e-9)
    rows = [dict(zip(recording.tags, row, strict=True)) for row in scaled.tolist()]
    trees = HalfSpaceTrees(seed=0)

    def run():
        for row in rows:
            trees.score_one(row)
            trees.learn_one(row)

    return seconds(run, 2) / len(rows)


def recording_rows(folder, data, rows):
    source = data / "hai" / "20.07-train1-every-100s.csv"
    config = plantwatch.init([source], folder / "hai.toml")
    engine = plantwatch.Engine(plantwatch.train(config, source))
    recording = plantwatch.read_history(config, [source])
    (block,) = recording.blocks()
    ours = len(block) / seconds(lambda: deque(engine.step(block), 0), 20)
    peer = 1 / tree_seconds(recording)
    path = "Default detectors on a recording, 59 tags"
    yield (
        path,
        f"{ours:,.0f} rows/s",
        f"{peer:,.0f}",
        f"≥ 20x: {ours / peer:.1f}x",
        ours >= 20 * peer,
    )


def step_rows(folder, data, rows):
    recording = boilers(40_000, 0)
    engine = plantwatch.Engine(plantwatch.train(*prepared(folder, "step", recording)))
    steps = [
        plantwatch.Block(recording.times[n : n + 1], recording.values[n : n + 1])
        for n in range(2000)
    ]
    ours = seconds(lambda: [deque(engine.step(step), 0) for step in steps]) / len(steps)
    peer = tree_seconds(recording)
    ratio = f"≤ 2x: {ours / peer:.1f}x"
    yield (
        "One live step, 86 tags",
        f"{ours * 1e6:.0f} µs",
        f"{peer * 1e6:.0f} µs",
        ratio,
        ours <= 2 * peer,
    )


def file_rows(folder, data, rows):
    times = {}
    for count in (rows // 100, rows // 10, rows):  # the first only fills numba's cache
        config, history = prepared(folder, f"file{count}", boilers(count, 10))
        train, memory = process(*PLANTWATCH, "train", config, history)
        write_recording(history, boilers(count, 20))
        score, _ = process(*PLANTWATCH, "score", config, history, "-o", folder / "scores.csv")
        times[count] = train, score
    read, _ = process(
        sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", history
    )
    peer = f"{read:.1f} s"
    yield (
        f"`score`, {rows:,} rows of 86 tags",
        f"{score:.1f} s",
        peer,
        f"≤ 3x: {score / read:.1f}x",
        score <= 3 * read,
    )
    target, met = f"≤ 10x, 4 GB: {train / read:.1f}x", train <= 10 * read and memory < 4
    yield f"`train`, {rows:,} rows of 86 tags", f"{train:.1f} s, {memory:.1f} GB", peer, target, met
    growth = np.divide(times[rows], times[rows // 10])
    yield (
        "Ten times the rows",
        "`train` {:.1f}x, `score` {:.1f}x".format(*growth),
        "",
        "≤ 11x",
        growth.max() <= 11,
    )


def wide_rows(folder, data, rows):
    took, memory = process(*PLANTWATCH, "train", *prepared(folder, "wide", many_units(5000, 5000)))
    yield (
        "`train`, 5,000 rows of 5,000 tags",
        f"{took:.0f} s, {memory:.1f} GB",
        "",
        "minutes",
        took < 600,
    )


def start_rows(folder, data, rows):
    config, history = prepared(folder, "start", boilers(5000, 0))
    plantwatch.train(config, history)
    peer = seconds(lambda: process(sys.executable, "-c", "import pandas"))
    for words in (["--help"], ["check", config]):
        ours = seconds(lambda words=words: process(*PLANTWATCH, *words))
        ratio = f"≤ 1.5x: {ours / peer:.1f}x"
        yield f"`{words[0]}`", f"{ours:.2f} s", f"{peer:.2f} s", ratio, ours <= 1.5 * peer


def live_rows(folder, data, rows):
    return speed_live.rows()


def main():
    parts = (recording_rows, step_rows, file_rows, wide_rows, start_rows, live_rows)
    names = {part.__name__.removesuffix("_rows"): part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=names, action="append")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print("| Path | plantwatch | Peer | Target | Met |\n|---|---|---|---|---|")
    for name in arguments.only or names:
        with tempfile.TemporaryDirectory() as folder:
            for *cells, met in names[name](Path(folder), arguments.data, arguments.rows):
                print("| " + " | ".join([*cells, "yes" if met else "no"]) + " |", flush=True)


if __name__ == "__main__":
    main()
