import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from plantwatch.config import load_config
from plantwatch.errors import PlantwatchError
from plantwatch.history.reading import read_history
from plantwatch.history.times import format_times

TIMES = pd.date_range("2016-07-04 11:00", periods=16, freq="h", unit="ns")


def history(stamps):
    return "time;a\n" + "".join(f"{stamp};{n}\n" for n, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%y %H",
        "%m/%d/%y %H:%M",
        "%y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S,000",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y/%m/%d %H.%M.%S",
        "%d-%b-%y %H:%M:%S",
        "%d %B %Y %H:%M",
        "%b %d, %Y %I:%M %p",
        "%Y-%m-%dT%H:%M:%S.%f0",
    ],
)
def test_dates_that_the_file_settles(read, pattern, small_batches):
    recording = read(history(TIMES.strftime(pattern)))
    assert_array_equal(recording.times, TIMES.asi8)
    assert not recording.zoned


@pytest.mark.parametrize(
    "stamps",
    [
        *(TIMES.asi8 // 1000**power for power in range(4)),
        TIMES.strftime("%Y-%m-%dT%H:%M:%SZ"),
        TIMES.strftime("%d.%m.%Y %H:%M UTC"),
        TIMES.tz_localize("UTC").tz_convert("Asia/Kolkata"),
        TIMES.tz_localize("UTC").tz_convert("America/St_Johns").strftime("%d %b %Y %H:%M %z"),
    ],
)
def test_times_with_a_zone_ignore_the_plants(read, stamps):
    recording = read(history(stamps), timezone="Europe/Berlin")
    assert_array_equal(recording.times, TIMES.asi8)
    assert recording.zoned


@pytest.mark.parametrize("digits", [5, 10])
def test_spreadsheet_serial_days(read, digits):
    days = TIMES.asi8 / 86400e9 + 25569
    assert_array_equal(read(history(f"{day:.{digits}f}" for day in days)).times, TIMES.asi8)


def test_a_date_that_reads_two_ways(read):
    text = history(TIMES[:5].strftime("%d/%m/%Y %H:%M"))
    with pytest.raises(PlantwatchError, match=r"'04/07/2016' can be read two ways.*date_order"):
        read(text)
    assert read(text, date_order="day-first").times[0] == TIMES.asi8[0]
    assert read(text, date_order="month-first").times[0] == pd.Timestamp("2016-04-07 11:00").value


def test_a_late_date_settles_the_order(read, small_batches):
    days = pd.date_range("2024-01-01", periods=14, unit="ns")
    for pattern in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y"):
        assert_array_equal(read(history(days.strftime(pattern)), period="1d").times, days.asi8)


@pytest.mark.parametrize(
    ("stamps", "form", "first"),
    [
        (range(0, 36000, 3600), "seconds", 0),
        (TIMES.strftime("%Y%m%d%H%M%S"), "%Y%m%d%H%M%S", TIMES.asi8[0]),
    ],
)
def test_other_times_need_the_setting(read, stamps, form, first):
    with pytest.raises(PlantwatchError, match=r"\[history\] time_format"):
        read(history(stamps))
    assert read(history(stamps), time_format=form).times[0] == first


def autumn(period, zone="Europe/Berlin", start="2023-10-28 21:00"):
    times = pd.date_range(start, periods=36, freq=period, tz="UTC", unit="ns")
    wall = times.tz_convert(zone).tz_localize(None)
    return times.asi8, pd.DataFrame({"time": wall, "a": range(36), "b": range(36)})


SHAPES = {
    "wide": lambda frame: frame,
    "newest first": lambda frame: frame[::-1],
    "sorted by the wall clock": lambda frame: frame.sort_values("time", kind="stable"),
    "long by tag": lambda frame: frame.melt("time", var_name="tag"),
    "long": lambda frame: frame.set_index("time").stack().rename("value").reset_index(),
}


@pytest.mark.parametrize("period", ["10min", "1h"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_repeated_hour(read, shape, period, small_batches):
    times, frame = autumn(period)
    text = SHAPES[shape](frame).to_csv(index=False)
    recording = read(text, period=period, timezone="Europe/Berlin")
    assert_array_equal(recording.times, times)
    assert_array_equal(recording.values, frame[["a", "b"]])
    with pytest.raises(PlantwatchError, match=r"2023-10-29 02:00:00 comes twice.*\[plant\] timez"):
        read(text, period=period)


def test_the_repeated_hour_in_america(read):
    times, frame = autumn("10min", "America/Chicago", "2023-11-05 04:00")
    text = frame.to_csv(index=False)
    assert_array_equal(read(text, period="10min", timezone="America/Chicago").times, times)
    with pytest.raises(PlantwatchError, match="comes twice"):
        read(text, period="10min")


def test_a_repeated_hour_that_nothing_settles(read):
    text = autumn("5min", start="2023-10-28 23:30")[1].sample(frac=1, random_state=0)
    with pytest.raises(PlantwatchError, match="does not tell which is which"):
        read(text.to_csv(index=False), period="5min", timezone="Europe/Berlin")


def test_an_hour_that_does_not_exist(read, tmp_path):
    text = history(pd.date_range("2024-03-31", periods=5, freq="h"))
    with pytest.raises(PlantwatchError, match="02:00:00 does not exist in Europe/Berlin"):
        read(text, timezone="Europe/Berlin")


def test_the_files_zone_may_differ_from_the_plants(read, configure, tmp_path):
    read(history(TIMES))
    path = configure(timezone="Europe/Berlin").path
    path.write_text(path.read_text().replace("[history]", '[history]\ntimezone = "UTC"'))
    recording = read_history(load_config(path), [tmp_path / "history.csv"])
    assert_array_equal(recording.times, TIMES.asi8)


def test_times_of_two_kinds_are_refused(read, configure, tmp_path):
    with pytest.raises(PlantwatchError, match=r"line 3.*others have none"):
        read(history(["2024-01-01 00:00Z", "2024-01-01 01:00"]))
    for name, stamps in (("a.csv", TIMES), ("b.csv", TIMES.asi8)):
        (tmp_path / name).write_text(history(stamps))
    with pytest.raises(PlantwatchError, match=r"a.csv: its times have no zone.*\[plant\] timezone"):
        read_history(configure(), [tmp_path / "a.csv", tmp_path / "b.csv"])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe"])
def test_written_times_equal_pandas(zone):
    times = pd.date_range("2023-01-01", "2024-01-01", freq="107min", tz="UTC", unit="ns")
    assert format_times(times.asi8, True, zone) == list(map(str, times.tz_convert(zone)))


def test_every_step_of_a_fast_plant_has_the_same_decimals():
    assert format_times(np.array([0]), False, period=250_000_000) == ["1970-01-01 00:00:00.000"]
