"""Entry point: registers the simulators' commands."""

import click

from plantwatch import hookimpl
from plantwatch_simulators import commands
from plantwatch_simulators.replay.command import command as replay


@hookimpl
def register_commands(cli: click.Group) -> None:
    for command in (commands.demo, replay, commands.simulate):
        cli.add_command(command)
