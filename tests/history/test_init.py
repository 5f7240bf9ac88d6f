import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from plantwatch.config import load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.initialise import init

TEXT = "time,a\n2024-01-01 00:00,1\n2024-01-01 00:05,2\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "history.csv").write_text(TEXT)
    return tmp_path / "history.csv", tmp_path / "plant.toml"


@pytest.mark.parametrize(
    ("name", "period", "tags"),
    [
        ("hai/20.07-train1-every-100s.csv", "100s", 59),
        ("batadal/BATADAL_dataset03.csv", "1h", 43),
        ("skab/other-2.csv", "1s", 8),
    ],
)
def test_it_pins_only_the_period_and_the_tags(run, data, tmp_path, name, period, tags):
    run("init", data / name, "-o", tmp_path / "plant.toml")
    config = tomllib.loads((tmp_path / "plant.toml").read_text())
    assert config.keys() == {"plant", "tags"}
    assert config["plant"] == {"name": "plant", "period": period}
    assert list(config["tags"].values()) == [{}] * tags


def test_the_examples_work_once_uncommented(files):
    history, path = files
    init([history], path)
    head, mark, examples = path.read_text().partition("# [[sources]]")
    path.write_text(head + re.sub(r"(?m)^# ", "", mark + examples))
    config = load_config(path)
    assert [entry.plugin.name for entry in config.sources + config.sinks] == ["mqtt", "influxdb"]


def test_odd_names_units_and_text_columns(files):
    history, path = files
    history.write_text(
        'time,"a ""b""\\c.d",Füllstand [m],{x},batch\n,°C,,bar,\n'
        "2024-01-01 00:00,1,2,3,A17\n2024-01-01 00:01,1,2,3,A18\n"
    )
    tags = init([history], path).tags
    assert {name: tag.unit for name, tag in tags.items() if not tag.ignore} == {
        'a "b"\\c.d': "°C",
        "Füllstand [m]": "m",
        "{x}": "bar",
    }
    assert tags["batch"].ignore


@pytest.mark.parametrize(
    ("period", "jitter"), [(1, 0.05), (0.1, 0.002), (60, 2), (100, 0.3), (7, 0)]
)
def test_the_period_is_found_through_jitter(files, period, jitter):
    history, path = files
    seconds = 1.7e9 + np.arange(300) * period + np.random.default_rng(0).uniform(0, jitter, 300)
    history.write_text("time,a\n" + "".join(f"{second:.3f},1\n" for second in seconds))
    assert init([history], path).plant.period == period


def test_a_tag_that_is_stored_on_change_stays_known(files):
    history, path = files
    times = pd.date_range("2024-01-01", periods=1000, freq="10s")
    rows = [f"{time},level,{n},m\n" for n, time in enumerate(times)]
    rows += [f"{times[n]},setpoint,{n},%\n" for n in (0, 300, 420)]
    history.write_text("time,tag,value,unit\n" + "".join(rows))
    config = init([history], path)
    assert (config.plant.period, config.tags["level"].stale) == (10, None)
    assert config.tags["setpoint"].unit == "%"
    assert not np.isnan(read_history(config, [history]).values).any()


def test_it_replaces_only_its_own_work(run, files):
    history, path = files
    run("init", history, "-o", path)
    run("init", history, "-o", path, "--period", "10min")
    path.write_text(edited := path.read_text().replace("a = {}", 'a = { unit = "m" }'))
    assert "--force" in run("init", history, "-o", path, code=1).output
    assert path.read_text() == edited
    run("init", history, "-o", path, "--force")
    assert load_config(path).plant.period == 300
    run("init", history, "-o", history, "--force", code=1)
    assert history.read_text() == TEXT


def test_options_settle_what_the_file_cannot(run, files):
    history, path = files
    history.write_text("time;a\n04/07/2016 10:00;1,234\n04/07/2016 10:01;1,235\n")
    options = []
    for asked in (["--date-order", "day-first"], ["--decimal", ","]):
        assert asked[0] in run("init", history, "-o", path, *options, code=1).output
        assert not path.exists()
        options += asked
    run("init", history, "-o", path, *options, "--timezone", "Europe/Berlin")
    recording = read_history(load_config(path), [history])
    assert recording.values.tolist() == [[1.234], [1.235]]
    assert recording.times[0] == pd.Timestamp("2016-07-04 08:00Z").value


def test_one_row_gives_no_period(files):
    history, path = files
    history.write_text("time,a\n2024-01-01 00:00,1\n")
    with pytest.raises(PlantwatchError, match="two times or more"):
        init([history], path)


def test_a_file_that_is_replaced_keeps_its_permissions(files):
    init(*files).path.chmod(0o600)
    assert init(*files, name="again").path.stat().st_mode & 0o777 == 0o600


def test_one_tag_is_not_plural(files, run):
    history, config = files
    history.write_text("time,a\n" + "".join(f"{1_700_000_000 + n},{n % 7}\n" for n in range(300)))
    assert "1 tag," in run("init", history, "-o", config).output
    assert "of 1 tag\n" in run("train", config, history, "--detector", "limits").output


def test_a_tab_can_be_typed_as_a_shell_leaves_it(files, run):
    history, config = files
    history.write_text(TEXT.replace(",", "\t"))
    refused = run("init", history, "-o", config, "--separator", "tab", code=1)
    assert "one ASCII character" in refused.output
    run("init", history, "-o", config, "--separator", "\\t")
    assert read_history(config, history).values.tolist() == [[1], [2]]


def test_listing_only_tags_to_ignore_is_explained(files):
    history, config = files
    config.write_text('[plant]\nperiod = "5min"\n[tags]\nbatch = { ignore = true }\n')
    with pytest.raises(PlantwatchError, match="only those listed"):
        read_history(config, history)
