"""Adding to a file of invariants. What is in it already, comments included, stays as it is."""

import tomllib
from collections.abc import Hashable, Sequence
from pathlib import Path

from plantwatch.config import Config
from plantwatch.errors import PlantwatchError
from plantwatch.files import replacing
from plantwatch.invariants.equation import Equation
from plantwatch.invariants.invariant import Invariant, format_invariants, read_invariants
from plantwatch.settings import NOT_TOML


def identity(equation: Equation) -> Hashable:
    """Equal for equations that differ only in order, or in which side a term stands on."""
    return frozenset((equation.target, *equation.terms))


def unused_name(wanted: str, taken: set[str]) -> str:
    """A name that is not yet taken. It is from now on."""
    name, count = wanted, 1
    while name in taken:
        count += 1
        name = f"{wanted}-{count}"
    taken.add(name)
    return name


def files_of(config: Config) -> list[Path]:
    """The files that `train` reads invariants from, whether or not they exist yet."""
    listed = config.plant.invariants
    return [config.path.parent / "invariants.toml"] if listed is None else listed


def is_read_by(config: Config, path: Path) -> bool:
    return path.resolve() in map(Path.resolve, files_of(config))


def existing_invariants(path: Path) -> list[Invariant]:
    """Those in a file that is to be added to. Any other kind of file is refused."""
    if path.is_dir() or (path.suffix.lower() in NOT_TOML and not path.exists()):
        raise PlantwatchError(f"{path}: is not a TOML file; name one such as invariants.toml")
    try:
        return read_invariants(path) if path.is_file() else []
    except PlantwatchError as error:
        raise PlantwatchError(
            f"{path} is not a usable file of invariants, so it was left as it is:\n{error}"
        ) from None


def append_invariants(path: Path, invariants: Sequence[Invariant]) -> None:
    existing_invariants(path)
    if path.is_file() and not invariants:
        return
    before = path.read_bytes() if path.is_file() else b""
    added = ("\n" if before.endswith(b"\n") else "\n\n" if before else "") + format_invariants(
        invariants
    )
    after = before + added.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
    try:
        tomllib.loads(after.decode("utf-8-sig"))
    except ValueError:
        raise PlantwatchError(
            f"{path}: nothing can be added to `invariants = [...]`; write each as [[invariants]]"
        ) from None
    with replacing(path) as file:
        file.write(after)
