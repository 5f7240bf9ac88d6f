"""The `simulate` and `demo` commands."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from plantwatch.commands.arguments import PATH
from plantwatch.durations import parse_duration, rough_duration

_length = partial(click.option, type=parse_duration, metavar="TIME")


@click.command("simulate")
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="Where to write.")
@click.option(
    "--plant",
    type=click.Choice(["boiler", "works"]),
    default="boiler",
    show_default=True,
    help="A boiler at 1 Hz, or a water treatment works at one row a minute.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed, the same files.")
@_length("--normal", help="Normal history to train on. Default: 3d (boiler) or 60d (works).")
@_length("--holdout", help="A later normal run, to count false alarms on. Default: 1d or 30d.")
@_length("--attacked", help="The attacked run. Default: 22h or 9d.")
@click.option(
    "--attacks", type=click.IntRange(0, 10_000), help="Default: one an hour, or one in three days."
)
def simulate(output: Path, plant: str, **options: Any) -> None:
    """Write synthetic normal and attacked recordings."""
    from plantwatch_simulators.simulate import simulate

    for path, run in simulate(output, plant, **options).items():
        length = rough_duration(len(run.recording.times) * run.period)
        click.echo(f"{path}: synthetic {plant}, {length}, attacks: {len(run.attacks)}")
    click.echo(f"{output / 'synthetic-attacks.csv'}: when each attack runs, and on which tags")


@click.command("demo")
@click.option(
    "--recording", metavar="FILE", help="Use this history file, not the synthetic boiler."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="plantwatch-demo.html",
    show_default=True,
    help="The report to write.",
)
@click.option(
    "--tamper",
    "tamperings",
    multiple=True,
    metavar="TAG:KIND[=AMOUNT]@START[+DURATION]",
    help="Falsify a tag in the watched part, as in `replay`. Can be repeated.",
)
@click.option("--influxdb", "url", metavar="URL", help="Also write the results to this InfluxDB.")
@click.option("--database", help="InfluxDB 1.x: the database. Default: plantwatch_demo.")
@click.option("--username", help="InfluxDB 1.x: the user.")
@click.option("--password-env", metavar="NAME", help="The variable that holds the password.")
@click.option("--bucket", help="InfluxDB 2.x and 3.x: the bucket.")
@click.option("--org", help="InfluxDB 2.x: the organisation.")
@click.option("--token-env", metavar="NAME", help="The variable that holds the token.")
def demo(
    recording: str | None, output: Path, tamperings: tuple[str, ...], **server: str | None
) -> None:
    """See an attack caught, with nothing to set up.

    Trains on a synthetic boiler, serves it over Modbus on loopback, watches it, and writes a
    report.
    """
    influxdb = {key: value for key, value in server.items() if value is not None}
    if influxdb and "url" not in influxdb:
        raise click.UsageError("name the server with --influxdb URL")
    if influxdb and "bucket" not in influxdb:
        influxdb.setdefault("database", "plantwatch_demo")

    from plantwatch_simulators.demo.run import demo

    result = demo(output, recording, tamperings=tamperings, influxdb=influxdb)
    click.echo("\n" + "\n".join(result.outcome))
    click.echo(f"Open the report: {output.absolute()}")
    click.echo("For your own plant, start with: plantwatch init HISTORY -o plant.toml")
