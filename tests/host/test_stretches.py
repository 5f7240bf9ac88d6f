from dataclasses import replace

import numpy as np
import pytest

from plantwatch import PlantwatchError, load_config
from plantwatch.history.recording import Recording
from plantwatch.stretches import without_stretches

HOURS = np.arange("2024-03-01", "2024-03-05", dtype="M8[h]").astype("M8[ns]").astype(np.int64)
FOUR_DAYS = Recording(["a"], HOURS, np.ones((96, 1)), np.array([0]))


@pytest.fixture(params=["typed", "listed"])
def without(request, tmp_path):
    (tmp_path / "plant.toml").write_text('[plant]\nperiod = "1h"\n')

    def without(start, end, recording=FOUR_DAYS):
        (tmp_path / "faults.csv").write_text(f"start,end\n{start},{end}\n")
        span = f"{start}/{end}" if request.param == "typed" else tmp_path / "faults.csv"
        return without_stretches(load_config(tmp_path / "plant.toml"), recording, span).times

    return without


def test_a_date_alone_is_its_whole_day(without):
    assert without("2024-03-02", "2024-03-03").tolist() == [*HOURS[:24], *HOURS[72:]]
    assert len(without("2024-03-02 00:00", "2024-03-03 00:00")) == 96 - 25


def test_an_offset_needs_a_history_with_a_zone(without):
    span = "2024-03-01 02:00+01:00", "2024-03-01 03:00+01:00"
    assert without(*span, replace(FOUR_DAYS, zoned=True)).tolist() == [HOURS[0], *HOURS[3:]]
    with pytest.raises(PlantwatchError, match=r"set \[plant\] timezone"):
        without(*span)
