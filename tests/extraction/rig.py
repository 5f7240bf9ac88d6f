"""A made-up dosing rig: its tag list, its control narrative and its history."""

import csv

import numpy as np
from scipy.signal import lfilter

from extraction.loopback import chat

TAG_LIST = [
    ["Tag", "Description", "Unit"],
    ["LT-101", "Level of the mixing tank", "m"],
    ["FT-101", "Flow into the mixing tank, metered", "m³/h"],
    ["FT-102", "Flow out of the mixing tank", "m³/h"],
    ["FIC-101.SP", "Inlet flow setpoint", "m³/h"],
    ["FCV-101.OP", "Inlet valve command", "%"],
    ["ZT-101", "Inlet valve position", "%"],
    ["P-102.RUN", "Transfer pump running", ""],
]
TAGS = [row[0] for row in TAG_LIST[1:]]
NARRATIVE = [
    "The rig has one process, dosing, which fills a mixing tank and empties it in batches.",
    "Pump P-102 starts when LT101 rises above 2.5 m. P-102 stops once LT101 falls below 1 m.",
]


def write_tag_list(path, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(TAG_LIST)
    return path


def write_history(path, columns):
    rows = np.column_stack(list(columns.values()))
    times = np.datetime64("2024-03-01T00:00:00") + np.arange(len(rows))
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(["time", *columns])
        csv.writer(file).writerows([t, *row] for t, row in zip(times, rows.round(6), strict=True))
    return path


def history(rows=3000):
    rng = np.random.default_rng(3)
    setpoint = rng.uniform(2, 6, rows // 15).repeat(15)
    command = 12 * setpoint + rng.normal(0, 0.5, rows)
    position = lfilter([0.6], [1, -0.4], command)
    inflow = position / 12
    level, running = np.full(rows, 1.5), np.zeros(rows)
    for t in range(1, rows):
        level[t] = level[t - 1] + 0.02 * (inflow[t] - 10 * running[t - 1])
        running[t] = level[t] > 2.5 or (running[t - 1] and level[t] >= 1)
    noisy = [inflow + rng.normal(0, 0.03, rows), 10 * running + rng.normal(0, 0.03, rows)]
    return dict(zip(TAGS, [level, *noisy, setpoint, command, position, running], strict=True))


def compliant(request, **instead):
    """The least that fits a request's schema, for tests of transport and errors only."""
    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    offered = fields.get("tags", {}).get("items", {}).get("enum", [])
    answers = {
        "processes": ["dosing"],
        "components": ["mixing tank"],
        "tags": offered[:2],
        "law": "proportional",
        "relations": [],
        "description": "A diagram.",
    }
    return chat({field: (answers | instead)[field] for field in fields})
