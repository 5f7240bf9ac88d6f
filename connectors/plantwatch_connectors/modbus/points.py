"""From a register as people write it to its place on the wire."""

import re
from dataclasses import dataclass

from plantwatch_connectors.modbus.settings import ModbusSettings, Numbering, Register

FUNCTIONS = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
"""The function code that reads each table."""
BIT_TABLES = ("coil", "discrete")
_TABLE_OF_DIGIT = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
_ADDRESS = re.compile(
    r"(?:(?P<hex>0x[0-9a-f]{1,4})|(?P<prefix>[134])x(?P<rest>\d{1,5})|(?P<digits>\d{1,6}))"
    r"(?:[.:/](?P<bit>\d{1,2}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Point:
    unit: int
    table: str
    address: int
    """As on the wire, from 0."""
    type: str
    bit: int | None
    order: str
    scale: float
    offset: float
    invalid: float | None

    @property
    def width(self) -> int:
        """How many registers, coils or discrete inputs it takes."""
        return {"32": 2, "64": 4}.get(self.type[-2:], 1)

    @property
    def end(self) -> int:
        return self.address + self.width


def locate(register: Register, settings: ModbusSettings) -> Point:
    """Apply the source's defaults. Raises `ValueError` for a mistake or an ambiguity."""
    match = _ADDRESS.fullmatch(str(register.address).strip().lower())
    if not match:
        raise ValueError(f"{register.address!r} is not an address such as 40001, or 0 with a table")
    table, address = _place(match, register.table, settings.numbering)
    bit, kind = register.bit, register.type
    # A spreadsheet may write the address 40001 of a float as 40001.0.
    if match["bit"] and (int(match["bit"]) or kind in (None, "bool", "int16", "uint16")):
        if bit not in (None, int(match["bit"])) or int(match["bit"]) > 15:
            raise ValueError(f"{match[0]}: give one bit, from 0 to 15")
        if (
            not int(match["bit"])
            and bit is None
            and (kind or settings.data_type or "bool") != "bool"
        ):
            raise ValueError(
                f"{match[0]} could be a register or its bit 0; for a bit use type bool"
            )
        bit = int(match["bit"])
    if table in BIT_TABLES:
        if kind not in (None, "bool") or bit:
            raise ValueError(f"{match[0]} is a {table}, which is one bit; its type must be bool")
        kind, bit = "bool", None
    elif bit is not None:
        if kind not in (None, "bool", "int16", "uint16"):
            raise ValueError(f"a bit is taken from one register, not from a {kind}")
        kind = "bool"
    elif (kind := kind or settings.data_type) is None:
        raise ValueError("give its type, such as float32 or int16, or the source's `data_type`")
    if register.scale == 0:
        raise ValueError("its scale is 0; leave it out, or write 1 for no scaling")
    point = Point(
        settings.unit_id if register.unit_id is None else register.unit_id,
        table,
        address,
        kind,
        bit,
        register.order or settings.order,
        register.scale,
        register.offset,
        register.invalid,
    )
    if point.address < 0 or point.end > 65536:
        raise ValueError(f"{match[0]} lies outside its table, whose wire addresses are 0 to 65535")
    if point.width > settings.largest_read:
        raise ValueError(f"a {kind} takes {point.width} registers, more than `largest_read`")
    return point


def _place(match: re.Match[str], table: str | None, numbering: Numbering | None) -> tuple[str, int]:
    """The table and the wire address."""
    digits = match["digits"] or ""
    if match["prefix"]:
        digits, numbering = match["prefix"] + match["rest"].zfill(5), "modicon"
    elif numbering == "modicon" and digits:
        digits = digits.zfill(5)  # spreadsheets drop a coil's leading zeros
    named = _TABLE_OF_DIGIT.get(digits[0]) if len(digits) >= 5 else None
    if numbering == "modicon" or (table is None and numbering is None):
        if named is None:
            raise ValueError(
                f"{match[0]} does not say which table it is in; write it like 40001 "
                '(a coil like "00001"), or give `table` and the wire address'
            )
        if table not in (None, named):
            raise ValueError(f"{match[0]} is in the {named} table, not the {table} table")
        return named, int(digits[1:]) - 1
    if table is None:
        raise ValueError(f'numbering = "{numbering}" needs a `table` with each address')
    if numbering is None and named == table:
        if len(digits) == 6:  # too long for a wire address
            return table, int(digits[1:]) - 1
        raise ValueError(
            f"{digits} in the {table} table could be wire address {int(digits[1:]) - 1} or "
            f'{int(digits)}; set the source\'s numbering = "modicon" for the first or "wire"'
        )
    return table, (int(match["hex"], 16) if match["hex"] else int(digits)) - (
        numbering == "one-based"
    )
