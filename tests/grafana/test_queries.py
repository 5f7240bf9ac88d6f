"""Every generated query, on what a real watcher wrote to a real InfluxDB during a replay."""

import time
from types import SimpleNamespace

import pytest

from plantwatch.influx import schema
from plantwatch.influx.lines import line, series_key
from plantwatch.live.shelves import shelve
from plantwatch_grafana.overview import MOST_FIRED
from servers import InfluxDB, Mosquitto, wait_for

SECOND = 10**9


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp
    with InfluxDB(folder("influxdb")) as influxdb, Mosquitto(folder("mosquitto")) as mosquitto:
        yield influxdb, mosquitto


@pytest.fixture(scope="module")
def replayed(copy_of_plant, grafana, servers):
    """Twenty minutes that ended five minutes ago, with an attack from the 15th to the end."""
    plant, (influxdb, mosquitto) = copy_of_plant(), servers
    plant.configure(plant.mqtt(mosquitto) + plant.influx(influxdb))
    start = int(time.time()) - 1500
    shelve(plant.path, ["pump-curve"], reason="impeller worn", duration="1h")
    with plant.watching() as health:
        plant.replay(plant.recording(1200, start, attack=slice(900, None)), health)
        alarmed = "SELECT last(lag) FROM plantwatch_health WHERE state = 1"
        running = wait_for(lambda: influxdb.query(alarmed))[0]["time"] / SECOND + 0.001
    screens = grafana(plant.path, influxdb, z_alerts=[plant.check])
    times = {"start": start, "attack": start + 900, "running": running, "stopped": time.time()}
    return SimpleNamespace(plant=plant, grafana=screens, span=(start, time.time()), **times)


@pytest.mark.parametrize("board", ["overview", "invariant", "health"])
def test_every_panel_variable_and_annotation_has_data(replayed, board):
    grafana, span = replayed.grafana, replayed.span
    variables, dashboard = grafana.variables(board, *span), grafana.boards[board]
    assert variables["plant"] == [replayed.plant.name]
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            rows = grafana.rows(target, *span, variables, now=replayed.stopped)
            cells = [cell for row in rows for key, cell in row.items() if key != "time"]
            assert any(cell is not None for cell in cells), target["query"]
            for step in panel.get("transformations", ()):
                assert set(step["options"]["renameByName"]) - {"Time"} == set(rows[0]) - {"time"}
    (mark,) = grafana.rows(dashboard["annotations"]["list"][0]["target"], *span, variables)
    assert (mark["time"], mark["timeEnd"]) == (replayed.attack * 1000, (span[0] + 1199) * 1000)
    assert mark["title"].startswith(replayed.plant.flow)
    assert "is broken" in mark["text"]


def test_the_overview_says_what_is_wrong_since_when_and_what_is_shelved(replayed):
    grafana, plant = replayed.grafana, replayed.plant
    variables = grafana.variables("overview", *replayed.span)

    def shown(title, span=replayed.span, **options):
        (target,) = grafana.panel("overview", title)["targets"]
        return grafana.rows(target, *span, variables, **options)

    (alarm,) = shown("Latest alarms", (0, 1))
    assert (alarm["time"], alarm["open"]) == (replayed.attack * 1000, 1)
    assert alarm["suspects"].startswith(plant.flow)
    assert "pump-curve until" in shown("Shelved")[0]["shelved_text"]
    fired = {(row["detector"], row["check"]) for row in shown("Checks that fired")}
    assert ("residual", plant.check) in fired
    assert shown("${plant} now", now=replayed.stopped)[0]["state"] == schema.STATES["blind"]
    assert not shown("${plant} now", now=replayed.stopped + 31)
    assert (
        grafana.panel("overview", "${plant} now")["fieldConfig"]["defaults"]["noValue"]
        == "NOT WATCHING"
    )


def test_the_invariant_dashboard_follows_a_link_from_the_timeline(replayed):
    grafana, plant = replayed.grafana, replayed.plant
    variables = grafana.variables(
        "invariant", *replayed.span, detector="residual", check=plant.check
    )
    assert (sorted(variables["tag"]), variables["unit"]) == (sorted(plant.tags), ["l/h"])
    high, _, expected, _ = grafana.panel("invariant", "Observed against expected")["targets"]
    span = replayed.attack + 10, replayed.attack + 19
    observed, expected = (grafana.rows(one, *span, variables, "1s") for one in (high, expected))
    gaps = [a["max"] - b["max"] for a, b in zip(observed, expected, strict=True)]
    assert gaps == pytest.approx([40] * 10, abs=4)


def test_downsampling_keeps_the_peak(replayed, servers):
    grafana = replayed.grafana
    (target,) = grafana.panel("overview", "Plant score")["targets"]
    rows = grafana.rows(target, *replayed.span, {"plant": [replayed.plant.name]}, "1d")
    (peak,) = servers[0].query("SELECT max(score) FROM plantwatch_plant WHERE plant != 'x'")
    assert max(row["max"] or 0 for row in rows) == peak["max"]


def test_the_alarm_rule_holds_in_the_attack_and_not_before(replayed):
    firing = replayed.grafana.firing
    assert not any(firing("alarm", at) for at in range(replayed.attack - 1, replayed.start, -30))
    for at in range(replayed.attack, replayed.attack + 300, 30):
        assert firing("alarm", at) == [{"kind": "violation", "suspect": replayed.plant.flow}]


def test_an_alarm_in_old_data_still_fires(replayed):
    assert not replayed.grafana.firing("alarm", replayed.running)
    assert replayed.grafana.firing("late", replayed.running)


def test_the_silence_rule_holds_once_the_watcher_stops(replayed):
    firing = replayed.grafana.firing
    assert not firing("silent", replayed.running)
    assert firing("silent", replayed.stopped + 61)
    assert firing("silent", replayed.stopped + 30 * 86400)


def test_every_alert_query_has_data(replayed):
    for rule in replayed.grafana.rules.values():
        for step in rule["data"]:
            if step["datasourceUid"] != "__expr__":
                assert replayed.grafana.rows(step["model"], *replayed.span), step["model"]["query"]


def test_shadow_mode_shows_its_alarm_and_notifies_no_one(plant, grafana, influxdb, servers):
    plant.configure(plant.mqtt(servers[1]) + plant.influx(influxdb))
    start = int(time.time()) - 300
    recording = plant.recording(300, start, attack=slice(200, None))
    recording.values[250:, 4] = float("nan")
    with plant.watching(shadow=True) as health:
        plant.replay(recording, health)
    screens, now = grafana(plant.path, influxdb, z_alerts=[plant.check]), time.time()
    for at in (start + 250, now, now + 100, now + 86400):
        assert not [
            key for key in screens.rules if at >= now or key != "silent" if screens.firing(key, at)
        ]
    (target,) = screens.panel("overview", "Alarms in these times")["targets"]
    assert screens.rows(target, start, now, {"plant": [plant.name]})[0]["shadow"] == 1


class TestRulesOnMadeUpPoints:
    NOW = 1_700_000_000

    @pytest.fixture
    def site(self, grafana, servers, write, tmp_path, request):
        name, path = request.node.name, tmp_path / "plant.toml"

        def put(measurement, ago, *tags, **fields):
            key = series_key(measurement, name, *tags)
            return line(key, fields, (self.NOW - ago) * SECOND).decode().strip()

        def beats(since=600, **fields):
            quiet = {"watching": 1, "state": 0, "shadow": 0, "stale_tags": 0, "lag": 1}
            quiet |= {"backlog": 10, "queued": 0}
            return [
                put(schema.HEALTH, ago, **quiet | {k: v(ago) for k, v in fields.items()})
                for ago in range(0, since, 5)
            ]

        def holding(lines, period="1s", at=0):
            write(servers[0], lines)
            path.write_text(f'[plant]\nname = "{name}"\nperiod = "{period}"\n')
            screens = grafana(path, servers[0])
            found = {key: screens.firing(key, self.NOW + at) for key in screens.rules}
            return {key: labels for key, labels in found.items() if labels}

        return SimpleNamespace(put=put, beats=beats, holding=holding, path=path, name=name)

    def test_an_alarm_of_one_step_fires_for_several_evaluations(self, site):
        lines = [*site.beats(), site.put(schema.ACTIVE, 100, "violation", "a", score=1.0)]
        assert [list(site.holding(lines, at=at)) for at in (-95, -50, 0)] == [["alarm"]] * 3

    def test_each_alarm_is_an_alert_of_its_own(self, site):
        lines = [site.put(schema.ACTIVE, 5, "violation", tag, score=0.7) for tag in "ab"]
        found = site.holding(site.beats() + lines)
        assert [labels["suspect"] for labels in found["alarm"]] == ["a", "b"]

    def test_an_hourly_plant_is_not_silent_and_its_late_step_fires(self, site):
        assert not site.holding(site.beats(lag=lambda _: 3 * 3600), "1h")
        lines = site.beats(lag=lambda _: 3 * 3600, state=lambda _: 1)
        lines.append(site.put(schema.ACTIVE, 3 * 3600, "violation", "a", score=2))
        assert list(site.holding(lines, "1h")) == ["alarm"]

    def test_a_blind_watcher_is_one_alert(self, site):
        lines = site.beats(watching=lambda ago: ago > 90, stale_tags=lambda ago: 9 * (ago <= 90))
        assert list(site.holding(lines)) == ["silent"]

    def test_a_restart_is_no_alert(self, site):
        assert not site.holding(site.beats(watching=lambda ago: ago > 30))

    def test_stale_tags_fire_unless_they_only_flicker(self, site):
        assert not site.holding(site.beats(stale_tags=lambda ago: ago % 20))
        assert list(site.holding(site.beats(stale_tags=lambda _: 1))) == ["stale"]

    def test_a_backlog_fires_as_it_grows_and_not_as_it_drains(self, site):
        assert not site.holding(site.beats(backlog=lambda ago: 100 * ago))
        assert list(site.holding(site.beats(backlog=lambda ago: 10**5 - 100 * ago))) == ["backlog"]

    def test_a_z_score_counts_only_under_a_live_watch(self, site):
        scores = [site.put(schema.SCORE, 9, "ssr", name, z=z) for name, z in [("a", 2), ("b", 4)]]
        assert list(site.holding(scores)) == ["silent"]
        assert site.holding(site.beats()) == {"z": [{"check": "b"}]}

    def test_thousands_of_checks_give_a_short_timeline(self, site, grafana, servers):
        lines = [site.put(schema.SCORE, 9, "residual", f"c{n}", score=2 + n) for n in range(3000)]
        site.holding(lines)
        screens, span = grafana(site.path, servers[0]), (self.NOW - 3600, self.NOW)
        variables = {"plant": [site.name]}
        (_, fired) = screens.boards["overview"]["templating"]["list"]
        variables["fired"] = [row["check"] for row in screens.rows(fired, *span, variables)]
        (target,) = screens.panel("overview", "Checks that fired")["targets"]
        shown = {one["tags"]["check"] for one in screens.series(target["query"], *span, variables)}
        assert shown == {f"c{2999 - n}" for n in range(MOST_FIRED)}
