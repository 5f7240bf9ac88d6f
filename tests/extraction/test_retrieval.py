from pathlib import Path

import pytest

from extraction import measures
from plantwatch import PlantwatchError, load_config
from plantwatch_extraction.model.embeddings import folder_model, word_vectors
from plantwatch_extraction.model.index import Index
from plantwatch_extraction.survey import survey_plant


def test_a_hit_is_the_original_table_or_figure(manual, data, tmp_path):
    config = load_config(measures.write_config(tmp_path, measures.tags_of_2204(data)))
    entries = [(p, p.summary, tags) for p, tags in survey_plant(config, [manual]).passages]
    index = Index(entries, word_vectors([summary for _, summary, _ in entries]))
    (figure,) = index.search("diagram", 1, ["P2_SCO", "P2_AutoSD"])
    assert (figure.kind, figure.page, figure.image[1:4]) == ("figure", 11, b"PNG")
    (table,) = index.search("key phasor probe and shaft vibration displacement", 1)
    assert (table.kind, table.page) == ("table", 15) and len(table.rows) > 20


def test_a_local_model_finds_by_meaning_and_a_tag_by_its_name(embedding_folder):
    entries = [
        ("furnace", "The furnace burns gas to make steam.", ["X1"]),
        ("basin", "Rain collects in the basin.", ["X2"]),
    ]
    index = Index(entries, folder_model(Path(embedding_folder)))
    assert index.search("boiler", 1) == ["furnace"]
    assert index.search("water reservoir", 1) == ["basin"]
    assert index.search("boiler", 1, ["X2"]) == ["basin"]


def test_a_folder_with_no_model(tmp_path):
    with pytest.raises(PlantwatchError, match=r"tokenizer\.json and model\.onnx"):
        folder_model(tmp_path)
