"""Users' text in the places where Grafana would otherwise interpret it."""

import re
from hashlib import sha256

_LONGEST_NAME = 70  # two of them must fit in a title of 190


def unexpanded(text: str) -> str:
    """For a provisioned value, where `$name` is replaced from the environment.

    An alert rule's annotations and query models are the exceptions, and must stay as they are.

    >>> unexpanded("{{ $labels.kind }}")
    '{{ $$labels.kind }}'
    """
    return text.replace("$", "$$")


def untemplated(text: str) -> str:
    """For an alert's label or annotation, each of which is a Go template.

    >>> untemplated("a{{b}}")
    'a{{ "{{" }}b}}'
    """
    return re.sub(r"\{\{+|\{$", lambda match: f'{{{{ "{match[0]}" }}}}', text)


def digest(*names: str) -> str:
    """Stands for names in a uid, which has at most 40 plain characters."""
    return sha256("\0".join(names).encode(errors="replace")).hexdigest()[:12]


def shortened(name: str) -> str:
    """A name for a title, which must be short and still differ from every other."""
    if len(name.encode(errors="replace")) <= _LONGEST_NAME and name.isprintable():
        return name
    head = " ".join(name.split()).encode(errors="replace")[: _LONGEST_NAME - 13]
    return f"{head.decode(errors='ignore')} {digest(name)}"
