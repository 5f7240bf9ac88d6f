"""`plantwatch init`."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from plantwatch.commands.arguments import PATH, history_argument
from plantwatch.errors import counted


@click.command("init")
@history_argument
@click.option("-o", "--output", type=PATH, default="plant.toml", show_default=True)
@click.option("--name", help="The plant's name in InfluxDB and Grafana.")
@click.option("--period", help="The time between steps, such as 10s. Default: the history's.")
@click.option("--timezone", metavar="ZONE", help="The plant's zone, such as Europe/Berlin.")
@click.option("--force", is_flag=True, help="Replace the output even if it has been edited.")
@click.option("--date-order", type=click.Choice(["day-first", "month-first", "year-first"]))
@click.option("--time-format", help="A strptime pattern, or epoch, serial or seconds.")
@click.option("--history-timezone", metavar="ZONE", help="The files' zone, if not the plant's.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--encoding", help="Such as cp1252 or utf-16. Default: UTF-8.")
@click.option("--separator", metavar="CHARACTER", help="What stands between cells.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet to read.")
@click.option("--header-row", type=int, help="The line that names the columns.")
@click.option("--time-column", metavar="NAME")
@click.option("--tag-column", metavar="NAME", help="For files with one value a row.")
@click.option("--value-column", metavar="NAME", help="For files with one value a row.")
@click.option("--quality-column", metavar="NAME")
@click.option("--good-quality", metavar="FLAG", multiple=True, help="A flag that means good.")
@click.option("--empty-cells", type=click.Choice(["hold", "unknown"]))
@click.option("--label-column", metavar="NAME", help="A column that marks attacks.")
def command(
    history: tuple[str, ...],
    output: Path,
    name: str | None,
    period: str | None,
    timezone: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Write a config from a history export, ready to train as it is.

    HISTORY is CSV, Parquet or xlsx, with a column a tag or a row a value. The options from
    --date-order on become the [history] table. Use one only when a message asks for it.
    """
    from subprocess import list2cmdline

    from plantwatch.durations import exact_duration
    from plantwatch.initialise import init

    options["timezone"] = options.pop("history_timezone")
    settings = {key: value for key, value in options.items() if value not in (None, ())}
    config = init(
        history, output, name=name, period=period, timezone=timezone, settings=settings, force=force
    )
    ignored = sum(tag.ignore for tag in config.tags.values())
    used = len(config.tags) - ignored
    click.echo(
        f"Wrote {output}: {counted(used, 'tag')}, one step every "
        f"{exact_duration(config.plant.period)}."
        + (f" Ignored for having no numbers: {ignored:,}." if ignored else "")
    )
    # A URL may be secret, or so long that `Path.exists` raises.
    files = [file if os.path.exists(file) else "HISTORY" for file in history]  # noqa: PTH110
    join = list2cmdline if os.name == "nt" else shlex.join  # cmd.exe knows no single quotes
    click.echo("Next: " + join(["plantwatch", "train", str(output), *files]))
