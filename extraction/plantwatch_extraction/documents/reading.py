"""Choosing a reader by the file's suffix."""

import zipfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from plantwatch.config import StrPath, as_list
from plantwatch.errors import PlantwatchError
from plantwatch_extraction.documents.document import Document

LARGEST_DOCUMENT = 500 * 2**20
_READERS = {
    ("pdf", "read_pdf"): ".pdf",
    ("office", "read_office"): ".docx .pptx .html .htm",
    ("sheets", "read_csv"): ".csv .tsv",
    ("sheets", "read_spreadsheet"): ".xlsx .xlsm .xlsb .xls .ods",
    ("text", "read_plain"): ".txt .md",
    ("text", "read_sections"): ".inp",
    ("pictures", "read_picture"): ".png .jpg .jpeg",
}
_BY_SUFFIX = {suffix: reader for reader, names in _READERS.items() for suffix in names.split()}


def read_documents(paths: Sequence[StrPath] | StrPath, images: bool = False) -> list[Document]:
    """Parse each file. With `images`, each figure carries its picture."""
    files = list({Path(path).resolve(): Path(path) for path in as_list(paths)}.values())
    names = [path.name for path in files]
    return [
        _read(path, path.name if names.count(path.name) == 1 else str(path), images)
        for path in files
    ]


def _read(path: Path, name: str, images: bool) -> Document:
    if path.is_dir():
        raise PlantwatchError(f"{path}: is a folder; name the documents in it")
    try:
        if _unpacked_size(path) > LARGEST_DOCUMENT:
            raise PlantwatchError(f"{path}: larger than the limit of {LARGEST_DOCUMENT >> 20} MB")
        if path.suffix.lower() not in _BY_SUFFIX:
            known = " ".join(_BY_SUFFIX)
            raise PlantwatchError(
                f"{path}: not a kind of document that is read; save it as {known}"
            )
        module, function = _BY_SUFFIX[path.suffix.lower()]
        reader = getattr(import_module(f"{__package__}.{module}"), function)
        document: Document = reader(path, name, images)
    except OSError as error:
        raise PlantwatchError(f"{path}: {error.strerror or error}") from None
    except zipfile.BadZipFile:
        raise PlantwatchError(f"{path}: this file is damaged") from None
    if not any(passage.text or passage.image for passage in document.passages):
        raise PlantwatchError(f"{path}: this document is empty")
    return document


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
