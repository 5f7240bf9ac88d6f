"""`validate`: the host's verdict on each invariant, and a repair where one helps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plantwatch.config import Config, StrPath, load_config
from plantwatch.detectors.training import Training
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.history.recording import Recording
from plantwatch.invariants.invariant import Invariant, read_invariants
from plantwatch.invariants.validation import validate_invariants
from plantwatch.invariants.verdict import Verdict
from plantwatch.progress import track
from plantwatch_extraction.invariant_files import (
    append_invariants,
    existing_invariants,
    files_of,
    unused_name,
)
from plantwatch_extraction.validation.repairs import SUFFIX, Repair, Repairer


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    repair: Repair | None = None

    @property
    def status(self) -> str:
        """The verdict's, or "repaired"."""
        return "repaired" if self.repair else self.verdict.status

    @property
    def final(self) -> Verdict:
        """On the invariant as it is to be used."""
        return self.repair.verdict if self.repair else self.verdict


@dataclass(frozen=True)
class Validation:
    config: Config
    recording: Recording
    judgements: list[Judgement]
    file: Path | None
    """The file that was judged; None for the config's own invariants."""

    @property
    def repairs(self) -> list[Invariant]:
        return [one.repair.verdict.invariant for one in self.judgements if one.repair]

    def save_repairs(self) -> Path:
        """Add the repairs to the file that was judged, else to the first that `train` reads."""
        path = self.file or next(iter(files_of(self.config)), None)
        if path is None:
            raise PlantwatchError(f"{self.config.path}: plant.invariants lists no file to add to")
        present = {invariant.parsed for invariant in existing_invariants(path)}
        append_invariants(path, [one for one in self.repairs if one.parsed not in present])
        return path


def validate(
    config: Config | StrPath,
    history: Sequence[StrPath],
    invariants: StrPath | None = None,
    *,
    repair: bool = True,
) -> Validation:
    """Judge the config's invariants, or those in a file, on normal history. Nothing is written."""
    config = load_config(config)
    file = None if invariants is None else Path(invariants)
    given = read_invariants(file) if file else config.invariants
    if not given:
        raise PlantwatchError(
            f"{file or config.path}: there are no invariants to validate; type them as "
            "[[invariants]], or run `plantwatch extract`"
        )
    recording = read_history(config, history)
    names = {invariant.name for invariant in config.invariants}
    judgements = judge(given, Training.of(config, recording), repair=repair, taken=names)
    return Validation(config, recording, judgements, file)


def judge(
    invariants: Sequence[Invariant],
    training: Training,
    *,
    repair: bool = True,
    taken: set[str] | None = None,
) -> list[Judgement]:
    """A repair is kept only if no accepted invariant relates the same tags, so that a second run
    adds nothing. Its name is none of those given, nor of `taken`."""
    verdicts = validate_invariants(invariants, training)
    related = {frozenset(v.invariant.parsed.tags) for v in verdicts if v.status == "accepted"}
    names = {invariant.name for invariant in invariants} | (taken or set())
    repairer = Repairer(training)
    judgements = []
    for verdict in track(verdicts, "Trying repairs"):
        invariant, found = verdict.invariant, None
        fitted = not math.isnan(verdict.skill) and SUFFIX not in invariant.name
        if repair and fitted and frozenset(invariant.parsed.tags) not in related:
            found = repairer.repair(invariant)
        if found and (tags := frozenset(found.verdict.invariant.parsed.tags)) not in related:
            related.add(tags)
            changed = found.verdict.invariant
            named = changed.model_copy(update={"name": unused_name(changed.name, names)})
            found = replace(found, verdict=replace(found.verdict, invariant=named))
            judgements.append(Judgement(verdict, found))
        else:
            judgements.append(Judgement(verdict))
    return judgements
