"""Registers every command in this package: each module defines one, named `command`."""

from importlib import import_module
from pkgutil import iter_modules

import click

from plantwatch import commands, hookimpl


@hookimpl
def register_commands(cli: click.Group) -> None:
    for module in iter_modules(commands.__path__, f"{commands.__name__}."):
        if module.name != __name__ and not module.name.endswith(".arguments"):
            cli.add_command(import_module(module.name).command)
