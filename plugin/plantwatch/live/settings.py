"""The `[watch]` table."""

from pydantic import Field

from plantwatch.settings import LocalPath, Settings


class Maintenance(Settings):
    """An entry of `[[watch.maintenance]]`."""

    tag: str = Field(min_length=1)
    """A live tag that is not zero during maintenance. It need not be in the history."""
    shelves: list[str] = Field(min_length=1)
    """The tags and checks that are out of service while it is set."""


class WatchSettings(Settings):
    """The `[watch]` table."""

    shadow: bool = False
    """Record alarms and notify no one, as while commissioning."""
    state: LocalPath | None = None
    """The folder for the spool and the running state. Default: `NAME.state` beside the config."""
    spool_megabytes: float = Field(1000, ge=0.1)
    """How much may wait on disk while a sink is down. When it is full, alarms go last."""
    maintenance: list[Maintenance] = Field([])
    """Tags that shelve other tags or checks while they are set."""

    def shelved_in_maintenance(self) -> list[str]:
        return [name for rule in self.maintenance for name in rule.shelves]

    def with_maintenance_tags(self, tags: list[str]) -> list[str]:
        """All that is read live: `tags`, then the maintenance tags that are not among them."""
        return list(dict.fromkeys([*tags, *(rule.tag for rule in self.maintenance)]))
