"""Registers the console sink."""

from plantwatch import hookimpl
from plantwatch.plugins import Register


@hookimpl
def register_sinks(register: Register) -> None:
    register("console", "plantwatch.live.console:ConsoleSink")
