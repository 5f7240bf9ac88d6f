"""`plantwatch train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.commands.arguments import (
    PATH,
    config_argument,
    detector_option,
    exclude_option,
    history_argument,
)
from plantwatch.durations import rough_duration
from plantwatch.errors import counted, some_of

if TYPE_CHECKING:
    from plantwatch.model import Model

_TAGS_SHOWN = 12


@click.command("train")
@config_argument
@history_argument
@detector_option
@click.option("--invariants", type=PATH, multiple=True, help="Use the invariants in this file too.")
@exclude_option
def command(
    config: Path,
    history: tuple[str, ...],
    detector: str | None,
    invariants: tuple[Path, ...],
    exclude: tuple[str, ...],
) -> None:
    """Learn from normal HISTORY, and write the model beside CONFIG."""
    from plantwatch.config import load_config
    from plantwatch.store import live_model_id, model_path
    from plantwatch.training_run import train

    plant = load_config(config)
    model = train(plant, history, detector=detector, invariants=invariants, exclude=exclude)
    _summarise(model)
    click.echo(f"Wrote model {model.id} to {model_path(plant, model.id)}")
    if live := live_model_id(plant):
        click.echo(f"The watcher keeps model {live} until `plantwatch promote`.")


def _summarise(model: "Model") -> None:
    origins = Counter(invariant.origin for invariant in model.invariants)
    kinds = ", ".join(f"{count} {origin}" for origin, count in origins.items())
    checks = ", ".join(f"{len(one.checks)} {name}" for name, one in model.detectors.items())
    click.echo(f"History:    {rough_duration(model.seconds)} of {counted(len(model.tags), 'tag')}")
    click.echo(f"Invariants: {kinds or 'none'}")
    left_out = [verdict for verdict in model.verdicts if verdict.status != "accepted"]
    for verdict in left_out:
        if verdict.invariant.origin == "typed":
            click.echo(f"  {verdict.status} {verdict.invariant.name}: {verdict.reason}")
    if rest := Counter(one.status for one in left_out if one.invariant.origin != "typed"):
        counts = ", ".join(f"{count} {status}" for status, count in rest.items())
        click.echo(f"  also proposed: {counts}; `plantwatch coverage --invariants` says why")
    click.echo(f"Checks:     {checks}")
    related = sum(entry.related for entry in model.coverage)
    tied = counted(related, "tag is", "tags are")
    click.echo(f"Coverage:   {tied} tied to others; `plantwatch coverage` has the details")
    if alone := [entry.tag for entry in model.coverage if entry.checks and not entry.related]:
        click.echo(f"  guarded only by their own limits: {some_of(alone, _TAGS_SHOWN)}")
    if unguarded := [entry.tag for entry in model.coverage if not entry.checks]:
        click.echo(f"  unguarded: {some_of(unguarded, _TAGS_SHOWN)}")
    for note in model.notes:
        click.echo(note)
