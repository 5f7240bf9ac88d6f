"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError
from plantwatch.history.table import BATCH_CELLS, HEAD_ROWS, Cells, Table, as_text, require_file
from plantwatch.history.table_reader import TableReader


def read_parquet(source: str, config: Config) -> TableReader:
    return TableReader(ParquetTable(source), config)


class ParquetTable(Table):
    def __init__(self, source: str) -> None:
        self.name, self._path = source, require_file(source)
        with self._opened() as file:
            fields = file.schema_arrow
            self._names = [field.name for field in fields if not pa.types.is_nested(field.type)]
            self.head = [self._names]
            rows = max(40, min(HEAD_ROWS, BATCH_CELLS // max(1, len(fields))))
            for batch in file.iter_batches(rows, columns=self._names):
                columns = [as_text(column).to_pylist() for column in batch.columns]
                self.head += [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
                break

    def batches(
        self, skip: int, text: Sequence[int], numbers: Sequence[int] = (), decimal: str = "."
    ) -> Iterator[Cells]:
        names = {at: self._names[at] for at in (*text, *numbers)}
        size, done = max(256, BATCH_CELLS // len(names)), 0
        with self._opened() as file:
            for batch in file.iter_batches(size, columns=list(names.values())):
                columns = {at: batch.column(name) for at, name in names.items()}
                self.share_read = (done + len(batch)) / file.metadata.num_rows
                yield Cells(done + 1, columns)
                done += len(batch)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with (
                self._path.open("rb") as raw,
                pyarrow.parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False) as file,
            ):
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise PlantwatchError(f"{self.name}: cannot be read as Parquet: {error}") from None
