"""History lands on the grid exactly as live data would."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from plantwatch import hookimpl
from plantwatch.alignment import Aligner
from plantwatch.errors import PlantwatchError
from plantwatch.history.reader import HistoryReader
from plantwatch.history.reading import read_history, stream_history
from plantwatch.live.source import Updates
from plantwatch.plugins import plugin_manager

SECOND = 10**9
START = 1_700_000_000 * SECOND
TAGS = ["a", "b", "c"]


def irregular(random, rows, rate):
    """Regular stretches, broken by jitter, repeats, short and long gaps, bad and empty cells."""
    gaps = random.choice([1, 0, 0.5, 3, 9, 60, 61, 5000], rows, p=[1 - 7 * rate, *[rate] * 7])
    times = START + np.sort((np.cumsum(gaps // 1) + gaps % 1) * SECOND).astype(np.int64)
    cells = random.integers(0, 1000, (rows, 3)).astype(object)
    cells[random.random(cells.shape) < 0.02] = "Bad"
    cells[random.random(cells.shape) < random.choice([0, 0, rate, 0.5])] = ""
    return times, cells


def joined(blocks):
    restarts = [(np.arange(len(block)) == 0) & block.restart for block in blocks]
    times, values = (
        np.concatenate([getattr(b, key) for b in blocks]) for key in ("times", "values")
    )
    return times, values, np.concatenate(restarts)


@pytest.mark.parametrize("seed", range(16))
def test_every_way_of_reading_equals_the_live_aligner(seed, configure, tmp_path, monkeypatch):
    rows, rate, chunk = (80, 0.03, 200) if seed % 2 else (2000, 0.0005, 5000)
    monkeypatch.setattr("plantwatch.history.csv_table.CHUNK", chunk)
    monkeypatch.setattr("plantwatch.history.csv_table.COLUMN_BYTES", 1)
    monkeypatch.setattr("plantwatch.history.ordering.WINDOW_BYTES", 8 * chunk)
    times, cells = irregular(np.random.default_rng(seed), rows, rate)
    config = configure("1s", tags={"c": {"stale": "20s"}}, empty_cells="hold")
    rows, columns = np.nonzero(cells != "")
    values = np.where(cells == "Bad", np.nan, cells)[rows, columns].astype(float)
    aligner = Aligner(config, TAGS, ordered=True)
    expected = joined(aligner.add(Updates(times[rows], columns, values)) + aligner.finish())

    wide = pd.DataFrame(cells, pd.DatetimeIndex(times, name="time"), TAGS)
    wide = wide[(cells != "").any(axis=1)]
    long = pd.DataFrame({"tag": np.take(TAGS, columns), "value": cells[rows, columns]})
    long.index = pd.DatetimeIndex(times[rows], name="time")
    scrambled = wide.iloc[np.argsort(wide.index.asi8 * 7919 % 1009, kind="stable")]
    path = tmp_path / "history.csv"
    for frame in (wide, scrambled, long, long.sort_values("tag", kind="stable")):
        frame.to_csv(path)
        streamed = [b for piece in stream_history(config, path, TAGS) for b in piece.blocks()]
        for blocks in (read_history(config, [path], TAGS).blocks(), streamed):
            for got, wanted in zip(joined(blocks), expected, strict=True):
                assert_array_equal(got, wanted)


def test_the_last_of_a_repeated_time_wins_across_batches(read, small_batches):
    rows = [f"{1_700_000_000 + n // 3},{n}\n" for n in range(90)]
    recording = read("time,a\n" + "".join(rows), period="1s")
    assert recording.values[:, 0].tolist() == list(range(2, 90, 3))


def test_an_empty_cell_is_a_hole_unless_the_file_is_sparse(read):
    frame = pd.DataFrame(1.0, pd.date_range("2024-01-01", periods=12, freq="h"), TAGS)
    frame.iloc[4, 0] = np.nan
    frame.iloc[np.arange(12) % 3 > 0, 2] = np.nan
    assert np.argwhere(np.isnan(read(frame.assign(d=1.0).to_csv()).values)).tolist() == [[4, 0]]
    assert np.isnan(read(frame.to_csv(), empty_cells="unknown").values).sum() == 9


def test_a_gap_of_years_takes_no_rows(read):
    times = ["1970-01-01 00:00:00", "2024-01-01 00:00:00", "2024-01-01 00:00:01", "2099-01-01"]
    recording = read("time,a\n" + "".join(f"{time},1\n" for time in times), period="1s")
    assert (len(recording.times), recording.starts.tolist()) == (4, [0, 1, 3])


def test_a_short_gap_is_blind_and_splits_no_attack(read):
    recording = read("time,a,attack\n2024-01-01 00:00,1,1\n2024-01-01 09:00,2,1\n")
    assert_array_equal(recording.values[:, 0], [1] * 6 + [np.nan] * 3 + [2])
    assert recording.labels.all()


def test_files_start_segments_and_pool_their_tags(tmp_path, configure):
    (tmp_path / "1.csv").write_text("time,a,b\n2024-01-01 00:00,1,2\n2024-01-01 01:00,3,4\n")
    (tmp_path / "2.csv").write_text("time,c,A,attack\n2024-01-01 02:00,5,6,1\n")
    recording = read_history(configure(), [tmp_path / "1.csv", tmp_path / "2.csv"])
    assert (recording.tags, recording.starts.tolist(), recording.files) == (TAGS, [0, 2], 2)
    assert_array_equal(recording.values, [[1, 2, np.nan], [3, 4, np.nan], [6, np.nan, 5]])
    assert recording.unlabelled.tolist() == [True, True, False]


@pytest.mark.parametrize("order", [1, -1])
def test_streaming_holds_a_small_part_of_the_file(order, tmp_path, configure, monkeypatch):
    monkeypatch.setattr("plantwatch.history.csv_table.CHUNK", 1 << 16)
    monkeypatch.setattr("plantwatch.history.csv_table.COLUMN_BYTES", 1)
    monkeypatch.setattr("plantwatch.history.ordering.WINDOW_BYTES", 1 << 18)
    tags, rows, path = [f"t{n}" for n in range(20)], 150_000, tmp_path / "large.csv"
    lines = (f"{1_700_000_000 + n}{',1.5' * 20}\n" for n in range(rows)[::order])
    path.write_text(f"time,{','.join(tags)}\n" + "".join(lines))
    pieces = stream_history(configure("1s"), path, tags)
    tracemalloc.start()
    try:
        assert sum(len(piece.times) for piece in pieces) == rows
        assert tracemalloc.get_traced_memory()[1] < rows * 20 * 8 / 4
    finally:
        tracemalloc.stop()


class Counting(HistoryReader):
    name, tags, zoned = "the counter", ("a",), True

    def __init__(self, source, config):
        self.count = int(source.partition(":")[2])

    def read(self, tags):
        for n in reversed(range(self.count)):
            yield Updates(np.array([START + n * SECOND]), np.array([0]), np.array([float(n)]))


def test_a_plugin_reads_a_url_scheme(configure):
    class Plugin:
        @hookimpl
        def register_history_readers(self, register):
            register("count:", Counting)

    plugin_manager().register(plugin := Plugin())
    try:
        assert read_history(configure("1s"), ["count:3"]).values.tolist() == [[0], [1], [2]]
    finally:
        plugin_manager().unregister(plugin)
    with pytest.raises(
        PlantwatchError, match=r"^no installed plugin reads history from count:"
    ) as e:
        read_history(configure(), ["count://user:secret@host"])
    assert "secret" not in str(e.value)


@pytest.mark.parametrize(("spacing", "warned"), [(1, False), (10, True)])
def test_an_export_slower_than_the_period_is_named(tmp_path, caplog, spacing, warned):
    (tmp_path / "plant.toml").write_text("[plant]\nperiod = 1\n")
    rows = "".join(f"{1_700_000_000 + spacing * n},{n}\n" for n in range(50))
    (tmp_path / "a.csv").write_text("time,level\n" + rows)
    read_history(tmp_path / "plant.toml", tmp_path / "a.csv")
    assert ("its rows are 10 s apart, but [plant] period is 1s" in caplog.text) == warned
