"""`plantwatch init`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import PATH, history_argument


@click.command("init")
@history_argument
@click.option("-o", "--output", type=PATH, default="plant.toml", show_default=True)
def command(history: tuple[str, ...], output: Path) -> None:
    """Write a config from a history export."""
    from plantwatch.initialise import init

    click.echo(f"Wrote {output}: {len(init(history, output).tags)} tags.")
