"""Check a plant's tags against its physical invariants.

Names are imported on first use, so that `import plantwatch` costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from plantwatch.errors import PlantwatchError
from plantwatch.hookspecs import hookimpl

if TYPE_CHECKING:
    from plantwatch.config import load_config as load_config
    from plantwatch.settings import Settings as Settings

_MODULES = {
    "load_config": "config",
    "Settings": "settings",
}
__all__ = ["PlantwatchError", "hookimpl"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'plantwatch' has no attribute {name!r}")
    return getattr(import_module(f"plantwatch.{_MODULES[name]}"), name)
