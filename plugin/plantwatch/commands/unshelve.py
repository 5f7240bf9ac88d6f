"""`plantwatch unshelve`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import config_argument


@click.command("unshelve")
@config_argument
@click.argument("names", nargs=-1, required=True)
def command(config: Path, names: tuple[str, ...]) -> None:
    """Put shelved tags or checks back in service."""
    from plantwatch.live.shelves import unshelve

    left = unshelve(config, names)
    click.echo(f"Back in service. Still shelved: {len(left)}.")
