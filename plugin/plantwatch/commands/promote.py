"""`plantwatch promote`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.commands.arguments import config_argument
from plantwatch.errors import PlantwatchError, counted, some_of

if TYPE_CHECKING:
    from plantwatch.config import Config
    from plantwatch.promotion import Trial

_ALARMS_SHOWN = 8


@click.command("promote")
@config_argument
@click.argument("history", nargs=-1)
@click.option("--model", metavar="NUMBER", help="Promote this model, not the newest.")
@click.option("--force", is_flag=True, help="Promote it even if it alarms more.")
@click.option("--undo", is_flag=True, help="Go back to the model that was live before.")
def command(
    config: Path, history: tuple[str, ...], model: str | None, force: bool, undo: bool
) -> None:
    """Compare the newest model with the live one on recent HISTORY, then make it live."""
    from plantwatch.config import load_config
    from plantwatch.promotion import compare_models, promote, undo_promotion

    plant = load_config(config)
    if undo:
        click.echo(f"Model {undo_promotion(plant)} is live again.")
        return
    if not history:
        raise click.UsageError("give some recent HISTORY on which to compare the two models")
    comparison = compare_models(plant, history, model)
    if comparison.live:
        _show("Live", comparison.live, plant)
    _show("New", comparison.candidate, plant)
    if comparison.worse and not force:
        raise PlantwatchError(
            "not promoted: the new model is in alarm, or blind, for longer. "
            "If its alarms are right, add --force."
        )
    promote(plant, comparison.candidate.model)
    click.echo(f"Model {comparison.candidate.model} is live. `promote --undo` goes back.")


def _show(title: str, trial: "Trial", plant: "Config") -> None:
    import numpy as np

    from plantwatch.history.times import format_times

    click.echo(
        f"{title} model {trial.model}: {counted(len(trial.alarms), 'alarm')}, "
        f"{trial.alarmed / trial.steps:.1%} of the time; blind for {trial.blind / trial.steps:.1%}"
    )
    for alarm in trial.alarms[:_ALARMS_SHOWN]:
        span = format_times(np.array([alarm.start, alarm.last]), trial.zoned, plant.plant.timezone)
        click.echo(f"  {' to '.join(span)}  {alarm.kind}: {some_of(alarm.suspects)}")
