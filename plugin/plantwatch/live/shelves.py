"""Shelving: tags and checks taken out of service, with a reason and an expiry.

Shelves are a file in the state folder, which a running watcher reads about once a second.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from plantwatch.blocks import Block
from plantwatch.config import Config, StrPath, load_config
from plantwatch.durations import parse_duration
from plantwatch.errors import PlantwatchError, did_you_mean
from plantwatch.files import replacing
from plantwatch.model import Model
from plantwatch.settings import read_text
from plantwatch.store import live_model_id, load_model


class Shelf(BaseModel):
    name: str
    """A tag, a check, or "detector/check"."""
    reason: str
    until: AwareDatetime

    def __str__(self) -> str:
        return f"{self.name} until {self.until:%Y-%m-%d %H:%M} UTC: {self.reason}"


_FILE = TypeAdapter(list[Shelf])


def state_folder(config: Config) -> Path:
    return config.watch.state or config.path.with_suffix(".state")


def watched_model(config: Config) -> Model:
    """The model that a watcher uses or would use, without making it the live one."""
    return load_model(config, model_id=live_model_id(config))


def shelved(config: Config | StrPath) -> list[Shelf]:
    """What is shelved now."""
    path = _path(load_config(config))
    try:
        shelves = _FILE.validate_json(read_text(path)) if path.exists() else []
    except ValidationError:
        raise PlantwatchError(
            f"{path}: not a list of shelves; remove it and shelve again"
        ) from None
    return [shelf for shelf in shelves if shelf.until > datetime.now(UTC)]


def shelve(
    config: Config | StrPath, names: Sequence[str], *, reason: str, duration: float | str
) -> list[Shelf]:
    """Take tags or checks out of service for a while, and give all that is now shelved."""
    config = load_config(config)
    if not reason.strip():
        raise PlantwatchError("give a reason for shelving")
    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        raise PlantwatchError(str(error)) from None
    if not seconds:
        raise PlantwatchError('every shelf expires; give a time above zero, such as "30d"')
    until = datetime.now(UTC) + timedelta(seconds=seconds)
    check_names(config, watched_model(config), names)
    new = [Shelf(name=name, reason=reason.strip(), until=until) for name in dict.fromkeys(names)]
    return _write(config, [shelf for shelf in shelved(config) if shelf.name not in names] + new)


def unshelve(config: Config | StrPath, names: Sequence[str]) -> list[Shelf]:
    """Put tags or checks back in service, and give all that is still shelved."""
    config = load_config(config)
    shelves = {shelf.name: shelf for shelf in shelved(config)}
    for name in names:
        if name not in shelves:
            raise PlantwatchError(f"{name!r} is not shelved{did_you_mean(name, shelves)}")
    return _write(config, [shelf for name, shelf in shelves.items() if name not in names])


def check_names(config: Config, model: Model, names: Collection[str]) -> None:
    known = set(model.tags)
    for kind, detector in model.detectors.items() if set(names) - known else ():
        known.update(f"{prefix}{c.name}" for c in detector.checks for prefix in ("", f"{kind}/"))
    for name in names:
        if name not in known:
            raise PlantwatchError(
                f"{config.path}: {name!r} cannot be shelved: it is no tag or check of "
                f"model {model.id}{did_you_mean(name, known)}"
            )


def _path(config: Config) -> Path:
    return state_folder(config) / "shelves.json"


def _write(config: Config, shelves: list[Shelf]) -> list[Shelf]:
    with replacing(_path(config)) as file:
        file.write(_FILE.dump_json(shelves, indent=2))
    return shelves


class Shelving:
    """What is out of service in a running watcher."""

    def __init__(self, config: Config, tags: list[str]) -> None:
        self.problem = ""
        self._config = config
        self._rules = config.watch.maintenance
        self._columns = [tags.index(rule.tag) for rule in self._rules]
        self._set = [False] * len(self._rules)
        self._shelves: list[Shelf] = []
        self.poll()

    def poll(self) -> None:
        try:
            self._shelves, self.problem = shelved(self._config), ""
        except PlantwatchError as error:
            self._shelves, self.problem = [], str(error)

    def split(self, block: Block) -> Iterator[Block]:
        """Cut a block where a maintenance tag changes. `names` holds for the piece last given."""
        if not self._rules:
            yield block
            return
        flags = np.abs(block.values[:, self._columns]) > 0  # an unknown tag shelves nothing
        changes = np.flatnonzero((flags[1:] != flags[:-1]).any(axis=1)) + 1
        for start, end in pairwise([0, *changes.tolist(), len(block)]):
            self._set = flags[start].tolist()
            yield Block(
                block.times[start:end], block.values[start:end], block.restart and not start
            )

    def names(self) -> list[str]:
        by_tag = (rule.shelves for rule, on in zip(self._rules, self._set, strict=True) if on)
        return sorted({shelf.name for shelf in self._shelves}.union(*by_tag))

    def sentences(self) -> list[str]:
        return [str(shelf) for shelf in self._shelves] + [
            f"{name} while {rule.tag} is set"
            for rule, on in zip(self._rules, self._set, strict=True)
            for name in rule.shelves
            if on
        ]
