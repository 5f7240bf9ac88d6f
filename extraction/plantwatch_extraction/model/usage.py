"""What a run cost, and whether it finished."""

from dataclasses import dataclass, field


@dataclass
class Usage:
    sent: int = 0
    reused: int = 0
    tokens: int = 0
    unanswered: int = 0
    stopped: str = ""
    """Why the endpoint was asked no more, if the run did not finish."""
    faults: list[str] = field(default_factory=list)
    """What was wrong with each unusable reply."""
