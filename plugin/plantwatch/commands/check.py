"""`plantwatch check`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.commands.arguments import config_argument
from plantwatch.durations import parse_duration
from plantwatch.errors import PlantwatchError
from plantwatch.live.printable import printable

if TYPE_CHECKING:
    from plantwatch.live.comparison import Reading


@click.command("check")
@config_argument
@click.option("--connect", is_flag=True, help="Also try each source and sink.")
@click.option("--wait", type=parse_duration, metavar="TIME", help="How long to wait for every tag.")
@click.option("--any-clock", is_flag=True, help="Accept source times far from now, as in a replay.")
def command(config: Path, connect: bool, wait: float | None, any_clock: bool) -> None:
    """Check CONFIG, and show the load that watching will cause.

    With --connect, show each live value beside its training range, and fail on an unmapped tag, a
    probable mistake of scale or word order, or a source clock that is off.
    """
    from plantwatch.checking import check

    found = check(config, connect=connect, wait=wait, any_clock=any_clock)
    for line in [*found.lines, *_table(found.readings)]:
        click.echo(printable(line))
    for warning in found.warnings:
        click.echo(printable(f"Warning: {warning}"), err=True)
    if found.faults:
        faults = "".join(f"\n  {printable(fault)}" for fault in found.faults)
        raise PlantwatchError(f"{config} is not ready to watch:{faults}")
    click.echo(f"{config} is OK.")


def _table(readings: "list[Reading]") -> list[str]:
    if not readings:
        return []
    rows = [("Tag", "Live", "Training range", "")]
    for one in readings:
        value = "none" if math.isnan(one.value) else f"{one.value:.6g}"
        span = "" if math.isnan(one.low) else f"{one.low:.6g} to {one.high:.6g}"
        rows.append((one.tag, value, span, "WRONG?" if one.mistaken else one.remark))
    a, b, c = (max(len(row[n]) for row in rows) for n in range(3))
    return ["", *(f"{t:<{a}}  {v:>{b}}  {s:<{c}}  {note}".rstrip() for t, v, s, note in rows), ""]
