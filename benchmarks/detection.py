"""The detection table: python benchmarks/detection.py DATA_FOLDER

plantwatch goes through `init`, `train` and `evaluate`, with the config as `init` writes it.
docs/evaluation.md describes the protocols.
"""

import logging
import math
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
from detection_peers import PEERS, Peer
from detection_sets import SETS, DataSet, Trial, recordings, stressed

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError
from plantwatch.evaluation.evaluating import evaluate
from plantwatch.evaluation.metrics import Outcome, measure
from plantwatch.initialise import init
from plantwatch.training_run import train

COLUMNS = {
    "Data": 32,
    "Detector": 8,
    "Found": 7,
    "False": 5,
    "A day": 6,
    "Normal %": 8,
    "Recall": 6,
    "F1": 5,
    "eTaF1": 5,
    "S": 5,
    "Adj. F1": 7,
    "Blind %": 7,
    "Top 3": 5,
    "CPU s": 5,
}


class Contender:
    """One detector, which trains only once on any set of files."""

    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self._folder = name, scratch / name
        self._configs: dict[tuple[Path, ...], Config] = {}
        self._peers: dict[tuple[Path, ...], Peer] = {}

    def run(self, trial: Trial) -> tuple[list[Outcome], list[list[str]], float]:
        """Each test file's outcome, each attack's suspects, and the period."""
        key = tuple(trial.train)
        detector = {"default": None, "paper": "ssr"}.get(self.name, self.name)
        if (config := self._configs.get(key)) is None:
            config = init(trial.train, self._folder / f"plant-{len(self._configs)}.toml")
            if self.name not in PEERS:
                train(config, trial.train, detector=detector)
            self._configs[key] = config
        if self.name in PEERS:
            normal, tests = recordings(trial, self._folder)
            if key not in self._peers:
                self._peers[key] = PEERS[self.name](np.concatenate([r.values for r in normal]))
            outcomes = []
            for test in tests:
                labels = np.zeros(len(test.times), bool) if test.labels is None else test.labels
                blind = np.isnan(test.values).all(axis=1)
                alarm = self._peers[key](test.values)
                outcomes.append(Outcome(alarm, labels, blind, test.unlabelled))
            return outcomes, [], config.plant.period
        evaluation = evaluate(
            config,
            trial.tests,
            labels=trial.labels,
            detector=detector,
            paper_z=self.name == "paper",
        )
        suspects = [attack.suspects for attack in evaluation.attacks]
        return evaluation.outcomes, suspects, config.plant.period


def rows(data_set: DataSet, contender: Contender, each: bool) -> Iterator[list[object]]:
    began = time.process_time()
    try:
        runs = [contender.run(trial) for trial in data_set.trials]
    except PlantwatchError as error:
        yield [data_set.name, contender.name, f"failed: {str(error).splitlines()[0]}"]
        return
    seconds, period = f"{time.process_time() - began:.0f}", runs[0][2]
    outcomes = [outcome for run in runs for outcome in run[0]]
    suspects = [named for run in runs for named in run[1]]
    if data_set.kinds:
        clean, *copies = outcomes
        yield [data_set.name, contender.name, *cells([clean], period), "", seconds]
        # An alarm that the untouched recording also raises at that step is no catch.
        caught = [bool((copy.alarm & copy.labels & ~clean.alarm).any()) for copy in copies]
        hits = Counter(kind for kind, hit in zip(data_set.kinds, caught, strict=True) if hit)
        for kind, count in {**Counter(data_set.kinds), "all": len(caught)}.items():
            found = hits.total() if kind == "all" else hits[kind]
            yield [f"  tampered: {kind}, {found / count:.0%}", contender.name, f"{found}/{count}"]
        return
    top = ""
    if suspects and len(suspects) == len(data_set.targets):
        pairs = zip(suspects, data_set.targets, strict=True)
        top = f"{sum(not tags.isdisjoint(named[:3]) for named, tags in pairs)}/{len(suspects)}"
    yield [data_set.name, contender.name, *cells(outcomes, period), top, seconds]
    if each and len(outcomes) > 1:
        paths = [path for trial in data_set.trials for path in trial.tests]
        for path, outcome in zip(paths, outcomes, strict=True):
            yield [f"  {path.parent.name}/{path.stem}"[-32:], "", *cells([outcome], period)]


def cells(outcomes: Sequence[Outcome], period: float) -> list[object]:
    m = measure(outcomes, period)

    def number(value: float, digits: int) -> str:
        return "" if math.isnan(value) else f"{value:.{digits}f}"

    return [
        f"{m.attacks_found}/{m.attacks}" if m.attacks else "",
        "" if math.isnan(m.false_alarm_rate) else m.false_alarms,
        number(m.false_alarms_per_day, 2),
        number(100 * m.false_alarm_rate, 2),
        *(number(100 * share, 1) for share in (m.recall, m.f1, m.eta_f1)),
        number(m.batadal_s, 3),
        number(100 * m.point_adjusted_f1, 1),
        number(100 * m.blind_steps / m.steps, 1),
    ]


def show(row: Sequence[object]) -> None:
    """A line of a Markdown table."""
    padded = [*map(str, row), *[""] * len(COLUMNS)]
    texts = (
        text.ljust(width) if n < 2 else text.rjust(width)
        for n, (text, width) in enumerate(zip(padded, COLUMNS.values(), strict=False))
    )
    click.echo(f"| {' | '.join(texts)} |")


def table(sets: Iterator[DataSet], contenders: Sequence[Contender], each: bool) -> list[DataSet]:
    show(list(COLUMNS))
    show(["-" * width for width in COLUMNS.values()])
    done = []
    for data_set in sets:
        done.append(data_set)
        for contender in contenders:
            for row in rows(data_set, contender, each):
                show(row)
    return done


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--set", "names", type=click.Choice(list(SETS)), multiple=True, help="Default: all.")
@click.option(
    "--detector",
    "detectors",
    multiple=True,
    default=("default", "ssr", *PEERS),
    show_default=True,
    help="default, one detector's type, paper (ssr's Z-score over each whole file), pca or river.",
)
@click.option("--robustness/--no-robustness", default=True, help="For the first detector only.")
@click.option("--each-file", is_flag=True, help="Add a row for each test file.")
@click.option("--seed", default=1000, show_default=True, help="For the boiler and for tampering.")
def main(
    data: Path,
    names: Sequence[str],
    detectors: Sequence[str],
    robustness: bool,
    each_file: bool,
    seed: int,
) -> None:
    logging.getLogger("plantwatch").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        scratch, absent = Path(folder), []
        contenders = [Contender(name, scratch) for name in dict.fromkeys(detectors)]

        def sets() -> Iterator[DataSet]:
            for name in names or SETS:
                found = list(SETS[name](data, scratch, seed))
                absent.extend([] if found else [name])
                yield from found

        chosen = [one for one in table(sets(), contenders, each_file) if one.stress]
        if robustness and chosen:
            click.echo()
            spoilt = (variant for one in chosen for variant in stressed(one, scratch, seed))
            table(spoilt, contenders[:1], each_file)
        if absent:
            click.echo(f"\nNot found in {data}: {', '.join(absent)}")


if __name__ == "__main__":
    main()
