import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter

from browser import chromium, opened
from extraction import measures, rig
from plantwatch import load_config
from plantwatch.detectors.training import Training
from plantwatch.history.reading import read_history
from plantwatch.invariants.invariant import Invariant, format_invariants
from plantwatch.scoring import score_recording
from plantwatch.store import load_model
from plantwatch_extraction.validation.judging import judge

TYPED = """# From the commissioning notes.
[[invariants]]
name = "belt"
equation = "weight ~ feed"  # the belt is long
description = "<b>What is fed</b> is weighed."
passage = "</blockquote><script>document.title = 'run'</script>"

[[invariants]]
name = "made-up"
equation = "noise ~ feed"

[[invariants]]
name = "misspelt"
equation = "weigth ~ feed"
"""


@pytest.fixture(scope="module")
def signals():
    rng = np.random.default_rng(0)
    feed, noise, extra, small = rng.normal(size=(4, 3000))
    inflow = lfilter([0.3], [1, -0.9], rng.normal(size=3000))
    return {
        "feed": feed,
        "weight": np.roll(feed, 8) + 0.1 * rng.normal(size=3000),
        "noise": noise,
        "inflow": inflow + 3 * rng.normal(size=3000),
        "level": 0.05 * inflow.cumsum() + 0.05 * rng.normal(size=3000),
        "extra": extra,
        "small": small,
        "total": 6 * extra + small + 0.1 * rng.normal(size=3000),
    }


def judged(signals, equation, **fields):
    training = Training(list(signals), np.column_stack([*signals.values()]), np.array([0]), 1.0)
    return judge([Invariant(name="x", equation=equation, **fields)], training)[0]


@pytest.mark.parametrize(
    ("equation", "repaired", "change"),
    [
        ("weight ~ feed", "weight ~ lag(feed, 8)", "8 steps (8 s) later"),
        ("d(level) ~ inflow", "d(level, 30) ~ mean(inflow, 30)", "taken over 30 steps"),
        ("total ~ small", "total ~ small + extra", "extra is added"),
    ],
)
def test_repairs(signals, equation, repaired, change):
    repair = judged(signals, equation).repair
    assert repair.verdict.invariant.equation == repaired and change in repair.change


def test_an_added_term_cannot_carry_a_false_equation(signals):
    assert judged(signals, "total ~ noise").status == "rejected"


@pytest.mark.parametrize(
    ("equation", "left"),
    [
        ("total ~ noise + extra + small + feed", "total ~ extra + small"),
        ("weight ~ feed + noise", "weight ~ lag(feed, 8)"),
    ],
)
def test_idle_tags_are_dropped_but_not_from_what_was_typed(signals, equation, left):
    judgement = judged(signals, equation, origin="extracted")
    assert judgement.final.invariant.equation == left and "noise" in judgement.repair.change
    assert "noise" in judged(signals, equation).final.invariant.equation


@pytest.mark.parametrize("kind", ["constant", "steady", "standby", "once", "twin", "slow"])
def test_a_tag_stays_unless_history_shows_it_to_be_idle(kind):
    rng, steps = np.random.default_rng(1), np.arange(5000)
    x, noise, error = rng.normal(size=(3, 5000))
    other, weight = {
        "constant": (np.ones(5000), 1),
        "steady": (100 + 0.01 * noise, 1),
        "standby": (1.0 * (steps % 1000 < 3), 0.5),
        "once": (1e-3 * noise + (steps < 400), 1),
        "twin": (x + 0.01 * noise, 1),
        "slow": (np.sin(steps / 40), 0.06),
    }[kind]
    signals = {"y": 5 * x + weight * other + 0.3 * error, "x": x, "other": other}
    assert judged(signals, "y ~ x + other", origin="extracted").status == "accepted"


@pytest.mark.parametrize("file", ["invariants.toml", "other.toml"])
def test_the_pruned_invariant_alone_is_watched_and_described(file, signals, run, tmp_path):
    config = measures.write_config(tmp_path)
    config.write_text(config.read_text().replace("[tags]", "mine = false\n[tags]"))
    normal = rig.write_history(tmp_path / "normal.csv", signals)
    said = "total (Both (a, b)) follows extra (Main), small (Beside noise) and noise (Hum)."
    proposed = [
        Invariant(name=tag, equation=f"total ~ extra + small + {tag}", origin="extracted", **more)
        for tag, more in {"noise": {"description": said}, "feed": {}}.items()
    ]
    (path := tmp_path / file).write_text(before := format_invariants(proposed))
    named = [] if file == "invariants.toml" else ["--invariants", path]

    output = run("validate", config, normal, *named, "--save").output
    assert "holds as well once noise is dropped as idle: total ~ extra + small\n" in output
    assert (once := path.read_text()).startswith(before)
    assert "1 accepted, 0 repaired" in run("validate", config, normal, *named, "--save").output
    assert path.read_text() == once

    run("train", config, normal, *named, "--detector", "residual")
    model = load_model(plant := load_config(config), detector="residual")
    assert [one.equation for one in model.invariants] == ["total ~ extra + small"]
    falsified = signals | {"total": signals["total"] + 3 * (np.arange(3000) > 2000)}
    attacked = read_history(plant, [rig.write_history(tmp_path / "attacked.csv", falsified)])
    alarm = list(score_recording(model, attacked, "residual"))[-1].alarms[0]
    assert "total (Both (a, b)) depends on extra (Main) and small." in alarm.explanation
    assert "noise" not in alarm.explanation + " ".join(alarm.suspects)


@pytest.mark.parametrize(
    ("equation", "origin", "used"),
    [("y ~ a + b", "extracted", 1), ("y ~ a + b", "typed", 2), ("y ~ c + b", "extracted", 2)],
)
def test_an_entry_that_was_edited_after_pruning_is_used_again(equation, origin, used, config):
    entries = [
        Invariant(name="x", equation=equation, origin=origin),
        Invariant(name="x-pruned", equation="y ~ a", origin="extracted"),
    ]
    config.with_name("invariants.toml").write_text(format_invariants(entries))
    assert len(load_config(config).invariants) == used


@pytest.fixture
def plant(signals, tmp_path):
    (tmp_path / "invariants.toml").write_text(TYPED)
    return measures.write_config(tmp_path), rig.write_history(tmp_path / "history.csv", signals)


def test_a_repair_is_added_once_and_reaches_the_model(plant, run):
    config, _ = plant
    file = config.with_name("invariants.toml")
    output = run("validate", *plant).output
    assert "0 accepted, 1 repaired, 1 rejected, 0 undecided, 1 skipped" in output
    assert "did you mean 'weight'" in output
    once = file.read_text()
    assert once.startswith(TYPED) and "lag(feed, 8)" in once
    assert "1 accepted, 0 repaired" in run("validate", *plant).output
    assert file.read_text() == once
    run("train", *plant, "--detector", "residual")
    trained = {one.name: one for one in load_model(load_config(config)).invariants}
    assert trained["belt-repaired"].description == "<b>What is fed</b> is weighed."


def test_excluded_stretches_are_not_judged(signals, plant, run):
    stuck = np.where(np.arange(3000) < 1500, 30 * signals["noise"], signals["weight"])
    rig.write_history(plant[1], signals | {"weight": stuck})
    assert "0 repaired" in run("validate", *plant).output
    span = "2024-03-01 00:00/2024-03-01 00:25"
    assert "1 repaired" in run("validate", *plant, "--exclude", span).output


def test_a_repair_counts_steps_as_training_does_on_interpolated_history(plant, run):
    rng, steps = np.random.default_rng(2), np.arange(8000)
    feed = np.interp(steps, steps[::5], rng.normal(size=1600))
    rig.write_history(plant[1], {"feed": feed, "weight": np.roll(feed, 40)})
    assert "1 repaired" in run("validate", *plant).output
    run("train", *plant, "--detector", "residual")
    model = load_model(load_config(plant[0]))
    assert model.stride > 1 and "belt-repaired" in [one.name for one in model.invariants]


def test_another_file_is_left_alone_unless_asked(plant, run, tmp_path):
    trial = (tmp_path / "invariants.toml").rename(tmp_path / "trial.toml")
    verdicts = json.loads(run("validate", *plant, "--invariants", trial, "--json").stdout)
    assert verdicts[0]["repair"]["coefficients"][1]["value"] == pytest.approx(1, abs=0.02)
    assert trial.read_text() == TYPED and not (tmp_path / "invariants.toml").exists()
    run("validate", *plant, "--invariants", trial, "--save")
    assert "belt-repaired" in trial.read_text()


def test_invariants_in_the_config_get_their_repairs_beside_it(plant, run):
    config, _ = plant
    config.with_name("invariants.toml").unlink()
    assert "no invariants to validate" in run("validate", *plant, code=1).output
    config.write_text(before := config.read_text() + TYPED)
    run("validate", *plant)
    assert config.read_text() == before and len(load_config(config).invariants) == 4


@pytest.mark.parametrize("command", ["validate", "report"])
def test_a_page_never_replaces_another_kind_of_file(command, plant, run, tmp_path):
    run("train", *plant, "--detector", "limits")
    (notes := tmp_path / "notes.toml").write_text(TYPED)
    assert "NAME.html" in run(command, *plant, "-o", notes, code=1).output
    assert notes.read_text() == TYPED
    for _ in range(2):
        run(command, *plant, "-o", tmp_path / "page")


def test_extract_writes_no_file_that_cannot_be_read_back(config, documents, run, tmp_path):
    run("extract", config, *documents, "-o", tmp_path / "found.csv", code=1)
    assert not (tmp_path / "found.csv").exists()
    output = run("extract", config, documents[1]).output
    assert "0 of 7 are described; a description under [tags] would help with LT-101" in output


def test_the_page_shows_the_fit_its_folds_and_its_passage_as_text(plant, run):
    run("validate", *plant)
    with chromium() as browser, opened(browser, plant[0].with_suffix(".validation.html")) as page:
        entry = page.locator("details").first
        entry.locator("summary").click()
        entry.locator("svg path.expected").wait_for(state="attached")
        text = entry.inner_text()
        assert page.title() == "plant: invariants"
    for words in ("repaired", "<b>What is fed</b>", "Fold 5", "</blockquote><script>", "8 steps"):
        assert words in text


def test_without_the_extra_validate_works_and_extract_says_what_to_install(plant, tmp_path):
    script = (
        "import sys\n"
        "absent = 'faiss openai pypdfium2 unstructured onnxruntime tokenizers spacy PIL'\n"
        "sys.modules.update(dict.fromkeys(absent.split()))\n"
        "from plantwatch.cli import build_cli\n"
        "build_cli()(['validate', *sys.argv[1:3]], standalone_mode=False)\n"
        "build_cli()(['extract', *sys.argv[1::2]])\n"
    )
    (tmp_path / "a.pdf").touch()
    command = [sys.executable, "-c", script, *plant, tmp_path / "a.pdf"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "1 repaired" in done.stdout
    assert "plantwatch[extract]" in done.stderr and "Traceback" not in done.stderr


def test_a_description_from_the_documents_reaches_the_alarm(config, documents, run, tmp_path):
    config.write_text(config.read_text().replace("[tags]", "mine = false\n[tags]"))
    columns = rig.history()
    normal = rig.write_history(tmp_path / "normal.csv", columns)
    columns["ZT-101"][1000:1300] += 8
    attacked = rig.write_history(tmp_path / "attacked.csv", columns)
    run("extract", config, *documents)
    run("train", config, normal)
    assert "ZT-101 (Inlet valve position)" in run("score", config, attacked).output
