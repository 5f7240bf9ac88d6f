"""A `[[sources]]` entry of type `modbus`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from plantwatch.config import MOST_TAGS
from plantwatch.settings import Duration, LocalPath, Settings
from plantwatch_connectors.network import Host
from plantwatch_connectors.tag_list import squeeze


def _spelt(**spellings: str) -> BeforeValidator:
    """Accept the names that manuals and SCADA packages use for each choice."""
    known = {word: name for name, words in spellings.items() for word in [name, *words.split()]}
    return BeforeValidator(lambda value: known.get(squeeze(str(value)), value))


Table = Annotated[
    Literal["coil", "discrete", "input", "holding"],
    _spelt(
        coil="coils coilstatus 0x fc1 fc01",
        discrete="discreteinput discreteinputs inputstatus di 1x fc2 fc02",
        input="inputregister inputregisters ir 3x fc4 fc04",
        holding="holdingregister holdingregisters hr 4x fc3 fc03",
    ),
]
DataType = Annotated[
    Literal["bool", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"],
    _spelt(
        bool="boolean bit",
        int16="int short i16 s16 sint16",
        uint16="uint word ushort u16 int16u",
        int32="dint long i32 s32 sint32",
        uint32="udint dword ulong u32 int32u",
        int64="lint llong i64 s64",
        uint64="ulint lword qword u64 int64u",
        float32="real float single f32 32bitfloat",
        float64="lreal double f64 64bitfloat",
    ),
]
Order = Annotated[
    Literal["ABCD", "CDAB", "BADC", "DCBA"],
    _spelt(ABCD="abcd abcdefgh", CDAB="cdab ghefcdab", BADC="badc badcfehg", DCBA="dcba hgfedcba"),
]
Numbering = Literal["modicon", "wire", "one-based"]
UnitId = Annotated[int, Field(ge=0, le=255)]


class Register(Settings):
    """Where a tag is and how it is encoded. An address alone stands for `{ address = ... }`."""

    address: StrictInt | str
    """As in a manual (40001, 400001, "00001", "40001.3" for a bit) or, with `table`, as on the
    wire (0, "0x1F")."""
    table: Table | None = None
    """Needed for an address that does not name its table by its first digit."""
    type: DataType | None = None
    """Default: `bool` for coils, discrete inputs and bits, else the source's `data_type`."""
    bit: int | None = Field(None, ge=0, le=15)
    """One bit of a register; 0 is the least significant."""
    order: Order | None = None
    """Overrides the source's `order`."""
    unit_id: UnitId | None = None
    """Overrides the source's `unit_id`."""
    scale: float = 1.0
    """The tag is the register's number times `scale`, plus `offset`."""
    offset: float = 0.0
    """Added after scaling."""
    invalid: float | None = None
    """The number, before scaling, by which the device says "no reading", such as -32768."""

    @model_validator(mode="before")
    @classmethod
    def _address_alone(cls, value: Any) -> Any:
        if isinstance(value.get("address") if isinstance(value, dict) else value, float):
            raise ValueError('write an address with a bit in quotes, as in "40001.3"')
        return {"address": value} if isinstance(value, int | str) else value


class ModbusSettings(Settings):
    """Polls a Modbus/TCP device or gateway once a period, with read requests only."""

    host: Host
    """The device's name or address."""
    port: int = Field(502, ge=1, le=65535)
    """Its TCP port."""
    map: LocalPath | None = None
    """A CSV file with a row for each tag: `tag`, `address` and other keys of a register."""
    tags: dict[str, Register] = Field({}, max_length=MOST_TAGS)
    """Registers by tag. They add to `map`, and replace its rows of the same name."""
    numbering: Numbering | None = None
    """How to read addresses where their form does not settle it. The first holding register is
    40001 in `modicon`, 0 in `wire` and 1 in `one-based`."""
    data_type: DataType | None = None
    """The type of registers that give none."""
    order: Order = "ABCD"
    """The order of bytes on the wire, A being the most significant. CDAB swaps words."""
    unit_id: UnitId = 1
    """The unit (slave) to ask."""
    clock: Register | None = None
    """A register that holds the time of the values, in seconds since 1970 UTC after scaling. It
    stamps each poll and rejects torn ones. A fast `replay` needs it."""
    timeout: Duration | None = Field(None, gt=0, le=60)
    """How long to wait for a reply. Default: 0.8 periods, but from 0.5 s to 3 s."""
    pause: Duration = Field(0, le=60)
    """A rest between requests, for a slow device."""
    largest_read: int = Field(125, ge=1, le=125)
    """The most registers in one request; 16 times as many coils or discrete inputs."""
    largest_gap: int = Field(8, ge=0, le=124)
    """The most unused registers to read through in order to save a request."""

    @model_validator(mode="after")
    def _has_registers(self) -> "ModbusSettings":
        if self.map is None and not self.tags:
            raise ValueError('give the registers, in `map = "registers.csv"` or in `tags`')
        return self
