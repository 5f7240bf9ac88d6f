"""Writing a synthetic plant's recordings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from plantwatch.config import StrPath
from plantwatch.durations import SECOND
from plantwatch.errors import PlantwatchError
from plantwatch.progress import track
from plantwatch_simulators.boiler import simulate_boiler
from plantwatch_simulators.synthetic import EPOCH, Simulation, write_attacks, write_recording
from plantwatch_simulators.works import simulate_works

_HOUR, _DAY = 3600, 86400


@dataclass(frozen=True)
class _Plant:
    """A simulator, and its default lengths in seconds."""

    run: Callable[..., Simulation]
    normal: float
    holdout: float
    attacked: float
    per_attack: float


_PLANTS = {
    "boiler": _Plant(simulate_boiler, 3 * _DAY, _DAY, 22 * _HOUR, _HOUR),
    "works": _Plant(simulate_works, 60 * _DAY, 30 * _DAY, 9 * _DAY, 3 * _DAY),
}


def simulate(
    output: StrPath,
    plant: str = "boiler",
    *,
    seed: int = 0,
    normal: float | None = None,
    holdout: float | None = None,
    attacked: float | None = None,
    attacks: int | None = None,
) -> dict[Path, Simulation]:
    """Write three successive runs and the list of attacks into a folder. Lengths are seconds."""
    if plant not in _PLANTS:
        raise PlantwatchError(f"{plant!r} is not a synthetic plant; use {' or '.join(_PLANTS)}")
    model, folder = _PLANTS[plant], Path(output)
    attacked = model.attacked if attacked is None else attacked
    runs, start = {}, EPOCH
    for name, seconds, count in (
        ("normal", model.normal if normal is None else normal, 0),
        ("holdout", model.holdout if holdout is None else holdout, 0),
        ("attacked", attacked, int(attacked // model.per_attack) if attacks is None else attacks),
    ):
        run = model.run(seconds, seed=seed, attacks=count, start=start)
        runs[folder / f"synthetic-{name}.csv"] = run
        start += len(run.recording.times) * run.period * SECOND
    for path in track(list(runs), "Writing"):
        write_recording(path, runs[path].recording)
    write_attacks(folder / "synthetic-attacks.csv", run)
    return runs
