"""`plantwatch validate`."""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.commands.arguments import PATH, config_argument, exclude_option, history_argument
from plantwatch.errors import counted
from plantwatch_extraction.documents.document import plain

if TYPE_CHECKING:
    from plantwatch.invariants.verdict import Verdict
    from plantwatch_extraction.validation.judging import Validation
    from plantwatch_extraction.validation.repairs import Repair

log = logging.getLogger(__name__)


@click.command("validate")
@config_argument
@history_argument
@click.option("--invariants", type=PATH, help="Judge this file instead of CONFIG's invariants.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    help="The page of fits.  [default: NAME.validation.html beside CONFIG]",
)
@exclude_option
@click.option(
    "--repair/--no-repair", default=True, help="Mend those that fail, and drop idle tags."
)
@click.option(
    "--save/--no-save",
    default=None,
    help="Add repairs to the file of invariants.  [default: if it is one that `train` reads]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdicts as JSON.")
def command(
    config: Path,
    history: tuple[str, ...],
    invariants: Path | None,
    output: Path | None,
    exclude: tuple[str, ...],
    repair: bool,
    save: bool | None,
    as_json: bool,
) -> None:
    """Accept or reject each invariant on normal HISTORY, with reasons."""
    from plantwatch_extraction.invariant_files import is_read_by
    from plantwatch_extraction.validation.judging import validate
    from plantwatch_extraction.validation.page import write_validation_page

    output = output or config.with_suffix(".validation.html")
    validation = validate(config, history, invariants, repair=repair, exclude=exclude)
    if as_json:
        click.echo(_json(validation))
    else:
        _print(validation)
    trained = invariants is None or is_read_by(validation.config, invariants)
    if validation.repairs and (trained if save is None else save):
        added = counted(len(validation.repairs), "repair")
        log.info("Added %s to %s", added, validation.save_repairs())
    elif validation.repairs:
        log.info("The repairs are not saved; --save adds them to the file of invariants")
    write_validation_page(validation, output)
    log.info("Wrote the fits to %s", output)
    if trained:
        log.info("`plantwatch train` will use those that hold")
    else:
        log.info("For `plantwatch train` to use them, list %s in plant.invariants", invariants)


def _print(validation: "Validation") -> None:
    from plantwatch_extraction.validation.page import STATUSES

    for judgement in sorted(validation.judgements, key=lambda one: -STATUSES.index(one.status)):
        verdict = judgement.verdict
        name, equation = verdict.invariant.name, verdict.invariant.equation
        lines = [f"{name}: {equation}", verdict.reason]
        if repair := judgement.repair:
            holds = "holds as well once" if verdict.status == "accepted" else "holds once"
            lines += [f"{holds} {repair.change}: {repair.verdict.invariant.equation}"]
            lines += [repair.verdict.reason]
        click.echo(f"{judgement.status:10}" + f"\n{'':12}".join(map(plain, lines)))
    counts = Counter(judgement.status for judgement in validation.judgements)
    click.echo(", ".join(f"{counts[status]} {status}" for status in STATUSES))


def _json(validation: "Validation") -> str:
    import orjson

    def entry(verdict: "Verdict", repair: "Repair | None" = None) -> dict[str, object]:
        fields = verdict.invariant.model_dump(include={"name", "equation"})
        fields |= {"status": verdict.status, "reason": verdict.reason, "skill": verdict.skill}
        return fields | {
            "coefficients": verdict.coefficients,
            "repair": repair and {"change": repair.change} | entry(repair.verdict),
        }

    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
    entries = [entry(one.verdict, one.repair) for one in validation.judgements]
    return orjson.dumps(entries, option=options).decode()
