from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from browser import chromium, opened
from plantwatch.report.writing import write_report

expect.set_options(timeout=60_000)
# The colours of all that is drawn and is not a shade of grey.
COLOURS = """() => [...document.querySelectorAll("#verdict, #verdict *, #timeline rect")]
    .flatMap((element) => ["color", "fill"].map((name) => getComputedStyle(element)[name]))
    .filter((colour) => { const parts = colour.match(/\\d+/g) ?? [0];
                          return Math.max(...parts) - Math.min(...parts) > 30; })"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tank, tmp_path):
    def show(recording):
        write_report(tank.config, tank.model, recording, tmp_path / "report.html", name="<u>.csv")
        return opened(browser, tmp_path / "report.html")

    return show


def test_hostile_names_are_text(show, tank):
    level, inflow, outflow = tank.model.tags
    with show(tank.attacked) as page:
        expect(page.locator("details[open] .plot > svg").first).to_contain_text("<mm> per 1 s")
        page.locator("#verdict .tag").first.hover()
        page.locator("details[open] .plot > svg").last.hover()
        assert page.title().startswith("</title><h1>x")
        assert page.locator("#verdict h2").inner_text() == f"2 alarms: check {level} first"
        for text in (inflow, outflow, "<i>balance", "<script>alert(3)", "<u>.csv"):
            assert text in page.locator("main").inner_text()
        assert page.locator("img, i, u, [onerror], [onmouseover]").count() == 0


def test_an_alarm_opens_from_the_timeline_and_plots_zoom(show, tank):
    with show(tank.attacked) as page:
        expect(page.locator("#timeline .mark.attack")).to_have_count(2)
        assert "Labelled attacks found\n2 of 2" in page.locator("#verdict").inner_text()
        assert page.evaluate(COLOURS)
        closed = page.locator(".alarm:not([open])").get_attribute("id")
        page.locator(f'#timeline a[href="#{closed}"] rect').click()
        expect(page.locator(f"#{closed} path.expected").first).to_be_visible()

        plot = page.locator("#timeline .plot > svg")
        plot.drag_to(plot, source_position={"x": 700, "y": 50}, target_position={"x": 990, "y": 50})
        expect(page.locator("#timeline .mark.attack")).to_have_count(1)
        page.locator("#timeline .reset").click()
        expect(page.locator("#timeline .mark.attack")).to_have_count(2)


def test_times_are_the_plants_across_a_clock_change(show, tank):
    with show(tank.normal) as page:
        assert "2024-03-30 23:00:00 to 2024-03-31 05:33:19 Europe/Berlin" in page.inner_text(
            "header"
        )
        axis = page.locator("#timeline .plot > svg")
        expect(axis).to_contain_text("31 Mar")
        labels = axis.locator("text").all_text_contents()
        assert {"01:30", "03:00", "05:00"} <= set(labels)
        assert "02:30" not in labels


def test_a_normal_plant_is_grey_and_shows_its_invariants(show, tank):
    with show(tank.normal) as page:
        expect(page.locator("#timeline path.observed")).to_be_visible()
        assert page.inner_text("#verdict h2") == "No alarm"
        assert page.evaluate(COLOURS) == []
        assert "accepted" in page.inner_text("tr:has-text('balance')")
        assert "accepted" not in page.inner_text("tr:has-text('nonsense')")


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        (np.s_[5000:8000], "No alarm, but the plant was not fully watched"),
        (np.s_[:, 1], "No alarm, but the plant was not fully watched"),
        (np.s_[:], "Not watched: no step could be scored"),
    ],
)
def test_unknown_is_not_normal(show, tank, cells, verdict):
    values = tank.normal.values.copy()
    values[cells] = np.nan
    with show(replace(tank.normal, values=values)) as page:
        assert page.inner_text("#verdict h2") == verdict
        expect(page.locator("#timeline .mark.blind")).to_have_count(1)


def test_a_gap_between_rows_counts_as_not_watched(show, tank):
    times = tank.normal.times + 20_000 * 10**9 * (np.arange(20_000) >= 9000)
    with show(replace(tank.normal, times=times, starts=np.array([0, 9000]))) as page:
        expect(page.locator("#timeline .mark.blind")).to_have_text("No data")
        assert "Watched\n50%" in page.inner_text("#verdict")


def test_one_row_is_enough(show, tank):
    normal = tank.normal
    with show(replace(normal, times=normal.times[:1], values=normal.values[:1])) as page:
        expect(page.locator("#timeline .plot > svg")).to_contain_text("limit 1")


def test_batadal_from_the_command_line(browser, run, data, tmp_path):
    config, history = tmp_path / "plant.toml", data / "batadal" / "attacked.csv"
    run("init", data / "batadal" / "normal.csv", "-o", config)
    assert "no model yet" in run("report", config, history, code=1).output
    run("train", config, data / "batadal" / "normal.csv", "--detector", "residual")
    assert "is an input" in run("report", config, history, "-o", config, code=1).output
    run("report", config, history, "-o", tmp_path / "report.html")
    assert str(data) not in (tmp_path / "report.html").read_text()
    with opened(browser, tmp_path / "report.html") as page:
        expect(page.locator("#timeline .mark.attack")).to_have_count(7)
        coverage = page.locator("#coverage ~ section").first
        expect(coverage.locator("tbody tr:visible")).to_have_count(10)
        coverage.locator("input").fill("l_t7")
        expect(coverage.locator("tbody tr:visible")).to_have_count(1)
        coverage.locator("input").fill("")
        coverage.locator("button").click()
        expect(coverage.locator("tbody tr:visible")).to_have_count(43)


def test_an_alarm_that_was_already_open_is_not_passed_off_as_a_catch(show, tank):
    labels = np.roll(tank.attacked.labels, 5)
    with show(replace(tank.attacked, labels=labels)) as page:
        assert "Alarms begun outside them\n2" in page.inner_text("#verdict")
        expect(page.get_by_text("an alarm was already open")).to_have_count(2)
