"""History from a real InfluxDB, written as Telegraf writes it."""

import logging
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.config import load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.reader import open_history
from plantwatch.history.reading import read_history
from plantwatch.influx.quoting import line_name
from plantwatch_connectors.influxdb import history
from plantwatch_connectors.influxdb.address import parse_address
from servers import InfluxDB, free_port

T0, SECOND = 1_600_000_000 * 10**9, 10**9
SINCE = "from=2020-09-01T00:00Z"
nan = np.nan


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with InfluxDB(tmp_path_factory.mktemp("influxdb")) as server:
        yield server


@pytest.fixture(scope="module")
def config(server, trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "plant.toml"
    path.write_text('[plant]\nperiod = "1s"\ntimezone = "Europe/Berlin"\n' + trained.influx(server))
    return load_config(path)


@pytest.fixture
def put(server, write):
    """Writes lines that end in a second's number."""

    def put(*lines):
        split = (line.rpartition(" ") for line in lines)
        write(server, [f"{head} {T0 + round(float(at) * SECOND)}" for head, _, at in split])

    return put


def columns(config, source):
    recording = read_history(config, [source])
    return dict(zip(recording.tags, recording.values.T.tolist(), strict=True))


LAYOUTS = {
    "fields": lambda m, tag, value: f"{m},host=gw,name=plc,slave_id=1 {line_name(tag)}={value}",
    "opcua": lambda m, tag, value: (
        f'{m},id={line_name("ns=2;s=" + tag)} {line_name(tag)}={value},Quality="OK (0x0)"'
    ),
    "named": lambda m, tag, value: f"{m},host=gw,name={line_name(tag)} value={value}",
    "topics": lambda m, tag, value: (
        f"{m},topic={line_name('site/a/' + tag.replace('/', '|'))} value={value}"
    ),
    "": lambda m, tag, value: (
        "each_" + tag.replace(",", r"\,").replace(" ", r"\ ") + f",host=gw value={value}"
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_reads_back_exactly_across_pages(layout, config, put, trained, monkeypatch):
    monkeypatch.setattr(history, "PAGE_VALUES", 1)
    recording = trained.recording(350)
    put(
        *(
            f"{LAYOUTS[layout](layout, tag, value)} {second}"
            for second, row in enumerate(recording.values.tolist())
            for tag, value in zip(recording.tags, row, strict=True)
        )
    )
    names = {
        "topics": [tag.replace("/", "|") for tag in recording.tags],
        "": [f"each_{tag}" for tag in recording.tags],
    }.get(layout, recording.tags)
    source = f"influxdb:{layout or 'each_*'}?{SINCE}"
    assert sorted(open_history(config, source).tags) == sorted(names)
    read = read_history(config, [source], names)
    np.testing.assert_array_equal(read.times, recording.times)
    np.testing.assert_array_equal(read.values, recording.values)
    assert read.zoned


def test_pages_stay_small_and_in_order_whatever_the_rates(config, put, monkeypatch):
    monkeypatch.setattr(history, "PAGE_VALUES", 1)
    random = np.random.default_rng(0)
    times = {"fast": np.arange(3000) / 10, "slow": np.arange(0, 9e6, 1e5)}
    times["bursts"] = np.unique(random.integers(0, 9, 700) * 1e5 + random.integers(0, 400, 700))
    put(*(f"rates,name={name} value={at} {at}" for name in times for at in times[name]))
    batches = list(open_history(config, f"influxdb:rates?{SINCE}").read(list(times)))
    assert max(len(batch.times) for batch in batches) <= 450
    assert (np.diff(np.concatenate([batch.times for batch in batches])) >= 0).all()
    for column, expected in enumerate(times.values()):
        read = np.concatenate([batch.values[batch.columns == column] for batch in batches])
        np.testing.assert_array_equal(read, expected)


def test_states_integers_quality_and_labels(config, put, caplog):
    put(
        'kinds pump=true,count=3i,mode="ON",note="hello",attack=0,Quality="Good" 0',
        'kinds pump=false,count=4i,mode="I/O Timeout",attack=1,Quality="Good" 1',
        'kinds pump=true,count=5i,mode="off",attack=1,Quality="StatusBadTimeout (0x800A0000)" 2',
        'kinds pump=true,count=6i,mode="off",attack=0,Quality="Succeeded. StatusGood (0x0)" 3',
        *(f"flagged,name=a,quality={q} value=1 {n}" for n, q in enumerate(["Good", "Bad", "Good"])),
    )
    with caplog.at_level(logging.WARNING):
        found = columns(config, f"influxdb:kinds?{SINCE}")
    np.testing.assert_equal(
        found, {"count": [3, 4, nan, 6], "mode": [1, nan, nan, 0], "pump": [1, 0, nan, 1]}
    )
    assert "not numbers, taken as unknown: 1" in caplog.text
    assert read_history(config, [f"influxdb:kinds?{SINCE}"]).labels[:2].tolist() == [False, True]
    np.testing.assert_equal(columns(config, f"influxdb:flagged?{SINCE}"), {"a": [1, nan, 1]})


def test_an_opc_ua_node_that_starts_bad_is_still_found(config, put):
    bad, good = 'Quality="StatusBadTimeout (0x800A0000)"', 'Quality="OK (0x0)"'
    put(f"nodes,id=1 {bad} 0", f"nodes,id=1 a=1,{good} 1", f"nodes,id=1 {bad} 2")
    put(*(f"nodes,id=2 b=2,{good} {n}" for n in range(3)))
    found = columns(config, f"influxdb:nodes?{SINCE}")
    np.testing.assert_equal(found, {"a": [nan, 1, nan], "b": [2, 2, 2]})


def test_two_devices_are_never_mixed_but_a_renamed_host_is_followed(config, put):
    put(*(f"twins,plc={plc} level={n + plc} {n}" for plc in (10, 20) for n in range(2)))
    with pytest.raises(PlantwatchError, match=r"&where.plc=.*&by=plc"):
        open_history(config, f"influxdb:twins?{SINCE}")
    assert columns(config, f"influxdb:twins?{SINCE}&where.plc=20") == {"level": [20, 21]}
    apart = columns(config, f"influxdb:twins?{SINCE}&by=plc")
    assert apart == {"10.level": [10, 11], "20.level": [20, 21]}
    put("moved,host=a level=1 0", "moved,host=a level=2 1", "moved level=3 2")
    assert columns(config, f"influxdb:moved?{SINCE}") == {"level": [1, 2, 3]}


def test_a_range_includes_its_start_and_not_its_end(config, put):
    put(*(f"span level={n} {n}" for n in range(9)))  # from 14:26:40 in Berlin
    source = "influxdb:span?from=2020-09-13 14:26:42&to=2020-09-13T13:26:45+01:00"
    assert columns(config, source) == {"level": [2, 3, 4]}
    recent = parse_address("influxdb:span?from=-2d&to=now-1h", config)
    assert recent.end - recent.start == 47 * 3600 * SECOND
    assert abs(recent.end / SECOND + 3600 - datetime.now(UTC).timestamp()) < 600


def test_init_train_score_and_report_give_what_a_file_gives(server, put, plant, run):
    recording = plant.recording(1500, attack=slice(1400, 1450))
    keys = [line_name(tag) for tag in recording.tags]
    put(
        *(
            f"whole {','.join(map('{}={}'.format, keys, row))} {second}"
            for second, row in enumerate(recording.values.tolist())
        )
    )
    source, folder = f"influxdb:whole?{SINCE}", plant.folder
    run("init", f"{source}&url={server.url}&database=plant", "-o", folder / "new.toml")
    assert set(load_config(folder / "new.toml").tags) == set(plant.tags)
    plant.configure(plant.influx(server))
    run("train", plant.path, f"{source}&to=2020-09-13T12:50Z", "--detector", "residual")
    run("score", plant.path, source, "-o", folder / "database.csv")
    run("score", plant.path, plant.save(recording), "-o", folder / "file.csv")
    assert (folder / "database.csv").read_text() == (folder / "file.csv").read_text()
    assert "+00:00,1," in (folder / "database.csv").read_text()
    run("report", plant.path, source, "-o", folder / "report.html")
    assert "is broken" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("influxdb:known", "say from when"),
        (f"influxdb:?{SINCE}", "name a measurement"),
        (f"influxdb:knwon?{SINCE}", "did you mean 'known'"),
        ("influxdb:known?from=-1h", "no readings for these times"),
        ("influxdb:known?from=01/02/2020", "should be a time such as"),
        ("influxdb:known?from=-1h&to=-2h", "before `to`"),
        ("influxdb:known?form=-1h", "did you mean 'from'"),
        (f"influxdb:known?{SINCE}&by=unit", "has no tag 'unit'"),
        (f"influxdb:known?{SINCE}&database=nowhere", "nowhere"),
        (f"influxdb:known?{SINCE}&token=hunter2", "use token_env"),
        ("influxdb://me:hunter2@db/known", "write InfluxDB history as"),
        (f"influxdb:known?{SINCE}&url=http://me:hunter2@db&database=a", "should hold no user"),
    ],
)
def test_mistakes_are_named(source, message, config, put):
    put("known level=1 0")
    with pytest.raises(PlantwatchError, match=message) as caught:
        open_history(config, source)
    assert "hunter2" not in str(caught.value)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [*"?&=,%*-+ 1Td\0", "from=", "to=", "by=", "url=", "2020-01-01", "e999", "now"]
        )
    )
)
def test_any_address_is_read_or_refused(config, parts):
    try:
        address = parse_address("influxdb:m?from=" + "".join(parts), config)
    except PlantwatchError as error:
        assert str(error).startswith("influxdb:m")
    else:
        assert -(2**63) < address.start < address.end < 2**63


def test_a_guarded_server_with_a_row_limit(tmp_path, write, monkeypatch):
    with InfluxDB(tmp_path) as server:
        write(server, [f"m level={n} {T0 + n * SECOND}" for n in range(50)])
        server.query("CREATE USER reader WITH PASSWORD 'hunter2' WITH ALL PRIVILEGES")
        server.stop()
        server.http = "auth-enabled = true\nmax-row-limit = 7"
        server.start()
        (path := tmp_path / "plant.toml").write_text(
            f'[plant]\nperiod = "1s"\n[[sinks]]\ntype = "influxdb"\nurl = "{server.url}"\n'
            'database = "results"\nusername = "reader"\npassword_env = "WORD"\n'
        )
        config, source = load_config(path), f"influxdb:m?{SINCE}&database=plant"
        monkeypatch.setenv("WORD", "hunter2")
        assert columns(config, source) == {"level": list(range(50))}
        monkeypatch.setenv("WORD", "hunter3")
        with pytest.raises(PlantwatchError, match="credentials were refused"):
            open_history(config, source)
    elsewhere = f"{source}&url=http://127.0.0.1:{free_port()}"
    assert parse_address(elsewhere, config).connection.headers() == {}
    with pytest.raises(PlantwatchError, match="cannot connect"):
        open_history(config, source)
