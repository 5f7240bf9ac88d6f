"""The hooks. They only register; behaviour lives on the registered objects."""

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import click

    from plantwatch.plugins import Register

hookspec = pluggy.HookspecMarker("plantwatch")
hookimpl = pluggy.HookimplMarker("plantwatch")


@hookspec
def register_sources(register: "Register") -> None:
    """Add types for `[[sources]]`, each a `Source`."""


@hookspec
def register_history_readers(register: "Register") -> None:
    """Add history readers, each named by the file suffix or URL scheme that it opens."""


@hookspec
def register_detectors(register: "Register") -> None:
    """Add types for `[[detectors]]`, each a `Detector`."""


@hookspec
def register_sinks(register: "Register") -> None:
    """Add types for `[[sinks]]`, each a `Sink`."""


@hookspec
def register_commands(cli: "click.Group") -> None:
    """Add commands to `plantwatch`."""
