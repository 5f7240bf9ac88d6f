"""One run with a model: figures are transcribed, the index is built and the tree is asked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plantwatch_extraction.documents.document import Document, plain
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.model import questions
from plantwatch_extraction.model.embeddings import Embed, Vectors, folder_model, word_vectors
from plantwatch_extraction.model.endpoint import Endpoint
from plantwatch_extraction.model.tree import Tree
from plantwatch_extraction.survey import Survey


class _NoEmbeddings(Exception):
    """The endpoint gave none, so there is no index to ask questions from."""


def transcribe_figures(documents: Sequence[Document], endpoint: Endpoint) -> list[Document]:
    """The documents, with what the vision model sees in each figure."""
    figures = [passage for document in documents for passage in document.passages if passage.image]
    model = str(endpoint.settings.vision_model)
    answers = endpoint.ask("Figures", model, [questions.transcription(f) for f in figures])
    transcribed = {
        figure: replace(figure, transcript=plain(answer["description"]))
        for figure, answer in zip(figures, answers, strict=True)
        if answer
    }
    return [replace(d, passages=[transcribed.get(p, p) for p in d.passages]) for d in documents]


def consult_model(survey: Survey, endpoint: Endpoint) -> tuple[list[Hypothesis], Counter[str]]:
    """The model's hypotheses, and how many more were refused for each cause."""
    try:
        tree = Tree(survey, endpoint, _embedding(survey, endpoint))
        return tree.hypotheses(), tree.refused
    except _NoEmbeddings:
        endpoint.usage.stopped = endpoint.usage.stopped or "its embeddings are unusable"
        return [], Counter()


def _embedding(survey: Survey, endpoint: Endpoint) -> Embed:
    settings = endpoint.settings
    if settings.embedding_folder:
        return folder_model(settings.embedding_folder)
    if not (model := settings.embedding_model):
        return word_vectors([passage.summary for passage, _ in survey.passages])
    sizes: set[int] = set()

    def embed(texts: Sequence[str]) -> Vectors:
        rows = endpoint.embed(model, [text or "figure" for text in texts]) or [[]]
        sizes.update(map(len, rows))
        if len(sizes) > 1 or 0 in sizes:
            raise _NoEmbeddings
        return np.array(rows, np.float32)

    return embed
