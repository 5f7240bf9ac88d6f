"""Finding plugins through the `plantwatch` entry point group."""

import logging
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pluggy

from plantwatch import hookspecs
from plantwatch.errors import PlantwatchError, did_you_mean

if TYPE_CHECKING:
    from plantwatch.settings import Settings

Kind = Literal["sources", "history_readers", "detectors", "sinks"]
log = logging.getLogger(__name__)


class Register(Protocol):
    def __call__(
        self, name: str, implementation: object, settings: "type[Settings] | None" = None
    ) -> None:
        """Offer `implementation` under `name`, configured by a `settings` model.

        Give the implementation as a "module:name" string if importing it is slow: it is then
        imported only when it is used.
        """


@dataclass(frozen=True)
class Plugin:
    name: str
    implementation: object
    settings: "type[Settings]"

    def load(self) -> Any:
        if isinstance(self.implementation, str):
            return resolve_name(self.implementation)
        return self.implementation


@cache
def plugin_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("plantwatch")
    manager.add_hookspecs(hookspecs)
    for entry in entry_points(group="plantwatch"):
        try:
            manager.register(entry.load())
        except Exception as error:  # one broken package must not take the rest down
            log.warning("The plugin %s failed to load: %s", entry.value, error)
    return manager


def registered(kind: Kind) -> dict[str, Plugin]:
    """Every installed plugin of one kind, by name."""
    from plantwatch.settings import Settings

    found: dict[str, Plugin] = {}

    def register(name: str, implementation: object, settings: type[Settings] | None = None) -> None:
        if name in found:
            raise PlantwatchError(f"two installed plugins register {name!r} among the {kind}")
        found[name] = Plugin(name, implementation, settings or Settings)

    getattr(plugin_manager().hook, f"register_{kind}")(register=register)
    return found


def find(kind: Kind, name: str) -> Plugin:
    plugins = registered(kind)
    if name not in plugins:
        installed = ", ".join(sorted(plugins))
        raise PlantwatchError(
            f"unknown type {name!r} (installed {kind}: {installed}){did_you_mean(name, plugins)}"
        )
    return plugins[name]
