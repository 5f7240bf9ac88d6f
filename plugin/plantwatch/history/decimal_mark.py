"""Telling 1,234 from 1.234 by the file's other numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa

from plantwatch.errors import PlantwatchError
from plantwatch.history.header import Header
from plantwatch.history.numbers import decimal_marks
from plantwatch.history.settings import setting
from plantwatch.history.table import Table, quoted


def find_decimal_mark(table: Table, header: Header, columns: Sequence[int]) -> str:
    """The mark that the first telling numbers use. The file is read only as far as needed."""
    examples: dict[str, str] = {}
    for texts in _samples(table, header, columns):
        votes: Counter[str] = Counter()
        for mark, text in decimal_marks(texts):
            votes[mark] += 1
            if mark != "?" or "," in text:
                examples.setdefault(mark, text)
        few, most = sorted(".,", key=votes.__getitem__)
        if votes[few] > votes[most] / 4:
            raise PlantwatchError(
                f"{table.name}: numbers are written both as {quoted(examples['.'])} and as "
                f"{quoted(examples[','])}; {setting('decimal', '.', ',')}"
            )
        if votes[most]:
            return most
    if "?" in examples:
        raise PlantwatchError(
            f"{table.name}: the number {quoted(examples['?'])} can be read two ways; "
            + setting("decimal", ".", ",")
        )
    return "."


def _samples(table: Table, header: Header, columns: Sequence[int]) -> Iterator[list[str]]:
    rows = header.rows[: max(5, 2000 // max(1, len(columns)))]
    yield [row[at] for row in rows for at in columns]
    for cells in table.batches(header.skip, [*header.time, *columns]) if columns else ():
        texts = []
        for at in columns:
            column = cells.columns[at]
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                letters = bytes(column.buffers()[2] or b"")
                if b"." in letters or b"," in letters:
                    texts += column.drop_null().unique().to_pylist()
        yield texts
