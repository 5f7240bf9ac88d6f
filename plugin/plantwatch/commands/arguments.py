"""Arguments that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

config_argument = click.argument("config", type=PATH)
history_argument = click.argument("history", nargs=-1, required=True)
detector_option = click.option("--detector", metavar="TYPE", help="Use this detector alone.")
exclude_option = click.option(
    "--exclude",
    metavar="START/END",
    multiple=True,
    help="Leave out this stretch, or those in a CSV file with start and end columns.",
)
