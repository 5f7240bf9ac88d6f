"""`extract`: from documents to hypotheses."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from plantwatch.config import Config, StrPath, load_config
from plantwatch.errors import PlantwatchError
from plantwatch.invariants.equation import EquationError, parse_equation
from plantwatch.invariants.invariant import Invariant
from plantwatch.settings import parse_table
from plantwatch_extraction.documents.document import Document
from plantwatch_extraction.documents.reading import read_documents
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.invariant_files import (
    append_invariants,
    existing_invariants,
    identity,
    is_read_by,
    unused_name,
)
from plantwatch_extraction.model.usage import Usage
from plantwatch_extraction.rules.proposal import propose_by_rules
from plantwatch_extraction.settings import ExtractSettings
from plantwatch_extraction.survey import Survey, survey_plant

log = logging.getLogger(__name__)

_EXTRA = {"PIL", "faiss", "onnxruntime", "openai", "pypdfium2", "spacy", "tokenizers"}
_EXTRA |= {"unstructured", "docx", "pptx"}


@dataclass
class Extraction:
    survey: Survey
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    from_rules: list[Invariant] = field(default_factory=list)
    from_model: list[Invariant] = field(default_factory=list)
    """Only those that the rules did not propose too."""
    known: int = 0
    """How many more were in the output or the config already."""
    refused: Counter[str] = field(default_factory=Counter)
    """How many proposals were dropped, by cause."""

    @property
    def invariants(self) -> list[Invariant]:
        return self.from_rules + self.from_model


def extract(
    config: Config | StrPath,
    documents: Sequence[StrPath] | StrPath,
    output: StrPath | None = None,
    **options: object,
) -> Extraction:
    """Propose invariants, and add the new ones to `output`. `options` override `[extract]`.

    If the endpoint fails, the result holds all that was finished, and `usage.stopped` says why.
    """
    config = load_config(config)
    given = {key: value for key, value in options.items() if value is not None}
    settings = parse_table(ExtractSettings, config.extract | given, config.path, "extract")
    present = [] if output is None else existing_invariants(Path(output))
    with _needing_the_extra():
        parsed = read_documents(documents, images=settings.vision_model is not None)
        if settings.endpoint:
            result, written = _with_model(config, parsed, settings)
        else:
            result, written = Extraction(survey_plant(config, parsed)), []
    # Only a file that the config reads must not repeat the config's other invariants.
    beside = output is not None and is_read_by(config, Path(output))
    limit = settings.most_hypotheses or max(200, 2 * len(result.survey.instruments))
    _keep(result, written, [*present, *config.invariants * beside], limit)
    if output is not None:
        append_invariants(Path(output), result.invariants)
    return result


def _with_model(
    config: Config, documents: list[Document], settings: ExtractSettings
) -> tuple[Extraction, list[Hypothesis]]:
    from plantwatch_extraction.model.consultation import consult_model, transcribe_figures
    from plantwatch_extraction.model.endpoint import Endpoint

    folder = settings.replies or config.path.with_suffix(".replies")
    with closing(Endpoint(settings, folder)) as endpoint:
        log.info(
            "Asking %s at %s; replies are kept in %s", settings.model, settings.endpoint, folder
        )
        survey = survey_plant(config, transcribe_figures(documents, endpoint))
        written, refused = consult_model(survey, endpoint)
    return Extraction(survey, settings.model, endpoint.usage, refused=refused), written


def _keep(
    result: Extraction, written: list[Hypothesis], present: list[Invariant], limit: int
) -> None:
    """Fill in the result with each relation once, if the words that it cites are really there."""
    known = {identity(invariant.parsed) for invariant in present}
    names = {invariant.name for invariant in present}
    seen: set[Hashable] = set()
    proposed = (propose_by_rules(result.survey), result.from_rules), (written, result.from_model)
    for hypotheses, kept in proposed:
        for hypothesis in hypotheses:
            relation = hypothesis.relation
            try:
                equation = parse_equation(str(relation.equation))
            except EquationError:
                result.refused["unparsable"] += 1
                continue
            if identity(equation) in seen:
                result.refused["already proposed"] += kept is result.from_model
            elif len(seen) >= limit:
                result.refused[f"beyond most_hypotheses = {limit}"] += 1
            elif identity(equation) in known:
                seen.add(identity(equation))
                result.known += 1
            elif source := result.survey.verified(hypothesis.citation):
                seen.add(identity(equation))
                target, *inputs = equation.tags
                invariant = Invariant(
                    name=unused_name("-".join([target, relation.form, *inputs[:1]])[:280], names),
                    equation=str(equation),
                    description=relation.description,
                    origin="extracted",
                    reason=hypothesis.reason,
                    document=source.document,
                    page=source.page,
                    passage=source.words,
                )
                kept.append(invariant)
            else:
                result.refused["resting on no passage"] += 1
    result.refused = +result.refused


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        raise PlantwatchError(
            f"this needs {error.name}; install it with: pip install 'plantwatch[extract]'"
        ) from None
