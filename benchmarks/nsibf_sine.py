"""The sine experiment of the NSIBF paper, over five seeds.

python benchmarks/nsibf_sine.py [--plot docs/nsibf-sine.png]
"""

import argparse
import logging
import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import plantwatch
from plantwatch.detectors.nsibf.identification import identify
from plantwatch.detectors.nsibf.settings import NsibfSettings, Score

ROWS = 10_000
PAPER = {
    "stack": 31,
    "history": 62,
    "state": 2,
    "lstm_units": 4,
    "dense_units": 8,
    "dense_layers": 2,
    "epochs": 50,
}
SCORES = get_args(Score)


def sine(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of x and u to train on and to test on, and the test's labels."""
    random, t = np.random.default_rng(seed), np.arange(1, ROWS + 1)
    u = np.where(t // 30 % 2, 3.0, 6.0)
    labels = (t % 1000 > 100) & (t % 1000 < 200)
    normal, test = (
        2 * (np.sin(t / u) + random.normal(0, spread, ROWS)) + random.normal(0, 0.2, ROWS)
        for spread in (0.1, np.where(labels, 0.6, 0.1))
    )
    return np.column_stack([normal, u]), np.column_stack([test, u]), labels


def per_window(seed: int) -> pd.DataFrame:
    """Each score of the same networks on the same windows. One abnormal row labels its window."""
    normal, test, labels = sine(seed)
    training = plantwatch.Training(["x", "u"], normal, np.array([0]), 1.0)
    system = identify(NsibfSettings(**PAPER, seed=seed), training).system
    runs = {score: system.run(test, system.cold_state(), score) for score in SCORES}
    frame = pd.DataFrame({score: pd.Series(run.distance, run.rows) for score, run in runs.items()})
    return frame.assign(label=labels[frame.index.to_numpy()[:, None] - np.arange(31)].any(axis=1))


def per_sample(seed: int, folder: Path) -> float:
    """The plant score's AUC through `init`, `train` and `score`, with every default."""
    normal, test, labels = sine(seed)
    times = pd.date_range("2024-01-01", periods=ROWS, freq="s", name="timestamp")
    for name, values in (("normal", normal), ("test", test)):
        pd.DataFrame(values, times, ["x", "u"]).to_csv(folder / f"{name}.csv")
    config = plantwatch.init([folder / "normal.csv"], folder / f"plant-{seed}.toml")
    plantwatch.train(config, [folder / "normal.csv"], detector="nsibf")
    plantwatch.score(config, folder / "test.csv", folder / "scores.csv", detector="nsibf")
    return roc_auc_score(labels, pd.read_csv(folder / "scores.csv").score.fillna(0))


def plot(frame: pd.DataFrame, path: Path, rows: int = 4_000) -> None:
    from matplotlib.figure import Figure

    _, test, labels = sine(0)
    figure = Figure((9, 6), layout="constrained")
    axes = figure.subplots(4, sharex=True)
    axes[0].plot(test[:rows, 0], linewidth=0.4)
    axes[0].set(ylabel="x", title="Synthetic sine, seed 0. Shaded: more process noise")
    for axis, score in zip(axes[1:], SCORES, strict=True):
        axis.plot(frame.loc[:rows, score], drawstyle="steps-pre", linewidth=1)
        axis.set(ylabel=f"{score}\nAUC {roc_auc_score(frame.label, frame[score]):.3f}")
    for axis in axes:
        shade = {"color": "tab:red", "alpha": 0.2, "lw": 0, "transform": axis.get_xaxis_transform()}
        axis.fill_between(range(rows), 0, 1, labels[:rows], **shade)
    axes[-1].set(xlabel="step", xlim=(0, rows))
    figure.savefig(path, dpi=90, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to draw the first seed's scores")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    logging.getLogger("plantwatch").setLevel(logging.ERROR)
    print("ROC AUC:", *(f"{score} per window," for score in SCORES), "defaults per sample")
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(arguments.seeds):
            frame = per_window(seed)
            if arguments.plot and not seed:
                plot(frame, arguments.plot)
            aucs = [roc_auc_score(frame.label, frame[score]) for score in SCORES]
            table.append([*aucs, per_sample(seed, Path(folder))])
            print(f"seed {seed}", *(f"{auc:.3f}" for auc in table[-1]), flush=True)
    print("mean  ", *(f"{auc:.3f}" for auc in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
