import pytest

from extraction import measures, rig
from plantwatch_extraction.documents.reading import read_documents
from plantwatch_extraction.telemetry import switch_off_telemetry

switch_off_telemetry()


@pytest.fixture
def config(tmp_path):
    return measures.write_config(tmp_path, rig.TAGS)


@pytest.fixture
def documents(tmp_path):
    (tmp_path / "narrative.txt").write_text("\n\n".join(rig.NARRATIVE))
    return [rig.write_tag_list(tmp_path / "tags.csv"), tmp_path / "narrative.txt"]


@pytest.fixture(scope="session")
def manual(data):
    (document,) = read_documents([data / "hai/manual.pdf"], images=True)
    return document


@pytest.fixture(scope="session")
def embedding_folder():
    """A small real embedding model, from the hub's cache."""
    from huggingface_hub import snapshot_download

    from servers import unavailable

    files = ["tokenizer.json", "onnx/model.onnx"]
    try:
        return snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files)
    except OSError as error:
        unavailable(f"the embedding model cannot be downloaded: {error}")
