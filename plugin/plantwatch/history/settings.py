"""The `[history]` table."""

import re
from typing import Literal

from pydantic import Field, field_validator

from plantwatch.settings import Settings, Zone


class HistorySettings(Settings):
    """The `[history]` table: only what a history file cannot settle by itself."""

    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read a date such as 04/07/16, where the file's other dates do not settle it."""
    time_format: str | None = None
    """A `strptime` pattern such as "%Y%m%d%H%M%S"; or, for times that are numbers, "epoch" (since
    1970), "serial" (a spreadsheet's days) or "seconds" (since the recording began)."""
    timezone: Zone | None = None
    """The zone of a file's times that carry none, where it is not `[plant] timezone`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a file has only numbers such as 1,234."""
    encoding: str = "utf-8"
    """The encoding of CSV files, such as "cp1252" or "utf-16"."""
    separator: str | None = None
    """The character between a CSV file's cells, if not a comma, semicolon, tab or bar."""
    sheet: str | None = None
    """The sheet to read, where a workbook has history on several."""
    header_row: int | None = Field(None, ge=1, le=500)
    """The line that names the columns, counting from 1."""
    time_column: str | None = None
    """The column that holds the time, or the date if the time of day has its own."""
    tag_column: str | None = None
    """In a file with one value a row, the column that names the tag."""
    value_column: str | None = None
    """In a file with one value a row, the column that holds it."""
    quality_column: str | None = None
    """The column that holds each row's quality flag."""
    good_quality: list[str | int] | None = None
    """The flags that mean good, such as [0]. Default: "Good", "OK", true and OPC DA's 192."""
    empty_cells: Literal["hold", "unknown"] | None = None
    """Whether an empty cell keeps the tag's last value until it is stale, or makes it unknown at
    once. Default: "hold" in a file or column that is largely empty, else "unknown"."""
    label_column: str | None = None
    """The column that marks attacks, if it has an unusual name. It is never used as a tag."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, text: str) -> str:
        text = text.replace("\\t", "\t")  # as a shell, or TOML's single quotes, leave it
        if not re.fullmatch(r"[\t -!#-~]", text):
            raise ValueError(
                'should be one ASCII character other than a quote, such as ";" or "\\t"'
            )
        return text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError(f'{name!r} is not an encoding such as "cp1252"') from None
        return name


def setting(key: str, *values: str) -> str:
    """How a message names the setting that would settle a doubt.

    >>> setting("date_order", "day-first", "month-first")
    'set [history] date_order = "day-first" or "month-first" (for init: --date-order)'
    """
    choices = " = " + " or ".join(f'"{value}"' for value in values) if values else ""
    return f"set [history] {key}{choices} (for init: --{key.replace('_', '-')})"
