import logging
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from plantwatch.cli import build_cli
from servers import InfluxDB, Mosquitto, unavailable

# Tests run side by side, and their matrices are small: more threads only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _log_level():
    """The benchmarks that tests run silence the log, which later tests read."""
    yield
    logging.getLogger("plantwatch").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PLANTWATCH_DATA", default))
    if not folder.is_dir():
        unavailable("no public recordings; set PLANTWATCH_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def run():
    """Run a command in this process. It must exit with `code`, and never with a traceback."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(build_cli(), list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def mosquitto(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as server:
        yield server


@pytest.fixture
def influxdb(tmp_path_factory):
    with InfluxDB(tmp_path_factory.mktemp("influxdb")) as server:
        yield server
