"""Texts as vectors: by their words, by a local model, or by the endpoint."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import PlantwatchError
from plantwatch.progress import track
from plantwatch_extraction.documents.document import plain
from plantwatch_extraction.telemetry import switch_off_telemetry

Vectors = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Vectors]

_SLOTS = 4096
_LONGEST_INPUT = 256  # tokens


def word_vectors(corpus: Sequence[str]) -> Embed:
    """Hashed TF-IDF, which needs no model. A word weighs more the rarer it is in `corpus`."""

    def slots(text: str) -> Counter[int]:
        stems = (word.removesuffix("s")[:6] for word in re.findall(r"[^\W_]+", text.casefold()))
        return Counter(zlib.crc32(stem.encode()) % _SLOTS for stem in stems)

    having = np.ones(_SLOTS)
    for text in corpus:
        having[list(slots(text))] += 1
    rarity = np.log((len(corpus) + 2) / having)

    def embed(texts: Sequence[str]) -> Vectors:
        vectors = np.zeros((len(texts), _SLOTS), np.float32)
        for row, counts in enumerate(map(slots, texts)):
            used = list(counts)
            vectors[row, used] = (1 + np.log(list(counts.values()))) * rarity[used]
        return vectors

    return embed


def folder_model(folder: Path) -> Embed:
    """A sentence-transformers model exported to ONNX, with mean pooling."""
    switch_off_telemetry()
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    weights = [
        path for name in ("model.onnx", "onnx/model.onnx") if (path := folder / name).is_file()
    ]
    if not weights or not (folder / "tokenizer.json").is_file():
        raise PlantwatchError(f"{folder}: should hold tokenizer.json and model.onnx")
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        session = onnxruntime.InferenceSession(weights[0], providers=["CPUExecutionProvider"])
    except Exception as error:  # both libraries raise their own, with no common base
        raise PlantwatchError(f"{folder}: cannot be loaded: {plain(str(error))}") from None
    wanted = [item.name for item in session.get_inputs()]

    def vector(text: str) -> Vectors:
        encoded = tokenizer.encode(text, padding=None, truncation=Truncation(_LONGEST_INPUT))
        ids = np.array([encoded.ids], np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        tokens = session.run(None, {name: given[name] for name in wanted if name in given})[0][0]
        return np.asarray(np.atleast_2d(tokens).mean(axis=0), np.float32)

    return lambda texts: np.array([vector(text) for text in track(texts, "Embedding")])
