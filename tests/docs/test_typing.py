"""A config as people type it: it is understood, or the message gives the cure."""

import pytest

from plantwatch import PlantwatchError, load_config
from plantwatch.durations import parse_duration

PLANT = '[plant]\nperiod = "1s"\n'
MQTT = '[[sources]]\ntype = "mqtt"\nhost = "127.0.0.1"\ntopic = "a"\n'


@pytest.mark.parametrize(
    ("typed", "cure"),
    [
        ("false_alarms_per_month = 0,5", "decimal point"),
        ("stale = 5min", "text needs quotes"),
        ("mine = True", "lower case"),
        ('name = "hunter2', "closing quote"),
        ("name = hunter2", "text needs quotes"),
        ("name = \u201cboiler\u201d", "curly quotes"),
        ('name: "boiler"', "key = value"),
        ("; a comment", "starts with #"),
        ("```", "backticks"),
        ('period = "2s"', "given twice"),
        ("[plant]", "stands once"),
        (r'invariants = ["C:\plant\a.toml"]', "single quotes"),
        (r'invariants = ["data\new\tank.toml"]', "single quotes"),
        ("[tags]\nFeed flow = {}", "in quotes"),
        ("[tags]\nFüllstand = {}", "in quotes"),
        ("[tags]\nTank.PV = {}", "in quotes"),
        (MQTT + 'tags = { Tank.PV = "a" }', "in quotes"),
        ('[tags]\nLT = {\nunit = "m"\n}', "one line"),
        ("[[tags]]", "single brackets"),
        (MQTT + "false_alarms_per_month = 1", r"last \[table\] above"),
        ('stale = "1M"', "minutes or months"),
    ],
)
def test_a_slip_is_named(tmp_path, typed, cure):
    (tmp_path / "plant.toml").write_text(f"{PLANT}{typed}\n", encoding="utf-8")
    with pytest.raises(PlantwatchError, match=cure) as caught:
        load_config(tmp_path / "plant.toml")
    assert "hunter2" not in str(caught.value)


def test_a_config_from_notepad_runs_anywhere(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "a.toml").write_text('[[invariants]]\nname = "a"\nequation = "a ~ b"')
    text = PLANT + r"invariants = ['rules\a.toml']"
    (tmp_path / "plant.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert [one.name for one in load_config(tmp_path / "plant.toml").invariants] == ["a"]


def test_lengths_of_time():
    meant = {"5 Mins": 300, ".5s": 0.5, "2 weeks": 1209600, "1h30min": 5400, "0:00:01.5": 1.5}
    meant |= {"1e3": 1000, "1e-3s": 0.001, "5m": 300, 1e-05: 1e-05}
    assert {text: parse_duration(text) for text in meant} == meant
    for text in ("", "-1s", "1,000s", "1h30", "1:30", "1 month", "s", True, "1" * 10_000 + "x"):
        with pytest.raises(ValueError, match="not a length of time"):
            parse_duration(text)


def test_files_in_the_wrong_place(reader, run):
    assert "the config comes first" in run("train", "march.csv", "plant.toml", code=1).output
    assert "this is a document" in run("init", "manual.pdf", code=1).output
    run("init", "march.csv", "-o", "plant.toml.txt")
    assert "there is a plant.toml.txt" in run("check", "plant.toml", code=1).output
    assert "this is a config" in run("init", "plant.toml", "march.csv", code=1).output
