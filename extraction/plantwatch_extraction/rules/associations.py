"""Which instruments belong together, by device, loop number, description and the text."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from plantwatch_extraction.conventions import has, plain_unit, unit_quantity
from plantwatch_extraction.documents.document import Citation
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.survey import Survey

_LARGEST_GROUP = 8  # a passage that names more tags is a list, and says nothing of any pair
_COMMON = 200  # a word that more instruments share says nothing of any pair
_FEW = 2


class Associations:
    def __init__(self, survey: Survey) -> None:
        self._sharing: dict[Hashable, list[str]] = defaultdict(list)
        self._by_tag = dict(survey.instruments)
        for item in self._by_tag.values():
            self._sharing["device", item.name.area, item.name.device].append(item.tag)
        self.sources = dict(self._conversions(survey))
        """For a tag that is another in a different unit, that other."""
        for tag, source in self.sources.items():
            self._by_tag[tag] = replace(self._by_tag[tag], place=self._by_tag[source].place)
        self.instruments = list(self._by_tag.values())
        for item in self.instruments:
            for key in ((item.role, item.quantity), ("loop", item.name.number), *item.place):
                self._sharing[item.name.area, key].append(item.tag)

        self.groups: list[tuple[list[Instrument], Citation]] = []
        """The tags that one paragraph or figure names."""
        self._together: dict[str, dict[str, Citation]] = defaultdict(dict)
        for passage, tags in sorted(survey.passages, key=lambda pair: pair[0].kind != "text"):
            if not passage.rows and 1 < len(tags) <= _LARGEST_GROUP:
                citation = passage.cite() if passage.text else self[tags[0]].citation
                self.groups.append(([self[tag] for tag in tags], citation))
                for tag in tags:
                    self._together[tag] = dict.fromkeys(tags, citation) | self._together[tag]

    def __getitem__(self, tag: str) -> Instrument:
        return self._by_tag[tag]

    def _conversions(self, survey: Survey) -> Iterator[tuple[str, str]]:
        for item in survey.instruments.values():
            if item.role != "measurement":
                continue
            named = survey.names.find(item.description, item.name.area)
            if not has(r"convert\w*|conversion|scaled|calculated|derived", item.description):
                plain = (o for o in self.on_device(item) if item.name.suffix and not o.name.suffix)
                named = [other.tag for other in plain if other.quantity == item.quantity]
            sources = [t for t in named if t != item.tag and self[t].role == "measurement"]
            if len(sources) == 1:
                yield item.tag, sources[0]

    def on_device(self, item: Instrument) -> list[Instrument]:
        """The other tags of its device."""
        tags = self._sharing["device", item.name.area, item.name.device] if item.name.device else []
        return [self[tag] for tag in tags[:_COMMON] if tag != item.tag]

    def of_quantity(self, area: str, quantity: str, role: str, most: int) -> list[Instrument]:
        """An area's instruments of one kind; none if they are more than `most`."""
        tags = self._sharing[area, (role, quantity)]
        return [self[tag] for tag in tags] if len(tags) <= most else []

    def original(self, item: Instrument) -> str:
        return self.sources.get(item.tag, item.tag)

    def passage_on(self, item: Instrument, other: Instrument) -> Citation | None:
        """A passage that names both, or the tags that they are converted from."""
        return self._together[self.original(item)].get(self.original(other))

    def evidence(self, item: Instrument, other: Instrument) -> tuple[float, str]:
        """How strongly two instruments belong together, and the strongest sign of it in words."""
        area = item.name.area == other.name.area
        shared = item.place & other.place
        numbered = area and bool(item.name.number) and item.name.number == other.name.number
        looped = item.name.prefix == other.name.prefix and item.name.letters != other.name.letters
        signs = [
            (1.0 * bool(self.passage_on(item, other)), "the document describes them together"),
            (
                2.0 * (numbered and item.name.device == other.name.device),
                f"both belong to {item.name.device}",
            ),
            # A short number more often counts instruments of a kind than names a loop.
            (
                numbered * looped * (1.0 if len(item.name.number) > 2 else 0.2),
                f"they share the loop number {item.name.number}",
            ),
            (
                1.5 * area * len(shared) / max(len(item.place | other.place), 1),
                f"both descriptions say {', '.join(sorted(shared))}",
            ),
        ]
        strength = sum(weight for weight, _ in signs)
        return strength, max(signs)[1] if strength else "its area has hardly another"

    def closest(
        self, item: Instrument, quantity: str, role: str = "measurement", most: int = 2
    ) -> list[Instrument]:
        """The instruments of this kind that belong with it best. Of one signal in several
        units, the one in the item's unit, else the one in a unit of its own quantity."""
        found = self.related(item, lambda other: (other.quantity, other.role) == (quantity, role))
        if not found and quantity:
            found = self.of_quantity(item.name.area, quantity, role, _FEW)
        signals: dict[str, Instrument] = {}
        for other in sorted(found, key=lambda other: _unit_misfit(other, item)):
            signals.setdefault(self.original(other), other)
        signals.pop(self.original(item), None)
        return list(signals.values())[:most]

    def related(self, item: Instrument, keep: Callable[[Instrument], bool]) -> list[Instrument]:
        """Of those to keep, all that belong with it nearly as well as the best one does."""
        keys = [("loop", item.name.number), *sorted(item.place)]
        lists = [self._sharing[item.name.area, key] for key in keys]
        near = [tag for tags in lists if len(tags) <= _COMMON for tag in tags]
        for tag in self._together[self.original(item)]:
            near += [tag, *(other.tag for other in self.on_device(self[tag]))]
        others = (self[tag] for tag in dict.fromkeys(near) if tag != item.tag)
        weighed = [(self.evidence(item, other)[0], other) for other in others if keep(other)]
        least = max(0.6 * max((weight for weight, _ in weighed), default=0), 0.1)
        return [o for weight, o in sorted(weighed, key=lambda pair: -pair[0]) if weight >= least]

    def why(self, item: Instrument, other: Instrument, law: str) -> tuple[str, Citation]:
        """A hypothesis's reason, and the passage that it rests on."""
        reason = f"{law}; {self.evidence(item, other)[1]}."
        return reason, self.passage_on(item, other) or item.citation


def _unit_misfit(item: Instrument, wanted: Instrument) -> int:
    if item.unit and plain_unit(item.unit) == plain_unit(wanted.unit):
        return 0
    return 2 if unit_quantity(item.unit) not in (item.quantity, "share", "") else 1
