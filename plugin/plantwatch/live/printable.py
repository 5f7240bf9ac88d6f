"""Users' and devices' text on a terminal."""


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or forge a line of a log."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
