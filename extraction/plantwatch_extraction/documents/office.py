"""Word, PowerPoint and HTML, through unstructured."""

import logging
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from plantwatch.errors import PlantwatchError
from plantwatch_extraction.documents.document import (
    Document,
    Passage,
    is_heading,
    paragraphs,
    plain,
    row_of,
    table,
)
from plantwatch_extraction.documents.pictures import as_png
from plantwatch_extraction.telemetry import switch_off_telemetry

_FORMATS = {".docx": "docx", ".pptx": "pptx", ".html": "html", ".htm": "html"}


def read_office(path: Path, name: str, images: bool) -> Document:
    kind = _FORMATS[path.suffix.lower()]
    _keep_unstructured_offline()
    partition = getattr(import_module(f"unstructured.partition.{kind}"), f"partition_{kind}")
    try:
        elements = partition(filename=str(path), languages=[""], infer_table_structure=True)
    except Exception as error:  # its parsers raise whatever a damaged file leads them to
        raise PlantwatchError(f"{path}: cannot be read as {kind}: {plain(str(error))}") from None
    passages = list(_passages(name, elements))
    if images and kind != "html":
        passages += _pictures(path, name)
    return Document.of(name, passages)


@cache
def _keep_unstructured_offline() -> None:
    """unstructured downloads and installs a spaCy model on first use, to tell prose from other
    text. Nothing here needs that, so it gets spaCy's rule-based tokenizer instead."""
    switch_off_telemetry()
    import spacy
    from unstructured.nlp import tokenize

    if not hasattr(tokenize, "_get_nlp"):
        raise PlantwatchError(
            "this version of unstructured may download a model; reinstall plantwatch[extract]"
        )
    rules = spacy.blank("en")
    rules.add_pipe("sentencizer")
    tokenize._get_nlp = lambda: rules
    logging.getLogger("unstructured").setLevel(logging.ERROR)


def _passages(name: str, elements: list[Any]) -> Iterator[Passage]:
    from unstructured.common.html_table import HtmlTable

    heading = ""
    for element in elements:
        page, text = element.metadata.page_number, plain(element.text)
        if element.category == "Table" and (html := element.metadata.text_as_html):
            rows = HtmlTable.from_html_text(html).iter_rows()
            cells = ([cell.text for cell in row.iter_cells()] for row in rows)
            yield table(name, page, map(row_of, cells), heading)
        elif element.category not in ("Header", "Footer", "PageBreak"):
            yield from paragraphs(name, page, text, heading)
            heading = text if element.category == "Title" and is_heading(text) else heading


def _pictures(path: Path, name: str) -> Iterator[Passage]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if "/media/" in member and (image := as_png(archive.read(member))):
                yield Passage(name, None, "figure", "", image=image)
