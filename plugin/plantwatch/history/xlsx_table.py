"""Workbooks. A sheet is held in memory whole, as a spreadsheet holds it."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError, did_you_mean
from plantwatch.history.header import has_times
from plantwatch.history.numbers import is_ambiguous
from plantwatch.history.settings import setting
from plantwatch.history.table import (
    BATCH_CELLS,
    HEAD_ROWS,
    Cells,
    Table,
    quoted,
    require_file,
    text_columns,
)
from plantwatch.history.table_reader import TableReader

MOST_CELLS = 100_000_000
LARGEST_UNPACKED = 4 << 30
_DAMAGED = CalamineError, OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError


def read_workbook(source: str, config: Config) -> TableReader:
    path, wanted = require_file(source), config.history.sheet
    try:
        _check_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            hint = did_you_mean(wanted, book.sheet_names)
            raise PlantwatchError(f"{source}: no sheet is named {wanted!r}{hint}")
        names = book.sheet_names if wanted is None else [wanted]
        tables = [SheetTable(source, book.get_sheet_by_name(name)) for name in names]
    except _DAMAGED as error:
        raise PlantwatchError(f"{source}: cannot be read as a workbook: {error}") from None
    found = [table for table in tables if has_times(table.head)] or tables[:1]
    if len(found) != 1:
        sheets = ", ".join(quoted(table.sheet.name) for table in found[:10])
        raise PlantwatchError(f"{source}: history is on the sheets {sheets}; {setting('sheet')}")
    return TableReader(found[0], config)


class SheetTable(Table):
    def __init__(self, source: str, sheet: CalamineSheet) -> None:
        self.name, self.sheet = source, sheet
        self.head = list(islice(self._rows(), HEAD_ROWS))

    def batches(
        self, skip: int, text: Sequence[int], numbers: Sequence[int] = (), decimal: str = "."
    ) -> Iterator[Cells]:
        rows, done = islice(self._rows(), skip, None), skip
        while batch := list(islice(rows, max(64, BATCH_CELLS // self.sheet.width))):
            self.share_read = min(1, (done + len(batch)) / self.sheet.height)
            yield Cells(done + 1, text_columns(batch, [*text, *numbers]))
            done += len(batch)

    def _rows(self) -> Iterator[list[str]]:
        if self.sheet.height:
            for row in self.sheet.iter_rows():
                yield [_text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if is_ambiguous(text) else text  # so that 1.234 is never a thousand
    if isinstance(cell, datetime | date | time):
        return cell.isoformat()
    return str(cell).strip()


def _check_size(path: Path) -> None:
    """Calamine allocates a sheet's whole rectangle, so one stray far cell can exhaust memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
            raise PlantwatchError(
                f"{path}: unpacks to more than the limit of {LARGEST_UNPACKED >> 30} GB; "
                "export it as CSV"
            )
        for part in archive.namelist():
            with archive.open(part) as file:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
            if corner:
                width = sum(26**n * (letter - 64) for n, letter in enumerate(corner[1][::-1]))
                if width * int(corner[2]) > MOST_CELLS:
                    raise PlantwatchError(
                        f"{path}: a sheet reaches cell {(corner[1] + corner[2]).decode()}, past "
                        f"the limit of {MOST_CELLS:,} cells; clear stray cells or export it as CSV"
                    )
