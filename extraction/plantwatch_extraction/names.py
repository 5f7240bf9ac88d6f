"""Matching the names that documents use to the plant's real tags.

>>> names = TagNames(["A1_LIT01", "A2_LIT01", "A1_FCV01D", "A1_FCV01Z", "F_PU1"])
>>> names.find("The level (LIT-01) is held by FCV01.", context="A1: boiler")
['A1_LIT01', 'A1_FCV01D', 'A1_FCV01Z']
>>> names.find("LIT01 and pump PU1")
['F_PU1']
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

_PIECE = re.compile(r"[^\W_]+")
_DEVICE = re.compile(r"(?<![^\W_])([^\W\d_]{1,5})[-_ ]?(\d+)([^\W\d_]*)(?![^\W_])")
_LONGEST_NAME = 8  # pieces


def pieces(name: str) -> list[str]:
    return _PIECE.findall(name)


def _key(name: str) -> str:
    return "".join(pieces(name)).casefold()


@dataclass(frozen=True)
class Name:
    """A tag's name in parts: `A1_FCV01D` is area A1, letters FCV, number 01 and suffix D."""

    area: str
    letters: str = ""
    number: str = ""
    suffix: str = ""
    prefix: str = ""
    """What stands between the area and the device, as the F of `F_PU1`."""

    @property
    def device(self) -> str:
        return self.letters + self.number


class TagNames:
    def __init__(self, tags: Sequence[str]) -> None:
        self.tags = list(tags)
        leading = Counter(parts[0] for tag in tags if len(parts := pieces(tag)) > 1)
        self.parts = {tag: _split(tag, leading) for tag in tags}
        self._areas = {name.area for name in self.parts.values()} - {""}
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._short: dict[str, list[str]] = defaultdict(list)
        self._devices: dict[str, list[str]] = defaultdict(list)
        for tag, name in self.parts.items():
            self.add(tag, tag)
            if name.device:
                variant = name.device + name.suffix[:1]  # pump PP01A, whose command is PP01AD
                for device in {name.device, variant, name.area + name.device}:
                    self._devices[_key(device)].append(tag)

    def add(self, spelling: str, tag: str) -> None:
        """Let a name, whole or without its leading parts, stand for this tag."""
        parts = pieces(spelling)
        self._whole[_key(spelling)].append(tag)
        for first in range(1, len(parts)):
            if not parts[first].isdigit():
                self._short[_key("".join(parts[first:]))].append(tag)

    def resolve(self, name: str, context: str = "") -> str | None:
        """The one tag that this name, and nothing more, stands for."""
        if name in self.parts:
            return name
        areas = self._areas_in(context)
        for table in (self._whole, self._short, self._devices):
            if tags := table.get(_key(name)):
                chosen = self._in_scope(tags, areas)
                return chosen[0] if len(chosen) == 1 else None
        return None

    def find(self, text: str, context: str = "") -> list[str]:
        """The tags that the text names. A name that several areas share goes to the area that the
        text names, else to that of its other tags, else to the one that `context` names."""
        mentions = list(self._mentions(text))
        sure = ({self.parts[tag].area for tag in tags} for tags in mentions)
        neighbours = {area for areas in sure if len(areas) == 1 for area in areas}
        scopes = (self._areas_in(text), neighbours, self._areas_in(context))
        found: list[str] = []
        for tags in mentions:
            found += next(filter(None, (self._in_scope(tags, scope) for scope in scopes)), ())
        return list(dict.fromkeys(found))

    def _areas_in(self, text: str) -> set[str]:
        return self._areas.intersection(pieces(text.upper()))

    def _in_scope(self, tags: Iterable[str], areas: set[str]) -> tuple[str, ...]:
        unique = tuple(dict.fromkeys(tags))
        for chosen in (unique, tuple(tag for tag in unique if self.parts[tag].area in areas)):
            if len({self.parts[tag].area for tag in chosen}) == 1:
                return chosen
        return ()

    def _mentions(self, text: str) -> Iterator[list[str]]:
        """The tags that the longest name at each place may mean. At most one character may stand
        between a name's pieces."""
        words = list(_PIECE.finditer(text))
        at = 0
        while at < len(words):
            key, best, start = "", None, words[at].start()
            for last in range(at, min(at + _LONGEST_NAME, len(words))):
                if last > at and words[last].start() - words[last - 1].end() > 1:
                    break
                key += words[last][0].casefold()
                if tags := self._lookup(key, text, start, words[last].end()):
                    best = last, tags
            at = best[0] + 1 if best else at + 1
            if best:
                yield best[1]

    def _lookup(self, key: str, text: str, start: int, end: int) -> list[str] | None:
        if key in self._whole:
            return None if key.isdigit() or len(key) < 2 else self._whole[key]
        tags = self._short.get(key) or self._devices.get(key)
        if not tags or "_" in text[start - 1 : start] + text[end : end + 1]:  # part of another name
            return None
        # A short name must not be an ordinary word, as the "On" of A1_On is.
        written = text[start:end]
        coded = any(map(str.isdigit, written)) and (" " not in written or written.isupper())
        capitals = sum(map(str.isupper, written)) > 1 and len(key) > 2 and " " not in written
        bracketed = text[start - 1 : start] + text[end : end + 1] == "()" and written[0].isupper()
        if not (coded or capitals or bracketed):
            return None
        return tags


def _split(tag: str, leading: Counter[str]) -> Name:
    parts = pieces(tag)
    area, rest = "", tag
    # An area is a shared first part with more than a single letter, and no device of its own.
    if len(parts) > 1 and len(parts[0]) > 1 and not parts[1].isdigit():
        after = tag[tag.index(parts[0]) + len(parts[0]) :]
        device = re.fullmatch(r"[^\W\d_]{1,5}\d{3,}[^\W\d_]?|[^\W\d_]{2,5}\d{2,}", parts[0])
        if _DEVICE.search(after) or (leading[parts[0]] > 3 and not device):
            area, rest = parts[0].upper(), after
    if match := _DEVICE.search(rest):
        suffix = match[3] + "_".join(["", *pieces(rest[match.end() :])])
        prefix = "_".join(pieces(rest[: match.start()]))
        return Name(area, match[1].upper(), match[2], suffix.strip("_").upper(), prefix.upper())
    return Name(area, prefix="_".join(pieces(rest)).upper())
