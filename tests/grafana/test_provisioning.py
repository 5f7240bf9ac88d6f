"""The generated files, and the ways in which Grafana misreads such files."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
HEAD = '[plant]\nname = "boiler"\nperiod = "1s"\n'
SINK = '[[sinks]]\ntype = "influxdb"\n'


@pytest.fixture
def config(tmp_path):
    def config(text="", head=HEAD, name="plant.toml"):
        (tmp_path / name).write_text(head + text)
        return tmp_path / name

    return config


@pytest.fixture(scope="module")
def screens(trained, grafana):
    return grafana(trained.path)


def walk(node):
    if isinstance(node, dict):
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from walk(child)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def source_of(screens):
    text = (screens.folder / "datasources/plantwatch.yaml").read_text()
    return yaml.safe_load(text)["datasources"][0]


def test_the_committed_example_is_current(run, tmp_path):
    run("grafana", ROOT / "examples/hai/plant.toml", "-o", tmp_path)
    hint = "run: plantwatch grafana examples/hai/plant.toml -o grafana/hai"
    assert contents(ROOT / "grafana/hai") == contents(tmp_path), hint


def test_every_query_is_raw_and_has_a_fixed_datasource(screens):
    nodes = list(walk([screens.boards, screens.groups]))
    targets = [node for node in nodes if "refId" in node and "query" in node]
    assert len(targets) > 40
    assert all(target["rawQuery"] is True for target in targets)
    uids = {node["datasource"]["uid"] for node in nodes if "datasource" in node}
    assert uids == {source_of(screens)["uid"], "__expr__"}
    assert "${DS_" not in json.dumps(screens.boards)


def test_queries_keep_to_what_influxdb_3_has_and_never_average(screens):
    queries = " ".join(n["query"] for n in walk([screens.boards, screens.groups]) if "query" in n)
    assert not re.search(r"SLIMIT|SOFFSET|SHOW SERIES|CARDINALITY", queries)
    assert set(re.findall(r"\b([a-z_]+)\(", queries)) <= {
        *("max", "min", "first", "last", "top", "count", "time", "now", "fill")
    }
    for node in walk(screens.boards):
        if "$__interval" in node.get("query", ""):
            assert re.match(r"SELECT (max|min)\(.* fill\(null\)$", node["query"])


def test_dashboards_use_only_their_own_variables_and_escape_them(screens):
    built_in = {"timeFilter", "__interval", "__url_time_range", "__field"}
    for board in screens.boards.values():
        own = {variable["name"] for variable in board["templating"]["list"]}
        text = json.dumps([{**node, "current": None} for node in board["templating"]["list"]])
        used = set(re.findall(r"\$\{?(\w+)", text + json.dumps(board["panels"]))) - built_in
        assert {name for name in used if not name.startswith("tag_")} == own
        for node in walk(board):
            assert not re.search(r"\$\{\w+\}|\$(?!timeFilter|__interval)\w", node.get("query", ""))


def test_dashboards_link_to_each_other_and_their_panels_tile(screens):
    uids = {board["uid"] for board in screens.boards.values()}
    for board in screens.boards.values():
        linked = {re.match(r"/d/([\w-]+)\?", link["url"])[1] for link in board["links"]}
        assert linked == uids - {board["uid"]}
        assert not any("placement" in link for link in board["links"])
        cells = [
            (x, y)
            for box in (panel["gridPos"] for panel in board["panels"])
            for x in range(box["x"], box["x"] + box["w"])
            for y in range(box["y"], box["y"] + box["h"])
        ]
        assert len(set(cells)) == len(cells)
        assert max(cells)[0] == 23


def test_limits_are_drawn_and_axes_have_units(screens, trained):
    for board, title, limit in ("overview", "Plant score", 1), ("invariant", "SSR Z-score", 3):
        defaults = screens.panel(board, title)["fieldConfig"]["defaults"]
        assert [step["value"] for step in defaults["thresholds"]["steps"]] == [None, limit]
        assert defaults["custom"]["thresholdsStyle"] == {"mode": "dashed"}
    for node in walk(screens.boards):
        if node.get("type") == "timeseries" and "repeat" not in node:
            assert node["fieldConfig"]["defaults"]["custom"]["axisLabel"]
    overrides = screens.panel("invariant", "${tag}")["fieldConfig"]["overrides"]
    units = {o["properties"][0]["value"]: o["matcher"]["options"]["names"] for o in overrides}
    assert units == {"l/h": [trained.flow], "bar": ["pressure"]}


def test_rules_have_the_form_of_a_provisioning_file(screens):
    (group,) = screens.groups
    assert list(group) == ["orgId", "name", "folder", "interval", "rules"]
    assert int(group["interval"].removesuffix("s")) % 10 == 0
    panels = {(b["uid"], p["id"]): p["title"] for b in screens.boards.values() for p in b["panels"]}
    linked = {key: panels[r["dashboardUid"], r["panelId"]] for key, r in screens.rules.items()}
    assert [linked[key] for key in ("alarm", "late", "silent", "stale", "backlog", "z")] == [
        *("Latest alarms", "Latest alarms", "${plant} now", "Stale now", "Backlog", "SSR Z-score")
    ]
    for key, rule in screens.rules.items():
        query, reduce, *_, threshold = (step["model"] for step in rule["data"])
        assert (reduce["type"], threshold["type"]) == ("reduce", "threshold")
        assert threshold["refId"] == rule["condition"]
        assert "${" not in query["query"]
        assert rule["isPaused"] == key.startswith("z")
        assert all(isinstance(text, str) for text in rule["annotations"].values())
    assert screens.rules["alarm"]["for"] == "0s"
    assert sum(key.startswith("z-") for key in screens.rules) == 2


def test_an_outage_gives_one_alert(screens):
    loud = [
        key
        for key, rule in screens.rules.items()
        if {rule["noDataState"], rule["execErrState"]} - {"OK", "KeepLast"}
    ]
    assert loud == ["silent"]
    assert screens.rules["silent"]["execErrState"] == "Alerting"


def test_a_dollar_is_escaped_where_grafana_expands_it_and_only_there(screens, trained):
    rule, expand = screens.rules["alarm"], screens.expand
    templated = trained.name.replace("{{", '{{ "{{" }}')
    assert expand(rule["title"], HOME="/root") == f"{trained.name}: Plant alarm"
    assert expand(screens.groups[0]["name"]) == trained.name
    assert expand(rule["labels"]["plant"]) == templated
    assert "$labels.kind" in expand(rule["labels"]["severity"])
    assert rule["annotations"]["summary"].startswith(templated)
    assert "{{ $labels.suspect }}" in rule["annotations"]["summary"]
    assert "$$" not in json.dumps([rule["annotations"], rule["data"]])
    example = yaml.safe_load((screens.folder / "contact-point.example.yaml").read_text())
    message = example["contactPoints"][0]["receivers"][0]["settings"]["message"]
    assert "range $alert :=" in expand(message)


def test_long_names_fit_and_stay_apart(config, grafana):
    invariant = '[[invariants]]\nname = "{}"\nequation = "a ~ b"\n'
    text = "".join(invariant.format("é" * 299 + end) for end in "12")
    paths = [config(text, HEAD.replace("boiler", "ü" * 199 + n), f"{n}.toml") for n in "12"]
    screens = grafana(paths)
    rules = [rule for group in screens.groups for rule in group["rules"]]
    assert len({rule["uid"] for rule in rules}) == len({r["title"] for r in rules}) == 16
    assert all(re.fullmatch(r"[\w-]{1,40}", rule["uid"], re.ASCII) for rule in rules)
    assert all(len(rule["title"].encode()) <= 190 for rule in rules)
    assert len(set(screens.paths)) == 8


def test_a_token_is_named_and_never_written(config, grafana, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    text = SINK + 'bucket = "b$1"\norg = "o"\ntoken_env = "MY_TOKEN"\n'
    screens = grafana(config(text), influxdb_url="http://influxdb:8086/")
    source = source_of(screens)
    assert source["url"] == "http://influxdb:8086"
    assert screens.expand(source["jsonData"]["dbName"]) == "b$1"
    assert source["jsonData"]["httpHeaderName1"] == "Authorization"
    assert source["secureJsonData"] == {"httpHeaderValue1": "Token $MY_TOKEN"}
    assert "hunter2" not in str(contents(screens.folder))


def test_influxdb_1_with_a_password_file_an_authority_and_a_policy(config, grafana, tmp_path):
    certificate = "-----BEGIN CERTIFICATE-----\nAA+/==\n-----END CERTIFICATE-----\n"
    (tmp_path / "secret").write_text("hunter2")
    (tmp_path / "ca.pem").write_text(certificate + "-----BEGIN PRIVATE KEY-----\nhunter2\n")
    text = 'database = "d"\nretention_policy = "year"\nusername = "u"\npassword_file = "secret"\n'
    screens = grafana(config(SINK + text + 'ca_file = "ca.pem"\n'))
    assert source_of(screens)["basicAuthUser"] == "u"
    assert source_of(screens)["secureJsonData"] == {
        "basicAuthPassword": f"$__file{{{tmp_path}/secret}}",
        "tlsCACert": certificate,
    }
    assert "hunter2" not in str(contents(screens.folder))
    queries = [n["query"] for n in walk([screens.boards, screens.groups]) if "query" in n]
    assert all(query.count('"plantwatch_') == query.count('"year"."plant') for query in queries)


def test_an_existing_datasource_and_contact_point_are_used(config, grafana):
    screens = grafana(config(), datasource="P951FEA4", contact_point="night $hift")
    assert not (screens.folder / "datasources").exists()
    nodes = list(walk([screens.boards, screens.groups]))
    assert {n["datasource"]["uid"] for n in nodes if "datasource" in n} == {"P951FEA4", "__expr__"}
    receivers = {rule["notification_settings"]["receiver"] for rule in screens.rules.values()}
    assert receivers == {"night $$hift"}


def test_a_rule_that_is_gone_is_deleted(trained, grafana, tmp_path, config):
    path = shutil.copy(trained.path, tmp_path / "copy.toml")
    first = grafana(path, folder=tmp_path / "out", z_alerts=["pump-curve"])
    (live,) = (r for key, r in first.rules.items() if key.startswith("z") and not r["isPaused"])
    path.write_text(path.read_text().replace("pump-curve", "pump"))
    for _ in range(2):
        grafana(path, folder=tmp_path / "out")
        (file,) = (tmp_path / "out/alerting").iterdir()
        assert yaml.safe_load(file.read_text())["deleteRules"] == [{"orgId": 1, "uid": live["uid"]}]


def test_mistakes_are_named_and_nothing_is_written(config, run, tmp_path, trained):
    one = config(SINK + 'database = "a"\n')
    other = config(SINK + 'database = "b"\n', HEAD.replace("boiler", "other"), "other.toml")
    pasted = config(SINK + 'bucket = "a"\ntoken_env = "hunter2=="\n', name="pasted.toml")
    for arguments, message in [
        ([one, one], "plant.name is the same"),
        ([one, other], "share a database"),
        ([one, "--datasource", "My InfluxDB"], "uid"),
        ([one, "--influxdb-url", "http://me:hunter2@db"], "should hold no user"),
        ([pasted], "token_env: should be an environment variable's name"),
        ([trained.path, "--z-alert", "pump curve"], "did you mean 'pump-curve'"),
    ]:
        output = run("grafana", *arguments, "-o", tmp_path / "out", code=1).output
        assert message in output
        assert "hunter2" not in output
    assert not (tmp_path / "out").exists()
