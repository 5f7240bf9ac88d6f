"""Files as historians and spreadsheets write them give the same result as a clean one."""

import gzip
import random
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from plantwatch.errors import PlantwatchError
from plantwatch.history.plain_csv import parse_plain
from plantwatch.history.reading import read_history

CLEAN = """\
time,level,flow,pump
2024-03-05 22:00:00,1234.5,-0.25,1
2024-03-05 23:00:00,1240.25,0.5,0
2024-03-06 00:00:00,1250.125,1.75,1
2024-03-06 01:00:00,1260,2,0
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
VALUES = [[1234.5, -0.25, 1], [1240.25, 0.5, 0], [1250.125, 1.75, 1], [1260, 2, 0]]
TIMES = pd.date_range("2024-03-05 22:00", periods=4, freq="h", unit="ns")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(VALUES, TIMES.rename("time"), ["level", "flow", "pump"])


def assert_clean(recording):
    assert recording.tags == ["level", "flow", "pump"]
    assert_array_equal(recording.values, VALUES)
    assert_array_equal(recording.times, TIMES.asi8)
    assert recording.starts.tolist() == [0]


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands points": re.sub(r";1(\d{3})", r";1.\1", GERMAN),
    "thousands commas": re.sub(r",1(\d{3}[.\d]*)", r',"1,\1"', CLEAN),
    "thousands spaces": re.sub(r";1(\d{3})", ";1\xa0\\1", GERMAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after spaces": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "title": "Boiler trend, unit 2\n\n" + CLEAN,
    "dated notes": "From,2024-03-05 22:00:00,,\nTo,2024-03-06 01:00:00,,\n" + CLEAN,
    "date above": "2024-03-07 09:00:00\n" + CLEAN,
    "excel's sep line": "sep=;\n" + GERMAN,
    "group names": ",tank,pipe,drive\n" + CLEAN,
    "units": HEADER + ",mm,m3/h,-\n" + BODY,
    "descriptions": HEADER + ",Tank level,Feed flow,Feed pump\n" + BODY,
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,\n  \n",
    "totals": CLEAN + "Total,4984.875,4,2\n(4 rows affected)\n",
    "repeated header": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in data only": HEADER + BODY.replace("\n", ",\n"),
    "newest first": HEADER + "".join(reversed(ROWS)),
    "shuffled and repeated": HEADER + "".join(ROWS[n] for n in (2, 0, 3, 1, 0)),
    "states": CLEAN.replace(",1\n", ",ON\n").replace(",0\n", ",false\n"),
    "typographic minus": CLEAN.replace("-0.25", "\u22120.25"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "date and time apart": "Date,Time" + CLEAN[4:].replace(" ", ","),
    "data frame's index": FRAME.reset_index().to_csv(),
    "time last": FRAME.reset_index()[["level", "flow", "pump", "time"]].to_csv(index=False),
    "labels": FRAME.assign(attack=0, attack_P1=0, ATT_FLAG=0, anomaly=0, changepoint=0).to_csv(),
    "long": FRAME.stack().rename("value").rename_axis(["time", "tag"]).to_csv(),
    "long by tag": FRAME.unstack().rename("Value").rename_axis(["TagName", "DateTime"]).to_csv(),
    "long in german": FRAME.stack().rename("Messwert").rename_axis(["Zeit", "Stelle"]).to_csv(),
    "cut short": CLEAN + "2024-03-06 02:00:00,12",
}


@pytest.mark.parametrize("form", FORMS)
def test_form(read, form):
    assert_clean(read(FORMS[form]))


@pytest.mark.parametrize("form", FORMS)
def test_form_in_small_batches(read, form, small_batches):
    assert_clean(read(FORMS[form]))


def test_gzip(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "history.CSV.GZ"))
    with pytest.raises(PlantwatchError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-12], "history.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_setting(read, encoding):
    content = (HEADER + ",°C,l/s,-\n" + BODY).encode(encoding)
    with pytest.raises(PlantwatchError, match=r"line [12]: not UTF-8.*\[history\] encoding"):
        read(content)
    assert_clean(read(content, encoding=encoding))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.astype({"pump": bool, "flow": "float32"}).reset_index(),
        FRAME.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        FRAME.set_axis(TIMES.asi8 // 10**6).rename_axis("ts").reset_index(),
        FRAME.astype(str).set_axis(TIMES.astype(str)),
        FRAME.reset_index().melt("time", var_name="tag").astype({"tag": "category"}),
    ],
)
def test_parquet(read, frame):
    assert_clean(read(frame.to_parquet(), "history.parquet"))


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # either default will do
def test_workbook(tmp_path, configure):
    path = tmp_path / "history.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Exported on Tuesday"]}).to_excel(book, sheet_name="About")
        FRAME.astype({"pump": bool}).to_excel(book, sheet_name="March", startrow=2, startcol=1)
    assert_clean(read_history(configure(), [path]))
    with pd.ExcelWriter(path, "openpyxl", mode="a") as book:
        (FRAME + 1).to_excel(book, sheet_name="April")
    with pytest.raises(PlantwatchError, match=r"'March', 'April'; set \[history\] sheet"):
        read_history(configure(), [path])
    assert_clean(read_history(configure(sheet="March"), [path]))


def test_stray_far_cell_is_refused_before_it_is_allocated(tmp_path, configure):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(PlantwatchError, match="reaches cell XFD1048576"):
        read_history(configure(), [tmp_path / "far.xlsx"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "the file is empty"),
        ("a.csv", HEADER, "no rows of data"),
        ("a.csv", BODY, "no row above the data names the columns"),
        ("a.csv", "a,b\n1,2\n3,4\n", r"no column of times.*time_column"),
        ("a.csv", CLEAN.replace("flow", "level"), "columns 2 and 3 are both named 'level'"),
        ("a.csv", CLEAN.replace("0.5,0", "0"), "line 3: 3 cells, but other rows have 4"),
        ("a.csv", CLEAN.replace("0.5,0", "0,5,0"), "line 3: 5 cells, but other rows have 4"),
        ("a.csv", CLEAN.replace("03-05 23", "13-45 23"), "line 3: '2024-13-45 23:00:00' is not"),
        ("a.csv", CLEAN.replace("2024-03-05 22", "2O24-03-05 22"), "line 2: '2O24"),
        ("a.csv", CLEAN.replace("1240.25", '"1240.25'), "line 3: a quotation mark"),
        ("a.csv", "time,value\n" + "2024-03-05,1\n" * 3, "tag_column"),
        ("a.csv", "t1,a,t2,b\n2024-03-05,1,2024-03-06,2\n", "columns 1 and 3 give tags different"),
        ("a.parquet", CLEAN, "cannot be read as Parquet"),
        ("a.xlsx", CLEAN, "cannot be read as a workbook"),
    ],
)
def test_bad_file(read, name, content, message):
    with pytest.raises(PlantwatchError, match=f"{name}.*{message}"):
        read(content, name)


def test_limits(read):
    with pytest.raises(PlantwatchError, match="line 6: longer than the limit of 4 MB"):
        read(CLEAN + "x" * (5 << 20))
    tags = 50_001
    header = ",".join(f"t{n}" for n in range(tags))
    with pytest.raises(PlantwatchError, match="limit of 50,000 tags"):
        read(f"time,{header}\n2024-01-01" + ",1" * tags)


def test_number_that_reads_two_ways(read):
    text = "time;a\n2024-03-05 00:00;1,234\n2024-03-05 01:00;12\n"
    with pytest.raises(PlantwatchError, match=r"'1,234' can be read two ways.*\[history\] decimal"):
        read(text)
    assert read(text, decimal=",").values[0, 0] == 1.234
    assert read(text, decimal=".").values[0, 0] == 1234


def test_a_late_number_settles_the_decimal_mark(read):
    times = pd.date_range("2024-01-01", periods=1500, freq="h")
    rows = [f"{time};1.234\n" for time in times[:-1]]
    recording = read("time;a\n" + "".join(rows) + f"{times[-1]};0,5\n")
    assert recording.values[[0, -1], 0].tolist() == [1234, 0.5]


def test_bad_cells_are_unknown_and_counted(read, caplog):
    text = CLEAN.replace("1240.25", "I/O Timeout").replace("1.75", "Bad").replace(",2,", ",inf,")
    unknown = np.argwhere(np.isnan(read(text.replace("-0.25", "")).values))
    assert unknown.tolist() == [[0, 1], [1, 0], [2, 1], [3, 1]]
    assert "unknown: 3 (first 'I/O Timeout' in line 3, column 'level')" in caplog.text
    assert "empty cells, taken as unknown: 1 (first in line 2, column 'flow')" in caplog.text


def test_quality_columns(read, caplog):
    flags = {"level.Quality": [192, 0, 192, 216], "flow_status": ["Good", "Good", "Uncertain", ""]}
    recording = read(FRAME.assign(**flags, pump_status=[1, 0, 1, 0]).to_csv())
    assert recording.tags == ["level", "flow", "pump", "pump_status"]
    assert np.argwhere(np.isnan(recording.values)).tolist() == [[1, 0], [2, 1]]
    assert "bad quality, taken as unknown: 2" in caplog.text


def test_a_status_that_is_ok_for_long(read):
    rows = [f"{1_700_000_000 + n},a,1,{'OK' if n < 1200 else 'Bad'}\n" for n in range(1202)]
    assert np.isnan(read("time,tag,value,status\n" + "".join(rows), period="1s").values).sum() == 2


def test_tags_that_are_named_like_units(read):
    assert read("Plant,export,of,today\ntime,pH,rpm,flow\n" + BODY).tags == ["pH", "rpm", "flow"]


def test_a_measured_quality_is_a_tag(read):
    assert "quality" in read(FRAME.assign(quality=[97.5, 96.1, 98, 97]).to_csv()).tags


def test_zero_as_good_quality_needs_the_setting(read):
    text = "time,tag,value,quality\n2024-03-05 00:00,a,1,0\n2024-03-05 01:00,a,2,1\n"
    with pytest.raises(PlantwatchError, match=r"\[history\] good_quality"):
        read(text)
    assert_array_equal(read(text, good_quality=[0]).values, [[1], [np.nan]])


def test_tags_are_matched_by_name(read, caplog):
    tags = {"pump": {}, "LEVEL": {}, "flows": {}, "attack": {"ignore": True}}
    recording = read(CLEAN, tags=tags)
    assert recording.tags == ["pump", "LEVEL", "flows"]
    assert_array_equal(recording.values[0], [1, 1234.5, np.nan])
    assert "missing tags, taken as unknown: flows; did you mean 'flow'?" in caplog.text
    with pytest.raises(PlantwatchError, match="has none of the tags"):
        read(CLEAN, tags={"other": {}})


def test_a_label_is_no_tag_even_if_the_config_lists_it(read):
    recording = read(
        FRAME.assign(attack=[0, 1, -999, None]).to_csv(), tags={"flow": {}, "attack": {}}
    )
    assert np.isnan(recording.values[:, 1]).all()
    assert recording.labels.tolist() == [False, True, False, False]
    assert recording.unlabelled.tolist() == [False, False, True, False]


def test_labels_of_a_long_file(read):
    long = FRAME.reset_index().melt("time", var_name="tag")
    as_column = long.assign(attack=["Normal", "Attack", "Attack", "Normal"] * 3)
    as_tag = FRAME.assign(attack=[0, 1, 1, 0]).reset_index().melt("time", var_name="tag")
    for frame in (as_column, as_tag):
        assert_clean(recording := read(frame.to_csv(index=False)))
        assert recording.labels.tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("name", "period", "tags"),
    [
        ("hai/20.07-train1-first-hour.csv", "1s", 59),
        ("hai/20.07-train1-every-100s.csv", "100s", 59),
        ("hai/21.03-test1-head.csv", "1s", 79),
        ("hai/23.05-test1-head.csv", "1s", 86),
        ("tep/fault-01.csv", "3min", 52),
        ("batadal/BATADAL_dataset04.csv", "1h", 43),
    ],
)
def test_public_recordings_equal_pandas(data, configure, name, period, tags):
    recording = read_history(configure(period), [data / name])
    separator = ";" if "first-hour" in name else ","
    frame = pd.read_csv(data / name, sep=separator, dtype=str)
    assert len(recording.tags) == tags
    assert_array_equal(recording.values, frame.iloc[:, 1 : tags + 1].map(float))


def test_batadal_as_published(data, configure):
    published, clean = (
        read_history(configure(), [data / "batadal" / name])
        for name in ("BATADAL_dataset04.csv", "attacked.csv")
    )
    assert_array_equal(published.times, clean.times)
    assert (published.labels.sum(), published.unlabelled.sum()) == (219, 3958)


def test_plain_csv_needs_neither_pandas_nor_numba(tmp_path, configure):
    (tmp_path / "a.csv").write_text(CLEAN)
    code = (
        "import sys, plantwatch, plantwatch.history.reading as r;"
        "r.read_history(plantwatch.load_config(sys.argv[1]), sys.argv[2:]);"
        "assert not {'pandas', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, configure().path, tmp_path / "a.csv"], check=True)


def test_the_short_cut_gives_pythons_floats_or_declines():
    chance, taken = random.Random(0), 0
    for _ in range(4000):
        number = chance.uniform(-1, 1) * 10.0 ** chance.randint(-25, 25)
        text = format(number, f".{chance.randint(0, 17)}{chance.choice('feEg')}")
        if chance.random() < 0.3:
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice('+-.e, "x') + text[at:]
        if columns := parse_plain(f"t,{text}\n".encode(), 2, 0, [1], ",", "."):
            taken += 1
            assert (columns[0].to_pylist(), columns[1].to_pylist()) == (["t"], [float(text)])
    assert taken > 1000


@pytest.mark.parametrize("form", ["clean", "semicolons and decimal commas", "totals", "states"])
def test_form_as_a_large_file(read, form, small_batches, monkeypatch):
    monkeypatch.setattr("plantwatch.history.csv_table.LARGE_FILE", 0)
    assert_clean(read(FORMS[form]))


def damaged(chance):
    text = bytearray(chance.choice(list(FORMS.values())).encode())
    pieces = [*(bytes([b]) for b in b',;"\n\r\0\xff -:/.9eZT'), b"", b"9" * 30, "٣²".encode()]
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(text) + 1)
        text[at : at + chance.choice([0, 1, 1, 5, 40])] = chance.choice(pieces)
    return bytes(text)


@pytest.mark.filterwarnings("error")
def test_damaged_files_are_read_or_refused(tmp_path, configure):
    chance, path, results = random.Random(1), tmp_path / "a.csv", 0
    configs = [configure(), configure(timezone="Europe/Berlin")]
    for _ in range(300):
        path.write_bytes(damaged(chance))
        with suppress(PlantwatchError):
            recording = read_history(chance.choice(configs), [path])
            assert (np.diff(recording.times) > 0).all() and not np.isinf(recording.values).any()
            results += 1
    assert results > 20
