"""The figures in docs/extraction.md, on real documents and recordings."""

from dataclasses import replace

import numpy as np
import pypdfium2
import pytest

from extraction import measures
from extraction.loopback import Loopback, recorded
from plantwatch import load_config
from plantwatch_extraction.extraction import extract
from plantwatch_extraction.validation.judging import judge


@pytest.fixture
def parsed_once(manual, monkeypatch):
    plain = replace(manual, passages=[replace(p, image=b"") for p in manual.passages if p.text])
    monkeypatch.setattr("plantwatch_extraction.extraction.read_documents", lambda *a, **k: [plain])


def holding(invariants, training):
    judgements = judge(invariants, training, repair=False)
    return [one.verdict.invariant for one in judgements if one.status == "accepted"]


def test_rules_cover_the_papers_relations_and_cite_real_passages(data, tmp_path, parsed_once):
    config = measures.write_config(tmp_path, measures.tags_of_2204(data))
    invariants = extract(config, []).invariants
    assert len(invariants) <= 200 and measures.covered(invariants) >= 7
    pdf = pypdfium2.PdfDocument(data / "hai/manual.pdf")
    for one in invariants:
        page = pdf[one.page - 1].get_textpage().get_text_range().replace("\ufffe", "-")
        assert "".join(one.passage.split()) in "".join(page.split()), one.name
        assert one.reason and one.description and len(one.passage) > 20


@pytest.mark.parametrize("recording", [measures.FIRST_HOUR, measures.EVERY_100S])
def test_eighteen_distinct_invariants_hold_with_no_model(recording, data, tmp_path, parsed_once):
    training = measures.training_of(data, recording)
    invariants = extract(measures.write_config(tmp_path, training.tags), []).invariants
    assert measures.distinct(holding(invariants, training), training) >= 18


def test_the_whole_pipeline_on_replies_recorded_from_a_real_model(data, tmp_path, run):
    training = measures.training_of(data, measures.EVERY_100S)
    config = measures.write_config(tmp_path, training.tags, "100s")
    with Loopback(recorded) as server:
        run(
            "extract",
            config,
            data / "hai/manual.pdf",
            "--endpoint",
            server.url,
            "--model",
            "smollm2",
        )
    invariants = load_config(config).invariants
    assert len(invariants) <= 200
    assert measures.distinct(holding(invariants, training), training) >= 18
    assert " 0 skipped" in run("validate", config, data / measures.EVERY_100S).output
    assert " 0 repaired" in run("validate", config, data / measures.EVERY_100S).output
    held = holding(load_config(config).invariants, training)
    assert measures.distinct(held, training) >= 18
    by_model = [one.parsed for one in held if one.reason.startswith("The model smollm2")]
    idle = [one for one in by_model if measures.working_tags(one, training) < set(one.tags)]
    assert len(idle) < len(by_model) / 2


def test_the_recorded_model_covers_the_papers_relations_within_the_limit(data, tmp_path):
    config = measures.write_config(tmp_path, measures.tags_of_2204(data))
    with Loopback(recorded) as server:
        result = extract(config, [data / "hai/manual.pdf"], endpoint=server.url, model="smollm2")
    assert result.from_model and not result.usage.unanswered
    assert not any("most_hypotheses" in cause for cause in result.refused)
    assert len(result.invariants) <= 200 and measures.covered(result.invariants) >= 7


def test_a_water_network(data, tmp_path):
    training = measures.training_of(data, "batadal/normal.csv")
    config = measures.write_config(tmp_path, training.tags)
    held = holding(extract(config, [data / "batadal/CTOWN.INP"]).invariants, training)
    assert {
        "d(L_T5) ~ mean(F_PU8, 2) + mean(F_PU9, 2)",
        "P_J269 ~ P_J280 + S_PU2 + F_PU2^2",
        "F_PU2 ~ S_PU2",
    } <= {one.equation for one in held}
    (rule,) = (one for one in held if one.name == "S_PU2-switching-L_T1")
    assert rule.passage.endswith("LINK PU2 CLOSED IF NODE T1 ABOVE 4.5")


@pytest.mark.parametrize("source", ["drifting", "real"])
def test_made_up_equations_do_not_hold_even_with_repairs(source, data):
    rng = np.random.default_rng(5)
    training, families = (
        measures.unrelated_plants(data) if source == "real" else measures.drifting_tags(rng, 1500)
    )
    judgements = judge(measures.made_up(rng, families, 60), training)
    assert sum(one.final.status == "accepted" for one in judgements) <= 3
