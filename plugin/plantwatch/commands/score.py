"""`plantwatch score`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import PATH, config_argument, detector_option
from plantwatch.durations import SECOND, rough_duration
from plantwatch.errors import counted

_ALARMS_SHOWN = 10


@click.command("score")
@config_argument
@click.argument("history")
@click.option("-o", "--output", type=PATH, help="Write one row for each step to this CSV file.")
@detector_option
@click.option("--backfill", is_flag=True, help="Also write to InfluxDB, where it has no results.")
def command(
    config: Path, history: str, output: Path | None, detector: str | None, backfill: bool
) -> None:
    """Score HISTORY as `watch` would have, and list its alarms."""
    import numpy as np

    from plantwatch.config import load_config
    from plantwatch.history.times import format_times
    from plantwatch.scoring import score

    plant = load_config(config)
    summary = score(plant, history, output, detector=detector, backfill=backfill)
    for alarm in summary.alarms[:_ALARMS_SHOWN]:
        (start,) = format_times(np.array([alarm.start]), summary.zoned, plant.plant.timezone)
        length = rough_duration((alarm.last - alarm.start) / SECOND + summary.model.period)
        suspects = ", ".join(alarm.suspects)
        click.echo(
            f"{start}  {alarm.kind} for {length}, peak {alarm.peak:.3g}: {suspects}", err=True
        )
        for evidence in alarm.evidence:
            click.echo(f"    {evidence.explanation}", err=True)
    if (more := len(summary.alarms) - _ALARMS_SHOWN) > 0:
        click.echo(f"... and {more} more; `plantwatch report` shows them all", err=True)
    steps, alarms = counted(summary.steps, "step"), counted(len(summary.alarms), "alarm")
    click.echo(
        f"Model {summary.model.id} on {steps}: {alarms}, "
        f"{counted(summary.alarmed, 'step')} in alarm, {summary.blind:,} that could not be scored",
        err=True,
    )
    if done := summary.backfilled:
        click.echo(
            f"Backfilled {counted(done.written, 'step')}, and left {done.left:,} that InfluxDB has "
            "already or that a watcher may yet write",
            err=True,
        )
        if done.refused:
            raise click.ClickException(f"InfluxDB refused {done.refused:,} of the points")
