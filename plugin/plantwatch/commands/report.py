"""`plantwatch report`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import PATH, config_argument, detector_option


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
    steps, count = len(findings.score), len(findings.alarms)
    summary = f"{steps:,} step{'s' * (steps != 1)}, {count} alarm{'s' * (count != 1)}"
    click.echo(f"Wrote {output}: {summary}", err=True)
