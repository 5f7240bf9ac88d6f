import sqlite3
from contextlib import closing

import pytest

from plantwatch.errors import PlantwatchError
from plantwatch.live.sink import URGENT, Parcel
from plantwatch.live.spool import Spool


def points(name, numbers):
    return b"".join(b"%s %0100d\n" % (name, number) for number in numbers)


def empty(spool):
    payload = b""
    while load := spool.take("sink", 1000):
        payload += load.payload
        spool.delivered(load)
    return payload


def fill(spool, rounds):
    saved = []
    for n in range(rounds):
        tags = Parcel(points(b"tag", range(100 * n, 100 * n + 100)))
        parcels = [("sink", tags), ("sink", Parcel(points(b"alarm", [n]), URGENT))]
        saved.append(spool.commit(parcels, {"round": b"%d" % n}))
    return saved


def test_parcels_and_state_survive_and_alarms_leave_first(tmp_path):
    with closing(Spool(tmp_path, 10**6)) as spool:
        fill(spool, 3)
        spool.take("sink", 1000)  # taken, but never delivered
    with closing(Spool(tmp_path, 10**6)) as spool:
        assert (spool.backlog("sink"), spool.state()) == (303, {"round": b"2"})
        assert empty(spool) == points(b"alarm", range(3)) + points(b"tag", range(300))
    with closing(Spool(tmp_path, 10**6)) as spool:
        assert spool.backlog("sink") == 0


def test_a_full_spool_keeps_alarms_and_the_newest_and_counts_the_rest(tmp_path):
    with closing(Spool(tmp_path, 100_000)) as spool:
        fill(spool, 100)
        assert spool.lost + spool.backlog("sink") == 10_100
    assert (tmp_path / "watch.db").stat().st_size < 200_000
    with closing(Spool(tmp_path, 100_000)) as spool:
        payload = empty(spool)
    assert payload.startswith(points(b"alarm", range(100)))
    assert payload.endswith(points(b"tag", range(9500, 10_000)))


@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_still_delivers_and_makes_room_for_alarms(tmp_path, killed):
    spool = Spool(tmp_path, 10**9)
    spool._db.execute("PRAGMA max_page_count = 40")
    assert not all(fill(spool, 200))
    assert "disk is full" in spool.problem
    if killed:
        spool.close()
        spool = Spool(tmp_path, 10**9)
    payload = empty(spool)
    assert payload.startswith(points(b"alarm", range(200)))
    assert killed or payload.count(b"\n") + spool.lost == 20_200
    assert len(set(payload.splitlines())) == payload.count(b"\n")
    assert all(fill(spool, 1))
    assert not spool.problem
    spool.close()


def test_a_damaged_file_is_kept_aside_and_a_later_format_is_refused(tmp_path):
    (tmp_path / "watch.db").write_bytes(b"not a database" * 100)
    Spool(tmp_path, 10**6).close()
    assert (tmp_path / "watch.damaged").exists()
    with closing(sqlite3.connect(tmp_path / "watch.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(PlantwatchError, match="later plantwatch"):
        Spool(tmp_path, 10**6)


def test_damage_within_the_saved_state_is_found_on_opening(tmp_path):
    with closing(Spool(tmp_path, 10**6)) as spool:
        spool.commit([], {"engine": b"x" * 100_000})
    with (tmp_path / "watch.db").open("r+b") as file:
        file.seek(-40_000, 2)
        file.write(b"\xff" * 20_000)
    with closing(Spool(tmp_path, 10**6)) as spool:
        assert spool.state() == {}
    assert (tmp_path / "watch.damaged").exists()
