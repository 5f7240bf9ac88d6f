"""The documents, joined to the plant's real tags."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError
from plantwatch_extraction.documents.document import Citation, Document, Passage, plain
from plantwatch_extraction.instruments import Instrument, describe
from plantwatch_extraction.names import TagNames
from plantwatch_extraction.tag_tables import Entry, listed_tags, read_tag_tables

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    documents: list[Document]
    """Those given, then the config's `[tags]`."""
    names: TagNames
    instruments: dict[str, Instrument]
    passages: list[tuple[Passage, list[str]]]
    """Each passage of the documents given, with the tags that it names."""

    def verified(self, citation: Citation) -> Citation | None:
        found = (d.verified(citation) for d in self.documents if d.name == citation.document)
        return next(filter(None, found), None)


def survey_plant(config: Config, documents: Sequence[Document]) -> Survey:
    names = TagNames(_tags(config, documents))
    entries = read_tag_tables(documents, names)
    passages = [
        (passage, names.find(f"{passage.text}\n\n{passage.transcript}", passage.heading))
        for document in documents
        for passage in document.passages
    ]
    named = _first_mentions(passages, names, set(names.tags) - entries.keys())
    if not entries and not named:
        logger.warning("The documents name none of the tags in %s", config.path)
    instruments, lines = {}, []
    for tag in names.tags:
        typed = config.tag(tag)
        own = Citation(config.path.name, None, plain(typed.description) or tag)
        lines.append(own.words)
        entry = entries.get(tag) or Entry("", "", own if typed.description else named.get(tag, own))
        description = plain(typed.description) or entry.description
        entry = Entry(description, typed.unit or entry.unit, entry.citation)
        instruments[tag] = describe(tag, names.parts[tag], entry)
    listing = Document(config.path.name, [], {None: "\n".join(lines)})
    return Survey([*documents, listing], names, instruments, passages)


def _tags(config: Config, documents: Sequence[Document]) -> list[str]:
    if config.tags:
        return [name for name, tag in config.tags.items() if not tag.ignore]
    if not (tags := listed_tags(documents)):
        raise PlantwatchError(
            f"{config.path}: [tags] is empty, and no document has a table of tags and their "
            "descriptions; `plantwatch init HISTORY` writes a config that lists them"
        )
    logger.warning(
        "%s lists no tags, so the %d in the documents' tables are used; history may name them "
        "differently",
        config.path,
        len(tags),
    )
    return tags


def _first_mentions(
    passages: list[tuple[Passage, list[str]]], names: TagNames, wanted: set[str]
) -> dict[str, Citation]:
    found: dict[str, Citation] = {}
    for passage, tags in passages:
        if any(tag in wanted and tag not in found for tag in tags):
            for words in [row.text for row in passage.rows] or [passage.text]:
                for tag in names.find(words, passage.heading):
                    found.setdefault(tag, passage.cite(words))
    return found
