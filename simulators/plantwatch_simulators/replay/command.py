"""`plantwatch replay`."""

import math
from pathlib import Path

import click

from plantwatch.commands.arguments import config_argument, history_argument
from plantwatch.errors import counted


def _speed(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text.lower().removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not speed >= 0:
        raise click.BadParameter("give a number such as 60, or max")
    return speed or math.inf


@click.command("replay")
@config_argument
@history_argument
@click.option(
    "--speed",
    default="1",
    metavar="N",
    callback=_speed,
    help="N times real time, or max for as fast as possible.  [default: 1]",
)
@click.option(
    "--tamper",
    "tamperings",
    multiple=True,
    metavar="TAG:KIND[=AMOUNT]@START[+DURATION]",
    help="Falsify a tag, as in LIT01:offset=20@10min+5min. KIND is offset, scale, ramp, freeze "
    "or replay. Can be repeated.",
)
@click.option(
    "--broker",
    metavar="HOST[:PORT]",
    help="Publish to this MQTT broker. Without it, nothing leaves this machine.",
)
def command(
    config: Path,
    history: tuple[str, ...],
    speed: float,
    tamperings: tuple[str, ...],
    broker: str | None,
) -> None:
    """Be the plant that CONFIG describes, with the values in HISTORY.

    Each Modbus source becomes a server on loopback, and each MQTT source a publisher.
    """
    from plantwatch_simulators.replay.player import replay

    rows = replay(config, history, speed=speed, tamperings=tamperings, broker=broker)
    click.echo(f"Replayed {counted(rows, 'row')}.")
