"""`plantwatch coverage`."""

from pathlib import Path

import click

from plantwatch.commands.arguments import config_argument


@click.command("coverage")
@config_argument
@click.option("--invariants", is_flag=True, help="List the model's invariants instead.")
def command(config: Path, invariants: bool) -> None:
    """List what guards each tag, and the smallest offset that would be caught."""
    from plantwatch.store import load_model

    model = load_model(config)
    if invariants:
        for verdict in model.verdicts:
            one = verdict.invariant
            click.echo(f"{one.name} ({one.origin}): {one.equation}")
            click.echo(f"    {verdict.status}: {verdict.reason}")
        return
    width = max(map(len, ["Tag", *model.tags]))
    click.echo(f"{'Tag':{width}}  Checks  {'Offset':>12}  Caught by")
    for entry, unit in zip(model.coverage, model.units, strict=True):
        offset = "-" if entry.smallest_offset is None else f"{entry.smallest_offset:.3g} {unit}"
        remark = "" if entry.related else " (own limits only)" if entry.checks else "UNGUARDED"
        guard = entry.caught_by or next(iter(entry.checks), "")
        click.echo(
            f"{entry.tag:{width}}  {len(entry.checks):6}  {offset.strip():>12}  {guard}{remark}"
        )
