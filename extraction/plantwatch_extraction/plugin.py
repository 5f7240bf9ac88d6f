"""Entry point: the commands `extract` and `validate`."""

import click

from plantwatch import hookimpl
from plantwatch_extraction import extract_command, validate_command


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(extract_command.command)
    cli.add_command(validate_command.command)
