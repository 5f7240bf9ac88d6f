"""What a history reader is, and finding the one for a source.

A plugin registers `open(source: str, config: Config) -> HistoryReader`, often the class itself,
under a lower-case file suffix (".tdms") or a URL scheme ("influxdb:"). The reader only parses:
sorting, alignment, gaps and the matching of tag names are the host's work.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from plantwatch import plugins
from plantwatch.arrays import Bools, Floats, Ints
from plantwatch.config import Config, StrPath
from plantwatch.errors import PlantwatchError
from plantwatch.live.source import Updates

_NOT_HISTORY = {
    ".toml": "a config",
    ".pdf": "a document, for `plantwatch extract`",
    ".docx": "a document, for `plantwatch extract`",
    ".zip": "an archive, so unpack it",
}


@dataclass(frozen=True)
class Rows:
    """Rows of a wide table, at any times."""

    times: Ints
    """Nanoseconds since 1970: UTC if the reader is `zoned`, else wall-clock time."""
    values: Floats
    """Rows by the tags that were asked for. Unknown is NaN; nothing is infinite."""
    present: Bools | None = None
    """False where a cell says nothing, so that the tag's last value holds. None if none does."""


Batch = Rows | Updates


class HistoryReader(ABC):
    """One opened source of history. Any trouble raises `PlantwatchError`."""

    name: str
    """The source as messages name it. Never a secret."""
    tags: Sequence[str]
    """Every tag that it holds, and no label."""
    zoned: bool
    """Whether its times are UTC."""
    units: Mapping[str, str] = MappingProxyType({})
    label: str | None = None
    """The name under which `read` gives labels: 0 is normal, more an attack, the rest unknown."""

    @abstractmethod
    def read(self, tags: Sequence[str]) -> Iterator[Batch]:
        """These of its tags, in batches of a few megabytes: all `Rows` or all `Updates`.

        They may be in any order of time. Each call starts again from the beginning.
        """

    def is_ordered(self) -> bool:
        """Whether times never go back, which saves sorting them through a temporary file."""
        return False

    def share_read(self) -> float:
        """How far the latest `read` has come, from 0 to 1, for a progress bar."""
        return 0.0


def open_history(config: Config, source: StrPath) -> HistoryReader:
    """The reader for a URL's scheme or a file's suffix. Any other file is read as CSV."""
    name = os.fspath(source)
    readers = plugins.registered("history_readers")
    scheme, colon, rest = name.partition(":")
    plugin = readers.get(scheme.lower() + colon) if colon else None
    if plugin is None:
        if rest.startswith("//") and len(scheme) > 1:
            raise PlantwatchError(f"no installed plugin reads history from {scheme}: addresses")
        suffix = Path(name).suffix.lower()
        if suffix in _NOT_HISTORY and suffix not in readers:
            raise PlantwatchError(
                f"{name}: this is {_NOT_HISTORY[suffix]}; history is CSV, Parquet or a workbook"
            )
        plugin = readers.get(suffix, readers[".csv"])
    reader: HistoryReader = plugin.load()(name, config)
    return reader
