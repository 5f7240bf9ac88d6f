"""`plantwatch evaluate`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plantwatch.commands.arguments import config_argument, detector_option
from plantwatch.durations import rough_duration

if TYPE_CHECKING:
    from plantwatch.evaluation.evaluating import Evaluation

_SHARE = click.FloatRange(0, 1)


@click.command("evaluate")
@config_argument
@click.argument("labelled", nargs=-1, required=True)
@click.option(
    "--labels",
    metavar="FILE",
    multiple=True,
    help="A label for each row, or a list of intervals. Give one for all files, or one for each.",
)
@click.option("--label-column", metavar="NAME", help="The column that marks attacks.")
@click.option("--normal", is_flag=True, help="A file with no labels has no attack.")
@detector_option
@click.option("--paper-z", is_flag=True, help="Alarm on ssr's Z-score over each whole file.")
@click.option("--theta-p", type=_SHARE, help="eTaPR: an alarm's share in attacks. Default: 0.5.")
@click.option("--theta-r", type=_SHARE, help="eTaPR: an attack's share in alarm. Default: 0.01.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with shares from 0 to 1.")
def command(config: Path, labelled: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Measure the alarms on LABELLED history against its labels."""
    from plantwatch.evaluation.evaluating import evaluate

    given = {key: value for key, value in options.items() if value is not None}
    evaluation = evaluate(config, labelled, **given)
    click.echo(
        json.dumps(evaluation.as_json(), indent=2) if as_json else "\n".join(_lines(evaluation))
    )


def _lines(evaluation: "Evaluation") -> Iterator[str]:
    m, file = evaluation.metrics, None
    for attack in evaluation.attacks:
        if attack.file != file:
            yield (file := attack.file)
        verdict = "MISSED"
        if attack.delay is not None:
            when = f"after {rough_duration(attack.delay)}" if attack.delay else "at once"
            verdict = f"found {when}, {attack.covered:.0%} in alarm"
        if attack.blind:
            verdict += f", {attack.blind:.0%} blind"
        suspects = f": {', '.join(attack.suspects[:3])}" if attack.suspects else ""
        yield f"  {attack.start} to {attack.end}  {verdict}{suspects}"
    if evaluation.attacks:
        yield ""
    delay = f", after {rough_duration(m.mean_delay)} on average" if m.attacks_found else ""
    rows = {
        "Attacks found": f"{m.attacks_found} of {m.attacks}{delay}",
        "False alarms": f"{m.false_alarms} ({m.false_alarms_per_day:.3g} a day; "
        f"{m.false_alarm_rate:.2%} of normal time in alarm)"
        if not math.isnan(m.false_alarm_rate)
        else "unknown: no scored step is labelled normal",
    }
    if m.attacks:
        rows |= {
            "F1": f"{_share(m.f1)} (precision {_share(m.precision)}, recall {_share(m.recall)})",
            "eTaF1": f"{_share(m.eta_f1)} (precision {_share(m.eta_precision)}, "
            f"recall {_share(m.eta_recall)})",
            "BATADAL S": f"{_share(m.batadal_s)} (time {_share(m.s_ttd)}, "
            f"classification {_share(m.s_clf)})",
        }
    rows["Steps"] = (
        f"{m.steps:,} with model {evaluation.model}; {m.blind_steps:,} could not be scored"
        + (f", and {m.unlabelled_steps:,} have no label" if m.unlabelled_steps else "")
    )
    yield from (f"{title:15}{text}" for title, text in rows.items())


def _share(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:.3f}"
