import base64
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.report import alarm_cards, findings
from plantwatch.report.findings import examine
from plantwatch.report.plots import Line, Plot
from plantwatch.report.writing import write_report
from plantwatch.scoring import score_recording


def test_scores_and_close_ups_equal_one_pass_of_score(tank):
    recording = replace(tank.attacked, starts=np.array([0, 2048, 9000]))
    found = examine(tank.model, recording)
    blocks = list(score_recording(tank.model, recording))
    np.testing.assert_allclose(found.score, np.concatenate([block.score for block in blocks]))
    assert (found.alarm == np.concatenate([block.alarm for block in blocks])).all()
    compared = 0
    for view in found.close_ups.values():
        for one in view.comparisons:
            if "expected" in blocks[0].detectors[one.detector].fields:
                parts = [b.detectors[one.detector].fields["expected"] for b in blocks]
                expected = np.concatenate(parts)[view.rows, one.column]
                np.testing.assert_allclose(one.expected, expected)
                compared += 1
    assert compared >= 2


@settings(derandomize=True, max_examples=60, deadline=None)
@given(rows=st.integers(1, 50_000), points=st.integers(1, 600), where=st.floats(0, 1))
def test_downsampling_keeps_every_spike_in_its_place(rows, points, where):
    row, values = int(where * (rows - 1)), np.zeros(rows)
    values[::7], values[rows // 3], values[row] = np.nan, -5, 9
    data = Plot("", np.arange(rows), [Line("", values)], points=points).data()
    (line,) = data["lines"]
    high, low = (
        np.frombuffer(base64.b64decode(text), "<f4")
        for text in (line["high"], line["low"] or line["high"])
    )
    assert len(high) <= points
    assert high[int(row // data["step"])] == 9
    assert np.nanmin(low) == np.nanmin(values)


def test_a_flood_of_alarms_and_blind_steps_gives_a_small_page(tank, tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "MOST_PLOTTED", 5)
    monkeypatch.setattr(alarm_cards, "MOST_LISTED", 20)
    values = np.tile(tank.normal.values, (10, 1))
    values[500::1000, 0] += 20
    values[3::20] = np.nan
    times = tank.normal.times[0] + np.arange(len(values)) * 10**9
    recording = replace(tank.normal, times=times, values=values)
    found = write_report(tank.config, tank.model, recording, tmp_path / "report.html")
    assert len(found.alarms) > 100
    assert (tmp_path / "report.html").stat().st_size < 400_000
    assert "the strongest 20 are listed" in (tmp_path / "report.html").read_text()
