"""The tree of questions: processes, their components, their devices, and then equations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from plantwatch_extraction import forms
from plantwatch_extraction.documents.document import Citation, Passage, is_heading, plain
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.model import questions
from plantwatch_extraction.model.embeddings import Embed
from plantwatch_extraction.model.endpoint import Endpoint, Question
from plantwatch_extraction.model.index import Index
from plantwatch_extraction.model.replies import Json
from plantwatch_extraction.model.written import Refused, read_equation
from plantwatch_extraction.names import pieces
from plantwatch_extraction.rules.switching import stated_limits
from plantwatch_extraction.survey import Survey

_OVERVIEW = "The plant is divided into these main processes: process flow, overview, architecture"
_DEVICES_OFFERED = 10
_CAUSES_OFFERED = 6


class Tree:
    def __init__(self, survey: Survey, endpoint: Endpoint, embed: Embed) -> None:
        self.survey = survey
        self.endpoint = endpoint
        self.refused: Counter[str] = Counter()
        """How many of the model's proposals were refused, by cause."""
        self._passages = Index(
            [
                (passage, passage.summary, tags)
                for passage, tags in survey.passages
                if passage.kind != "text" or tags or not is_heading(passage.text)
            ],
            embed,
        )
        self._instruments = Index(
            [
                (item, f"{item.description or item.quantity} {item.tag}", [item.tag])
                for item in survey.instruments.values()
            ],
            embed,
        )

    def hypotheses(self) -> list[Hypothesis]:
        groups = self._devices(self._components(self._processes()))
        return [*self._filled_forms(), *self._written_equations(groups)]

    def _ask(self, title: str, asked: Sequence[Question]) -> list[Json]:
        settings = self.endpoint.settings
        if settings.vision_model != settings.model:  # the chat model may not take pictures
            asked = [replace(question, images=()) for question in asked]
        return [answer or {} for answer in self.endpoint.ask(title, str(settings.model), asked)]

    def _prose(self, query: str, count: int, tags: Sequence[str] = ()) -> list[Passage]:
        """Tables only where there is nothing else, since the tags' rows are quoted anyway."""
        found = self._passages.search(query, count, tags, _is_prose)
        return found or self._passages.search(query, count, tags)

    def _section(self, process: str) -> list[Passage]:
        """Short passages match a name best, but the long ones list the equipment."""
        found = self._prose(process, 30)
        named = [p for p in found if set(pieces(process.lower())) <= set(pieces(p.heading.lower()))]
        return sorted(named[:8] or found[:3], key=lambda passage: -len(passage.text))[:2]

    def _processes(self) -> list[str]:
        (answer,) = self._ask("Processes", [questions.processes(self._prose(_OVERVIEW, 2))])
        return _distinct(answer.get("processes", ()))

    def _components(self, processes: list[str]) -> list[str]:
        asked = [questions.components(name, self._section(name)) for name in processes]
        return [
            f"{component} ({process})"
            for process, answer in zip(processes, self._ask("Components", asked), strict=True)
            for component in _distinct(answer.get("components", ()))
        ]

    def _devices(self, components: list[str]) -> dict[str, list[Instrument]]:
        """The components that have two devices or more, each set of devices once."""
        offered = {name: self._instruments.search(name, _DEVICES_OFFERED) for name in components}
        components = [name for name in offered if len(offered[name]) > 1]
        asked = [questions.devices(name, offered[name]) for name in components]
        groups: dict[frozenset[str], tuple[str, list[Instrument]]] = {}
        for component, answer in zip(components, self._ask("Devices", asked), strict=True):
            if len(found := self._real(answer.get("tags", ()))) > 1:
                groups.setdefault(frozenset(item.tag for item in found), (component, found))
        return dict(groups.values())

    def _written_equations(self, groups: dict[str, list[Instrument]]) -> Iterator[Hypothesis]:
        shown = [self._prose(name, 1, [i.tag for i in found]) for name, found in groups.items()]
        asked = list(map(questions.equations, groups, groups.values(), shown))
        answers = self._ask("Equations", asked)
        for (component, found), passages, answer in zip(
            groups.items(), shown, answers, strict=True
        ):
            for written in answer.get("relations", ()):
                try:
                    relation = read_equation(written["equation"], self.survey, found)
                except Refused as cause:
                    self.refused[str(cause)] += 1
                    continue
                reason = f"{self._model} wrote it for {component}: {plain(written['reason'])}"
                yield relation.because(reason, self._source(relation.equation.tags, passages))

    def _filled_forms(self) -> Iterator[Hypothesis]:
        """Every tag that responds to something is asked about, so that one which the upper
        questions missed is not lost."""
        cases = []
        for target in self.survey.instruments.values():
            if target.role in ("measurement", "feedback", "command"):
                hits = self._passages.search(target.subject, 4, [target.tag], _is_prose)
                passages = [p for p in hits if {target.tag} < set(self._named(p))][:1]
                if others := self._neighbours(target, passages):
                    cases.append((target, others, passages))
        answers = self._ask("Physical forms", [questions.causes(*case) for case in cases])
        for (target, _, passages), answer in zip(cases, answers, strict=True):
            inputs = [item for item in self._real(answer.get("tags", ())) if item is not target]
            if not inputs:
                continue
            reason = f"{self._model} chose these tags and the form: {answer['law']}."
            source = self._source([target.tag, *(item.tag for item in inputs)], passages)
            if answer["law"] in questions.FORMS:
                yield questions.FORMS[answer["law"]](target, inputs).because(reason, source)
            elif answer["law"] != questions.SWITCHING:
                self.refused["of an unknown form"] += 1
            elif limits := stated_limits(source.words):
                yield forms.switching(target, inputs[0], limits).because(reason, source)
            else:
                self.refused["a switching rule with no stated limit"] += 1

    def _neighbours(self, target: Instrument, passages: list[Passage]) -> list[Instrument]:
        """The tags named beside it or on its device, then those described most like it."""
        instruments = self.survey.instruments
        named = [tag for passage in passages for tag in self._named(passage)]
        named[:0] = self.survey.names.find(target.name.device, target.name.area)
        beside = [instruments[tag] for tag in dict.fromkeys(named)][: _CAUSES_OFFERED - 1]
        alike = self._instruments.search(target.subject, 2 * _CAUSES_OFFERED)
        others = [item for item in dict.fromkeys([*beside, *alike]) if item is not target]
        return sorted(others[:_CAUSES_OFFERED], key=lambda item: item.tag)

    def _named(self, passage: Passage) -> list[str]:
        return self.survey.names.find(f"{passage.text}\n\n{passage.transcript}", passage.heading)

    def _real(self, names: Sequence[str]) -> list[Instrument]:
        tags = [self.survey.names.resolve(name) for name in dict.fromkeys(names)]
        self.refused.update("naming an invented tag" for tag in tags if tag is None)
        return [self.survey.instruments[tag] for tag in dict.fromkeys(tags) if tag]

    def _source(self, tags: Sequence[str], passages: list[Passage]) -> Citation:
        """A passage that the model saw, if its own words name two of the tags; else the row of
        the first. The model is never trusted to quote."""
        for passage in passages:
            if (
                len(set(tags).intersection(self.survey.names.find(passage.text, passage.heading)))
                > 1
            ):
                return passage.cite()
        return self.survey.instruments[tags[0]].citation

    @property
    def _model(self) -> str:
        return f"The model {self.endpoint.settings.model}"


def _is_prose(passage: Passage) -> bool:
    """A figure's bare labels say too little to reason from."""
    return passage.kind == "text" or bool(passage.transcript)


def _distinct(names: Sequence[str]) -> list[str]:
    return list({plain(name).casefold(): plain(name) for name in names if plain(name)}.values())
