"""Plain text and Markdown, and files in `[SECTIONS]` such as an EPANET network."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from plantwatch.settings import read_text
from plantwatch_extraction.documents.document import (
    Document,
    Passage,
    Row,
    is_heading,
    paragraphs,
    plain,
    row_of,
    table,
)

_CELL_GAP = re.compile(r"\||\t|(?<![.!?]) {2,}")


def read_plain(path: Path, name: str, images: bool) -> Document:
    text = read_text(path)
    return Document(name, list(_blocks(name, text)), {None: plain(text)})


def _blocks(name: str, text: str) -> Iterator[Passage]:
    heading = ""
    for kind, group in groupby(map(str.strip, text.splitlines()), _kind):
        lines = list(group)
        if kind == "row" and len(lines) > 1:
            rows = (Row(row_of(_CELL_GAP.split(line)).cells, plain(line)) for line in lines)
            yield table(name, None, rows, heading)
        elif kind == "item":
            for line in lines:
                yield from paragraphs(name, None, line, heading)
        elif kind:
            block = plain(" ".join(lines))
            yield from paragraphs(name, None, block, heading)
            heading = block.strip("# ") if is_heading(block) else heading


def _kind(line: str) -> str:
    if line.startswith(("- ", "* ")):
        return "item"
    if line.startswith("#"):
        return "heading"
    return line and ("row" if _CELL_GAP.search(line) else "prose")


def read_sections(path: Path, name: str, images: bool) -> Document:
    """Each section is a table under its name, with a cell for each word. `;` starts a comment."""
    sections: dict[str, list[Row]] = {}
    rows = sections.setdefault("", [])
    for line in read_text(path).splitlines():
        words = line.partition(";")[0].split()
        if words and words[0].startswith("["):
            rows = sections.setdefault(words[0].strip("[]").upper(), [])
        elif words:
            rows.append(row_of(words))
    tables = (table(name, None, rows, title) for title, rows in sections.items() if rows)
    return Document.of(name, tables)
