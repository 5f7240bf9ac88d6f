import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from plantwatch.blocks import Block
from plantwatch.config import load_config
from plantwatch.engine import Engine
from plantwatch.errors import PlantwatchError
from plantwatch.influx import schema
from plantwatch.influx.lines import Series, line, series_key
from plantwatch.influx.points import AROUND, Encoder
from plantwatch.influx.quoting import quote_string, stored_name
from plantwatch.influx.settings import Budget, InfluxSinkSettings
from plantwatch.live.watch import layout_of
from plantwatch.store import load_model
from plantwatch_connectors.influxdb.sink import InfluxSink
from servers import InfluxDB, Server, program, wait_for

FLOW = 1
SECRET = "s3cret-t0ken"


class VictoriaMetrics(Server):
    def command(self):
        return [
            program("victoria-metrics"),
            f"-storageDataPath={self.folder}/data",
            f"-httpListenAddr=127.0.0.1:{self.port}",
            "-retentionPeriod=100y",
        ]

    def get(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}") as reply:
            return reply.read()


@pytest.fixture(scope="module")
def shared_influxdb(tmp_path_factory):
    with InfluxDB(tmp_path_factory.mktemp("influxdb")) as server:
        yield server


@pytest.fixture
def database(shared_influxdb):
    shared_influxdb.query("DROP DATABASE plant")  # the sink creates it
    return shared_influxdb


def sink_for(server):
    return InfluxSink(InfluxSinkSettings(url=server.url, database="plant"), None)


def times_of(server, measurement, where=""):
    return [point["time"] for point in server.query(f"SELECT * FROM {measurement} {where}")]


def test_a_watch_writes_the_schema_up_to_its_last_step(rig, database):
    rig.configure(rig.influx(database))
    rig.values[200:260, FLOW] += 30
    rig.values[400:410] = np.nan
    sink = rig.watch(0, 600)
    assert (sink.watched.backlog, sink.watched.lost) == (0, 0)
    scored = ~np.isnan(sink.column("score"))
    plant = database.query("SELECT * FROM plantwatch_plant")
    assert [point["time"] for point in plant] == rig.times[scored].tolist()
    assert [point["score"] for point in plant] == sink.column("score")[scored].tolist()
    blind = database.query("SELECT * FROM plantwatch_blind")
    assert sum(point["steps"] for point in blind) == (~scored).sum() >= 10
    (alarm,), (expected,) = database.query("SELECT * FROM plantwatch_alarm"), sink.alarms()
    assert (alarm["time"], alarm["end"] * 10**6, alarm["open"]) == (
        expected.start,
        expected.last,
        0,
    )
    assert (alarm["explanation"], alarm["model"]) == (expected.explanation, "0001")
    active = times_of(database, "plantwatch_active", "WHERE suspect = 'flow'")
    assert active == rig.times[sink.column("alarm") & scored].tolist()
    assert database.query("SELECT last(watching) FROM plantwatch_health")[0]["last"] == 0
    for measurement in schema.MEASUREMENTS:
        keys = database.query(f"SHOW FIELD KEYS FROM {measurement.name}")
        found = {key["fieldKey"]: key["fieldType"] for key in keys}
        wanted = dict.fromkeys(measurement.numbers, "float") | dict.fromkeys(
            measurement.texts, "string"
        )
        assert wanted.keys() <= found.keys()
        assert all(found.get(name, kind) == kind for name, kind in wanted.items())


@pytest.mark.parametrize("size", [1, 7, 600])
def test_thinning_keeps_every_flag_peak_and_step_around_an_alarm(rig, database, size):
    rig.values[300:320, FLOW] += 30
    config, whole = load_config(rig.path), rig.offline()
    engine = Engine(load_model(config))
    encoder = Encoder(config, layout_of(engine), Budget(tag_points_per_day=34_560))
    blocks = [Block(rig.times[n : n + size], rig.values[n : n + size]) for n in range(0, 600, size)]
    parcels = [p for block in blocks for one in engine.step(block) for p in encoder.encode(one)]
    sink_for(database).deliver(b"".join(parcel.payload for parcel in parcels + encoder.rest()))
    around = np.convolve(whole.column("alarm"), np.ones(2 * AROUND + 1), "same") > 0
    for name, detector in engine.detectors.items():
        for check, scores in zip(detector.checks, whole.scores(name).T, strict=True):
            where = f"WHERE detector = '{name}' AND \"check\" = {quote_string(check.name)}"
            written = np.isin(rig.times, times_of(database, "plantwatch_score", where))
            assert written[(scores >= 0.8) | (around & ~np.isnan(scores))].all()
            assert (written & ~around & (scores < 0.8)).sum() <= 11
            for minute in np.unique(rig.times // (60 * 10**9)):
                rows = (rig.times // (60 * 10**9) == minute) & ~np.isnan(scores)
                assert scores[rows & written].max(initial=0) == scores[rows].max(initial=0)
    assert len(times_of(database, "plantwatch_tag", "WHERE \"name\" = 'speed'")) == 60
    flow = times_of(database, "plantwatch_tag", "WHERE \"name\" = 'flow'")
    assert np.isin(rig.times[around], flow).all()


def test_any_name_stays_one_name_and_any_number_is_exact_or_left_out(database):
    names = ["a b", "a,b", 'a"b', "a'b", "a=b", "a\\b", "a\\", "a\\ b", "a\\\\", "a\nb", "a%0Ab"]
    names += ["a\r\nm,x=1 y=1", "#", " ", "Füllstand 水位", '"', "a\\,b", "a\tb"]
    numbers = [0.0, -0.0, 3.0, 1e22, -1.7976931348623157e308, 5e-324, 1 / 3, np.nan, np.inf, 1e-7]
    series = Series(series_key(schema.TAG, "p", name) for name in names)
    which, values = (grid.ravel() for grid in np.meshgrid(np.arange(len(names)), numbers))
    payload = series.lines(which, np.arange(len(which)), ["value"], values)
    texts = [line(series_key(schema.ALARM, "p"), {"kind": name}, n) for n, name in enumerate(names)]
    sink_for(database).deliver(payload + b"".join(texts))
    for name in names:
        where = f'WHERE "name" = {quote_string(stored_name(name))}'
        points = database.query(f"SELECT value FROM plantwatch_tag {where}")
        assert [float(point["value"]) for point in points] == list(filter(np.isfinite, numbers)), (
            name
        )
    kinds = [point["kind"] for point in database.query("SELECT kind FROM plantwatch_alarm")]
    assert kinds == [name if name == " " else " ".join(name.split()) for name in names]


def test_an_empty_batch_is_never_sent(tmp_path):
    nothing = Series(["m"]).lines(np.arange(1), np.arange(1), ["value"], np.array([np.nan]))
    absent = sink_for(InfluxDB(tmp_path))  # never started, so whatever is sent fails
    absent.deliver(nothing)
    with pytest.raises(PlantwatchError, match="cannot connect"):
        absent.deliver(b"m value=1\n")


def test_a_refused_point_is_counted_and_blocks_no_other(rig, database):
    sink_for(database).deliver(b"plantwatch_tag,plant=old value=1i %d\n" % rig.times[0])
    rig.configure(rig.influx(database, "tag_points_per_day = 34560"))
    rig.values[0, FLOW] = np.nan
    sink = rig.watch(0, 100)
    assert (sink.watched.lost, sink.watched.backlog) == (40, 0)
    assert times_of(database, "plantwatch_plant") == rig.times[:100].tolist()


def test_shadow_mode_records_alarms_but_nothing_that_notifies(rig, database):
    rig.configure(rig.influx(database, "tag_points_per_day = 0") + "[watch]\nshadow = true")
    rig.values[50:, FLOW] += 30
    rig.watch(0, 100)
    assert [point["shadow"] for point in database.query("SELECT * FROM plantwatch_alarm")] == [1]
    assert not times_of(database, "plantwatch_active")
    assert not times_of(database, "plantwatch_tag")


def test_points_wait_out_an_outage_and_a_restart_and_the_gap_is_blind_time(rig, influxdb):
    rig.configure(rig.influx(influxdb, "timeout = 1"))
    influxdb.stop()
    assert rig.watch(0, 200).watched.backlog > 200
    influxdb.start()
    influxdb.freeze()
    with rig.watching() as sink:
        rig.send(400, 600)
        sink.health_where(lambda health: health.steps == 200 and "no reply" in str(health.problems))
        influxdb.thaw()
        sink.health_where(lambda health: not health.backlog)
    assert times_of(influxdb, "plantwatch_plant") == [*rig.times[:200], *rig.times[400:]]
    (blind,) = influxdb.query("SELECT * FROM plantwatch_blind")
    assert (blind["time"], blind["steps"]) == (rig.times[200], 200)


def test_a_refused_password_is_reported_and_loses_nothing(rig, tmp_path, caplog):
    with InfluxDB(tmp_path, "auth-enabled = true") as server:
        server.query(f"CREATE USER watcher WITH PASSWORD '{SECRET}' WITH ALL PRIVILEGES")
        (rig.folder / "password").write_text("wrong-" + SECRET)
        rig.configure(rig.influx(server, 'username = "watcher"\npassword_file = "password"'))
        with rig.watching() as sink:
            rig.send(0, 100)
            sink.health_where(lambda health: "password was refused" in str(health.problems))
            (rig.folder / "password").write_text(SECRET + "\n")
            sink.health_where(lambda health: health.steps == 100 and not health.backlog)
        query = f"{server.url}/query?db=plant&u=watcher&p={SECRET}&q=SELECT+*+FROM+plantwatch_plant"
        with urllib.request.urlopen(query) as reply:
            assert len(json.load(reply)["results"][0]["series"][0]["values"]) == 100
    assert "was refused" in caplog.text
    assert SECRET not in caplog.text + str(sink.healths)


def test_the_version_2_api_carries_every_step(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    with VictoriaMetrics(tmp_path) as server:
        url = f"http://127.0.0.1:{server.port}"
        rig.configure(
            f'[[sinks]]\ntype = "influxdb"\nurl = "{url}"\nbucket = "b"\ntoken_env = "TOKEN"'
        )
        sink = rig.watch(0, 100)

        def exported():
            server.get("/internal/force_flush")
            return server.get("/api/v1/export?match[]=plantwatch_plant_score")

        series = json.loads(wait_for(exported))
    assert series["timestamps"] == (rig.times[:100] // 10**6).tolist()
    np.testing.assert_allclose(series["values"], sink.column("score"), rtol=1e-9)


def test_a_server_that_refuses_whole_batches_loses_only_the_points_at_fault(rig, monkeypatch):
    """A stand-in for 2.x and 3.x, which could not be installed."""
    kept, replies = [], [(401, SECRET), (400, "not for you"), (200, "sign in"), (503, "busy")]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, text = replies.pop() if replies else (204, "")
            if self.headers["Authorization"] != f"Token {SECRET}" or not body:
                status = 500
            elif status == 204 and len(body) > 20_000:
                status = 413
            elif status == 204 and b"name=flow,plant=rig value=-1.0 " in body:
                status, text = 400, "unable to parse"
            kept.extend(body.splitlines() if status == 204 else ())
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("TOKEN", SECRET)
    rig.values[50, FLOW] = -1
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        rig.configure(
            f'[[sinks]]\ntype = "influxdb"\nurl = "{url}"\nbucket = "b"\ntoken_env = "TOKEN"'
        )
        try:
            with rig.watching() as sink:
                rig.send(0, 100)
                sink.health_where(lambda health: health.lost and not health.backlog)
        finally:
            server.shutdown()
    assert sink.watched.lost == 1
    assert sum(point.startswith(b"plantwatch_tag,") for point in kept) == 399
    assert "the token was refused" in str(sink.healths)
    assert SECRET not in str(sink.healths)


@pytest.mark.parametrize("place", [{"database": "d"}, {"bucket": "b"}])
@pytest.mark.parametrize("status", [200, 302])
def test_a_login_page_is_not_taken_for_a_delivery(place, status):
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", "/login")
            self.end_headers()
            self.wfile.write(b"sign in")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        url = f"http://127.0.0.1:{server.server_port}"
        sink = InfluxSink(InfluxSinkSettings(url=url, timeout=5, **place), None)
        with pytest.raises(PlantwatchError, match=f"HTTP {status}: sign in"):
            sink.deliver(b"m value=1\n")
    assert "write?" in paths[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "either database"),
        (f'bucket = "b"\ntoken = "{SECRET}"', "token_env or token_file"),
        (f'database = "d"\nurl = "http://me:{SECRET}@host"', "no user, password"),
        ('database = "d"\nurl = "localhost:8086"', "an address such as"),
    ],
)
def test_mistakes_in_the_settings_are_named_without_the_secret(rig, keys, message):
    rig.configure(f'[[sinks]]\ntype = "influxdb"\n{keys}')
    with pytest.raises(PlantwatchError, match=message) as raised:
        load_config(rig.path)
    assert SECRET not in str(raised.value)
