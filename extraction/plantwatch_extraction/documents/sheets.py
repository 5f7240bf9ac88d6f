"""Tag lists, as CSV or as spreadsheets."""

import csv
import io
import re
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from plantwatch.errors import PlantwatchError
from plantwatch.settings import read_text
from plantwatch_extraction.documents.document import Document, row_of, table

_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'"[^"]*"')


def read_csv(path: Path, name: str, images: bool) -> Document:
    text = read_text(path)

    lines = text.split("\n", 200)[:200]
    # Descriptions hold commas, so the separator is the one that the most lines have.
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in _QUOTED.sub("", s) for s in lines))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(row_of(cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise PlantwatchError(f"{path}, line {line}: a quote is misplaced ({error})") from None
    return Document.of(name, [table(name, None, rows, "")])


def read_spreadsheet(path: Path, name: str, images: bool) -> Document:
    """Each sheet is a page."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                title: book.get_sheet_by_name(title).to_python() for title in book.sheet_names
            }
    except CalamineError as error:
        raise PlantwatchError(f"{path}: cannot be read as a spreadsheet: {error}") from None
    return Document.of(
        name,
        (
            table(name, page, (row_of([_typed(cell) for cell in row]) for row in rows), title)
            for page, (title, rows) in enumerate(sheets.items(), 1)
        ),
    )


def _typed(cell: object) -> object:
    """A whole number as it was typed, since spreadsheets hold 101 as 101.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
