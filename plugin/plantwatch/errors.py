"""The one exception that users see."""

from collections.abc import Iterable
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
