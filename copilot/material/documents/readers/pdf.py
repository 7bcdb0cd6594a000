"""The words of a PDF with their places, from PDFium. `layout` makes paragraphs and tables of them."""

from __future__ import annotations

import ctypes
import math
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from copilot.material.documents.outline import clean
from copilot.material.documents.parts import Element
from copilot.material.documents.readers.layout import Line, Word, lay_out, lines_of
from copilot.material.files import Unreadable

MAX_PAGES = 5_000
STAMP_CHARACTERS = 30  # a scan often carries a stamp or a page number as real text

_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")  # PDFium joins the lines at a hyphen, and marks the place
_lock = threading.Lock()  # the library is not thread-safe


def read_pdf(path: Path, progress: Callable[[int, int], object]) -> tuple[list[Element], str]:
    import pypdfium2 as pdfium

    with _lock:
        try:
            pdf = pdfium.PdfDocument(path)
        except pdfium.PdfiumError as error:
            locked = "password" in str(error).lower()
            raise Unreadable("needs a password. Save a copy without one" if locked else "is a damaged PDF") from None
        pages: list[list[Line]] = []
        scanned = []
        try:
            if len(pdf) > MAX_PAGES:
                raise Unreadable(f"has {len(pdf):,} pages, and the limit is {MAX_PAGES:,}. Split it")
            for number, page in enumerate(pdf, 1):
                words = _words(page.get_textpage())
                bare = sum(len(word.text) + 1 for word in words) < STAMP_CHARACTERS
                if bare and any(page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
                    words = []
                pages.append(lines_of(words))
                page.close()
                progress(number, len(pdf))
        finally:
            pdf.close()
    if scanned and not any(pages):
        raise Unreadable("is scanned: its pages are pictures, without text. Run it through OCR first")
    listed = ", ".join(map(str, scanned[:10])) + (", …" if len(scanned) > 10 else "")
    return lay_out(pages), f"has scanned pages, which are not searched: {listed}" if scanned else ""


def _words(page: Any) -> list[Word]:
    from pypdfium2 import raw

    count, handle = page.count_chars(), page.raw
    text = page.get_text_range()
    if len(text) != count:  # the text leaves out characters that have no code, so its places are not the page's
        text = "".join(chr(min(raw.FPDFText_GetUnicode(handle, place), 0x10FFFF)) for place in range(count))
    found = list(_WORD.finditer(text))
    turns = [round(raw.FPDFText_GetCharAngle(handle, word.start()) / (math.pi / 2)) % 4 for word in found[::20]]
    turn = max(set(turns), key=turns.count, default=0)
    box, font = raw.FS_RECTF(), ctypes.create_string_buffer(128)

    def place(index: int) -> tuple[float, float, float, float]:
        """Left, right, top and bottom, with the text upright and the top smallest."""
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        left, right, top, bottom = box.left, box.right, -box.top, -box.bottom
        for _ in range(turn):
            left, right, top, bottom = top, bottom, -right, -left
        return left, right, top, bottom

    words = []
    for word in found:
        left, right, top, bottom = place(word.start())
        raw.FPDFText_GetFontInfo(handle, word.start(), font, len(font), None)
        if written := clean(re.sub("[\x02\ufffe]", "-", word[0])):
            right = max(right, place(word.end() - 1)[1])
            words.append(Word(written, left, right, top, bottom, b"bold" in font.value.lower()))
    return words
