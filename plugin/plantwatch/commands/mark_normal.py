"""`plantwatch mark-normal`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import config_argument


@click.command("mark-normal")
@config_argument
@click.argument("history")
@click.argument("when")
def command(config: Path, history: str, when: str) -> None:
    """Keep a stretch of HISTORY as normal, for every later `train`.

    WHEN is a time within an alarm, which marks that alarm's whole stretch, or START/END, as in
    "2024-03-01 08:00/2024-03-01 12:00".
    """
    from plantwatch.stretches import mark_normal

    click.echo(f"Kept in {mark_normal(config, history, when)}; delete that file to take it back.")
    click.echo("Now train again, and promote the new model.")
