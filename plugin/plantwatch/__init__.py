"""Check a plant's tags against its physical invariants.

Names are imported on first use, so that `import plantwatch` costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from plantwatch.errors import PlantwatchError
from plantwatch.hookspecs import hookimpl

if TYPE_CHECKING:
    from plantwatch.blocks import Block as Block
    from plantwatch.checking import check as check
    from plantwatch.config import load_config as load_config
    from plantwatch.detectors.conformance import check_detector as check_detector
    from plantwatch.detectors.contract import Check as Check
    from plantwatch.detectors.contract import Detector as Detector
    from plantwatch.detectors.contract import Fit as Fit
    from plantwatch.detectors.contract import Scores as Scores
    from plantwatch.detectors.training import Training as Training
    from plantwatch.engine import Engine as Engine
    from plantwatch.evaluation.evaluating import evaluate as evaluate
    from plantwatch.history.reading import read_history as read_history
    from plantwatch.initialise import init as init
    from plantwatch.live.shelves import shelve as shelve
    from plantwatch.live.shelves import unshelve as unshelve
    from plantwatch.live.sink import Sink as Sink
    from plantwatch.live.source import Source as Source
    from plantwatch.live.watch import watch as watch
    from plantwatch.promotion import compare_models as compare_models
    from plantwatch.promotion import promote as promote
    from plantwatch.promotion import undo_promotion as undo_promotion
    from plantwatch.scoring import score as score
    from plantwatch.scoring import score_recording as score_recording
    from plantwatch.settings import Settings as Settings
    from plantwatch.store import load_model as load_model
    from plantwatch.stretches import mark_normal as mark_normal
    from plantwatch.training_run import train as train

_MODULES = {
    "score_recording": "scoring",
    "undo_promotion": "promotion",
    "shelve": "live.shelves",
    "unshelve": "live.shelves",
    "promote": "promotion",
    "compare_models": "promotion",
    "mark_normal": "stretches",
    "check": "checking",
    "watch": "live.watch",
    "Source": "live.source",
    "Sink": "live.sink",
    "evaluate": "evaluation.evaluating",
    "check_detector": "detectors.conformance",
    "load_config": "config",
    "Settings": "settings",
    "init": "initialise",
    "train": "training_run",
    "score": "scoring",
    "load_model": "store",
    "Engine": "engine",
    "Block": "blocks",
    "Check": "detectors.contract",
    "Detector": "detectors.contract",
    "Fit": "detectors.contract",
    "Scores": "detectors.contract",
    "Training": "detectors.training",
    "read_history": "history.reading",
}
__all__ = ["PlantwatchError", "hookimpl"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'plantwatch' has no attribute {name!r}")
    return getattr(import_module(f"plantwatch.{_MODULES[name]}"), name)
