"""Settings of the `nsibf` detector."""

from plantwatch.settings import Settings


class NsibfSettings(Settings):
    """`type = "nsibf"`."""
