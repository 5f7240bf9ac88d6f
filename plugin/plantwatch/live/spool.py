"""Store and forward: parcels wait in SQLite, saved together with the state that produced them.

Parcels stand in lanes, one for each sink and priority, and leave each lane oldest first. If the
disk fails, they wait in memory and are still delivered.
"""

import logging
import sqlite3
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from plantwatch.errors import PlantwatchError
from plantwatch.live.sink import URGENT, Parcel

FORMAT = 1
_MOST_UNSAVED = 32 << 20  # bytes
_ROW_COST = 64  # bytes that SQLite adds to a parcel
_TABLES = f"""
CREATE TABLE IF NOT EXISTS parcels (
    id INTEGER PRIMARY KEY, sink TEXT, priority INTEGER, points INTEGER, payload BLOB);
CREATE INDEX IF NOT EXISTS lanes ON parcels (sink, priority, id);
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, content BLOB);
PRAGMA user_version = {FORMAT};
"""
log = logging.getLogger(__name__)


class Lane(NamedTuple):
    sink: str
    priority: int


class _Row(NamedTuple):
    id: int
    points: int
    payload: bytes


class Load(NamedTuple):
    """The oldest parcels of a lane, joined."""

    lane: Lane
    last: int
    payload: bytes


class Spool:
    """Safe to use from several threads. Only one can be open on a folder at a time."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.lost = 0
        """Points dropped for lack of room."""
        self.problem = ""
        self._path, self._limit = folder / "watch.db", limit
        self._lock = threading.Lock()
        self._points: Counter[Lane] = Counter()
        self._bytes = self._last_id = 0
        self._gone: Counter[Lane] = Counter()  # up to which id, even if deleting has failed
        self._unsaved: defaultdict[Lane, deque[_Row]] = defaultdict(deque)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._open()
        except OSError as error:
            raise PlantwatchError(f"{folder}: cannot be written: {error.strerror}") from None
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise PlantwatchError(f"{folder}: another watcher is running on it") from None
            raise PlantwatchError(f"{self._path}: {error}") from None

    def _open(self, again: bool = False) -> None:
        self._db = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
        try:
            # The exclusive lock is what refuses a second watcher; it ends with the process.
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise PlantwatchError(f"{self._path}: written by a later plantwatch; upgrade")
            self._db.executescript(
                "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"PRAGMA journal_size_limit = {8 << 20}; PRAGMA secure_delete = OFF; {_TABLES}"
            )
            lanes = self._db.execute(
                "SELECT sink, priority, sum(points), sum(length(payload) + ?), max(id) "
                "FROM parcels GROUP BY sink, priority",
                [_ROW_COST],
            ).fetchall()
            self.state()  # damage there must show now, not stop every start
        except (sqlite3.Error, PlantwatchError) as error:
            self._db.close()
            if again or type(error) is not sqlite3.DatabaseError:
                raise
            aside = self._path.replace(self._path.with_suffix(".damaged"))
            log.warning("The saved state is damaged. It is kept as %s; starting cold.", aside)
            return self._open(again=True)
        for sink, priority, points, size, last in lanes:
            self._points[Lane(sink, priority)] = points
            self._bytes += size
            self._last_id = max(self._last_id, last)
        return None

    def state(self) -> dict[str, bytes]:
        with self._lock:
            return dict(self._db.execute("SELECT name, content FROM state ORDER BY name"))

    def backlog(self, sink: str) -> int:
        with self._lock:
            return sum(points for lane, points in self._points.items() if lane.sink == sink)

    def commit(
        self, parcels: Iterable[tuple[str, Parcel]], state: Mapping[str, bytes], whole: bool = False
    ) -> bool:
        """Save both or neither, and tell which. A `whole` state replaces every earlier entry."""
        joined: defaultdict[Lane, list[bytes]] = defaultdict(list)
        for sink, parcel in parcels:
            if parcel.payload:
                joined[Lane(sink, parcel.priority)].append(parcel.payload)
        with self._lock:
            for lane, payloads in joined.items():
                for payload in pieces(b"".join(payloads), min(1 << 19, self._limit // 16)):
                    self._last_id += 1
                    self._unsaved[lane].append(_Row(self._last_id, payload.count(b"\n"), payload))
                    self._points[lane] += self._unsaved[lane][-1].points
                    self._bytes += len(payload) + _ROW_COST
            try:
                self._evict(self._bytes - self._limit)
                self._save(list(self._unsaved), state, whole)
            except sqlite3.Error as error:
                self.problem = f"{self._path} cannot be written ({error}); points wait in memory"
                self._save_urgent()
                self._bound_unsaved()
                return False
            self.problem = ""
            return True

    def take(self, sink: str, size: int) -> Load | None:
        """About `size` bytes from the sink's highest lane. They stay until `delivered`."""
        with self._lock:
            lanes = [lane for lane, points in self._points.items() if points and lane.sink == sink]
            if not lanes:
                return None
            rows = self._oldest(max(lanes), size)
            return Load(max(lanes), rows[-1].id, b"".join(row.payload for row in rows))

    def delivered(self, load: Load) -> None:
        with self._lock:
            rows = self._oldest(load.lane, len(load.payload))
            self._remove(load.lane, [row for row in rows if row.id <= load.last])

    def close(self) -> None:
        with self._lock:
            self._points.clear()
            self._db.close()

    def _save(self, lanes: list[Lane], state: Mapping[str, bytes], whole: bool) -> None:
        rows = ((*lane, *row) for lane in lanes for row in self._unsaved[lane])
        with self._db:
            if whole:
                self._db.execute("DELETE FROM state")
            self._db.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", state.items())
            self._db.executemany(
                "INSERT INTO parcels (sink, priority, id, points, payload) VALUES (?, ?, ?, ?, ?)",
                rows,
            )
        for lane in lanes:
            del self._unsaved[lane]

    def _save_urgent(self) -> None:
        """On a full disk, give up the least of what is saved to make room for alarms."""
        lanes = [lane for lane, rows in self._unsaved.items() if rows and lane.priority >= URGENT]
        for room in (0, 1 << 16) if lanes else ():
            with suppress(sqlite3.Error):
                self._evict(room, below=URGENT)
                return self._save(lanes, {}, False)
        return None

    def _bound_unsaved(self) -> None:
        size = sum(len(row.payload) for rows in self._unsaved.values() for row in rows)
        for lane in sorted(self._unsaved, key=lambda lane: lane.priority):
            while size > _MOST_UNSAVED and self._unsaved[lane]:
                row = self._unsaved[lane].popleft()
                size -= len(row.payload)
                self._forget(lane, row)
                self.lost += row.points

    def _evict(self, size: int, below: float = float("inf")) -> None:
        for lane in sorted(self._points, key=lambda lane: lane.priority):
            if size > 0 and lane.priority < below:
                rows = self._oldest(lane, size)
                size -= sum(len(row.payload) + _ROW_COST for row in rows)
                self.lost += sum(row.points for row in rows)
                self._remove(lane, rows)

    def _oldest(self, lane: Lane, size: int) -> list[_Row]:
        """The first rows of a lane that add up to `size`, or all of them."""
        rows: list[_Row] = []
        query = (
            "SELECT id, points, payload FROM parcels "
            "WHERE sink = ? AND priority = ? AND id > ? ORDER BY id"
        )
        with closing(self._db.execute(query, [*lane, self._gone[lane]])) as saved:
            for source in (map(_Row._make, saved), self._unsaved.get(lane, ())):
                for row in source:
                    if size <= 0:
                        return rows
                    rows.append(row)
                    size -= len(row.payload)
        return rows

    def _remove(self, lane: Lane, rows: list[_Row]) -> None:
        for row in rows:
            self._forget(lane, row)
            self._gone[lane] = row.id
            if (unsaved := self._unsaved.get(lane)) and unsaved[0].id == row.id:
                unsaved.popleft()
        with suppress(sqlite3.Error), self._db:  # the next removal deletes these too
            self._db.execute(
                "DELETE FROM parcels WHERE sink = ? AND priority = ? AND id <= ?",
                [*lane, self._gone[lane]],
            )

    def _forget(self, lane: Lane, row: _Row) -> None:
        self._points[lane] -= row.points
        self._bytes -= len(row.payload) + _ROW_COST


def pieces(payload: bytes, size: int) -> Iterator[bytes]:
    r"""Whole lines, about `size` bytes at a time.

    >>> list(pieces(b"a\nbb\nc\n", 2))
    [b'a\nbb\n', b'c\n']
    """
    start = 0
    while start < len(payload):
        end = payload.find(b"\n", start + size) + 1 or len(payload)
        yield payload[start:end].removesuffix(b"\n") + b"\n"
        start = end
