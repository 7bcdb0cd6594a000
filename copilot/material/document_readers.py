"""The text of a PDF, HTML, Markdown, text or Word file, by page or by heading."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from copilot.material.chunks import Section, chunk_spans, sections
from copilot.material.files import Unreadable, check_unpacked_size, decode

MAX_FILE_MB = 100
MAX_UNPACKED_MB = 300
MAX_PAGES = 5_000
MAX_CHARACTERS = 10_000_000

HTML_UNSEEN = ("script", "style", "noscript", "template", "nav", "svg", "head", "ix:header")
HTML_BLOCKS = {"p", "div", "li", "dt", "dd", "section", "article", "blockquote", "pre", "table", "caption", "hr", "tr"}
HTML_HEADINGS = {f"h{level}": level for level in range(1, 7)}

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\ufffe\ud800-\udfff]")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\xa0": " ", "\f": "\n"})
_pdfium_lock = threading.Lock()  # the library is not thread-safe


@dataclass(frozen=True)
class Document:
    parts: list[Section]
    caveat: str = ""  # what of it could not be read


def read_document(path: Path) -> Document:
    """The file in short chunks. Raises `Unreadable` with the cause."""
    try:
        whole = READERS[path.suffix.lower()](path)
    except (Unreadable, OSError):
        raise
    except Exception as error:  # each parser has its own errors for a damaged file, and lets others escape
        raise Unreadable(f"is damaged, or is no {path.suffix} file ({type(error).__name__})") from error
    if sum(len(section.text) for section in whole.parts) > MAX_CHARACTERS:
        raise Unreadable(f"has more than {MAX_CHARACTERS:,} characters of text, which is the limit. Split it")
    chunks = [
        Section(section.text[start:end], section.location, section.context)
        for section in whole.parts
        for start, end in chunk_spans(section.text)
    ]
    if not chunks:
        raise Unreadable("holds no text")
    return Document(chunks, whole.caveat)


def _clean(text: str) -> str:
    return _CONTROLS.sub("", text.translate(_LIGATURES))


def _unwrap(text: str) -> str:
    """Join the lines of a sentence, and leave those of a list or a table apart."""
    return re.sub(r"(?<=\S) ?\n(?=[a-z])", " ", _clean(text))


def _read_text(path: Path) -> Document:
    return Document(sections(_unwrap(decode(path.read_bytes())[0])))


def _read_pdf(path: Path) -> Document:
    import pypdfium2 as pdfium

    with _pdfium_lock:
        try:
            pdf = pdfium.PdfDocument(path)
        except pdfium.PdfiumError as error:
            locked = "password" in str(error).lower()
            raise Unreadable("needs a password. Save a copy without one" if locked else "is a damaged PDF") from None
        pages, scanned = [], []
        try:
            if len(pdf) > MAX_PAGES:
                raise Unreadable(f"has {len(pdf):,} pages, and the limit is {MAX_PAGES:,}. Split it")
            for number, page in enumerate(pdf, 1):
                text = _unwrap(page.get_textpage().get_text_range().replace("\r\n", "\n"))
                # A scan often carries a stamp or a page number as real text.
                if len(text.strip()) < 30 and any(page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
                else:
                    pages.append(Section(text, f"page {number}"))
                page.close()
        finally:
            pdf.close()
    if scanned and not any(page.text.strip() for page in pages):
        raise Unreadable("is scanned: its pages are pictures, without text. Run it through OCR first")
    listed = ", ".join(map(str, scanned[:10])) + (", …" if len(scanned) > 10 else "")
    return Document(pages, f"has scanned pages, which are not searched: {listed}" if scanned else "")


def _read_html(path: Path) -> Document:
    from lxml import etree, html

    data = path.read_bytes()
    text, encoding = decode(data)
    if not text.strip():
        return Document([])
    # Outside Unicode, the page's own declaration is better than a guess.
    if encoding.startswith("utf") or b"charset" not in data[:2048].lower():
        parser, data = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True), text.encode()
    else:
        parser = html.HTMLParser(remove_comments=True, remove_pis=True)
    root = html.document_fromstring(data, parser)
    title = " ".join((root.findtext("head/title") or "").split())
    for element in list(root.iterdescendants()):
        hidden = "hidden" in element.attrib or "display:none" in element.get("style", "").replace(" ", "")
        if hidden or element.tag in HTML_UNSEEN:
            element.drop_tree()
    lines = [f"# {title}" if title else "", ""]
    depth = 0  # inside a row or a heading, blocks don't start a new line
    for event, element in etree.iterwalk(root, events=("start", "end")):
        opens, one_line = event == "start", element.tag in HTML_HEADINGS or _is_data_row(element)
        depth -= one_line and not opens
        if element.tag in HTML_BLOCKS or element.tag in HTML_HEADINGS or element.tag == "br":
            if depth:
                lines[-1] += " "
            else:
                lines.append("#" * HTML_HEADINGS[element.tag] + " " if opens and element.tag in HTML_HEADINGS else "")
        elif opens and element.tag in ("td", "th") and depth and element.text_content().strip():
            lines[-1] += " | "
        depth += one_line and opens
        lines[-1] += (element.text if opens else element.tail) or ""
    # Filings put a currency sign, a number and its closing bracket in three cells.
    tidy = (re.sub(r"(?<=[$€£]) \| | \| (?=[)%])", "", " ".join(line.split())) for line in lines)
    return Document(sections(_clean("\n\n".join(filter(None, tidy)))))


def _is_data_row(element: Any) -> bool:
    """Old pages and mail lay whole articles out in tables."""
    return element.tag == "tr" and next(element.iterdescendants("table", *HTML_HEADINGS), None) is None


def _read_word(path: Path) -> Document:
    import docx

    check_unpacked_size(path, MAX_UNPACKED_MB)
    document = docx.Document(str(path))
    styles = {style.style_id: style.name or "" for style in document.styles}
    return Document(sections(_clean("\n\n".join(_word_lines(document.element.body, styles)))))


def _word_lines(parent: Any, styles: dict[str, str]) -> Iterator[str]:
    """Read from the XML, since the library's own paragraphs leave out tracked insertions and content controls."""
    for element in parent:
        kind = str(element.tag).rpartition("}")[2]
        if kind == "p":
            runs = element.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]")
            text = " ".join("".join(run.text for run in runs).split())
            heading = re.fullmatch(r"Title|Heading ([1-9])", styles.get(element.style, ""))
            yield f"{'#' * min(int(heading[1] or 0) + 1, 6)} {text}" if heading and text else text
        elif kind == "tr":
            yield "| " + " | ".join(" ".join(_word_lines(cell, {})) for cell in element.tc_lst)
        else:
            yield from _word_lines(element, styles)


READERS: dict[str, Callable[[Path], Document]] = {
    ".pdf": _read_pdf,
    ".docx": _read_word,
    **dict.fromkeys([".html", ".htm", ".xhtml"], _read_html),
    **dict.fromkeys([".md", ".markdown", ".txt", ".text"], _read_text),
}
