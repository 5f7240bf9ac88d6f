import os
import shutil
import site
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pandas as pd
import pytest

from plantwatch_simulators.demo.run import demo
from servers import free_port, program

ROOT = Path(__file__).parents[2]


@pytest.fixture
def hour(data):
    return data / "hai" / "20.07-train1-first-hour.csv"


def test_the_boilers_attack_is_caught_live_as_in_the_report(tmp_path, influxdb):
    sink = {"url": influxdb.url, "database": "plant"}
    result = demo(tmp_path / "demo.html", influxdb=sink)
    assert result.outcome[0].startswith("Caught")
    assert "P1_LIT01" in result.outcome[0]
    spans = [
        [(a.start, a.last) for a in found] for found in (result.alarms, result.findings.alarms)
    ]
    assert spans[0] == spans[1]
    assert "Synthetic boiler" in (tmp_path / "demo.html").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["demo.html"]

    points = influxdb.query("SELECT * FROM plantwatch_plant WHERE plant = 'plantwatch-demo'")
    assert [bool(point["alarm"]) for point in points] == result.findings.alarm.tolist()
    assert abs(time.time() - points[-1]["time"] / 1e9) < 600


def test_a_users_recording_is_tampered_with_and_caught(run, hour, tmp_path):
    output = run("demo", "--recording", hour, "-o", tmp_path / "demo.html").output
    assert "Attack: offset" in output
    assert "Caught" in output
    assert "2019-09-11" in (tmp_path / "demo.html").read_text()


def test_mistakes_are_refused_before_training(run, hour, tmp_path):
    short = tmp_path / "short.csv"
    pd.read_csv(hour, sep=";", nrows=20).to_csv(short, index=False)
    for options, code, cause in [
        (("--recording", tmp_path / "none.csv"), 1, "none.csv"),
        (("--recording", short), 1, "has 20 rows"),
        (("--recording", short, "-o", short), 1, "is an input"),
        (("--recording", hour, "--tamper", "P1_LIT1:freeze@1min"), 1, "did you mean 'P1_LIT01'"),
        (("--bucket", "b"), 2, "--influxdb URL"),
        (("--influxdb", "127.0.0.1"), 1, "should be an address"),
        (("--influxdb", f"http://127.0.0.1:{free_port()}"), 1, "127.0.0.1"),
    ]:
        output = run("demo", *options, code=code).output
        assert cause in output
        assert "Training" not in output


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def borrow_compiled_loops(library):
    """Numba accepts the checkout's cache for a source file with the same size and time."""
    for package in ROOT.glob("*/plantwatch*/"):
        for cache in package.glob("**/__pycache__/*.nb[ic]"):
            source = cache.parents[1] / f"{cache.name.partition('.')[0]}.py"
            copy = library / source.relative_to(package.parent)
            if source.exists() and copy.exists() and copy.read_bytes() == source.read_bytes():
                shutil.copystat(source, copy)
                (copy.parent / "__pycache__").mkdir(exist_ok=True)
                shutil.copy(cache, copy.parent / "__pycache__")


@pytest.mark.timeout(900)  # with no cache to borrow, everything is compiled
def test_it_runs_installed_from_a_wheel_or_a_git_url(tmp_path):
    git, clone = program("git"), tmp_path / "clone"
    for name in call(git, "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "copy"]):
        call(git, *words, cwd=clone)
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=clone)

    # The new environment borrows this one's libraries. A plain path does not run their .pth
    # files, so the checkout itself stays out of sight.
    venv = tmp_path / "venv"
    call(sys.executable, "-m", "venv", venv)
    paths = sysconfig.get_paths("venv", vars={"base": str(venv), "platbase": str(venv)})
    scripts, library = Path(paths["scripts"]), Path(paths["purelib"])
    (library / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    installed = []
    for source in (f"git+{clone.as_uri()}", next(tmp_path.glob("*.whl"))):
        call(scripts / "python", "-m", "pip", "install", *offline, "--force-reinstall", source)
        files = [p for p in library.glob("plantwatch*/**/*.*") if "dist-info" not in str(p)]
        installed.append({path: path.read_bytes() for path in files if path.is_file()})
    assert installed[0] == installed[1]  # so one run speaks for both
    borrow_compiled_loops(library)

    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    where = "import plantwatch_simulators as s; print(s.__file__)"
    assert str(venv) in call(scripts / "python", "-c", where, cwd=tmp_path, env=environment)
    assert "Caught" in call(scripts / "plantwatch", "demo", cwd=tmp_path, env=environment)
    assert "class Plot" in (tmp_path / "plantwatch-demo.html").read_text()
