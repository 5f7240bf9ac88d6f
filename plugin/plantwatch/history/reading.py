"""History as recordings on the plant's grid."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plantwatch.arrays import Bools, Floats
from plantwatch.config import Config, StrPath, as_list, load_config
from plantwatch.durations import SECOND, exact_duration, rough_duration
from plantwatch.errors import PlantwatchError, did_you_mean, some_of
from plantwatch.history.names import folded
from plantwatch.history.ordering import consume_in_order, in_order
from plantwatch.history.reader import Batch, HistoryReader, Rows, open_history
from plantwatch.history.recording import Recording
from plantwatch.history.stepping import steps
from plantwatch.progress import progress

_FEWEST_GAPS = 10
log = logging.getLogger(__name__)


def read_history(
    config: Config | StrPath,
    sources: Sequence[StrPath] | StrPath,
    tags: Sequence[str] | None = None,
) -> Recording:
    """Whole files, end to end.

    `tags` defaults to the config's that are not ignored, or to all of the files' if it lists none.
    One that a file lacks is named in a warning, and is unknown there.
    """
    config = load_config(config)
    readers = open_all(config, sources)
    if tags is None:
        listed = config.tags or tags_of(readers)
        tags = [tag for tag in listed if not config.tag(tag).ignore]
        if config.tags and not tags:
            raise PlantwatchError(
                f"{config.path}: every tag under [tags] is ignored, and only those listed there "
                "are read; `plantwatch init HISTORY` lists them all"
            )
    store = _Store(len(tags))
    with progress("Reading history", len(readers)) as advance:
        for reader in readers:
            wanted, rows, shown = _Wanted.of(reader, tags), store.rows, 0.0

            def keep(wanted: _Wanted, rows: int, batches: Iterator[Batch]) -> None:
                nonlocal shown
                store.cut(rows)
                for piece in wanted.pieces(config, batches):
                    store.add(piece)
                    advance(-shown + (shown := wanted.reader.share_read()))

            try:
                consume_in_order(reader, wanted.names, partial(keep, wanted, rows))
            except MemoryError:
                raise PlantwatchError(
                    f"{reader.name}: more than {store.rows:,} steps of {len(tags):,} tags do not "
                    "fit in memory; use less history or a longer [plant] period"
                ) from None
    return store.recording(list(tags), readers[0].zoned, len(readers))


def stream_history(config: Config, source: StrPath, tags: Sequence[str]) -> Iterator[Recording]:
    """Successive pieces of one file, in bounded memory."""
    return stream_reader(config, open_history(config, source), tags)


def stream_reader(
    config: Config, reader: HistoryReader, tags: Sequence[str]
) -> Iterator[Recording]:
    """`stream_history` for a source that is already open."""
    wanted = _Wanted.of(reader, tags)
    return wanted.pieces(config, in_order(reader, wanted.names))


def open_all(config: Config, sources: Sequence[StrPath] | StrPath) -> list[HistoryReader]:
    """A reader for each source, all with times of one kind."""
    if not (readers := [open_history(config, source) for source in as_list(sources)]):
        raise PlantwatchError("no history was given")
    if len(kinds := {reader.zoned: reader.name for reader in readers}) > 1:
        raise PlantwatchError(
            f"{kinds[False]}: its times have no zone, unlike those of {kinds[True]}; "
            "set [plant] timezone (for init: --timezone)"
        )
    return readers


def tags_of(readers: Sequence[HistoryReader]) -> list[str]:
    """Every tag once, as the first source that has it spells it."""
    tags: list[str] = []
    for reader in readers:
        known = set(match_tags(reader, tags).values())
        tags += [tag for tag in reader.tags if tag not in known]
    return tags


def match_tags(reader: HistoryReader, tags: Sequence[str]) -> dict[str, str]:
    """The source's name for each tag that it has: exact, or else but for case and spaces."""
    exact = set(reader.tags).intersection(tags)
    loose = {folded(name): name for name in reader.tags if name not in exact}
    found = {tag: tag if tag in exact else loose.pop(folded(tag), None) for tag in tags}
    return {tag: name for tag, name in found.items() if name is not None}


def split_labels(marks: Floats) -> tuple[Bools, Bools]:
    """Which rows are attacks, and which are unknown, as BATADAL's -999 is."""
    return marks > 0, ~(marks >= 0)


@dataclass(frozen=True)
class _Wanted:
    """The tags asked of one source."""

    reader: HistoryReader
    tags: list[str]
    found: dict[str, str]

    @classmethod
    def of(cls, reader: HistoryReader, tags: Sequence[str]) -> "_Wanted":
        found = match_tags(reader, tags)
        if not found:
            raise PlantwatchError(
                f"{reader.name}: has none of the tags that are wanted ({_some(tags)}); "
                f"it has {_some(reader.tags)}"
            )
        if missing := [tag for tag in tags if tag not in found]:
            spare = set(reader.tags) - set(found.values())
            hint = did_you_mean(missing[0], spare) if len(missing) == 1 else ""
            log.warning(
                "%s: missing tags, taken as unknown: %s%s", reader.name, _some(missing), hint
            )
        return cls(reader, list(tags), found)

    @property
    def names(self) -> list[str]:
        return [*self.found.values(), *filter(None, [self.reader.label])]

    def pieces(self, config: Config, batches: Iterable[Batch]) -> Iterator[Recording]:
        reader, count = self.reader, len(self.found)
        columns = [n for n, tag in enumerate(self.tags) if tag in self.found]
        seen, marks, empty = np.zeros(count, bool), np.full(1, np.nan), True
        batches = _noting_coarse_rows(config, batches, reader.name)
        for block in steps(config, [*self.found, *self.names[count:]], batches, reader.name):
            values, empty = block.values[:, :count], False
            if not seen.all():
                seen |= ~np.isnan(values).all(axis=0)
            if count < len(self.tags):
                values = np.full((len(block), len(self.tags)), np.nan)
                values[:, columns] = block.values[:, :count]
            labels = unlabelled = None
            if reader.label:
                marks = _through_gaps(block.values, np.nan if block.restart else marks[-1])
                labels, unlabelled = split_labels(marks)
            yield Recording(
                self.tags,
                block.times,
                np.ascontiguousarray(values),
                np.zeros(1, np.int64),
                reader.zoned,
                labels=labels,
                unlabelled=unlabelled,
                continues=not block.restart,
            )
        if empty:
            raise PlantwatchError(f"{reader.name}: there are no rows of data for the wanted tags")
        if blank := [tag for tag, any_value in zip(self.found, seen, strict=True) if not any_value]:
            log.warning("%s: tags with no usable value: %s", reader.name, _some(blank))


class _Store:
    """Pieces end to end. The values grow in place, so that memory peaks near their final size."""

    def __init__(self, width: int) -> None:
        self.rows = 0
        self._values = np.empty((0, width))
        self._pieces: list[tuple[int, Recording]] = []

    def add(self, piece: Recording) -> None:
        end, width = self.rows + len(piece.times), self._values.shape[1]
        if end > len(self._values):
            self._values.resize((end + end // 32, width), refcheck=False)
        self._values[self.rows : end] = piece.values
        self._pieces.append((self.rows, replace(piece, values=np.empty((0, width)))))
        self.rows = end

    def cut(self, rows: int) -> None:
        self._pieces, self.rows = [item for item in self._pieces if item[0] < rows], rows

    def recording(self, tags: list[str], zoned: bool, files: int) -> Recording:
        self._values.resize((self.rows, len(tags)), refcheck=False)
        pieces = [piece for _, piece in self._pieces]
        labels = unlabelled = None
        if any(piece.labels is not None for piece in pieces):
            labels, unlabelled = np.zeros(self.rows, bool), np.ones(self.rows, bool)
            for row, piece in self._pieces:
                if piece.labels is not None:
                    rows = slice(row, row + len(piece.times))
                    labels[rows], unlabelled[rows] = piece.labels, piece.unlabelled
        return Recording(
            tags,
            np.concatenate([piece.times for piece in pieces]),
            self._values,
            np.array([row for row, piece in self._pieces if not piece.continues], np.int64),
            zoned,
            files,
            labels,
            unlabelled,
        )


def _noting_coarse_rows(config: Config, batches: Iterable[Batch], name: str) -> Iterator[Batch]:
    """Warns of an export at a slower rate than the plant's, whose held values would look frozen."""
    spacing = np.inf
    for batch in batches:
        if isinstance(batch, Rows) and len(gaps := np.diff(batch.times)) >= _FEWEST_GAPS:
            spacing = min(spacing, float(np.quantile(gaps, 0.1)) / SECOND)
        yield batch
    if 1.5 * config.plant.period < spacing < np.inf:
        log.warning(
            "%s: its rows are %s apart, but [plant] period is %s, so most steps repeat a value or "
            "are unknown; export it at that period, or train a config that has this one",
            *(name, rough_duration(spacing), exact_duration(config.plant.period)),
        )


def _through_gaps(values: Floats, before: float) -> Floats:
    """The last column's labels, held while all is silent, so that a gap splits no attack."""
    marks = np.r_[before, values[:, -1]]
    silent = np.isnan(values[:, -1])
    silent[silent] = np.isnan(values[silent]).all(axis=1)
    held: Floats = marks[np.maximum.accumulate(np.where(silent, 0, np.arange(1, len(marks))))]
    return held


def _some(tags: Sequence[str]) -> str:
    return some_of(tags, 20) or "none"
