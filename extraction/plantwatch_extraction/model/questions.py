"""What the model is asked. A small model does well only on short, narrow questions."""

from collections.abc import Sequence

from plantwatch_extraction import forms
from plantwatch_extraction.documents.document import Passage
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.model.endpoint import Question
from plantwatch_extraction.model.schemas import choice, record, several, words

_LONGEST_EXCERPT = 800

FORMS = {
    "valve follows command": forms.follows,
    "setpoint tracking": forms.follows,
    "proportional": forms.follows,
    "first-order lag": forms.first_order_lag,
    "mass balance": forms.balance,
    "energy balance": forms.energy_balance,
    "unit conversion": forms.conversion,
}
SWITCHING = "switching rule"


def _excerpts(passages: Sequence[Passage]) -> str:
    return "".join(f'Document: "{p.summary[:_LONGEST_EXCERPT]}"\n\n' for p in passages)


def _tags(instruments: Sequence[Instrument]) -> str:
    lines = (f"{item.tag}: {item.description or item.quantity}".strip(": ") for item in instruments)
    return "Tags:\n" + "\n".join(lines) + "\n\n"


def _images(passages: Sequence[Passage]) -> tuple[bytes, ...]:
    return tuple(passage.image for passage in passages if passage.image)


def transcription(figure: Passage) -> Question:
    return Question(
        f"This figure is from a plant's documents, under the heading: {figure.heading}\n"
        "Name its equipment and instrument tags exactly as written, and say what flows or "
        'signals to what. Reply in JSON: {"description": "..."}',
        record(description=words(1200)),
        (figure.image,),
    )


def processes(passages: Sequence[Passage]) -> Question:
    return Question(
        f"{_excerpts(passages)}Which physical processes does this plant consist of? "
        "Give each one's full name in words, not its code. "
        'Reply in JSON: {"processes": ["... process", "... process"]}',
        record(processes=several(words(60), 12)),
        _images(passages),
    )


def components(process: str, passages: Sequence[Passage]) -> Question:
    return Question(
        f"{_excerpts(passages)}Which major components, such as tanks, heaters and machines, "
        f"are used in this process: {process}? Give each one's name in words. "
        'Reply in JSON: {"components": [names]}',
        record(components=several(words(60), 6)),
        _images(passages),
    )


def devices(component: str, instruments: Sequence[Instrument]) -> Question:
    return Question(
        f"{_tags(instruments)}Which of these tags measure or control this component: "
        f'{component}? Reply in JSON: {{"tags": [tags]}}',
        record(tags=several(choice(item.tag for item in instruments), 6)),
    )


def equations(
    component: str, instruments: Sequence[Instrument], passages: Sequence[Passage]
) -> Question:
    return Question(
        f"{_excerpts(passages)}{_tags(instruments)}Write the physical relations among these "
        f"tags of this component: {component}. `A ~ B + C` means that A is linear in B and C, "
        "and `d(A) ~ B + C` that A's rate of change is. Use the tags, and no coefficients. "
        'Reply in JSON: {"relations": [{"equation": "...", "reason": "..."}]}',
        record(relations=several(record(equation=words(120), reason=words(120)), 3)),
        _images(passages),
    )


def causes(
    target: Instrument, others: Sequence[Instrument], passages: Sequence[Passage]
) -> Question:
    """The tags come before the form, so that the model chooses the form knowing them."""
    names = [*FORMS, SWITCHING]
    return Question(
        f"{_excerpts(passages)}{_tags(others)}Which one or two of these tags directly "
        f"determine {target.subject}, and by which law: {', '.join(names)}? "
        'Reply in JSON: {"tags": [tags], "law": "..."}',
        record(tags=several(choice(item.tag for item in others), 2), law=choice(names)),
        _images(passages),
    )
