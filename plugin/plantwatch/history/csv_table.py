"""CSV files, plain or gzipped, parsed by pyarrow a few megabytes at a time."""

import codecs
import csv
import gzip
import io
import logging
import os
import re
import zlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError, counted
from plantwatch.history.settings import HistorySettings, setting
from plantwatch.history.stamps import is_date
from plantwatch.history.table import HEAD_ROWS, Cells, Column, Table, require_file, text_columns
from plantwatch.history.table_reader import TableReader

LONGEST_LINE = 4 << 20
CHUNK = 4 << 20
COLUMN_BYTES = 4096
LARGE_FILE = 128 << 20
"""A smaller file is not worth the time that numba takes to load."""
_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 4)  # the caller needs a core too
log = logging.getLogger(__name__)


def read_csv(source: str, config: Config) -> TableReader:
    return TableReader(CsvTable(source, config.history), config)


class CsvTable(Table):
    row_word = "line"

    def __init__(self, source: str, settings: HistorySettings, rows: int = HEAD_ROWS) -> None:
        self.name, self._path, self._encoding = source, require_file(source), settings.encoding
        self._warned, self._large = False, self._path.stat().st_size > LARGE_FILE
        lines: list[str] = []
        for chunk in self._chunks(0, CHUNK):
            lines += islice(io.StringIO(chunk.decode()), rows - len(lines))
            if len(lines) >= (40 if rows == HEAD_ROWS else rows):  # few will do if they are long
                break
        if any("\0\0\0" in line or line.count("\0") > len(line) / 3 for line in lines[:1]):
            raise self._not_text(1)
        self._separator = settings.separator or _find_separator(lines)
        self._ends, self.head = [0], []
        for end, row in self._split(lines, 1):
            self._ends.append(end)
            self.head.append(row)

    def batches(
        self, skip: int, text: Sequence[int], numbers: Sequence[int] = (), decimal: str = "."
    ) -> Iterator[Cells]:
        width = max(_usual_width(self.head[skip:]), *(at + 1 for at in (*text, *numbers)))
        line = self._ends[skip] + 1
        # Each column of a chunk has a fixed cost, so a wide file needs more rows in each.
        chunks = self._chunks(line - 1, min(max(CHUNK, width * COLUMN_BYTES), 32 * CHUNK))
        waiting: deque[tuple[bytes, Future[dict[int, Column] | None]]] = deque()
        with ThreadPoolExecutor(_THREADS) as pool:
            while True:
                for chunk in islice(chunks, _THREADS + 1 - len(waiting)):
                    job = pool.submit(self._parse, chunk, width, text, numbers, decimal)
                    waiting.append((chunk, job))
                if not waiting:
                    return
                chunk, job = waiting.popleft()
                columns = job.result()
                if columns is None:
                    rows = self._ragged(chunk, line, width, last=not waiting)
                    columns = text_columns(rows, [*text, *numbers])
                yield Cells(line, columns)
                line += chunk.count(b"\n") if b'"' in chunk else len(columns[text[0]])

    def _parse(
        self, chunk: bytes, width: int, text: Sequence[int], numbers: Sequence[int], decimal: str
    ) -> dict[int, Column] | None:
        """The columns as numbers if they all are, else as text; None if rows differ in length."""
        if self._large and len(text) == 1:
            from plantwatch.history.plain_csv import parse_plain

            if plain := parse_plain(chunk, width, text[0], numbers, self._separator, decimal):
                return plain
        for kind in (pa.float64(), pa.string()) if numbers else (pa.string(),):
            types = {str(at): kind for at in numbers} | {str(at): pa.string() for at in text}
            with suppress(pa.ArrowException):
                table = pyarrow.csv.read_csv(
                    pa.py_buffer(chunk),
                    pyarrow.csv.ReadOptions(
                        column_names=list(map(str, range(width))),
                        use_threads=False,
                        block_size=len(chunk) + 1,
                    ),
                    pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                    pyarrow.csv.ConvertOptions(
                        column_types=types,
                        include_columns=list(types),
                        null_values=[""],
                        strings_can_be_null=True,
                        decimal_point=decimal,
                        check_utf8=False,
                    ),
                )
                if table.num_rows and (b'"' not in chunk or table.num_rows == chunk.count(b"\n")):
                    columns = table.combine_chunks().columns
                    return {int(at): c.chunk(0) for at, c in zip(types, columns, strict=True)}
        return None

    def _ragged(self, chunk: bytes, first: int, width: int, last: bool) -> list[list[str]]:
        """The slow way, for a chunk with notes, lost cells or line breaks inside cells."""
        lines = list(io.StringIO(chunk.decode()))
        rows: list[list[str]] = []
        fewest = width - self._spare(width)
        for end, row in self._split(lines, first):
            place = self.place(first + len(rows))
            if end - len(rows) > 1 and any(map(is_date, self._swallowed(row))):
                raise PlantwatchError(f"{place}: a quotation mark is opened and not closed")
            misfit = any(row[width:]) or len(row) < fewest
            if misfit and any(is_date(cell) or cell[:1].isdigit() for cell in row[:1] + row[-1:]):
                if not (last and end == len(lines) and len(row) < width):
                    cells = counted(len(row), "cell")
                    raise PlantwatchError(f"{place}: {cells}, but other rows have {width}")
                if not self._warned:
                    log.warning("%s: the last line is cut short, and is left out", place)
                self._warned, row = True, []
            rows += [row] + [[]] * (end - len(rows) - 1)
        return rows

    def _swallowed(self, row: list[str]) -> list[str]:
        """The cells of any further lines that a quoted cell took in."""
        lines = (line for cell in row for line in cell.split("\n")[1:])
        return [cell for line in lines for cell in line.split(self._separator)]

    def _spare(self, width: int) -> int:
        """1 if rows end with a separator that opens no column, which some may then lack."""
        return int(not any(row[width - 1] for row in self.head if len(row) >= width))

    def _split(self, lines: list[str], first: int) -> Iterator[tuple[int, list[str]]]:
        """Each row, after the count of lines read so far."""
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        done = 0
        try:
            for row in reader:
                done = reader.line_num
                yield done, [cell.strip() for cell in row]
        except csv.Error:
            raise PlantwatchError(
                f"{self.place(first + done)}: a cell is longer than the limit of "
                f"{csv.field_size_limit():,} characters, or a quotation mark is not closed"
            ) from None

    def _chunks(self, skip: int, size: int) -> Iterator[bytes]:
        """Whole lines as UTF-8, after the first `skip`."""
        encoding = "utf-8-sig" if codecs.lookup(self._encoding).name == "utf-8" else self._encoding
        done, rest, text = 0, "", ""
        try:
            with self._path.open("rb") as raw:
                total = os.fstat(raw.fileno()).st_size
                stream = gzip.open(raw) if self._path.suffix.lower() == ".gz" else raw  # noqa: SIM115 - closed with `raw`
                with io.TextIOWrapper(stream, encoding, "surrogateescape") as file:
                    done += sum(len(file.readline(LONGEST_LINE + 1)) for _ in range(skip))
                    while text := rest + (more := file.read(size)):
                        self.share_read = raw.tell() / total
                        if (at := _overlong(text)) is not None:
                            raise PlantwatchError(
                                f"{self.place(self._line_at(done + at, encoding))}: longer than "
                                f"the limit of {LONGEST_LINE >> 20} MB for a line"
                            )
                        cut = _last_row_end(text) if len(more) == size else len(text)
                        if cut:
                            yield text[:cut].encode() + (b"" if text[cut - 1] == "\n" else b"\n")
                        done, rest = done + cut, text[cut:]
        except UnicodeEncodeError as error:
            raise self._not_text(self._line_at(done + error.start, encoding)) from None
        except UnicodeError:
            raise self._not_text(1) from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or f"not a whole gzip file: {error}"
            raise PlantwatchError(f"{self.name}: {cause}") from None

    def _line_at(self, offset: int, encoding: str) -> int:
        """Lines are counted only for a message, since it would slow every file down."""
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        with opener(self._path, "rt", encoding=encoding, errors="surrogateescape") as file:
            sizes = (min(CHUNK, offset - at) for at in range(0, offset, CHUNK))
            return 1 + sum(str(file.read(size)).count("\n") for size in sizes)

    def _not_text(self, line: int) -> PlantwatchError:
        return PlantwatchError(
            f"{self.place(line)}: not {self._encoding.upper()} text; save it as CSV in UTF-8, or "
            + setting("encoding", "cp1252", "utf-16")
        )


def _overlong(text: str) -> int | None:
    """Where a line starts that is longer than the limit."""
    at = 0
    while len(text) - at > LONGEST_LINE:
        end = text.rfind("\n", at, at + LONGEST_LINE + 1)
        if end < 0:
            return at
        at = end + 1
    return None


def _last_row_end(text: str) -> int:
    """After the last line break that is outside quotes, or the last of all if a quote is stray."""
    last = cut = text.rfind("\n") + 1
    quotes = text.count('"', 0, cut) if '"' in text else 0
    for _ in range(100):
        if quotes % 2 == 0:
            return cut or last
        earlier = text.rfind("\n", 0, max(cut - 1, 0)) + 1
        quotes, cut = quotes - text.count('"', earlier, cut), earlier
    return last


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _find_separator(lines: list[str]) -> str:
    """The one that Excel's `sep=` line names, else that which cuts the last lines most evenly."""
    if lines and (named := re.fullmatch(r'"?sep=([\t -!#-~])"?\s*', lines[0], re.IGNORECASE)):
        return named[1]
    sample = [line for line in lines if line.strip()][-20:]

    def merit(separator: str) -> tuple[int, int]:
        try:
            rows = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0, 0
        width = _usual_width(rows)
        even = [row for row in rows if len(row) == width > 1]
        return sum(any(map(is_date, row[:8] + row[-8:])) for row in even), len(even)

    return max("\t;|,", key=merit)
