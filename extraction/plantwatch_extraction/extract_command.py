"""`plantwatch extract`."""

from collections import Counter
from collections.abc import Sized
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.commands.arguments import PATH, config_argument
from plantwatch.errors import PlantwatchError, counted, some_of

if TYPE_CHECKING:
    from plantwatch_extraction.extraction import Extraction


@click.command("extract")
@config_argument
@click.argument("documents", nargs=-1, required=True, type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    help="The file to add to; nothing in it is changed.  [default: invariants.toml beside CONFIG]",
)
@click.option("--endpoint", metavar="URL", help="An OpenAI-compatible address to send passages to.")
@click.option("--model", metavar="NAME", help="The chat model at the endpoint.")
@click.option("--vision-model", metavar="NAME", help="A model there that transcribes figures.")
@click.option("--api-key-env", metavar="VARIABLE", help="The variable that holds its key.")
@click.option("--token-budget", type=int, help="The most tokens to spend.")
def command(
    config: Path, documents: tuple[Path, ...], output: Path | None, **options: object
) -> None:
    """Propose invariants from DOCUMENTS: manuals, tag lists and EPANET networks.

    With no endpoint, here or under [extract] in CONFIG, no model runs and nothing is sent anywhere.
    """
    from plantwatch.config import load_config
    from plantwatch_extraction.extraction import extract
    from plantwatch_extraction.invariant_files import files_of, is_read_by

    plant = load_config(config)
    output = output or next(iter(files_of(plant)), config.parent / "invariants.toml")
    result = extract(plant, documents, output, **options)
    _summarise(result)
    known = f"; {counted(result.known, 'more was', 'more were')} there already" * bool(result.known)
    click.echo(f"Added {_hypotheses(result.invariants)} to {output}{known}")
    if cause := result.usage.stopped or (result.usage.unanswered and result.usage.faults[-1]):
        raise PlantwatchError(
            f"the model left {counted(result.usage.unanswered, 'question')} unanswered: {cause}\n"
            "All that was finished is saved. Run the same command again to go on."
        )
    if result.invariants or result.known:
        named = "" if is_read_by(plant, output) else f" --invariants {output}"
        click.echo(f"They are not checked yet. Next: plantwatch validate {config} HISTORY{named}")
    else:
        click.echo("Give a list of the tags with their descriptions and units as a document too.")


def _summarise(result: "Extraction") -> None:
    survey, usage = result.survey, result.usage
    kinds = Counter(passage.kind for passage, _ in survey.passages)
    bare = [tag for tag, item in survey.instruments.items() if not item.description]
    click.echo(
        f"Read:    {counted(kinds['text'], 'passage')} of text, "
        f"{counted(kinds['table'], 'table')}, {counted(kinds['figure'], 'figure')}"
    )
    click.echo(
        f"Tags:    {len(survey.instruments) - len(bare)} of {len(survey.instruments)} are described"
        + f"; a description under [tags] would help with {some_of(bare)}" * bool(bare)
    )
    click.echo(
        f"Rules:   {_hypotheses(result.from_rules)} from tag tables, naming conventions and "
        "tags described together"
    )
    if result.model:
        sent = counted(usage.sent, "request")
        reused = counted(usage.reused, "saved reply", "saved replies")
        click.echo(
            f"Model:   {len(result.from_model)} more from {result.model} "
            f"({sent}, {usage.tokens:,} tokens; {reused} reused)"
        )
    else:
        click.echo("Model:   none is configured, so no model ran and nothing was sent anywhere")
    if result.refused:
        causes = ", ".join(f"{count} {cause}" for cause, count in result.refused.most_common())
        click.echo(f"Dropped: {causes}")


def _hypotheses(found: Sized) -> str:
    return counted(len(found), "hypothesis", "hypotheses")
