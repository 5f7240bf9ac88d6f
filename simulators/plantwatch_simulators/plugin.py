"""Entry point: registers the simulators' commands."""

import click

from plantwatch import hookimpl
from plantwatch_simulators import commands


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(commands.simulate)
