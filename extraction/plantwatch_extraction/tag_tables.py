"""What the documents' tag tables say of each tag."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from plantwatch_extraction.conventions import unit_quantity
from plantwatch_extraction.documents.document import Citation, Document, Passage, Row
from plantwatch_extraction.names import TagNames, pieces

_HEADERS = {
    "name": re.compile(r"(tag|point|signal|variable)[ _]?(name|no\.?|id)?|name", re.IGNORECASE),
    "description": re.compile(r"(\w+ )?(desc\w*\.?|service|meaning|function)", re.IGNORECASE),
    "unit": re.compile(r"(eng\w*\.?[ _]?)?units?|eu|uom", re.IGNORECASE),
}
_HEADER_ROWS = 12  # titles and notes may stand above the header
_OTHER_NAME = re.compile(r"\W*\(([^\W\d]\w*)\)")


@dataclass(frozen=True)
class Entry:
    description: str
    unit: str
    citation: Citation


def read_tag_tables(documents: Sequence[Document], names: TagNames) -> dict[str, Entry]:
    """Each tag's first row, where a row with a unit goes before one without.

    A row may give a tag's other name in brackets. `names` then learns that both are one tag.
    """
    entries: dict[str, Entry] = {}
    for passage, columns, row in _rows(documents):
        if not (found := _subject(row, columns, names, passage.heading)):
            continue
        tag, spellings = found
        rest = [cell for cell in row.cells if cell not in spellings]
        description = _cell(row, columns, "description") or max(rest, key=_wordiness, default="")
        unit = _cell(row, columns, "unit") or next(filter(unit_quantity, rest), "")
        entry = Entry(description, unit.strip("-"), passage.cite(row.text))
        described = "description" in columns or _wordiness(description) > 1
        if described and (tag not in entries or (entry.unit and not entries[tag].unit)):
            entries[tag] = entry
            for spelling in spellings:
                if names.resolve(spelling, passage.heading) is None:
                    names.add(spelling, tag)
    return entries


def listed_tags(documents: Sequence[Document]) -> list[str]:
    """The names in the tag tables, for a config that lists none."""
    cells = (
        _cell(row, columns, "name")
        for _, columns, row in _rows(documents)
        if "description" in columns and _cell(row, columns, "description")
    )
    return [cell for cell in dict.fromkeys(cells) if cell and not _HEADERS["name"].fullmatch(cell)]


def _rows(documents: Sequence[Document]) -> Iterator[tuple[Passage, dict[str, int], Row]]:
    """Every row below its table's header, with the columns that the header names."""
    for document in documents:
        for passage in document.passages:
            columns: dict[str, int] = {}
            first = 0
            for number, row in enumerate(passage.rows[:_HEADER_ROWS]):
                named = {
                    role: column
                    for role, header in _HEADERS.items()
                    for column, cell in reversed(list(enumerate(row.cells)))
                    if header.fullmatch(cell)
                }
                if len(named) > len(columns):
                    columns, first = named, number + 1
            for row in passage.rows[first:]:
                yield passage, columns, row


def _cell(row: Row, columns: dict[str, int], role: str) -> str:
    return row.cells[columns[role]] if columns.get(role, len(row.cells)) < len(row.cells) else ""


def _subject(
    row: Row, columns: dict[str, int], names: TagNames, heading: str
) -> tuple[str, list[str]] | None:
    """The tag that a row is about, and the row's names for it."""
    if named := _cell(row, columns, "name"):
        # Another name stands in a cell with no other word, and keeps the area of the first.
        area = pieces(named)[:1] if len(pieces(named)) > 1 else []
        others = (_OTHER_NAME.fullmatch(cell) for cell in row.cells)
        spellings = [
            named,
            *("_".join([*area, m[1]]) for m in others if m and not unit_quantity(m[1])),
        ]
        tags = (names.resolve(spelling, heading) for spelling in spellings)
        return next(((tag, spellings) for tag in tags if tag), None)
    for cell in [cell for cell in row.cells if any(map(str.isalpha, cell))][:2]:
        # With no header, a list of abbreviations must not be taken for a tag table.
        if (cell in names.parts or not cell.isalpha()) and (tag := names.resolve(cell, heading)):
            return tag, [cell]
    return None


def _wordiness(cell: str) -> int:
    return sum(word.isalpha() for word in cell.split())
