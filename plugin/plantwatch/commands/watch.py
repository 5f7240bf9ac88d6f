"""`plantwatch watch`."""

import signal
import threading
from pathlib import Path

import click

from plantwatch.commands.arguments import config_argument
from plantwatch.durations import parse_duration
from plantwatch.errors import counted


@click.command("watch")
@config_argument
@click.option("--shadow", is_flag=True, help="Record alarms and notify no one.")
@click.option("--cold", is_flag=True, help="Start with empty windows, not from the saved state.")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Stop after this many steps.")
@click.option("--duration", type=parse_duration, metavar="TIME", help="Stop after, say, 10min.")
def command(
    config: Path, shadow: bool, cold: bool, steps: int | None, duration: float | None
) -> None:
    """Watch the live plant, beside SCADA.

    Ctrl-C or SIGTERM stops it once everything is delivered or saved.
    """
    stop = threading.Event()

    def request_stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
        # From another thread, since this one may have been interrupted inside `stop.wait`.
        threading.Thread(target=stop.set).start()

    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    before = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        from plantwatch.live.watch import watch

        done = watch(config, stop=stop, steps=steps, duration=duration, shadow=shadow, cold=cold)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    click.echo(f"Stopped. Steps: {done.steps:,}. Alarms: {done.alarms:,}.", err=True)
    if done.backlog:
        click.echo(
            f"Saved {counted(done.backlog, 'point')}, to go out at the next start.", err=True
        )
    if done.lost:
        click.echo(f"Warning: lost {counted(done.lost, 'point')}.", err=True)
