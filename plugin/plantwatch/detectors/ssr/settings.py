"""Settings of the `ssr` detector."""

from plantwatch.settings import Settings


class SsrSettings(Settings):
    """`type = "ssr"`."""
