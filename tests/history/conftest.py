import pytest
import tomli_w

from plantwatch.config import load_config
from plantwatch.history.reading import read_history


@pytest.fixture
def configure(tmp_path):
    def configure(period="1h", timezone=None, tags=None, **history):
        plant = {"period": period} | ({"timezone": timezone} if timezone else {})
        path = tmp_path / "plant.toml"
        path.write_text(tomli_w.dumps({"plant": plant, "history": history, "tags": tags or {}}))
        return load_config(path)

    return configure


@pytest.fixture
def read(tmp_path, configure):
    """Read text or bytes as a history file."""

    def read(content, name="history.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history(configure(**settings), [path])

    return read


@pytest.fixture
def small_batches(monkeypatch):
    """Make a few rows cross every boundary that a large file would."""
    monkeypatch.setattr("plantwatch.history.csv_table.CHUNK", 128)
    monkeypatch.setattr("plantwatch.history.csv_table.COLUMN_BYTES", 1)
    monkeypatch.setattr("plantwatch.history.ordering.WINDOW_BYTES", 512)
