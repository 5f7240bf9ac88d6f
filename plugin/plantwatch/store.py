"""Models on disk: numbered `.npz` files of JSON and arrays, in a folder beside the config."""

import json
import zipfile
import zlib
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from plantwatch.config import Config, StrPath, load_config
from plantwatch.durations import exact_duration
from plantwatch.errors import PlantwatchError
from plantwatch.files import replacing
from plantwatch.invariants.invariant import Invariant
from plantwatch.invariants.verdict import Coefficient, Verdict
from plantwatch.model import Coverage, Fitted, Model
from plantwatch.profile import Profile

FORMAT = 1
_PLAIN = ("tags", "units", "period", "stride", "seconds", "false_alarms_per_month", "notes")


def model_folder(config: Config) -> Path:
    return config.path.with_suffix(".models")


def model_ids(config: Config) -> list[str]:
    """Oldest first."""
    stems = (path.stem for path in model_folder(config).glob("*.npz"))
    return sorted((stem for stem in stems if stem.isdecimal()), key=int)


def model_path(config: Config, model_id: str) -> Path:
    return model_folder(config) / f"{model_id}.npz"


def save_model(config: Config, model: Model) -> Model:
    """Store the model under the next number. Earlier models are kept."""
    model = replace(model, id=f"{max(map(int, model_ids(config)), default=0) + 1:04d}")
    document = {
        "format": FORMAT,
        **{name: getattr(model, name) for name in _PLAIN},
        "verdicts": [
            asdict(verdict) | {"invariant": verdict.invariant.model_dump(exclude_defaults=True)}
            for verdict in model.verdicts
        ],
        "coverage": [asdict(entry) for entry in model.coverage],
        "detectors": {name: part.parameters for name, part in model.fitted.items()},
    }
    arrays: dict[str, Any] = {"model": np.frombuffer(json.dumps(document).encode(), np.uint8)}
    arrays |= {f"profile/{name}": array for name, array in asdict(model.profile).items()}
    arrays["intake"] = model.intake
    for name, part in model.fitted.items():
        arrays[f"peaks/{name}"] = part.peaks
        arrays |= {f"arrays/{name}/{key}": array for key, array in part.arrays.items()}
    with replacing(model_path(config, model.id)) as file:
        np.savez(file, allow_pickle=False, **arrays)
    return model


def load_model(
    config: Config | StrPath,
    *,
    live: bool = False,
    detector: str | None = None,
    model_id: str | None = None,
) -> Model:
    """The newest model (that holds `detector`, if given), or with `live` the one being watched."""
    config = load_config(config)
    ids = model_ids(config)
    if not ids:
        raise PlantwatchError(
            f"{config.path}: no model yet; run `plantwatch train {config.path} HISTORY` first"
        )
    if live and model_id is None:
        model_id = live_model_id(config)
        if model_id is None:  # the first watcher keeps this model until another is promoted
            record_promotions(config, [model_id := ids[-1]])
    if model_id and model_id.zfill(4) not in ids:
        raise PlantwatchError(
            f"{model_folder(config)}: there is no model {model_id}; the newest is {ids[-1]}"
        )
    for candidate in [model_id.zfill(4)] if model_id else reversed(ids):
        model = _read(model_path(config, candidate))
        if detector is None or detector in model.fitted:
            return _under(config, model)
    config.detector(str(detector))  # a misspelt type gets its own message
    raise PlantwatchError(
        f"{config.path}: no model holds the detector {detector!r}; "
        f"run `plantwatch train --detector {detector}` first"
    )


def _under(config: Config, model: Model) -> Model:
    """The model with today's false-alarm setting, which needs no new training."""
    if model.period != config.plant.period:
        raise PlantwatchError(
            f"{config.path}: plant.period is {exact_duration(config.plant.period)}, but model "
            f"{model.id} was trained at {exact_duration(model.period)}; train again"
        )
    return replace(model, false_alarms_per_month=config.plant.false_alarms_per_month)


def _read(path: Path) -> Model:
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            arrays = dict(file)
        document = json.loads(arrays["model"].tobytes())
        if document["format"] > FORMAT:
            raise PlantwatchError(f"{path}: written by a later plantwatch; upgrade, or train again")
        return Model(
            id=path.stem,
            **{name: document[name] for name in _PLAIN},
            profile=Profile(*(arrays[f"profile/{field.name}"] for field in fields(Profile))),
            intake=arrays["intake"],
            verdicts=[_verdict(entry) for entry in document["verdicts"]],
            coverage=[Coverage(**_tuples(entry)) for entry in document["coverage"]],
            fitted={
                name: Fitted(parameters, under(f"arrays/{name}/", arrays), arrays[f"peaks/{name}"])
                for name, parameters in document["detectors"].items()
            },
        )
    except OSError as error:
        raise PlantwatchError(f"{path}: {error.strerror or error}") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise PlantwatchError(f"{path}: not a whole model; remove it, or train again") from None


def under(prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """The entries whose names start with `prefix`, without it."""
    return {
        key.removeprefix(prefix): item for key, item in arrays.items() if key.startswith(prefix)
    }


def _tuples(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in entry.items()}


def _verdict(entry: dict[str, Any]) -> Verdict:
    entry["invariant"] = Invariant(**entry["invariant"])
    entry["coefficients"] = [Coefficient(**_tuples(item)) for item in entry["coefficients"]]
    return Verdict(**_tuples(entry))


def promotions(config: Config) -> list[str]:
    """The models that have been live, in order, ending with the one that is live now."""
    path = model_folder(config) / "live.txt"
    try:
        return path.read_text("utf-8-sig").split() if path.exists() else []
    except (OSError, UnicodeError):
        raise PlantwatchError(f"{path}: cannot be read; remove it, and promote a model") from None


def record_promotions(config: Config, ids: list[str]) -> None:
    with replacing(model_folder(config) / "live.txt") as file:
        file.write("".join(f"{model_id}\n" for model_id in ids).encode())


def live_model_id(config: Config) -> str | None:
    """The model that a watcher should use now. Cheap enough to poll."""
    return next(reversed(promotions(config)), None)
