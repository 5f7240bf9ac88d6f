import io
import zipfile

import docx
import openpyxl
import pptx
import pypdfium2
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from extraction import rig
from plantwatch import PlantwatchError
from plantwatch_extraction.documents.document import Citation
from plantwatch_extraction.documents.reading import read_documents
from plantwatch_extraction.extraction import extract


def write_docx(path):
    document = docx.Document()
    document.add_heading("Dosing")
    for paragraph in rig.NARRATIVE:
        document.add_paragraph(paragraph)
    table = document.add_table(0, 3)
    for row in rig.TAG_LIST:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(path)


def write_pptx(path):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_textbox(0, 0, 9000, 9000).text_frame.text = "\n".join(rig.NARRATIVE)
    table = shapes.add_table(len(rig.TAG_LIST), 3, 0, 9000, 9000, 9000).table
    for r, row in enumerate(rig.TAG_LIST):
        for c, text in enumerate(row):
            table.cell(r, c).text = text
    deck.save(path)


def write_html(path):
    rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rig.TAG_LIST)
    body = f"<h1>Dosing</h1><p>{'</p><p>'.join(rig.NARRATIVE)}</p><table>{rows}</table>"
    path.write_text(f"<html><body>{body}</body></html>", encoding="utf-8")


def write_md(path):
    rows = [f"| {' | '.join(row)} |" for row in rig.TAG_LIST]
    lines = ["# Dosing", "\n\n".join(rig.NARRATIVE), "", rows[0], "|---|---|---|", *rows[1:]]
    path.write_text("\n".join(lines), encoding="utf-8")


def write_pdf(path):
    """Its table has no rules, and its figure is loose vector shapes."""
    page = Figure(figsize=(8.27, 11.69))
    for n, paragraph in enumerate(rig.NARRATIVE):
        page.text(0.1, 0.9 - 0.04 * n, paragraph, size=9)
    for r, row in enumerate(rig.TAG_LIST):
        for x, text in zip((0.1, 0.3, 0.7), row, strict=True):
            page.text(x, 0.75 - 0.02 * r, text, size=9)
    for n in range(6):
        page.add_artist(Rectangle((0.2 + 0.08 * n, 0.3 + 0.01 * n), 0.08, 0.08, fill=False))
    page.text(0.22, 0.33, "Mixer", size=9)
    page.text(0.2, 0.25, "Figure 1. The mixer", size=9)
    with rc_context({"pdf.fonttype": 42}):
        page.savefig(path)


def equations(config, documents):
    return {invariant.equation for invariant in extract(config, documents).invariants}


@pytest.mark.parametrize("write", [write_docx, write_pptx, write_html, write_md, write_pdf])
def test_every_format_gives_the_same_hypotheses(write, config, documents, tmp_path):
    path = tmp_path / f"manual.{write.__name__.removeprefix('write_')}"
    write(path)
    assert equations(config, [path]) == equations(config, documents)


def test_a_spreadsheet_with_a_title_and_a_second_sheet(config, documents, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Revision", 3])
    sheet = book.create_sheet("IO")
    for row in [["Instrument list"], [], *([n, *r[::-1]] for n, r in enumerate(rig.TAG_LIST))]:
        sheet.append(row)
    book.save(tmp_path / "io.xlsx")
    found = extract(config, [tmp_path / "io.xlsx"]).invariants
    assert {one.equation for one in found} == equations(config, documents[:1])
    assert {one.page for one in found} == {2}


@pytest.mark.parametrize("separator", ";\t|")
def test_a_tag_list_with_another_separator(separator, config, documents, tmp_path):
    path = rig.write_tag_list(tmp_path / "other.csv", delimiter=separator)
    path.write_bytes(b"\xef\xbb\xbfDosing rig, tags\r\n\r\n" + path.read_bytes())
    assert equations(config, [path]) == equations(config, documents[:1])


def test_a_vector_drawing_is_a_figure_with_its_caption_and_picture(tmp_path):
    write_pdf(tmp_path / "a.pdf")
    (document,) = read_documents([tmp_path / "a.pdf"], images=True)
    (figure,) = (passage for passage in document.passages if passage.kind == "figure")
    assert (figure.page, figure.text) == (1, "Mixer")
    assert "Figure 1" in figure.heading
    image = Image.open(io.BytesIO(figure.image))
    assert image.convert("L").getextrema() == (0, 255)
    assert image.width > 2 * image.height


def test_the_manual_keeps_its_columns_and_its_drawings(manual):
    rows = {
        row.cells[2]: (p.page, row.cells)
        for p in manual.passages[::-1]
        for row in p.rows
        if len(row.cells) > 6
    }
    page, cells = rows["P1_LIT01"]
    assert (page, cells[5], cells[6]) == (14, "mm", "Water level of the return water tank")
    drawings = [p for p in manual.passages if p.page == 8 and p.kind == "figure"]
    assert [len(p.image) > 5000 for p in drawings] == [True] * 3
    assert "B3004" in drawings[1].text


def test_a_citation_must_stand_on_its_page(manual):
    words = "Water level of the return water tank"
    assert manual.verified(Citation("manual.pdf", 14, words)).words == words
    assert manual.verified(Citation("manual.pdf", 14, f"Zebra {words}")).words == words
    assert manual.verified(Citation("manual.pdf", 10, words)) is None


def test_a_scanned_pdf_says_so(tmp_path):
    Image.new("RGB", (600, 800), "grey").save(tmp_path / "scan.pdf")
    with pytest.raises(PlantwatchError, match=r"scan\.pdf: .*scanned.*OCR"):
        read_documents([tmp_path / "scan.pdf"])


def test_a_scanned_page_among_others_is_named(tmp_path, caplog):
    write_pdf(tmp_path / "a.pdf")
    Image.new("RGB", (600, 800), "grey").save(tmp_path / "scan.pdf")
    both = pypdfium2.PdfDocument(tmp_path / "a.pdf")
    both.import_pages(pypdfium2.PdfDocument(tmp_path / "scan.pdf"))
    both.save(tmp_path / "both.pdf")
    read_documents([tmp_path / "both.pdf"])
    assert "page 2 is scanned" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.4 and no more", "damaged"),
        ("a.docx", b"no zip", "cannot be read as docx"),
        ("a.xlsx", b"no zip", "cannot be read as a spreadsheet"),
        ("a.csv", "Tag,Description\nT1,20 °C".encode("cp1252"), "line 2: not UTF-8"),
        ("a.csv", b'Tag,Description\nT1,"open\nT2,lost\n', "quote"),
        ("a.txt", b"\n", "empty"),
        ("a.doc", b"old", "save it as"),
        ("a.png", b"picture", "vision model"),
        ("missing.pdf", None, "No such file"),
    ],
)
def test_a_bad_document_is_named_with_its_cause(name, content, cause, config, run, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    output = run("extract", config, tmp_path / name, code=1).output
    assert name in output and cause in output
    assert not (tmp_path / "invariants.toml").exists()


def test_the_size_limit_counts_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr("plantwatch_extraction.documents.reading.LARGEST_DOCUMENT", 2**20)
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(2**21))
    with pytest.raises(PlantwatchError, match="limit of 1 MB"):
        read_documents([tmp_path / "a.docx"])
