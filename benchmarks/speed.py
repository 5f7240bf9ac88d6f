"""Every speed target, each beside its peer in one run.

python benchmarks/speed.py DATA [--only WORD] [--rows N]

DATA is the folder of public recordings. The large plants are synthetic.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np
import speed_live
from river.anomaly import HalfSpaceTrees
from river.preprocessing import MinMaxScaler
from scipy.signal import lfilter

import plantwatch
from plantwatch.history.recording import Recording
from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.synthetic import EPOCH, write_recording

PLANTWATCH = [sys.executable, "-m", "plantwatch"]
# From a small parent, since a child's peak memory starts at its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""
READ_CSV = "import pandas, sys; pandas.read_csv(sys.argv[1])"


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
    words = [sys.executable, "-c", MEASURE, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return tuple(map(float, done.stdout.split()))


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
    """One HalfSpaceTrees step, scoring and learning. It needs values from 0 to 1, so it is timed
    behind river's scaler, as a stream would need, and on values that were scaled beforehand."""
    values = recording.values[:2000]
    scaled = (values - values.min(axis=0)) / np.maximum(np.ptp(values, axis=0), 1e-9)
    for name, trees, table in (
        ("with its scaler", MinMaxScaler() | HalfSpaceTrees(seed=0), values),
        ("scaled beforehand", HalfSpaceTrees(seed=0), scaled),
    ):
        rows = [dict(zip(recording.tags, row, strict=True)) for row in table.tolist()]

        def run(trees=trees, rows=rows):
            for row in rows:
                trees.score_one(row)
                trees.learn_one(row)

        yield name, seconds(run, 2) / len(rows)


def recording_rows(folder, data, rows):
    source = data / "hai" / "20.07-train1-every-100s.csv"
    config = plantwatch.init([source], folder / "hai.toml")
    engine = plantwatch.Engine(plantwatch.train(config, source))
    recording = plantwatch.read_history(config, [source])
    (block,) = recording.blocks()
    ours = seconds(lambda: deque(engine.step(block), 0), 20) / len(block)
    for name, peer in tree_seconds(recording):
        path, rates = (
            "Default detectors on a recording, 59 tags",
            (f"{1 / ours:,.0f} rows/s", f"{1 / peer:,.0f}, {name}"),
        )
        yield path, *rates, f"≥ 20x: {peer / ours:.1f}x", peer >= 20 * ours


def step_rows(folder, data, rows):
    run, trained = boilers(100_000, 0), 88_000
    history = Recording(run.tags, run.times[:trained], run.values[:trained], run.starts)
    model = plantwatch.train(*prepared(folder, "step", history))
    peers = dict(tree_seconds(run))
    for path, offset in (("One live step, 86 tags", 0), ("The same, with an alarm open", 500)):
        engine, values = plantwatch.Engine(model), run.values.copy()
        values[trained + 100 :, run.tags.index("U0_P1_FT03Z")] += offset
        steps = iter(
            [plantwatch.Block(run.times[[n]], values[[n]]) for n in range(trained, len(values))]
        )

        def work(engine=engine, steps=steps):
            for step in islice(steps, 2000):
                deque(engine.step(step), 0)

        ours = seconds(work) / 2000
        for name, peer in peers.items():
            times = f"{ours * 1e6:.0f} µs", f"{peer * 1e6:.0f} µs, {name}"
            yield path, *times, f"≤ 2x: {ours / peer:.1f}x", ours <= 2 * peer


def file_rows(folder, data, rows):
    def median(*command):
        return np.median([process(*command) for _ in range(3)], axis=0)

    def compared(command, what, limit, *arguments):
        took, memory = median(*PLANTWATCH, command, config, history, *arguments)
        read, _ = median(sys.executable, "-c", READ_CSV, history)
        ours, target = f"{took:.1f} s, {memory:.1f} GB", f"≤ {limit}x: {took / read:.1f}x"
        met = took <= limit * read and memory < 4
        return took, (f"`{command}`, {what}", ours, f"{read:.1f} s", target, met)

    times, output = {}, ("-o", folder / "scores.csv")
    for size in (rows // 10, rows):
        config, history = prepared(folder, f"file{size}", boilers(size, 10))
        trained = compared("train", f"{size:,} rows of 86 tags", 10)
        write_recording(history, later := boilers(size, 20))
        scored = compared("score", "as many other rows", 3, *output)
        times[size] = trained[0], scored[0]
    yield from (trained[1], scored[1])
    later.values[np.random.default_rng(0).random(later.values.shape) < 0.01] = np.nan
    write_recording(history, later)
    yield compared("score", "the same with 1% of values missing", 3, *output)[1]
    growth = np.divide(times[rows], times[rows // 10])
    ours = "`train` {:.1f}x, `score` {:.1f}x".format(*growth)
    yield "Ten times the rows", ours, "", "≤ 11x", growth.max() <= 11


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
    peer = min(process(sys.executable, "-c", "import pandas")[0] for _ in range(6))
    for words in (["--help"], ["check", config]):
        ours = min(process(*PLANTWATCH, *words)[0] for _ in range(6))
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
