"""`plantwatch train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.commands.arguments import config_argument, detector_option, history_argument
from plantwatch.durations import rough_duration

if TYPE_CHECKING:
    from plantwatch.model import Model

_NOTES_SHOWN = 5


@click.command("train")
@config_argument
@history_argument
@detector_option
def command(config: Path, history: tuple[str, ...], detector: str | None) -> None:
    """Learn from normal HISTORY, and write the model beside CONFIG."""
    from plantwatch.config import load_config
    from plantwatch.store import model_path
    from plantwatch.training_run import train

    plant = load_config(config)
    model = train(plant, history, detector=detector)
    _summarise(model)
    click.echo(f"Wrote model {model.id} to {model_path(plant, model.id)}")


def _summarise(model: "Model") -> None:
    origins = Counter(invariant.origin for invariant in model.invariants)
    kinds = ", ".join(f"{count} {origin}" for origin, count in origins.items())
    checks = ", ".join(f"{len(one.checks)} {name}" for name, one in model.detectors.items())
    click.echo(f"History:    {rough_duration(model.seconds)} of {len(model.tags)} tags")
    click.echo(f"Invariants: {kinds or 'none'}")
    for verdict in model.verdicts:
        if verdict.status != "accepted":
            click.echo(f"  {verdict.status} {verdict.invariant.name}: {verdict.reason}")
    click.echo(f"Checks:     {checks}")
    for note in model.notes:
        click.echo(note)
