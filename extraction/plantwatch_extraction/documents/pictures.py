"""Picture files, on their own or inside an Office document."""

import io
from pathlib import Path

from PIL import Image

from plantwatch.errors import PlantwatchError
from plantwatch_extraction.documents.document import Document, Passage

LONGEST_SIDE = 1600  # pixels


def as_png(data: bytes) -> bytes:
    """A picture small enough to send to a model; nothing if it cannot be decoded."""
    buffer = io.BytesIO()
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF")) as image:
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            image.convert("RGBA").save(buffer, "PNG")
    except (OSError, ValueError, Image.DecompressionBombError):
        return b""
    return buffer.getvalue()


def read_picture(path: Path, name: str, images: bool) -> Document:
    if not images:
        raise PlantwatchError(f"{path}: a picture can be read only with a vision model")
    if not (image := as_png(path.read_bytes())):
        raise PlantwatchError(f"{path}: this picture is damaged or too large")
    return Document.of(name, [Passage(name, None, "figure", "", path.stem, image=image)])
