"""The checkout's `.venv`, which the scripts beside this one set up when they need it."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN, SUFFIX = (VENV / "Scripts", ".exe") if os.name == "nt" else (VENV / "bin", "")
PYTHON = BIN / ("python" + SUFFIX)
CONSTRAINTS = ROOT / "constraints.txt"
EVERYTHING = "[dev,extract,nsibf]"


def _new_enough_python():
    if sys.version_info >= (3, 11):  # noqa: UP036 - the scripts are started by any Python 3
        return sys.executable
    found = (shutil.which(f"python3.{minor}") for minor in range(11, 20))
    return next(filter(None, found), None) or sys.exit("plantwatch needs Python 3.11 or later.")


def _require(command, failure):
    if subprocess.call([str(word) for word in command]):
        sys.exit(failure)


def set_up(extras=""):
    """Install the checkout with these extras, unless that was done since its needs last changed."""
    needs = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + extras.encode()
    stamp = VENV / f"installed-{hashlib.sha256(needs).hexdigest()[:12]}"
    if stamp.exists():
        return
    print("Installing plantwatch and its libraries in", VENV, flush=True)
    advice = "Python cannot make an environment. On Debian or Ubuntu, install python3-venv."
    if not PYTHON.exists():
        _require([_new_enough_python(), "-m", "venv", VENV], advice)
    pip = [str(PYTHON), "-m", "pip", "--disable-pip-version-check"]
    if subprocess.run([*pip, "--version"], capture_output=True).returncode:
        _require([PYTHON, "-m", "ensurepip"], advice)
    # For a demo, Python compiles the modules that it imports far sooner than pip would all.
    compiling = "--compile" if extras else "--no-compile"
    install = [
        *pip,
        "install",
        "--quiet",
        compiling,
        "-c",
        CONSTRAINTS,
        "-e",
        f"{ROOT}{extras}",
    ]
    _require(install, "The installation failed: see pip's message above.")
    stamp.touch()


def run(program, *arguments, cwd=None):
    """Run a program of the environment, and give its exit code."""
    path = os.pathsep.join([str(BIN), os.environ.get("PATH", "")])
    try:
        command = [str(BIN / (program + SUFFIX)), *arguments]
        return subprocess.call(command, cwd=cwd, env={**os.environ, "PATH": path})
    except KeyboardInterrupt:
        return 130
