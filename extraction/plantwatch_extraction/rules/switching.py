"""Switching rules that a document states: "pump P1 starts when LIT1 falls below 2.5"."""

import math
import re
from collections.abc import Iterator
from itertools import product

from plantwatch_extraction import forms
from plantwatch_extraction.documents.document import Citation
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.survey import Survey

_COMPARISON = re.compile(
    r"\b(?:below|above|under|over|exceeds?|reaches|(?:less|more|lower|higher|greater) than"
    r"|(?:falls|drops|rises) to)\b|[<>]=?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\s*(-?(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+,\d+|\d*\.?\d+)(?:\.\d+)?)")
_CONDITION = re.compile(r"\b(if|when|whenever|once|until|while)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
_MOST_NAMED = 6


def stated_limits(text: str) -> list[float]:
    """The lowest and highest of the numbers that follow words such as "below"."""
    found = (_NUMBER.match(text, match.end()) for match in _COMPARISON.finditer(text))
    numbers = {value for match in found if match and math.isfinite(value := _value(match[1]))}
    return sorted({min(numbers), max(numbers)}) if numbers else []


def _value(text: str) -> float:
    """
    >>> _value("2,500"), _value("2,5"), _value(".5")
    (2500.0, 2.5, 0.5)
    """
    thousands = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
    try:
        return float(text.replace(",", "" if thousands else "."))
    except ValueError:
        return math.nan


def switching_rules(survey: Survey) -> Iterator[Hypothesis]:
    """The statements on one actuator and one sensor make one rule, with its dead band."""
    stated: dict[tuple[Instrument, Instrument], list[Citation]] = {}
    for passage, tags in survey.passages:
        if len(tags) < 2:
            continue
        for text in [row.text for row in passage.rows] or _SENTENCE_END.split(passage.text):
            if _CONDITION.search(text) and _COMPARISON.search(text):
                found = survey.names.find(text, passage.heading)
                named = [survey.instruments[tag] for tag in found]
                switched = [item for item in named if item.role in ("command", "feedback")]
                devices = {item.name.device for item in switched} - {""}
                sensors = [
                    item
                    for item in named
                    if item.role == "measurement" and item.name.device not in devices
                ]
                for pair in product(switched, sensors) if len(named) <= _MOST_NAMED else ():
                    stated.setdefault(pair, []).append(passage.cite(text))
    for (target, sensor), citations in stated.items():
        words = " ".join(citation.words for citation in citations)
        limits: list[float] | list[str] = stated_limits(words) or [
            tag for tag in survey.names.find(words) if survey.instruments[tag].role == "limit"
        ]
        if 0 < len(limits) <= 2:
            source = Citation(citations[0].document, citations[0].page, words)
            reason = "The document states when it switches."
            yield forms.switching(target, sensor, limits).because(reason, source)
