import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from plantwatch.config import load_config
from plantwatch.evaluation.evaluating import evaluate
from plantwatch.history.reading import read_history
from plantwatch.scoring import score_recording
from plantwatch.store import load_model

INTERVAL = "start,end\n2024-01-01 00:05:00,2024-01-01 00:06:39\n"


def plant(seed, rows):
    random = np.random.default_rng(seed)
    inflow, bypass = random.uniform(5, 10, (2, rows))
    outflow = inflow + bypass + random.normal(0, 0.02, rows)
    times = pd.date_range("2024-01-01", periods=rows, freq="s", name="timestamp")
    return pd.DataFrame({"inflow": inflow, "bypass": bypass, "outflow": outflow}, times)


@pytest.fixture(scope="module")
def config(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    plant(0, 3000).to_csv(folder / "normal.csv")
    run("init", folder / "normal.csv", "-o", folder / "plant.toml")
    run("train", folder / "plant.toml", folder / "normal.csv")
    return folder / "plant.toml"


@pytest.fixture
def attacked():
    frame = plant(1, 3000).assign(attack=0)
    frame.iloc[300:400, 2:] += [3, 1]
    return frame


@pytest.fixture
def result(run, config, tmp_path):
    def result(frame, *options, name="test.csv"):
        frame.to_csv(tmp_path / name)
        output = run("evaluate", config, tmp_path / name, "--json", *options).stdout
        found = json.loads(output, parse_constant=pytest.fail)
        for part in (*found["per_attack"], *found["per_file"]):
            del part["file"]
        return found

    return result


def test_it_measures_what_score_writes(run, config, result, attacked, tmp_path):
    found = result(attacked)
    run("score", config, tmp_path / "test.csv", "-o", tmp_path / "scores.csv")
    alarm = pd.read_csv(tmp_path / "scores.csv")["alarm"]
    assert found["f1"] == pytest.approx(f1_score(attacked["attack"], alarm.fillna(0)))
    assert found["blind_steps"] == alarm.isna().sum()
    (attack,) = found["per_attack"]
    assert (attack["start"], attack["end"]) == ("2024-01-01 00:05:00", "2024-01-01 00:06:39")
    assert attack["found"] and "outflow" in attack["suspects"]
    assert attack["delay"] == alarm[300:].eq(1).idxmax() - 300
    assert "Attacks found  1 of 1" in run("evaluate", config, tmp_path / "test.csv").stdout


def test_labels_from_anywhere_give_the_same(result, attacked, tmp_path):
    expected, bare, labels = result(attacked), attacked.drop(columns="attack"), tmp_path / "l.csv"
    assert result(attacked.rename(columns={"attack": "y"}), "--label-column", "y") == expected
    assert result(attacked.assign(attack=attacked["attack"].replace(0, np.nan))) == expected
    for text in (
        INTERVAL,
        "Incidents\n\nid;From;To\n7;01.01.2024 00:05:00;01.01.2024 00:06:39\n",
        attacked["attack"].to_csv(),
        attacked["attack"].rename("y")[::-1].to_csv(),
    ):
        labels.write_text(text)
        assert result(bare, "--labels", labels) == expected
    # HAI 23.05: in a file beside, whose times may have lost their seconds.
    for pattern in (None, "%Y-%m-%d %H:%M"):
        attacked["attack"].rename("label").to_csv(tmp_path / "label-test1.csv", date_format=pattern)
        assert result(bare, name="hai-test1.csv") == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("start,end\n2024-01-02,2024-01-01\n", "line 2: the end '2024-01-01' is before the start"),
        (INTERVAL + "2024-01-01 00:09:00,soon\n", "line 3: 'soon' is not a time"),
        (INTERVAL.replace(":00,", ":00Z,").replace("39", "39Z"), "set [plant] timezone"),
        ("time,attack\n2020-01-01,1\n", "none of its times falls within the history"),
        ("time,attack\n2024-01-01,1\n2024-01-01,0\n", "same time have different labels"),
        ("time,a,b\n2024-01-01,1,1\n", "--label-column"),
    ],
)
def test_bad_labels(run, config, attacked, tmp_path, labels, message):
    attacked.to_csv(tmp_path / "test.csv")
    (tmp_path / "labels.csv").write_text(labels)
    options = "--labels", tmp_path / "labels.csv"
    assert message in run("evaluate", config, tmp_path / "test.csv", *options, code=1).output


def test_no_labels_is_not_taken_for_no_attacks(run, config, result, tmp_path):
    found = result(plant(2, 600), "--normal")
    assert (found["attacks"], found["f1"], found["steps"]) == (0, None, 600)
    assert "--normal" in run("evaluate", config, tmp_path / "test.csv", code=1).output


def test_an_attack_that_blinds_the_plant_is_missed(result, attacked):
    attacked.iloc[300:400, :3] = np.nan
    found = result(attacked)
    assert (found["attacks_found"], found["per_attack"][0]["blind"]) == (0, 1)
    assert found["blind_steps"] >= 100


def test_the_papers_z_score_is_over_the_whole_recording(config, attacked, tmp_path):
    attacked.to_csv(path := tmp_path / "test.csv")
    model = load_model(config)
    blocks = score_recording(model, read_history(load_config(config), [path]), "ssr")
    ssr = np.concatenate([results.detectors["ssr"].fields["ssr"] for results in blocks])
    expected = ((ssr - np.nanmean(ssr, axis=0)) / np.nanstd(ssr, axis=0) > 3).any(axis=1)
    assert expected.any()
    assert evaluate(config, path, paper_z=True).outcomes[0].alarm.tolist() == expected.tolist()


def test_the_benchmark_reads_the_publishers_layouts(data, attacked, tmp_path):
    for release in ("21.03", "23.05"):
        (tmp_path / f"hai-{release}").mkdir()
    for name, frame in (("train1", plant(0, 1000)), ("test1", attacked[:600])):
        (tmp_path / f"hai-21.03/{name}.csv.gz").write_bytes(gzip.compress(frame.to_csv().encode()))
        frame.iloc[:, :3].to_csv(tmp_path / f"hai-23.05/hai-{name}.csv")
    attacked["attack"][:600].rename("label").to_csv(tmp_path / "hai-23.05/label-test1.csv")
    for ours, theirs in (("normal-1", "d00"), ("normal-2", "d00_te"), ("fault-01", "d01_te")):
        values = pd.read_csv(data / f"tep/{ours}.csv").to_numpy()[:, 1:53].astype(float)
        np.savetxt(tmp_path / f"{theirs}.dat", values.T if theirs == "d00" else values)
    (tmp_path / "valve1").mkdir()
    (tmp_path / "valve1/0.csv").write_bytes((data / "skab/valve1-0.csv").read_bytes())
    script = Path(__file__).parents[2] / "benchmarks" / "detection.py"
    options = "--set hai --set tep --set skab --set batadal --detector limits --detector pca"
    command = [sys.executable, script, tmp_path, *options.split(), "--no-robustness"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in output.splitlines()[2:10]]
    names = ["HAI 21.03", "HAI 23.05", "TEP faults 1-1", "SKAB, 1 files"]
    assert [row[:2] for row in rows] == [[n, d] for n in names for d in ("limits", "pca")]
    assert all(row[2].endswith("/1") for row in rows)
    assert output.endswith(": batadal\n")


def test_tags_that_go_unwatched_are_named(run, tmp_path):
    steps = np.arange(2000)
    for name, noise in (("averaged.csv", 0.002), ("raw.csv", 0.2)):
        level = np.sin(steps / 50) + np.random.default_rng(0).normal(0, noise, len(steps))
        rows = (f"{1_700_000_000 + step},{value}\n" for step, value in enumerate(level))
        (tmp_path / name).write_text("time,level\n" + "".join(rows))
    run("init", tmp_path / "averaged.csv", "-o", tmp_path / "plant.toml")
    run("train", tmp_path / "plant.toml", tmp_path / "averaged.csv")
    result = run("evaluate", tmp_path / "plant.toml", tmp_path / "raw.csv", "--normal")
    assert "not watching level" in result.stderr
