"""The recordings and protocols of the detection benchmark.

Each function looks anywhere under the data folder for its set, in the layout of the publisher's
download or in the one that the tests use, and gives nothing if it is not there.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plantwatch.durations import SECOND
from plantwatch.evaluation.labels import labels_beside, read_labels
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.initialise import init
from plantwatch_simulators.boiler.simulation import simulate_boiler
from plantwatch_simulators.synthetic import EPOCH, write_recording
from plantwatch_simulators.tampering import Tampering, tamper

DAY = 86400
HALF_HOUR = 1800


@dataclass(frozen=True)
class Trial:
    """One training, and the files that it is tested on."""

    train: Sequence[Path]
    tests: Sequence[Path]
    labels: Sequence[Path] = ()
    """One file for all tests, or none."""


@dataclass(frozen=True)
class DataSet:
    name: str
    trials: Sequence[Trial]
    """Their counts are pooled."""
    targets: Sequence[set[str]] = ()
    """For each attack, the tags that a good explanation names."""
    kinds: Sequence[str] = ()
    """For a tampering protocol: the kind in each test file after the first, which is untouched."""
    stress: bool = False
    """Whether the robustness table uses it."""


def batadal(data: Path, scratch: Path, seed: int) -> Iterator[DataSet]:
    for folder in _folders(data, "attacked.csv", "BATADAL_dataset03.csv"):
        normal = _first(folder, "normal.csv", "BATADAL_dataset03.csv")
        table = _first(folder, "attacks.csv")
        tests = _first(folder, "attacked.csv", "BATADAL_dataset04.csv")
        if normal and tests:
            # The published ATT_FLAG marks under half of the attack hours, and no normal one.
            trial = Trial(normal, tests, table)
            targets = _batadal_targets(table[0]) if table else ()
            yield DataSet("BATADAL", [trial], targets, stress=bool(table))
        for test in _first(folder, "BATADAL_test_dataset.csv") if normal else ():
            labels = _first(folder, "test-attacks.csv")
            if labels or "ATT_FLAG" in test.read_text().partition("\n")[0]:
                yield DataSet("BATADAL test set", [Trial(normal, [test], labels)])


def _batadal_targets(table: Path) -> list[set[str]]:
    """The tanks, pumps and valves that the table's description of each attack names."""
    targets: dict[str, set[str]] = {}
    with table.open(newline="") as file:
        for number, row in enumerate(csv.DictReader(file)):
            text = row.get("description", "")
            parts = re.findall(r"(?<![A-Z])(?:T|PU|V)\d+", text)
            tags = {f"{prefix}_{part}" for part in parts for prefix in "LFS"}
            for other in re.findall(r"like (\d+)", text):
                tags |= targets.get(other, set())
            targets[row.get("id", str(number))] = tags
    return list(targets.values())


def tep(data: Path, scratch: Path, seed: int) -> Iterator[DataSet]:
    for folder in _folders(data, "fault-*.csv", "d00_te.dat"):
        if (folder / "d00_te.dat").exists():
            folder = _convert_tep(folder, scratch / "tep")
        normal = sorted(folder.glob("normal-*.csv"))
        faults = {int(path.stem[6:]): path for path in sorted(folder.glob("fault-[0-9][0-9].csv"))}
        early = {number: path for number, path in faults.items() if number <= 11}
        for chosen in [early, faults] if 0 < len(early) < len(faults) else [faults]:
            trial = Trial(normal, list(chosen.values()))
            name = f"TEP faults {min(chosen)}-{max(chosen)}"
            yield DataSet(name, [trial], stress=len(chosen) == len(early))


def _convert_tep(folder: Path, output: Path) -> Path:
    """The Braatz group's files have no header or times, and `d00.dat` is transposed."""
    tags = [f"XMEAS_{n}" for n in range(1, 42)] + [f"XMV_{n}" for n in range(1, 12)]
    for path in [*folder.glob("d00.dat"), *folder.glob("d[0-9][0-9]_te.dat")]:
        values, fault = np.loadtxt(path), int(path.stem[1:3])
        values = values if values.shape[1] == len(tags) else values.T
        rows = np.arange(len(values))
        times, labels = EPOCH + rows * 180 * SECOND, (rows >= 160) & bool(fault)
        name = f"fault-{fault:02}.csv" if fault else f"normal-{path.stem}.csv"
        write_recording(output / name, Recording(tags, times, values, rows[:1], labels=labels))
    return output


def skab(data: Path, scratch: Path, seed: int) -> Iterator[DataSet]:
    """SKAB's own protocol: in each file, train on the first 400 rows and score the rest."""
    trials = []
    for path in sorted(data.rglob("*.csv")):
        if re.search(r"(^|/)(valve[12]|other)[-/]\d+\.csv$", path.as_posix()):
            trials.append(_split(path, 400, scratch / f"{path.parent.name}-{path.stem}"))
    if trials:
        yield DataSet(f"SKAB, {len(trials)} files", trials)


def hai_tampered(data: Path, scratch: Path, seed: int) -> Iterator[DataSet]:
    """Train on the first 70%; in copies of the rest, falsify one boiler tag for half an hour."""
    for path in sorted(data.rglob("*-every-100s.csv"))[:1]:
        rows = len(path.read_text().splitlines()) - 1
        trial = _split(path, round(0.7 * rows), scratch / "hai-100s")
        (normal,), (rest,) = recordings(trial, scratch / "hai-100s")
        random, tests, kinds = np.random.default_rng(seed), list(trial.tests), []
        write_recording(tests[0], rest)  # with a label column, like its copies
        seconds = (rest.times[-1] - rest.times[0]) / SECOND
        for tag, deviation in zip(rest.tags, np.nanstd(normal.values, axis=0), strict=True):
            for kind in ("offset", "freeze", "replay") * 2 if tag.startswith("P1_") else ():
                start = random.integers(2 * HALF_HOUR, seconds - HALF_HOUR) // 100 * 100
                amount = deviation * random.choice([-1, 1]) if kind == "offset" else None
                copy = tamper(rest, [Tampering(tag, kind, start, HALF_HOUR, amount)])
                if not np.allclose(copy.values, rest.values, 1e-12, 1e-12, equal_nan=True):
                    tests.append(scratch / "hai-100s" / f"{len(tests)}-{tag}-{kind}.csv")
                    write_recording(tests[-1], copy)
                    kinds.append(kind)
        yield DataSet("HAI every 100 s", [replace(trial, tests=tests)], kinds=kinds)


def hai(data: Path, scratch: Path, seed: int) -> Iterator[DataSet]:
    """Whole releases, in folders named as the publisher's are."""
    for folder in sorted(data.rglob("hai-2[0-9].[0-9][0-9]")):
        train, tests = (
            [p for p in sorted(folder.iterdir()) if re.fullmatch(pattern, p.name)]
            for pattern in (rf"(hai-)?{part}\d+\.csv(\.gz)?" for part in ("train", "test"))
        )
        if train and tests:
            yield DataSet(f"HAI {folder.name[4:]}", [Trial(train, tests)])


def boiler(data: Path, scratch: Path, seed: int) -> Iterator[DataSet]:
    """Two days of training; then, from other seeds, two days with attacks and one without."""
    paths, targets = [], []
    for number, (days, attacks) in enumerate([(2, 0), (1, 15), (1, 15), (1, 0)]):
        start = EPOCH + 3 * number * DAY * SECOND
        run = simulate_boiler(days * DAY, seed=seed + number, attacks=attacks, start=start)
        paths.append(scratch / f"boiler-{number}.csv")
        write_recording(paths[-1], run.recording)
        targets += [set(attack.tags) for attack in run.attacks]
    yield DataSet("Synthetic boiler", [Trial(paths[:1], paths[1:])], targets, stress=True)


SETS = {
    "batadal": batadal,
    "tep": tep,
    "skab": skab,
    "hai-100s": hai_tampered,
    "boiler": boiler,
    "hai": hai,
}


def stressed(data_set: DataSet, scratch: Path, seed: int) -> Iterator[DataSet]:
    """The set again, as a real plant would spoil it."""
    (trial,) = data_set.trials
    folder = scratch / f"stressed {data_set.name}"
    train, tests = recordings(trial, folder)
    random, tags = np.random.default_rng(seed), train[0].tags
    normal = np.concatenate([recording.values for recording in train])
    deviation, size = np.nanstd(normal, axis=0), np.nanmax(np.abs(normal), axis=0)
    moving = np.flatnonzero(deviation > 1e-9 * size)
    tenth = max(1, round(len(tags) / 10))

    def written(name: str, parts: Sequence[Recording]) -> list[Path]:
        paths = [folder / f"{name}-{number}.csv" for number in range(len(parts))]
        for path, part in zip(paths, parts, strict=True):
            write_recording(path, part)
        return paths

    def variant(name: str, train: Sequence[Path], tests: Sequence[Path]) -> DataSet:
        return DataSet(f"{data_set.name}: {name}", [Trial(train, tests)], data_set.targets)

    def live(name: str, parts: Sequence[Recording]) -> DataSet:
        return variant(name, trial.train, written(name, parts))

    for digits in (4, 3):
        scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.where(size > 0, size, 1))))
        rounded = [replace(t, values=np.round(t.values * scale) / scale) for t in tests]
        yield live(f"{digits} digits", rounded)

    kept = np.sort(random.permutation(len(tags))[tenth:])
    fewer = [tags[column] for column in kept]
    yield live("tags missing", [replace(t, tags=fewer, values=t.values[:, kept]) for t in tests])

    analogue = [column for column in moving if len(np.unique(normal[:, column])) > 20]
    drift = np.zeros(len(tags))
    drifting = random.permutation(analogue)[:tenth]
    drift[drifting] = 0.25 * deviation[drifting] * random.choice([-1, 1], len(drifting))
    yield live("drift", [_drifted(test, drift) for test in tests])

    longest = max(train, key=lambda recording: len(recording.times))
    seconds = (longest.times[-1] - longest.times[0]) / SECOND
    faults = [
        Tampering(tags[n], "offset", share * seconds, seconds / 200, 3 * deviation[n])
        for share, n in zip((0.17, 0.52, 0.85), random.choice(analogue, 3), strict=True)
    ]
    spoilt = [replace(tamper(t, faults), labels=None) if t is longest else t for t in train]
    yield variant("hidden faults", written("spoilt", spoilt), written("intact", tests))


def _drifted(test: Recording, drift: np.ndarray) -> Recording:
    """A sensor drifts before its value is rounded, so each tag keeps its decimal places."""
    values = test.values + np.linspace(0, 1, len(test.times))[:, None] * drift
    for column in np.flatnonzero(drift):
        known = test.values[:, column][~np.isnan(test.values[:, column])]
        places = next((n for n in range(9) if np.array_equal(known.round(n), known)), 15)
        values[:, column] = values[:, column].round(places)
    return replace(test, values=values)


def recordings(trial: Trial, folder: Path) -> tuple[list[Recording], list[Recording]]:
    """A trial's training files, and its test files with their labels."""
    config = init(trial.train, folder / "reading.toml")
    tests = [read_history(config, [path]) for path in trial.tests]
    for number, (path, test) in enumerate(zip(trial.tests, tests, strict=True)):
        if source := next(iter(trial.labels), None) or labels_beside(path):
            labels, unlabelled = read_labels(config, source).of(test.times, config.plant.period_ns)
            tests[number] = replace(test, labels=labels, unlabelled=unlabelled)
    return [read_history(config, [path]) for path in trial.train], tests


def _split(path: Path, rows: int, folder: Path) -> Trial:
    header, *lines = path.read_text().splitlines(keepends=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.csv").write_text("".join([header, *lines[:rows]]))
    (folder / "test.csv").write_text("".join([header, *lines[rows:]]))
    return Trial([folder / "train.csv"], [folder / "test.csv"])


def _folders(data: Path, *patterns: str) -> list[Path]:
    """The first folder that holds one of these, if any does."""
    return [path.parent for pattern in patterns for path in sorted(data.rglob(pattern))][:1]


def _first(folder: Path, *names: str) -> list[Path]:
    return [folder / name for name in names if (folder / name).exists()][:1]
