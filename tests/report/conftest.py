from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tomli_w

from plantwatch.config import load_config
from plantwatch.durations import SECOND
from plantwatch.history.recording import Recording
from plantwatch.store import save_model
from plantwatch.training_run import fit_model

LEVEL = "</script><img src=x onerror=alert(1)>"
INFLOW = "{{ 7*7 }} & <!-- 'in\""
OUTFLOW = "Ausfluß <b>"
START = int(np.datetime64("2024-03-30T22:00:00", "ns").astype(np.int64))


def tank_run(rows, seed):
    """A tank whose level changes by what flows in, less what flows out."""
    random = np.random.default_rng(seed)
    inflow, outflow, level = 10 + random.standard_normal(rows), np.empty(rows), np.empty(rows)
    height = 100.0
    for row, leak in enumerate(random.standard_normal(rows)):
        outflow[row] = height / 10 + leak
        level[row] = height = height + inflow[row] - outflow[row]
    values = np.column_stack([level, inflow, outflow]) + 0.02 * random.standard_normal((rows, 3))
    times = START + np.arange(rows) * SECOND
    return Recording([LEVEL, INFLOW, OUTFLOW], times, values, np.zeros(1, np.int64), zoned=True)


@pytest.fixture(scope="package")
def tank(tmp_path_factory):
    """A trained plant in which every name is hostile, with a normal and an attacked run."""
    path = tmp_path_factory.mktemp("tank") / "plant.toml"
    equation = f"d(`{LEVEL}`) ~ `{INFLOW}` + `{OUTFLOW}`"
    tables = {
        "plant": {"name": "</title><h1>x", "period": 1, "mine": False, "timezone": "Europe/Berlin"},
        "tags": {
            LEVEL: {"unit": "<mm>", "description": '" onmouseover="alert(2)'},
            INFLOW: {},
            OUTFLOW: {},
        },
        "invariants": [
            {"name": "<i>balance", "equation": equation, "description": "<script>alert(3)"},
            {"name": "nonsense", "equation": f"`{INFLOW}` ~ lag(`{OUTFLOW}`, 500)"},
        ],
    }
    path.write_text(tomli_w.dumps(tables), encoding="utf-8")
    config = load_config(path)
    model = save_model(config, fit_model(config, tank_run(20_000, 0)))
    normal = tank_run(20_000, 1)
    values, labels = normal.values.copy(), np.zeros(20_000, bool)
    for first in (4090, 15_000):  # the first straddles two of the stretches that are scored again
        values[first : first + 30, 0] += 3 * np.arange(1, 31) * (-1) ** np.arange(30) / 10 + 8
        labels[first : first + 30] = True
    attacked = replace(normal, values=values, labels=labels)
    return SimpleNamespace(config=config, model=model, normal=normal, attacked=attacked)
