"""The example package, really installed, and the tutorial that builds it."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from plantwatch.detectors.conformance import sample_plant

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "plantwatch-jitter"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python where the example's wheel is installed, leaving this environment as it is."""
    folder = tmp_path_factory.mktemp("example")
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}

    def python(*arguments, code=0):
        command = [sys.executable, "-m", *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    python("build", "--wheel", "--no-isolation", "--outdir", folder, EXAMPLE)
    # A pure-Python wheel is installed by unpacking it, which needs no pip in this environment.
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return python


def test_its_own_test_passes_the_conformance_kit(python):
    assert "1 passed" in python("pytest", "-c", os.devnull, "-p", "no:cacheprovider", EXAMPLE)


def test_it_is_found_by_type_and_raises_the_alarm(python, tmp_path):
    training, _ = sample_plant()
    times = pd.date_range("2024-01-01", periods=len(training.values), freq="s", name="time")
    frame = pd.DataFrame(training.values, times, training.tags)[["valve", "outflow"]]
    frame.to_csv(tmp_path / "normal.csv")
    frame.iloc[1_500:1_600:2, 1] += 1
    frame.to_csv(tmp_path / "loose.csv")
    config = tmp_path / "plant.toml"
    config.write_text('[plant]\nperiod = "1s"\n[[detectors]]\ntype = "jitter"\nsteps = 5\n')
    python("plantwatch", "train", config, tmp_path / "normal.csv")
    python("plantwatch", "score", config, tmp_path / "loose.csv", "-o", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores.alarm[:1_500].sum() == 0
    assert set(scores.suspects[1_505:1_600]) == {"outflow"}


def test_the_tutorial_shows_the_example_as_it_is():
    page = (ROOT / "docs" / "plugins.md").read_text()
    shown = dict(re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    files = [*EXAMPLE.glob("*.toml"), *EXAMPLE.glob("[pt]*/*.py")]
    assert shown == {path.relative_to(EXAMPLE).as_posix(): path.read_text() for path in files}
