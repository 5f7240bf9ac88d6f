"""The `plantwatch` program. Every command comes from a plugin."""

import logging
import sys
from typing import Any

import click

from plantwatch.errors import PlantwatchError
from plantwatch.plugins import plugin_manager


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PlantwatchError as error:
            raise click.ClickException(str(error)) from None


class _Notices(logging.Handler):
    """Prints what the packages log, to whichever stream is standard error now."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + record.getMessage(), file=sys.stderr)


_NOTICES = _Notices()
_NOTICES.addFilter(lambda record: record.name.startswith("plantwatch"))


def build_cli() -> click.Group:
    @click.group(
        "plantwatch", cls=_Program, context_settings={"help_option_names": ["-h", "--help"]}
    )
    @click.version_option(package_name="plantwatch")
    def cli() -> None:
        """Check a plant's tags against its physical invariants.

        Start with `plantwatch demo`. For your own plant: init, train, score, then watch.
        """
        logging.getLogger().addHandler(_NOTICES)
        logging.getLogger().setLevel(logging.INFO)

    plugin_manager().hook.register_commands(cli=cli)
    return cli


def main() -> None:
    build_cli()()
