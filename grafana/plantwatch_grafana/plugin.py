"""Entry point: registers `plantwatch grafana`."""

from pathlib import Path
from typing import Any

import click

from plantwatch import hookimpl
from plantwatch.commands.arguments import PATH


@click.command("grafana")
@click.argument("config", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="Where to write.")
@click.option("--datasource", metavar="UID", help="Use this InfluxQL datasource, and write none.")
@click.option("--influxdb-url", metavar="URL", help="InfluxDB's address as Grafana sees it.")
@click.option("--contact-point", metavar="NAME", help="Notify this one, not the default policy's.")
@click.option(
    "--z-alert",
    "z_alerts",
    multiple=True,
    metavar="INVARIANT",
    help="Switch on this invariant's Z-score rule. Can be repeated.",
)
@click.option(
    "--installed-at",
    default="/etc/grafana/provisioning",
    show_default=True,
    metavar="DIR",
    help="Where Grafana will find these files.",
)
def command(config: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Write Grafana's datasource, dashboards and alert rules for one plant or several."""
    from plantwatch_grafana.provisioning import provision

    for path in provision(config, output, **options):
        click.echo(path)
    if output.absolute() == Path(options["installed_at"]):
        click.echo("Restart Grafana to load them.", err=True)
    else:
        click.echo(f"Copy the folders into {options['installed_at']}; restart Grafana.", err=True)


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(command)
