"""`plantwatch shelve`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import config_argument


@click.command("shelve")
@config_argument
@click.argument("names", nargs=-1)
@click.option("--reason", help="Why, for whoever sees the Overview.")
@click.option("--for", "duration", default="8h", show_default=True, help="When it expires.")
def command(config: Path, names: tuple[str, ...], reason: str | None, duration: str) -> None:
    """Take tags or checks out of service for a while.

    A running watcher follows within a second or two. With no NAMES, list what is shelved.
    """
    from plantwatch.live.printable import printable
    from plantwatch.live.shelves import shelve, shelved

    if names and not reason:
        raise click.UsageError("Shelving needs a --reason.")
    now = (
        shelve(config, names, reason=reason or "", duration=duration) if names else shelved(config)
    )
    click.echo("\n".join(printable(f"Shelved: {shelf}") for shelf in now) or "Nothing is shelved.")
