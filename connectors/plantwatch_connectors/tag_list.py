"""The CSV in which engineers keep each tag's live address."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from plantwatch.config import MOST_TAGS
from plantwatch.errors import PlantwatchError
from plantwatch.history.names import clean, word
from plantwatch.settings import read_text

TAG_HEADINGS = "tag tagname historyname historiantag name point pointname variable signal symbol"
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30


@dataclass(frozen=True)
class TagList:
    rows: dict[str, tuple[int, dict[str, str]]]
    """By tag: the line, and the cells that are not blank, by key."""
    unused: list[str]
    """Headings that stand for no key."""
    separator: str


def squeeze(text: str) -> str:
    """A heading or a keyword without its case, spaces, punctuation and remarks in brackets.

    >>> squeeze(" Data Type (IEC) "), squeeze("Slave-ID")
    ('datatype', 'slaveid')
    """
    return word(re.sub(r"\([^()]*\)", "", text))


def read_tag_list(path: Path, headings: Mapping[str, str]) -> TagList:
    """Read the columns `tag`, `address` and any others in `headings`.

    `headings` gives each key's squeezed spellings, the most telling first. Rows with no address
    (section titles, calculated tags) and rows with no tag (spare addresses) are left out.
    """
    text = read_text(path)
    for separator in _SEPARATORS:
        lines = _lines(text, separator, path)
        for number, header in lines:
            places = _places(header, headings)
            if "tag" in places and "address" in places:
                _refuse_repeats(header, places, f"{path}, line {number}")
                rows = _rows(lines, header, places, path)
                unused = [name for at, name in enumerate(header) if at not in places.values()]
                return TagList(rows, [name for name in unused if name], separator)
            if number > _TITLE_ROWS:
                break
    raise PlantwatchError(f"{path}: found no CSV header with the columns 'tag' and 'address'")


def _lines(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise PlantwatchError(f"{path}, line {reader.line_num}: {error}") from None


def _places(header: list[str], headings: Mapping[str, str]) -> dict[str, int]:
    found = {squeeze(name): at for at, name in enumerate(header)}
    return {
        key: found[spelling]
        for key, spellings in headings.items()
        for spelling in reversed(spellings.split())
        if spelling in found
    }


def _refuse_repeats(header: list[str], places: dict[str, int], place: str) -> None:
    squeezed = [squeeze(name) for name in header]
    for at in places.values():
        if squeezed.count(squeezed[at]) > 1:
            raise PlantwatchError(f"{place}: two columns are named like {header[at]!r}; rename one")


def _rows(
    lines: Iterator[tuple[int, list[str]]], header: list[str], places: dict[str, int], path: Path
) -> dict[str, tuple[int, dict[str, str]]]:
    rows: dict[str, tuple[int, dict[str, str]]] = {}
    for number, line in lines:
        cells = {key: line[at] for key, at in places.items() if at < len(line) and line[at]}
        if any("\n" in cell for cell in cells.values()):
            raise PlantwatchError(f"{path}, line {number}: a quote above is never closed")
        if "tag" not in cells or "address" not in cells or line == header:
            continue
        if line[0].startswith("#") and places["tag"] == 0:
            continue
        if any(line[len(header) :]):
            raise PlantwatchError(f"{path}, line {number}: more cells than the header has columns")
        tag = clean(cells.pop("tag"))
        first, known = rows.setdefault(tag, (number, cells))
        if known != cells:
            raise PlantwatchError(f"{path}, line {number}: {tag!r} is also on line {first}")
        if len(rows) > MOST_TAGS:
            raise PlantwatchError(f"{path}: more than the limit of {MOST_TAGS:,} tags")
    if not rows:
        raise PlantwatchError(f"{path}: no row has both a tag and an address")
    return rows
