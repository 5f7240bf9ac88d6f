"""The AnomalyLLM paper's experiment: python benchmarks/paper.py HAI_22.04_FOLDER

docs/paper.md describes it.
"""

import hashlib
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import tomli_w
from detection import COLUMNS, Contender, cells, show
from detection_sets import Trial

from plantwatch.errors import PlantwatchError
from plantwatch.evaluation.evaluating import evaluate
from plantwatch.evaluation.metrics import Outcome, measure, runs
from plantwatch.evaluation.verdicts import Z_LIMIT, z_scores
from plantwatch.history.reading import read_history
from plantwatch.progress import track
from plantwatch.store import load_model
from plantwatch.training_run import train

HERE = Path(__file__).resolve().parent
CHECKSUMS = HERE / "hai-22.04.sha256"
INVARIANTS = HERE.parent / "examples" / "hai" / "invariants.toml"
WINDOWS = ("20min", "30min", "45min")
PERIOD = 1.0
# The paper's section 5.3, by test file: attacks found, attacks, false alarms.
REPORTED = {"test1": (3, 7, 1), "test2": (4, 17, 0), "test3": (4, 10, 0), "test4": (13, 24, 1)}


def official() -> dict[str, str]:
    """The SHA-256 of each file of the release."""
    return {name: digest for digest, name in map(str.split, CHECKSUMS.read_text().splitlines())}


def fault(path: Path, digest: str) -> str:
    """Why this is not the official file, or nothing."""
    try:
        with path.open("rb") as file:
            if file.read(23) == b"version https://git-lfs":
                return "a Git LFS pointer, not the recording; run `git lfs pull`"
            file.seek(0)
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return str(error.strerror)
    return "" if found == digest else f"its SHA-256 is {found}, not {digest}"


def as_in_the_paper(trial: Trial, windows: Sequence[str], scratch: Path) -> Path:
    """Train `ssr` on the paper's invariants alone, and give the config."""
    config = scratch / "paper.toml"
    plant = {"period": PERIOD, "mine": False, "invariants": [str(INVARIANTS)]}
    detectors = [{"type": "ssr", "windows": list(windows)}]
    config.write_text(tomli_w.dumps({"plant": plant, "detectors": detectors}), encoding="utf-8")
    model = train(config, trial.train)
    for verdict in model.verdicts:
        click.echo(f"- {verdict.invariant.name} is {verdict.status}: {verdict.reason}")
    for note in model.notes:
        if note.startswith("ssr: "):
            click.echo(f"- {note}")
    return config


def whole_windows(config: Path, test: Path) -> Outcome:
    """Every step of a window with Z > 3 is in alarm, which back-dates it as the paper does."""
    model = load_model(config)
    recording = read_history(config, [test], model.tags)
    z = np.concatenate(list(z_scores(model, lambda: [recording])))
    alarm = np.zeros(len(z), bool)
    for flagged, window in zip(z.T > Z_LIMIT, model.detectors["ssr"].windows, strict=True):
        for first, end in zip(*runs(flagged), strict=True):
            alarm[max(first - window + 1, 0) : end] = True
    return Outcome(alarm, recording.labels, unlabelled=recording.unlabelled)


def rows(name: str, tests: Sequence[Path], outcomes: Sequence[Outcome]) -> str:
    """Show a row for each file and one for all, and give the precision as the paper counts it."""
    for path, outcome in zip(tests, outcomes, strict=True):
        show([path.stem, name, *cells([outcome], PERIOD)])
    show(["all", name, *cells(outcomes, PERIOD)])
    metrics = measure(outcomes, PERIOD)
    return precision(name, metrics.attacks_found, metrics.false_alarms)


def precision(name: str, found: int, false: int) -> str:
    return f"{name} {found / (found + false):.3f}" if found + false else f"{name} unknown"


def compare(trial: Trial, windows: Sequence[str], scratch: Path) -> None:
    config = as_in_the_paper(trial, windows, scratch)
    live = evaluate(config, trial.tests).outcomes  # first, as it refuses a file with no labels
    click.echo()
    show(list(COLUMNS))
    show(["-" * width for width in COLUMNS.values()])
    found, attacks, false = map(sum, zip(*REPORTED.values(), strict=True))
    for name, counts in {**REPORTED, "all": (found, attacks, false)}.items():
        show([name, "reported", f"{counts[0]}/{counts[1]}", counts[2]])
    precisions = [
        precision("reported", found, false),
        rows("windows", trial.tests, [whole_windows(config, test) for test in trial.tests]),
        rows("paper", trial.tests, evaluate(config, trial.tests, paper_z=True).outcomes),
        rows("ssr", trial.tests, live),
        rows("default", trial.tests, Contender("default", scratch).run(trial)[0]),
    ]
    click.echo(f"\nFound / (found + false): {', '.join(precisions)}")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--window", "windows", multiple=True, default=WINDOWS, show_default=True)
@click.option("--unverified", is_flag=True, help="Go on with files that are not the official ones.")
def main(folder: Path, windows: Sequence[str], unverified: bool) -> None:
    logging.getLogger("plantwatch").setLevel(logging.ERROR)
    digests = {folder / name: digest for name, digest in official().items()}
    faults = [
        f"{path}: {cause}"
        for path in track(list(digests), "Verifying")
        if (cause := fault(path, digests[path]))
    ]
    if faults and not unverified:
        raise click.ClickException("\n".join(["not the official HAI 22.04 files", *faults]))
    click.echo(
        "UNVERIFIED: these are not the official files, so this is no HAI 22.04 result.\n"
        if faults
        else f"All {len(digests)} files have the official SHA-256.\n"
    )
    files = ([p for p in digests if p.match(f"{n}*") and p.exists()] for n in ("train", "test"))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            compare(Trial(*files), windows, Path(scratch))
        except PlantwatchError as error:
            raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
