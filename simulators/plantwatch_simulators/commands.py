"""The `simulate` and `demo` commands."""

from pathlib import Path
from typing import Any

import click

from plantwatch.commands.arguments import PATH
from plantwatch.durations import parse_duration, rough_duration


def _length(name: str, text: str) -> Any:
    return click.option(name, type=parse_duration, metavar="TIME", help=text)


@click.command("simulate")
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="Where to write.")
@click.option(
    "--plant",
    type=click.Choice(["boiler", "works"]),
    default="boiler",
    show_default=True,
    help="A boiler at 1 Hz, or a water treatment works at one row a minute.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed, the same files.")
@_length("--normal", "Normal history to train on. Default: 3d (boiler) or 60d (works).")
@_length("--holdout", "A later normal run, to count false alarms on. Default: 1d or 30d.")
@_length("--attacked", "The attacked run. Default: 22h or 9d.")
@click.option(
    "--attacks", type=click.IntRange(0, 10_000), help="Default: one an hour, or one in three days."
)
def simulate(output: Path, plant: str, **options: Any) -> None:
    """Write synthetic normal and attacked recordings."""
    from plantwatch_simulators.simulate import simulate

    for path, run in simulate(output, plant, **options).items():
        length = rough_duration(len(run.recording.times) * run.period)
        click.echo(f"{path}: synthetic {plant}, {length}, attacks: {len(run.attacks)}")
    click.echo(f"{output / 'synthetic-attacks.csv'}: when each attack runs, and on which tags")
