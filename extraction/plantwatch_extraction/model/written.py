"""Equations as a model writes them. They are parsed, and every name must be a real tag."""

import re
from collections.abc import Sequence
from dataclasses import replace

from plantwatch.invariants.equation import Equation, EquationError, Term, parse_equation
from plantwatch_extraction.forms import Relation, listing
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.survey import Survey


class Refused(ValueError):
    """The message is the cause, to be counted."""


def read_equation(text: str, survey: Survey, context: Sequence[Instrument] = ()) -> Relation:
    """Names are matched to tags within the areas of `context`."""
    areas = " ".join(item.name.area for item in context)

    def real(term: Term) -> Term:
        if term.op != "tag":
            return replace(term, args=tuple(map(real, term.args)))
        if tag := survey.names.resolve(term.name, areas):
            return replace(term, name=tag)
        raise Refused("naming an invented tag")

    text = re.sub(r"\)\s*/\s*(dt\b|d\(t\))", ")", text.strip("`. "))
    try:
        written = parse_equation(text if "~" in text else re.sub(r"(?<![<>=!])=(?!=)", "~", text))
        equation = parse_equation(str(Equation(real(written.target), (*map(real, written.terms),))))
    except EquationError:
        raise Refused("unparsable") from None
    target, *inputs = (survey.instruments[tag] for tag in equation.tags)
    if not inputs:
        raise Refused("relating a tag only to itself")
    return Relation("relation", equation, f"{target.label} depends on {listing(inputs)}.")
