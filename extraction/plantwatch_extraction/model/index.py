"""Retrieval: FAISS over text and summaries, with exact tag matching beside it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import Generic, TypeVar

import faiss
import numpy as np

from plantwatch_extraction.model.embeddings import Embed, Vectors

_Item = TypeVar("_Item")
_NEAREST = 200


class Index(Generic[_Item]):
    """Finds items by their summaries, and gives back the originals."""

    def __init__(self, entries: Sequence[tuple[_Item, str, Collection[str]]], embed: Embed) -> None:
        """Each entry is an item, its summary and the tags that it names."""
        self._items = [item for item, _, _ in entries]
        self._sizes = [len(tags) for _, _, tags in entries]
        self._naming: dict[str, list[int]] = defaultdict(list)
        for number, (_, _, tags) in enumerate(entries):
            for tag in tags:
                self._naming[tag].append(number)
        self._embed = embed
        if entries:
            vectors = self._vectors([summary for _, summary, _ in entries])
            self._faiss = faiss.IndexFlatIP(vectors.shape[1])
            self._faiss.add(vectors)

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        vectors = np.ascontiguousarray(np.nan_to_num(self._embed(texts)), np.float32)
        faiss.normalize_L2(vectors)
        return vectors

    def search(
        self,
        query: str,
        count: int,
        tags: Collection[str] = (),
        keep: Callable[[_Item], bool] = lambda item: True,
    ) -> list[_Item]:
        """The best items. Embeddings cannot tell one tag's name from another's, so an item that
        names `tags` gains the share of them that it names, less if it names many others too."""
        if not self._items:
            return []
        similar, numbers = self._faiss.search(
            self._vectors([query]), min(_NEAREST, len(self._items))
        )
        scores = defaultdict(float, zip(numbers[0].tolist(), similar[0].tolist(), strict=True))
        for tag in tags:
            for number in self._naming.get(tag, ()):
                scores[number] += (1 + 1 / self._sizes[number]) / len(tags)
        # Rounded, so that every processor ranks alike and saved replies still match.
        ranked = sorted(scores, key=lambda number: (-round(scores[number], 3), number))
        found = (self._items[number] for number in ranked if number >= 0 and scores[number] > 0)
        return list(islice(filter(keep, found), count))
