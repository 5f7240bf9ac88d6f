"""Sparkplug B messages, put together from the specification's field numbers."""

import struct

START = 1_568_232_000
INT8, INT16, INT32, INT64 = range(1, 5)
UINT32, UINT64, FLOAT, DOUBLE, BOOLEAN, STRING = range(7, 13)
TAGS = ["level", "setpoint"]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if value is None:
        return b""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def double(value):
    return b"\x69" + struct.pack("<d", value)


def metric(name, value, alias=None, datatype=None, second=None):
    stamp = None if second is None else (START + second) * 1000
    return field(2, field(1, name) + field(2, alias) + field(3, stamp) + field(4, datatype) + value)


def message(kind, second, seq, *metrics, where="edge", retained=False):
    payload = field(1, (START + second) * 1000) + b"".join(metrics) + field(3, seq)
    return (f"spBv1.0/plant/{kind}/{where}", payload, retained, 1_800_000_000 * 10**9)


def session(number):
    return metric("bdSeq", field(11, number), datatype=UINT64)


def birth(second=0, level=1, setpoint=2):
    """The setpoint last changed a week ago."""
    return message(
        "NBIRTH",
        second,
        0,
        session(5),
        metric("level", double(0), level, DOUBLE),
        metric("setpoint", double(400), setpoint, DOUBLE, second=-604800),
    )


def data(second, seq=None, alias=1):
    seq = second % 256 if seq is None else seq
    return message("NDATA", second, seq, metric(None, double(second), alias))


def quality(code):
    return field(9, field(1, "Quality") + field(2, field(1, INT32) + field(3, code)))


_RICH = metric("level", field(10, 7) + quality(192), 1, INT16, 3)
SEEDS = [birth()[1], data(1)[1], _RICH, metric("t", field(18, _RICH), 4), session(5)]
"""Payloads for a fuzzer to damage."""
KINDS = ["NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH", "?"]
