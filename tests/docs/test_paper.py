"""benchmarks/paper.py, on synthetic stand-ins for the HAI files."""

import csv
import hashlib
import importlib
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner


@pytest.fixture
def paper(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("paper")


@pytest.fixture
def release(paper, exports, tmp_path):
    for name in paper.official():
        source = "attacked.csv" if name.startswith("test") else "march.csv"
        shutil.copy(exports / source, tmp_path / name)
    return tmp_path


def test_the_checksums_are_the_official_ones(paper, data):
    with (data / "hai" / "official-sha256.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["path"].startswith("hai-22.04/")]
    assert paper.official() == {Path(row["path"]).name: row["sha256"] for row in rows}


def test_other_files_are_refused(paper, release):
    (release / "test1.csv").write_text("version https://git-lfs.github.com/spec/v1\n")
    (release / "test2.csv").unlink()
    result = CliRunner().invoke(paper.main, [str(release)], catch_exceptions=False)
    assert result.exit_code == 1
    for cause in ("test1.csv: a Git LFS pointer", "test2.csv: No such file", "test3.csv: its SHA"):
        assert cause in result.output


def test_verified_files_give_the_table(paper, release, monkeypatch):
    kept = ["train1.csv", "test1.csv", "test2.csv"]
    digests = {name: hashlib.sha256((release / name).read_bytes()).hexdigest() for name in kept}
    monkeypatch.setattr(paper, "official", lambda: digests)
    result = CliRunner().invoke(
        paper.main, [str(release), "--window", "2min"], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    assert "UNVERIFIED" not in result.output
    assert "turbine-acceleration is skipped" in result.output
    table = [[cell.strip() for cell in line.split("|")] for line in result.output.splitlines()]
    found = {row[2]: row[3] for row in table if row[1:2] == ["all"]}
    assert found == {"reported": "24/58"} | dict.fromkeys(
        ["windows", "paper", "ssr", "default"], "2/2"
    )
    normal_in_alarm = {row[2]: row[6] for row in table if row[1:2] == ["all"]}
    assert float(normal_in_alarm["windows"]) > float(normal_in_alarm["paper"])
    assert "reported 0.923" in result.output
