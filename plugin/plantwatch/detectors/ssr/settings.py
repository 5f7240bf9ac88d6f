"""Settings of the `ssr` detector."""

from typing import Annotated

from pydantic import Field

from plantwatch.settings import Duration, Settings


class SsrSettings(Settings):
    """`type = "ssr"`."""

    z: float = Field(3.0, gt=0)
    """A window is flagged where the Z-score of its sum of squared residuals is above this."""
    false_alarms_per_file: float = Field(2.0, ge=0)
    """Each invariant gets the shortest window with no more false alarms per training file."""
    windows: list[Annotated[Duration, Field(gt=0)]] | None = Field(
        None, min_length=1, max_length=50
    )
    """The windows to try, such as ["20min", "30min", "45min"]. Default: 16, 32... 8192 steps."""
    mined: bool = True
    """Whether to watch mined invariants as well as typed and extracted ones."""
