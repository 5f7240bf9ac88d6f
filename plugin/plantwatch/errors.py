"""The one exception that users see, and phrases for messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class PlantwatchError(Exception):
    """A problem that the user can fix. The message names the file, the place and the cause."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing.

    >>> did_you_mean("perod", ["period", "name"])
    "; did you mean 'period'?"
    """
    known = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), known, n=1)
    return f"; did you mean {known[close[0]]!r}?" if close else ""


def some_of(names: Sequence[str], most: int = 6) -> str:
    """A list short enough to read.

    >>> some_of(["a", "b", "c", "d"], 2)
    'a, b and 2 more'
    """
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def in_words(names: Sequence[str]) -> str:
    """
    >>> in_words(["a"]), in_words(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "tag"), counted(1200, "step"), counted(0, "reply", "replies")
    ('1 tag', '1,200 steps', '0 replies')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
