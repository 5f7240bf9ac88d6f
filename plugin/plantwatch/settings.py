"""The base of every typed table in a TOML file, and how mistakes in one are reported."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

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


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Seconds, written as a number or as "500ms", "1s", "5min", "2h", "7d"."""

LocalPath = Annotated[Path, AfterValidator(_beside_file)]
"""A path, relative to the file that names it."""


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
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise PlantwatchError(f"{path}: brackets are nested too deeply") from None
    except ValueError as error:
        raise PlantwatchError(f"{path}: not valid TOML: {error}{_hint(text, error)}") from None


def _hint(text: str, error: ValueError) -> str:
    """What people most often type wrongly on the line that the parser stopped at."""
    number = str(error).rpartition("at line ")[2].partition(",")[0]
    line = text.split("\n")[int(number) - 1] if number.isdigit() else ""
    if "\\" in line:
        return "; write a Windows path in single quotes, as in 'C:\\plant\\ca.pem'"
    if any(mark in line for mark in "\u201c\u201d\u2018\u2019"):
        return "; replace the curly quotes with straight ones"
    if "\xa0" in line:
        return "; replace the non-breaking space with a plain one"
    if "Invalid value" in str(error):
        return '; text needs quotes, as in period = "1s", and true and false are lower case'
    return ""


def parse_table(model: type[_Model], table: object, path: Path, place: str = "") -> _Model:
    """Check a table from the file at `path`, where it stands at `place`."""
    try:
        return model.model_validate(table, context={"folder": path.parent})
    except ValidationError as error:
        lines = []
        for mistake in error.errors()[:_MISTAKES_SHOWN]:
            cause = mistake["msg"].removeprefix("Value error, ")
            if mistake["type"] == "missing":
                cause = "this key is required"
            elif mistake["type"] == "model_type":
                cause = "should be a table, such as { key = value }"
            elif mistake["type"] == "list_type":
                cause = "should be a list: [a, b], or a [[table]] in double brackets"
            key = _key(place, mistake["loc"])
            lines.append(f"{path}: {key}: {cause}" if key else f"{path}: {cause}")
        raise PlantwatchError("\n".join(lines)) from None


def _key(place: str, location: Sequence[int | str]) -> str:
    """A dotted key. Entries of an array count from 1."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return (place + "".join(parts)).lstrip(".")
