"""`validate`: the host's verdict on each invariant, and a repair where one helps."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from plantwatch.compression import coarsened, interpolated_tags, stride_for
from plantwatch.config import PRUNED, Config, StrPath, in_use, load_config
from plantwatch.detectors.training import Training
from plantwatch.errors import PlantwatchError
from plantwatch.history.recording import Recording
from plantwatch.invariants.invariant import Invariant, read_invariants
from plantwatch.invariants.validation import validate_invariants
from plantwatch.invariants.verdict import Verdict
from plantwatch.progress import track
from plantwatch.training_run import normal_history
from plantwatch_extraction.invariant_files import (
    append_invariants,
    existing_invariants,
    files_of,
    unused_name,
)
from plantwatch_extraction.validation.repairs import REPAIRED, Repair, Repairer

log = logging.getLogger(__name__)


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
    training: Training
    judgements: list[Judgement]
    file: Path | None
    """The file that was judged; None for the config's own invariants."""

    @property
    def repairs(self) -> list[Invariant]:
        return [one.repair.verdict.invariant for one in self.judgements if one.repair]

    def save_repairs(self) -> Path:
        """Add the repairs to the file that was judged, else to the first that `train` reads."""
        if (path := _file_for(self.config, self.file)) is None:
            raise PlantwatchError(f"{self.config.path}: plant.invariants lists no file to add to")
        present = existing_invariants(path)
        append_invariants(path, [one for one in self.repairs if one not in present])
        return path


def validate(
    config: Config | StrPath,
    history: Sequence[StrPath],
    invariants: StrPath | None = None,
    *,
    repair: bool = True,
    exclude: Sequence[StrPath] = (),
) -> Validation:
    """Judge the config's invariants, or those in a file, on history as `train` would see it.

    Nothing is written.
    """
    config = load_config(config)
    file = None if invariants is None else Path(invariants)
    given = in_use(read_invariants(file)) if file else config.invariants
    if not given:
        raise PlantwatchError(
            f"{file or config.path}: there are no invariants to validate; type them as "
            "[[invariants]], or run `plantwatch extract`"
        )
    recording = normal_history(config, history, exclude)
    training = Training.of(config, recording)
    if (stride := stride_for(interpolated_tags(training), len(training.values))) > 1:
        log.info("The history is interpolated, so a step is the mean of %d, as in training", stride)
        training = coarsened(training, stride)
    written = existing_invariants(path) if (path := _file_for(config, file)) else []
    names = {invariant.name for invariant in (*config.invariants, *written)}
    judgements = judge(given, training, repair=repair, taken=names)
    return Validation(config, recording, training, judgements, file)


def judge(
    invariants: Sequence[Invariant],
    training: Training,
    *,
    repair: bool = True,
    taken: set[str] | None = None,
) -> list[Judgement]:
    """An invariant that fails is repaired only if none that holds relates the same tags, so that a
    second run adds nothing. A repair's name is none of those given, nor of `taken`."""
    judgements = [Judgement(verdict) for verdict in validate_invariants(invariants, training)]
    if not repair:
        return judgements
    names = {invariant.name for invariant in invariants} | (taken or set())
    repairer = Repairer(training)
    related: set[frozenset[str]] = set()
    # Those that hold come first, since the tags that they keep decide what is worth repairing.
    order = sorted(range(len(judgements)), key=lambda n: judgements[n].status != "accepted")
    for n in track(order, "Trying repairs"):
        verdict, found = judgements[n].verdict, None
        invariant = verdict.invariant
        untouched = REPAIRED not in invariant.name and PRUNED not in invariant.name
        if untouched and verdict.status == "accepted":
            found = repairer.prune(invariant)
        elif untouched and not math.isnan(verdict.skill) and _tags(verdict) not in related:
            found = repairer.repair(invariant)
            found = None if found and _tags(found.verdict) in related else found
        if found:
            judgements[n] = Judgement(verdict, _renamed(found, names))
        if judgements[n].final.status == "accepted":
            related.add(_tags(judgements[n].final))
    return judgements


def _tags(verdict: Verdict) -> frozenset[str]:
    return frozenset(verdict.invariant.parsed.tags)


def _renamed(repair: Repair, taken: set[str]) -> Repair:
    invariant = repair.verdict.invariant
    named = invariant.model_copy(update={"name": unused_name(invariant.name, taken)})
    return replace(repair, verdict=replace(repair.verdict, invariant=named))


def _file_for(config: Config, judged: Path | None) -> Path | None:
    return judged or next(iter(files_of(config)), None)
