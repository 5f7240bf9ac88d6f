import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.alignment import Aligner
from plantwatch.config import load_config
from plantwatch.errors import PlantwatchError
from plantwatch.live.source import Updates

S = 10**9
T0 = 1_568_232_000
YEAR_2099 = 4_070_908_800 - T0
TAGS = ["a", "b", "c"]
NOW = (T0 + 8 * 365 * 86400) * S


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("alignment") / "plant.toml"
    path.write_text('[plant]\nperiod = "1s"\n[tags]\nc = { stale = "20s" }')
    return load_config(path)


def at(seconds):
    return T0 * S + round(seconds * S)


def updates(*triples, **options):
    times, columns, values = zip(*triples, strict=True) if triples else ([], [], [])
    times = np.array([at(time) for time in times], np.int64)
    return Updates(times, np.array(columns, np.int64), np.array(values, float), **options)


def row(time):
    return updates(*((time, column, time + column / 10) for column in range(3)))


def table(blocks):
    """Rows by their second."""
    return {
        (time - T0 * S) // S: [None if np.isnan(value) else value for value in values]
        for block in blocks
        for time, values in zip(block.times.tolist(), block.values.tolist(), strict=True)
    }


def align(config, stream, **options):
    aligner = Aligner(config, TAGS, **options)
    blocks = [block for item in stream for block in aligner.add(item, now=NOW)]
    return blocks + aligner.finish(), aligner


def clean(times):
    return {time: [time, time + 0.1, time + 0.2] for time in times}


def test_a_step_closes_when_every_tag_has_reported_or_lateness_has_passed(config):
    aligner = Aligner(config, TAGS)
    assert table(aligner.add([row(0), row(1)])) == clean([0, 1])
    assert table(aligner.add(row(2))) == clean([2])
    assert not aligner.add(updates((3, 0, 3), (4, 0, 4), (5, 0, 5)))
    assert table(aligner.add(updates((6, 0, 6)))) == {3: [3, 2.1, 2.2]}


def test_values_are_held_until_each_tag_is_stale(config):
    blocks, _ = align(config, [row(0), *(updates((t, 0, t)) for t in range(1, 23))])
    rows = table(blocks)
    assert [rows[t][1:] for t in (5, 6, 20, 21)] == [
        [0.1, 0.2],
        [None, 0.2],
        [None, 0.2],
        [None] * 2,
    ]


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 75), st.integers(0, 2)), min_size=1, unique=True),
    st.integers(1, 30),
)
def test_sorted_updates_give_the_latest_fresh_value_however_they_are_cut(config, events, size):
    triples = [(tenth / 10, column, n) for n, (tenth, column) in enumerate(sorted(events))]
    pieces = [updates(*triples[n : n + size]) for n in range(0, len(triples), size)]
    expected = {}
    for step in range(int(np.ceil(triples[0][0])), int(np.ceil(triples[-1][0])) + 1):
        latest = {c: v for t, c, v in triples if step - (5, 5, 20)[c] <= t <= step}
        expected[step] = [latest.get(column) for column in range(3)]
    assert table(align(config, pieces, ordered=True)[0]) == expected
    assert table(align(config, pieces)[0]) == expected


@pytest.mark.parametrize("seed", range(5))
def test_repeats_and_disorder_within_the_lateness_change_nothing(config, seed):
    random = np.random.default_rng(seed)
    triples = [(t, c, t + c / 10) for t in range(2, 100) for c in range(3)] * 2
    triples.sort(key=lambda triple: triple[0] + random.uniform(0, 2))
    blocks, _ = align(config, [row(0), row(1), *map(updates, triples)])
    assert table(blocks) == clean(range(100))


@pytest.mark.parametrize("bad", [YEAR_2099, -T0, 40, 4000, -4000])
@pytest.mark.parametrize("place", [0, 1, 10])
def test_one_bad_clock_neither_stalls_nor_skips(config, bad, place):
    stream = [row(t) for t in range(100)]
    stream.insert(place, updates(*((bad, column, -1) for column in range(3))))
    blocks, aligner = align(config, stream)
    assert table(blocks) == clean(range(100))
    assert aligner.rejected["clock"] == 3


def test_a_device_whose_clock_stays_wrong_is_outvoted(config):
    stream = [updates((t, 0, t), (YEAR_2099 + t, 2, 1), (t, 1, t)) for t in range(100)]
    assert table(align(config, stream)[0]) == {t: [t, t, None] for t in range(100)}


def test_a_long_gap_is_followed_and_restarts_without_rows(config):
    times = [*range(5), *range(10**8, 10**8 + 5)]
    for options in ({}, {"ordered": True}):
        blocks, _ = align(config, map(row, times), **options)
        assert table(blocks) == clean(times)
        assert [block.times[0] for block in blocks if block.restart] == [at(0), at(10**8)]


def test_a_short_gap_gives_held_and_then_unknown_rows(config):
    blocks, _ = align(config, map(row, [0, 1, 30, 31]))
    rows = table(blocks)
    assert list(rows) == list(range(32))
    assert (rows[6], rows[29], rows[30]) == (rows[1], [None] * 3, clean([30])[30])
    assert sum(block.restart for block in blocks) == 1


def test_an_outage_of_a_steady_source_is_not_held_through_but_a_slow_source_is(config):
    rows = table(align(config, map(row, [*range(50), *range(54, 60)]))[0])
    assert [rows[t][0] for t in range(49, 55)] == [49, 49, None, None, None, 54]
    assert rows[53][2] == 49.2  # its `stale` is set
    rows = table(align(config, [*map(row, range(50)), updates((50, 0, 50)), row(51)])[0])
    assert rows[50] == [50, None, 49.2]
    rows = table(align(config, map(row, range(0, 400, 4)))[0])
    assert [values[0] for values in rows.values()] == [t - t % 4 for t in range(397)]


def test_a_clock_that_is_set_back_is_followed_but_a_resent_stretch_is_not(config):
    back = [*range(5000, 5010), *range(100)]
    assert table(align(config, map(row, back))[0]) == clean(back)
    blocks, _ = align(config, map(row, [*range(200), *range(100, 210)]))
    assert np.concatenate([block.times for block in blocks]).tolist() == list(map(at, range(210)))


def test_retained_values_seed_but_never_refresh_or_move_time(config):
    seed = updates((10**8, 1, 7), retained=True)
    stream = [seed, *(updates((t, 0, t)) for t in range(10)), seed, updates((10, 0, 10))]
    rows = table(align(config, stream)[0])
    assert [rows[t][1] for t in range(11)] == [7] * 5 + [None] * 6


def test_a_tag_sent_on_change_is_valid_while_its_source_is_alive(config):
    stream = [updates((0, 1, 7), on_change=True), *(updates(alive=at(t)) for t in range(1, 50))]
    stream += [updates(alive=at(t)) for t in (70, 71)]
    rows = table(align(config, stream)[0])
    assert [rows[t][1] for t in (0, 49, 50, 55, 69, 70)] == [7, 7, 7, None, None, 7]


def test_complete_settles_only_the_tags_of_its_source(config):
    aligner = Aligner(config, TAGS, [[0, 1], [2]])
    aligner.add(updates((0, 0, 0), (1, 0, 1), complete=at(1)), 0)
    assert list(table(aligner.add(updates((0, 2, 0), (1, 2, 1)), 1))) == [0, 1]
    assert not aligner.add(updates((2, 0, 2), complete=at(2)), 0)
    assert table(aligner.add(updates(complete=at(2)), 1)) == {2: [2, None, 1]}


def test_exported_state_resumes_anywhere(config):
    stream = [updates((t, c, t)) for t in (0, 1, 2, 3, 500, 501, 502, 503) for c in range(2)]
    whole = table(align(config, stream)[0])
    for cut in range(len(stream)):
        first, second = Aligner(config, TAGS), Aligner(config, TAGS)
        blocks = first.add(stream[:cut])
        second.restore_state(first.export_state())
        assert table(blocks + second.add(stream[cut:]) + second.finish()) == whole


def test_a_lateness_too_large_to_hold_is_refused(tmp_path):
    (tmp_path / "plant.toml").write_text('[plant]\nperiod = "1ms"\nlateness = "30d"')
    with pytest.raises(PlantwatchError, match=r"plant\.lateness"):
        Aligner(load_config(tmp_path / "plant.toml"), TAGS)
