"""Addresses, types and CSV files as people write them."""

import random
import struct

import numpy as np
import pytest

from plantwatch.errors import PlantwatchError
from plantwatch_connectors.modbus.codec import Codec
from plantwatch_connectors.modbus.plan import Plan
from plantwatch_connectors.modbus.points import Point
from plantwatch_connectors.modbus.register_map import read_register_map
from sources.rig import configure, modbus

FORMATS = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q"}
FORMATS |= {"float32": "f", "float64": "d"}


def points(folder, tags=(), csv=None, **keys):
    if csv is not None:
        (folder / "map.csv").write_bytes(csv.encode())
        keys["map"] = "map.csv"
    config = configure(folder, modbus(502, dict(tags), **keys))
    return read_register_map(config.sources[0].settings, config.path)


def point(kind, address=0, order="ABCD", scale=1.0, invalid=None, unit=1):
    return Point(unit, "holding", address, kind, None, order, scale, 0.0, invalid)


@pytest.mark.parametrize(
    ("register", "numbering", "expected"),
    [
        (40001, None, ("holding", 0, None)),
        (465536, None, ("holding", 65535, None)),
        ("4x0101", None, ("holding", 100, None)),
        ("30010.15", None, ("input", 9, 15)),
        ({"address": "30010.0", "type": "bool"}, None, ("input", 9, 0)),
        ("00001", None, ("coil", 0, None)),
        ("010001", None, ("coil", 10000, None)),
        (10001, None, ("discrete", 0, None)),
        (17, "modicon", ("coil", 16, None)),
        ({"table": "holding", "address": 0}, None, ("holding", 0, None)),
        ({"table": "Input Register", "address": "0x1F"}, None, ("input", 31, None)),
        ({"table": "holding", "address": 40001}, "wire", ("holding", 40001, None)),
        ({"table": "holding", "address": 40001}, "modicon", ("holding", 0, None)),
        ({"table": "holding", "address": 1}, "one-based", ("holding", 0, None)),
    ],
)
def test_addresses(tmp_path, register, numbering, expected):
    keys = {"numbering": numbering} if numbering else {}
    (found,) = points(tmp_path, {"x": register}, data_type="int16", **keys).values()
    assert (found.table, found.address, found.bit) == expected


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (100, "does not say which table"),
        (40001, "give its type"),
        ({"table": "holding", "address": 40001}, "could be wire address 0 or 40001"),
        ({"address": 40000, "type": "int16"}, "outside its table"),
        ({"address": 465536, "type": "float32"}, "outside its table"),
        ({"address": "40001.0", "type": "int16"}, "a register or its bit 0"),
        ({"address": 40001.1}, "in quotes"),
        (40001.1, "in quotes"),
        ({"address": 10001, "type": "float32"}, "must be bool"),
        ("40001.16", "from 0 to 15"),
        ({"address": 40001, "type": "int16", "scale": 0}, "scale is 0"),
        ({"address": 40001, "scal": 2}, "did you mean 'scale'"),
    ],
)
def test_mistakes_and_ambiguities_are_named(tmp_path, register, message):
    with pytest.raises(PlantwatchError, match=message):
        points(tmp_path, {"x": register})


CLEAN = "tag,address,type,scale\nLIT01,40001,float32,1\nTIT01,30003,int16,0.1\n"


@pytest.mark.parametrize(
    "csv",
    [
        "\ufeffPLC 1\r\n\r\nTag Name;Data Type;Register;Multiplier;Unit\r\n"
        "LIT01;REAL;40001;;mm\r\n;;;;\r\n"
        "Temperatures\r\nTIT01 ;INT;30.003;0,1;°C\r\nCALC;;n/a\r\n;;40009;;\r\n",
        "Name\tFC\tAddress\tType\tScale\nLIT01\t03\t0\tFloat\t-\nTIT01\t4\t2\tShort\t1E-1\n",
        'Tag, Address, Type, Raw Low, Raw High, Scaled Low, Scaled High\n"LIT01", 400001, f32\n'
        "TIT01, 300003, i16, 0, 1000, 0, 100",
    ],
)
def test_a_spreadsheet_gives_the_same_map(tmp_path, csv):
    assert points(tmp_path, csv=csv) == points(tmp_path, csv=CLEAN)


@pytest.mark.parametrize(
    ("csv", "message"),
    [
        ("a,b\n1,2\n", "no CSV header"),
        ("tag,address\n", "no row"),
        ("tag,table,address,type\nx,holding,1,int16\n", "line 2.*from 0 or from 1"),
        ("tag,address,type,unit\nx,40001,int16,2\n", "name it 'unit_id'"),
        ("tag,address,type,offset\nx,40011,int16,10\ny,40012,int16,11\n", "repeats the addresses"),
        ("tag;address;type;scale\nx;40001;int16;1,000\n", "decimal mark or a thousands"),
        (CLEAN + "LIT01,40005,float32,1\n", "line 4: 'LIT01' is also on line 2"),
        (CLEAN + "x,40005,int16,0,1\n", "line 4: more cells"),
        (CLEAN + "x,40005,string,1\n", "line 4, 'x'.type"),
        (CLEAN + 'x,40005,int16,"1\ny,40006,int16,1\n', "line"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, csv, message):
    with pytest.raises(PlantwatchError, match=message):
        points(tmp_path, csv=csv)


def test_the_codec_agrees_with_struct_in_every_type_and_order():
    chance = random.Random(0)
    for kind, form in FORMATS.items():
        for order in ("ABCD", "CDAB", "BADC", "DCBA"):
            data = [chance.randbytes(struct.calcsize(form)) for _ in range(200)]
            expected = np.array([float(struct.unpack(f">{form}", item)[0]) for item in data])
            expected[np.isinf(expected)] = np.nan
            sent = [item[::-1] if order in ("CDAB", "DCBA") else item for item in data]
            words = np.frombuffer(b"".join(sent), "<u2" if order in ("CDAB", "BADC") else ">u2")
            codec = Codec([point(kind, order=order)], [0])
            values = codec.decode(words.astype(np.uint16).reshape(200, -1))
            np.testing.assert_array_equal(values[:, 0], expected)
            np.testing.assert_array_equal(codec.decode(codec.encode(values, 4)), values)


def test_decimal_scales_are_exact_and_invalid_numbers_are_unknown():
    codec = Codec([point("int16", scale=0.1, invalid=0x8000)], [0])
    values = codec.decode(np.array([[239], [0x8000]], np.uint16))
    np.testing.assert_array_equal(values[:, 0], [23.9, np.nan])
    assert codec.encode(np.array([[np.nan], [1e9], [-0.1]]), 1).ravel().tolist() == [
        0x8000,
        0x7FFF,
        0xFFFF,
    ]


def test_every_point_lies_whole_in_one_read_however_it_is_halved():
    chance = random.Random(2)
    for _ in range(100):
        mapped = {
            str(n): point(chance.choice(list(FORMATS)), chance.randrange(400), unit=n % 2)
            for n in range(chance.randrange(1, 80))
        }
        largest = chance.randrange(4, 126)
        plan = Plan(mapped, largest, chance.randrange(20))
        halved = [half for read in plan.reads for half in plan.halves(read) or [read]]
        for reads in (plan.reads, halved):
            assert [tag for read in reads for tag in plan.tags[read.points]] == plan.tags
            for read in reads:
                assert read.count <= largest
                for at, place in zip(
                    plan.points[read.points], plan.places[read.points], strict=True
                ):
                    assert read.address <= at.address < at.end <= read.address + read.count
                    assert (at.unit, place - read.place) == (read.unit, at.address - read.address)
