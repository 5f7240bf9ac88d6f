"""The manual's commands and programs, run as they are printed."""

import inspect
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import plantwatch
from plantwatch.invariants import equation
from plantwatch.invariants.terms import TermTable

DOCS = Path(__file__).parents[2] / "docs"


def test_your_plant_gets_from_an_export_to_influxdb(reader, mosquitto, influxdb):
    with reader.plant(mosquitto, influxdb):
        reader.follow("docs/your-plant.md")
    invariants = plantwatch.load_model("plant.toml").invariants
    assert {one.origin for one in invariants} == {"typed", "extracted", "mined"}
    assert re.search(r"2024-04-02.08:30:0.*violation.*P1_LIT01", reader.said["score"])
    assert influxdb.query("SELECT * FROM plantwatch_health WHERE plant = 'boiler' AND steps > 0")
    assert list(Path("provisioning/alerting").iterdir())


def test_readme(reader, mosquitto, influxdb):
    with reader.plant(mosquitto, influxdb):
        reader.follow("README.md")
    assert plantwatch.load_model("plant.toml").invariants


def test_invariants(reader, run):
    run("init", "march.csv")
    reader.follow("docs/invariants.md")
    verdicts = plantwatch.load_model("plant.toml").verdicts
    assert [v.status for v in verdicts if v.invariant.origin == "typed"][:2] == ["accepted"] * 2
    feed, slashed = plantwatch.load_config("plant.toml").invariants[-2:]
    assert feed.parsed.tags == ("LIT-01", "Feed flow", "2FT/101")
    assert slashed.parsed.tags == (r"\\PI\LIT01", r"\\PI\LIT02")


def test_the_equation_language_is_as_described():
    page = (DOCS / "invariants.md").read_text(encoding="utf-8")
    examples = re.findall(r"`([^`\n]+ ~ [^`\n]+)`", page)
    assert len([equation.parse_equation(text) for text in examples]) >= 10
    assert all(f"`{name}(x" in page for name in equation.FUNCTIONS)
    assert [int(n.replace(",", "")) for n in re.findall(r"\| ([\d,]+) \|\n", page)] == [
        equation.LONGEST_EQUATION,
        equation.MOST_TERMS,
        equation.DEEPEST,
        2 * equation.DEEPEST,
        equation.LONGEST_LOOKBACK,
    ]
    terms = equation.parse_equation("y ~ sqrt(x) + rise(x) + mean(x, 2) + 1 / x").terms
    np.testing.assert_equal(
        TermTable(terms, ["x"]).columns(np.array([[4.0], [-4.0], [0.0]])),
        [[2, -2, 0], [np.nan, np.nan, 4], [np.nan, 0, -2], [0.25, -0.25, np.nan]],
    )


def test_retraining(reader, run):
    run("init", "march.csv")
    run("train", "plant.toml", "march.csv")
    first = plantwatch.load_model("plant.toml", live=True)  # as a watcher does
    reader.follow("docs/retraining.md")
    seconds = [plantwatch.load_model("plant.toml", model_id=n).seconds for n in "234"]
    assert seconds == [first.seconds - 601, first.seconds - 601, first.seconds + 3600]
    assert plantwatch.load_model("plant.toml", live=True).id == first.id
    assert reader.names["model"]["tags"] == first.tags


def test_python(reader):
    reader.follow("docs/python.md")
    assert "P1_LIT01" in reader.names["summary"].alarms[0].suspects
    assert len(reader.names["scores"]) == 3600


def test_history_report_and_evaluation(reader):
    shutil.copy("april.csv", "june.csv")
    Path("incidents.csv").write_text("start,end\n2024-04-02 08:30,2024-04-02 08:40\n")
    for page in ("history", "report", "evaluation"):
        reader.follow(f"docs/{page}.md")
    assert "7,200 steps" in reader.said["report"]
    assert '"attacks": 1,' in reader.said["evaluate"]


@pytest.mark.parametrize(
    "call",
    re.findall(r"`(\w+\((?:config|history)[^`]*\))`", (DOCS / "python.md").read_text("utf-8")),
)
def test_the_python_functions_take_the_listed_arguments(call):
    name, *arguments = re.findall(r"\w+", call)
    parameters = list(inspect.signature(getattr(plantwatch, name)).parameters)
    assert parameters[: len(arguments)] == arguments
