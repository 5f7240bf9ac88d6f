"""`plantwatch report`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import PATH, config_argument, detector_option
from plantwatch.errors import counted


@click.command("report")
@config_argument
@click.argument("history")
@click.option(
    "-o", "--output", type=PATH, default="report.html", show_default=True, help="The page to write."
)
@detector_option
def command(config: Path, history: str, output: Path, detector: str | None) -> None:
    """Score HISTORY and write one HTML page on it, which opens offline."""
    from plantwatch.report.writing import report

    findings = report(config, history, output, detector=detector)
    steps, alarms = counted(len(findings.score), "step"), counted(len(findings.alarms), "alarm")
    click.echo(f"Wrote {output}: {steps}, {alarms}", err=True)
