"""The invariant, and files of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from plantwatch.errors import PlantwatchError
from plantwatch.invariants.equation import Equation, parse_equation
from plantwatch.settings import Settings, parse_table, read_toml


class Invariant(Settings):
    """An entry of `[[invariants]]`."""

    name: str = Field(min_length=1, max_length=300)
    """Names its checks in alarms and in InfluxDB."""
    equation: str
    """Such as `d(LIT01) ~ FT01 + FT03`."""
    description: str = ""
    """What it means, in words for the operator."""
    origin: Literal["typed", "mined", "extracted"] = "typed"
    """Where it came from."""
    reason: str = ""
    """Why it was proposed."""
    document: str = ""
    """The document that it rests on."""
    page: int | None = None
    """The page of that document, from 1."""
    passage: str = ""
    """The words on that page."""

    @field_validator("equation")
    @classmethod
    def _parses(cls, text: str) -> str:
        parse_equation(text)
        return text

    @property
    def parsed(self) -> Equation:
        return parse_equation(self.equation)


class _File(Settings):
    invariants: list[Invariant] = Field([])


def read_invariants(path: Path) -> list[Invariant]:
    return unique_names(parse_table(_File, read_toml(path), path).invariants, path)


def format_invariants(invariants: Iterable[Invariant]) -> str:
    """As entries of a TOML file."""
    import tomli_w

    tables = (tomli_w.dumps(item.model_dump(exclude_defaults=True)) for item in invariants)
    return "\n".join(f"[[invariants]]\n{table}" for table in tables)


def unique_names(invariants: Iterable[Invariant], path: Path) -> list[Invariant]:
    """The invariants without repeats. One name for two equations is a mistake in `path`."""
    named: dict[str, Invariant] = {}
    for invariant in invariants:
        if named.setdefault(invariant.name, invariant).parsed != invariant.parsed:
            raise PlantwatchError(f"{path}: two different invariants are named {invariant.name!r}")
    return list(named.values())
