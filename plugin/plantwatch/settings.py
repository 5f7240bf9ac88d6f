"""The base of every typed table in a TOML file, and how mistakes in one are reported."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from plantwatch.durations import parse_duration
from plantwatch.errors import PlantwatchError, did_you_mean

LARGEST_FILE = 32 * 2**20
_MISTAKES_SHOWN = 10
NOT_TOML = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".xls", ".pdf", ".docx")
_WINDOWS_PATH = "write a Windows path in single quotes, as in 'C:\\plant\\ca.pem'"
_QUOTE_NAME = 'put a name with a space, a dot or other odd characters in quotes, as in "Tank 1.PV"'
# What people most often type wrongly: the parser's complaint, the line's pattern, and the cure.
_SLIPS = [
    ("Cannot declare", "", "a [table] stands once, so add these keys to the first"),
    ("Cannot overwrite", "", "this key is given twice"),
    ("", r"^\s*```", "remove the lines of backticks"),
    ("", r"^\s*(;|//|REM )", "a comment starts with #"),
    ("", "[\u201c\u201d\u2018\u2019]", "replace the curly quotes with straight ones"),
    ("", "\xa0", "replace the non-breaking space with a plain one"),
    ("", r"\\", _WINDOWS_PATH),
    ("", r"=\s*-?\d+,\d", "write a number with a decimal point, and no commas"),
    ("", r"\{[^}]*$", "keep { ... } on one line"),
    ("Expected '='", r"^[^=]*$|^\s*\w+:\s", "write key = value"),
    ("Expected '='|Invalid statement|Invalid initial", r"^[^=]+=", _QUOTE_NAME),
    ("Illegal character '.n'|Unterminated string", "", "a closing quote is missing"),
    (
        "Invalid value|Expected newline|Unclosed",
        r"=\s*[^\s\"'\[]",
        'text needs quotes, as in period = "1s", and true and false are lower case',
    ),
]
_CAUSES = {
    "missing": "this key is required",
    "model_type": "should be a table, such as { key = value }",
    "dict_type": "should be a table: { key = value }, or a [table] in single brackets",
    "list_type": "should be a list: [a, b], or a [[table]] in double brackets",
}


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"[\0-\x1f]", str(path)):  # in double quotes, "data\new" holds a line break
        raise ValueError(_WINDOWS_PATH)
    folder: Path = (info.context or {}).get("folder", Path())
    # A config that was typed on Windows often runs on Linux.
    return folder / os.path.expanduser(str(path).replace("\\", "/"))  # noqa: PTH111 - never raises


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) if "/" in name else ""
        raise ValueError(f'{name!r} is not a zone such as "Europe/Berlin"{hint}') from None
    return name


Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Seconds, written as a number or as "500ms", "1s", "5min", "2h", "7d"."""

LocalPath = Annotated[Path, AfterValidator(_beside_file)]
"""A path, relative to the file that names it."""

Zone = Annotated[str, AfterValidator(_known_zone)]
"""A time zone's name, such as "Europe/Berlin"."""


class Settings(BaseModel):
    """A table of settings. The docstring under each field is its reference text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config.get("extra") == "forbid":
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            unknown = [
                f"unknown key {key!r}{did_you_mean(str(key), keys)}"
                for key in table
                if key not in keys
            ]
            if unknown:
                raise ValueError(", ".join(unknown[:_MISTAKES_SHOWN]))
        return table


_Model = TypeVar("_Model", bound=BaseModel)


def read_text(path: Path) -> str:
    """A small text file that a person may have saved."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise PlantwatchError(f"{path}: larger than the limit of {LARGEST_FILE >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PlantwatchError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PlantwatchError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in NOT_TOML:
        raise PlantwatchError(
            f"{path}: a .toml file is wanted here; in a command, the config comes first"
        )
    if not os.path.exists(path) and os.path.exists(f"{path}.txt"):  # noqa: PTH110 - never raises
        raise PlantwatchError(f"{path}: no such file, but there is a {path.name}.txt; rename it")
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise PlantwatchError(f"{path}: brackets are nested too deeply") from None
    except ValueError as error:
        raise PlantwatchError(f"{path}: not valid TOML: {error}{_hint(text, error)}") from None


def _hint(text: str, error: ValueError) -> str:
    """The likely cure for the line at fault, which is never quoted: it may hold a secret."""
    number = str(error).rpartition("at line ")[2].partition(",")[0]
    line = text.split("\n")[int(number) - 1 if number.isdigit() else -1][:1000]
    for complaint, pattern, cure in _SLIPS:
        if re.match(complaint, str(error)) and re.search(pattern, line):
            return f"; {cure}"
    return ""


def parse_table(model: type[_Model], table: object, path: Path, place: str = "") -> _Model:
    """Check a table from the file at `path`, where it stands at `place`."""
    try:
        return model.model_validate(table, context={"folder": path.parent})
    except ValidationError as error:
        lines = []
        for mistake in error.errors()[:_MISTAKES_SHOWN]:
            key, cause = _key(place, mistake["loc"]), _cause(mistake)
            lines.append(f"{path}: {key}: {cause}" if key else f"{path}: {cause}")
        raise PlantwatchError("\n".join(lines)) from None


def _cause(mistake: Mapping[str, Any]) -> str:
    cause: str = _CAUSES.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
    stray = cause.startswith("unknown key") and "did you mean" not in cause
    if mistake["loc"][-2:-1] == ("tags",):
        dotted = stray or (mistake["type"] == "string_type" and isinstance(mistake["input"], dict))
        return f"{cause}; {_QUOTE_NAME}" if dotted else cause
    return f"{cause}; a key belongs to the last [table] above it" if stray else cause


def _key(place: str, location: Sequence[int | str]) -> str:
    """A dotted key. Entries of an array count from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return (place + "".join(parts)).lstrip(".")
