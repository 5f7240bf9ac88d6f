"""The `[history]` table."""

from plantwatch.settings import Settings


class HistorySettings(Settings):
    """The `[history]` table: only what a history file cannot settle by itself."""
