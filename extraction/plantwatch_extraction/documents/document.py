"""What every kind of document is parsed into."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

LONGEST_PASSAGE = 1200
LONGEST_HEADING = 80


@dataclass(frozen=True)
class Citation:
    """Words of a document, and where they stand."""

    document: str
    page: int | None
    words: str


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    text: str
    """The row's words in the document's own order."""


@dataclass(frozen=True)
class Passage:
    document: str
    page: int | None
    """From 1. A sheet or a slide is a page; text files and web pages have none."""
    kind: Literal["text", "table", "figure"]
    text: str
    """The document's own words: a paragraph, a table's rows, or a figure's labels."""
    heading: str = ""
    """The heading that it stands under, or a figure's caption."""
    rows: tuple[Row, ...] = ()
    image: bytes = b""
    """A figure as PNG."""
    transcript: str = ""
    """What a vision model saw in a figure. It is searched, but never cited."""

    @property
    def summary(self) -> str:
        """What the passage is searched by."""
        if self.kind == "table":
            cells = (cell for row in self.rows for cell in row.cells)
            words = dict.fromkeys(cell for cell in cells if any(map(str.isalpha, cell)))
            return f"{self.heading}. Table of: {'; '.join(words)}"[:LONGEST_PASSAGE]
        return ": ".join(filter(None, (self.heading.rstrip("."), self.transcript, self.text)))

    def cite(self, words: str | None = None) -> Citation:
        return Citation(self.document, self.page, (words or self.text)[:LONGEST_PASSAGE])


@dataclass(frozen=True)
class Document:
    name: str
    passages: list[Passage]
    pages: dict[int | None, str]
    """Each page's text as the file gives it, which citations are checked against."""

    @classmethod
    def of(cls, name: str, passages: Iterable[Passage]) -> "Document":
        """A document whose passages are all of its text."""
        kept = list(passages)
        texts: dict[int | None, list[str]] = {}
        for passage in kept:
            texts.setdefault(passage.page, []).append(passage.text)
        return cls(name, kept, {page: "\n".join(parts) for page, parts in texts.items()})

    @cached_property
    def _unspaced(self) -> dict[int | None, str]:
        return {page: "".join(text.split()) for page, text in self.pages.items()}

    @cached_property
    def _lines(self) -> set[tuple[int | None, str]]:
        return {(page, line) for page, text in self.pages.items() for line in text.split("\n")}

    def verified(self, citation: Citation) -> Citation | None:
        """The longest run of the cited words that stands on that page, however it is spaced.

        A table's row or a figure's labels need not be consecutive in the file.
        """
        if citation.words and (citation.page, citation.words) in self._lines:
            return citation  # a row of a long list, with no search through the rest
        page, words = self._unspaced.get(citation.page, ""), citation.words.split()
        best: list[str] = []
        for start in range(len(words)):
            while (end := start + len(best) + 1) <= len(words) and "".join(
                words[start:end]
            ) in page:
                best = words[start:end]
        return replace(citation, words=" ".join(best)) if best else None


def plain(text: str) -> str:
    """Text on one line, with no control characters."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(filter(str.isprintable, line))


def paragraphs(document: str, page: int | None, text: str, heading: str) -> Iterator[Passage]:
    """A paragraph, in pieces if it is long."""
    for piece in textwrap.wrap(plain(text), LONGEST_PASSAGE, break_on_hyphens=False):
        yield Passage(document, page, "text", piece, heading)


def table(document: str, page: int | None, rows: Iterable[Row], heading: str) -> Passage:
    kept = tuple(row for row in rows if row.text)
    return Passage(document, page, "table", "\n".join(row.text for row in kept), heading, kept)


def row_of(cells: Sequence[object]) -> Row:
    texts = tuple(plain(str(cell)) for cell in cells)
    return Row(texts, " ".join(filter(None, texts)))


def is_heading(text: str) -> bool:
    """Whether a line that stands alone reads as a heading.

    >>> is_heading("3.1 Level control"), is_heading("The valve opens.")
    (True, False)
    """
    return 0 < len(text) <= LONGEST_HEADING and text[-1] not in ".,;" and not text.isdigit()
