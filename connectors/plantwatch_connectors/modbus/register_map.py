"""A source's registers, from its config entry and from the CSV file that this names."""

import logging
import re
from pathlib import Path

from plantwatch.errors import PlantwatchError
from plantwatch.readings import NUMBER
from plantwatch.settings import parse_table
from plantwatch_connectors.modbus.points import FUNCTIONS, Point, locate
from plantwatch_connectors.modbus.settings import ModbusSettings, Register
from plantwatch_connectors.tag_list import TAG_HEADINGS, TagList, read_tag_list, squeeze

log = logging.getLogger(__name__)

_BLANK = ("-", "n/a")
_SPAN = ("rawlow", "rawhigh", "scaledlow", "scaledhigh")
_HEADINGS = {
    "tag": TAG_HEADINGS,
    "address": "address modbusaddress registeraddress addr register modbusregister reg",
    "table": "table registertype area",
    "function": "functioncode function fc",
    "type": "datatype type format",
    "bit": "bit bitnumber",
    "order": "order wordorder byteorder",
    "unit_id": "unitid slaveid slave slaveaddress deviceid",
    "unit": "unit",
    "scale": "scale scalefactor multiplier factor",
    "offset": "offset",
    "invalid": "invalid",
    "rawlow": "rawlow rawmin",
    "rawhigh": "rawhigh rawmax",
    "scaledlow": "scaledlow scaledmin engmin eumin",
    "scaledhigh": "scaledhigh scaledmax engmax eumax",
}
_COULD_CHANGE_VALUES = re.compile("scal|gain|divi|swap|endian|decimals|negate|invert")


def read_register_map(settings: ModbusSettings, config_path: Path) -> dict[str, Point]:
    """Every tag that the source knows, whether or not a model uses it."""
    points = _read_file(settings.map, settings) if settings.map else {}
    for tag, register in settings.tags.items():
        points[tag] = _locate(register, settings, f"{config_path}: modbus tag {tag!r}")
    return points


def locate_clock(settings: ModbusSettings, config_path: Path) -> Point | None:
    if settings.clock is None:
        return None
    clock = _locate(settings.clock, settings, f"{config_path}: modbus clock")
    if clock.width == 1 or clock.type == "float32":
        raise PlantwatchError(
            f"{config_path}: modbus clock: a {clock.type} cannot hold the time; "
            "give its type, such as uint32, int64 or float64"
        )
    return clock


def _locate(register: Register, settings: ModbusSettings, place: str) -> Point:
    try:
        return locate(register, settings)
    except ValueError as error:
        raise PlantwatchError(f"{place}: {error}") from None


def _read_file(path: Path, settings: ModbusSettings) -> dict[str, Point]:
    listed = read_tag_list(path, _HEADINGS)
    _refuse_doubtful_columns(listed, path)
    points, from_zero, uncertain = {}, False, ""
    for tag, (line, cells) in listed.rows.items():
        if cells["address"].lower() in _BLANK:
            continue
        place = f"line {line}, {tag!r}"
        try:
            table = _register_keys(cells, listed.separator)
        except ValueError as error:
            raise PlantwatchError(f"{path}: {place}: {error}") from None
        register = parse_table(Register, table, path, place)
        points[tag] = point = _locate(register, settings, f"{path}: {place}")
        if str(register.address).lstrip("0") == str(point.address).lstrip("0"):
            from_zero |= point.address == 0
            uncertain = uncertain or f"{place}: address {point.address}"
    offsets = {point.offset for point in points.values()}
    if len(offsets) > 1 and {p.offset - p.address for p in points.values()} in ({0}, {1}):
        raise PlantwatchError(
            f"{path}: the column 'offset' is added to values, but here it repeats the addresses; "
            "rename it"
        )
    if uncertain and not from_zero and settings.numbering is None:
        raise PlantwatchError(
            f"{path}: {uncertain} could count from 0 or from 1; "
            'set the source\'s numbering = "wire" or "one-based"'
        )
    return points


def _refuse_doubtful_columns(listed: TagList, path: Path) -> None:
    units = [cells["unit"] for _, cells in listed.rows.values() if "unit" in cells]
    has_ids = any("unit_id" in cells for _, cells in listed.rows.values())
    if units and not has_ids and all(unit.isdigit() for unit in units):
        raise PlantwatchError(f"{path}: if the column 'unit' is the Modbus unit, name it 'unit_id'")
    for heading in listed.unused:
        if _COULD_CHANGE_VALUES.search(squeeze(heading)):
            log.warning("%s: the column %r is not used; see `scale` and `order`", path, heading)


def _register_keys(cells: dict[str, str], separator: str) -> dict[str, object]:
    cells = {key: text for key, text in cells.items() if text.lower() not in _BLANK}
    keys: dict[str, object] = {
        key: _number(text, key, separator) if key in ("scale", "offset", "invalid") else text
        for key, text in cells.items()
        if key in Register.model_fields
    }
    if grouped := re.fullmatch(r"([1-9]\d{0,2})[,.'\s](\d{3})", cells.get("address", "")):
        keys["address"] = grouped[1] + grouped[2]
    if "function" in cells and "table" not in cells:
        code = re.match(r"(?:fc|0x)?\s*0?(\d+)", cells["function"].lower())
        tables = [table for table, read in FUNCTIONS.items() if code and int(code[1]) == read]
        if not tables:
            raise ValueError(f"function {cells['function']!r} is not a read: 1, 2, 3 or 4")
        keys["table"] = tables[0]
    if "rawlow" in cells or "rawhigh" in cells:
        if any(key not in cells for key in _SPAN) or "scale" in keys or "offset" in keys:
            raise ValueError("give raw and scaled low and high, or else scale and offset")
        raw_low, raw_high, low, high = (_number(cells[key], key, separator) for key in _SPAN)
        if raw_low == raw_high:
            raise ValueError("raw low and raw high are equal")
        scale = (high - low) / (raw_high - raw_low)
        keys |= {"scale": scale, "offset": low - raw_low * scale}
    return keys


def _number(text: str, key: str, separator: str) -> float:
    text = text.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text) or (
        separator == ";" and re.fullmatch(r"[+-]?[1-9]\d{0,2}\.000", text)
    ):
        raise ValueError(f"{key} {text!r} could have a decimal mark or a thousands separator")
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    if not re.fullmatch(NUMBER, text.replace(",", ".")):
        raise ValueError(f"{key} {text!r} is not a number")
    return float(text.replace(",", "."))
