"""PDF, through pypdfium2."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from plantwatch.errors import PlantwatchError, some_of
from plantwatch.progress import track
from plantwatch_extraction.documents.document import (
    Document,
    Passage,
    Row,
    is_heading,
    paragraphs,
    plain,
    table,
)
from plantwatch_extraction.documents.layout import (
    Box,
    Region,
    Word,
    find_blocks,
    find_regions,
    text_of,
)
from plantwatch_extraction.documents.pictures import LONGEST_SIDE

logger = logging.getLogger(__name__)

MOST_PAGES = 5000
_CAPTION = re.compile(r"(fig(ure|\.)?|diagram|drawing)\s*\d", re.IGNORECASE)
_OCR = "run OCR on it first, as with `ocrmypdf --skip-text IN.pdf OUT.pdf`"


def read_pdf(path: Path, name: str, images: bool) -> Document:
    try:
        with closing(pdfium.PdfDocument(path)) as pdf:
            if len(pdf) > MOST_PAGES:
                raise PlantwatchError(f"{path}: more than the limit of {MOST_PAGES} pages")
            reader = _Reader(name, images)
            for index in track(range(len(pdf)), f"Reading {name}"):
                with closing(pdf[index]) as page:
                    reader.read(page, index + 1)
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower()
        cause = "needs a password; save a copy without one" if locked else "is damaged or no PDF"
        raise PlantwatchError(f"{path}: this file {cause}") from None
    if not any(text.strip() for text in reader.pages.values()):
        raise PlantwatchError(f"{path}: this PDF has no text, so it is probably scanned; {_OCR}")
    if reader.scanned:
        pages = some_of([str(page) for page in reader.scanned], 20)
        logger.warning("%s: page %s is scanned and its text was not read; %s", path, pages, _OCR)
    return Document(name, reader.passages, reader.pages)


class _Reader:
    """Carries the current heading from page to page."""

    def __init__(self, name: str, images: bool) -> None:
        self.name = name
        self.images = images
        self.heading = ""
        self.passages: list[Passage] = []
        self.pages: dict[int | None, str] = {}
        self.scanned: list[int] = []

    def read(self, page: Any, number: int) -> None:
        words = list(_words(page))
        self.pages[number] = text_of(words)
        sheet = Box(*page.get_bbox())
        shapes = list(_shapes(page, sheet))
        if len(words) < 20 and any(pictured and _fills(box, sheet) for box, pictured in shapes):
            self.scanned.append(number)
        else:  # a page-sized picture behind text is a background, or a scan that has had OCR
            shapes = [shape for shape in shapes if not _fills(shape[0], sheet)]
        regions = find_regions(shapes)
        for region in regions:
            region.words = [word for word in words if region.box.holds(word.box)]
        tables = [(region, rows) for region in regions if (rows := region.rows())]
        figures = [r for r in regions if r.is_figure() and all(r is not t for t, _ in tables)]
        taken = {word for region in (*figures, *(t for t, _ in tables)) for word in region.words}
        blocks = list(find_blocks([word for word in words if word not in taken]))
        parts: list[tuple[Box, str | list[Row] | Region]] = list(blocks)
        drawn: list[tuple[Region, list[Row] | Region]] = [*tables, *((f, f) for f in figures)]
        for region, part in drawn:
            above = [(box.top, n) for n, (box, _) in enumerate(parts) if box.top > region.box.top]
            parts.insert(min(above)[1] + 1 if above else 0, (region.box, part))
        for index, (_, content) in enumerate(parts):
            if isinstance(content, Region):
                after = parts[index + 1][1] if index + 1 < len(parts) else ""
                caption = after if isinstance(after, str) and _CAPTION.match(after) else ""
                image = _render(page, sheet, content.box) if self.images else b""
                heading = f"{self.heading} {caption}".strip()
                labels = text_of(content.words) or caption
                if labels or image:
                    figure = Passage(self.name, number, "figure", labels, heading, image=image)
                    self.passages.append(figure)
            elif isinstance(content, list):
                self.passages.append(table(self.name, number, content, self.heading))
            elif not content.isdigit() and not _CAPTION.match(content):
                self.passages += paragraphs(self.name, number, content, self.heading)
                self.heading = content if is_heading(content) else self.heading


def _words(page: Any) -> Iterator[Word]:
    with closing(page.get_textpage()) as text:
        codes = (raw.FPDFText_GetUnicode(text, index) for index in range(text.count_chars()))
        characters = "".join(chr(code) if code < 0x110000 else " " for code in codes)
        for match in re.finditer(r"[^\s\x00-\x1f]+\x02?", characters):  # \x02: a hyphen ends a line
            if word := plain(match[0].replace("\x02", "-")):
                first = Box(*text.get_charbox(match.start(), loose=True))
                yield Word(word, first.join(Box(*text.get_charbox(match.end() - 1, loose=True))))


def _shapes(page: Any, sheet: Box) -> Iterator[tuple[Box, bool]]:
    """All but text and the page's frame, each with whether it is a picture."""
    for item in page.get_objects(max_depth=1):
        if item.type != raw.FPDF_PAGEOBJ_TEXT:
            box = Box(*item.get_bounds())
            pictured = item.type in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM)
            margin = min(box.right - sheet.left, sheet.right - box.left) < 0.08 * sheet.width
            if pictured or not (_fills(box, sheet) or (margin and box.width > 3)):
                yield box, pictured


def _fills(box: Box, sheet: Box) -> bool:
    return box.width * box.height > 0.75 * sheet.width * sheet.height


def _render(page: Any, sheet: Box, box: Box) -> bytes:
    """Part of the page as PNG. Rendering, unlike copying out images, gets vector drawings too."""
    margins = [box.left - sheet.left, box.bottom - sheet.bottom]
    margins += [sheet.right - box.right, sheet.top - box.top]
    turns = page.get_rotation() // 90
    crop = [max(0.0, margins[(side + turns) % 4] - 4) for side in range(4)]
    if crop[0] + crop[2] >= page.get_width() or crop[1] + crop[3] >= page.get_height():
        return b""  # the figure lies off the page
    scale = min(2.5, LONGEST_SIDE / max(box.width, box.height))
    buffer = io.BytesIO()
    page.render(scale=scale, crop=crop).to_pil().save(buffer, "PNG")
    return buffer.getvalue()
