"""A PDF, HTML, Markdown, text or Word file as passages and tables."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from copilot.material.documents.outline import passages
from copilot.material.documents.parts import Document, Element
from copilot.material.documents.readers.html import read_html
from copilot.material.documents.readers.markdown import markdown_elements, read_markdown
from copilot.material.documents.readers.pdf import read_pdf
from copilot.material.documents.readers.word import read_word
from copilot.material.files import Unreadable

MAX_FILE_MB = 100
MAX_CHARACTERS = 10_000_000

Pages = Callable[[int, int], object]  # pages read, pages in all
# A reader gives what it found, and what it could not read.
READERS: dict[str, Callable[[Path, Pages], tuple[list[Element], str]]] = {
    ".pdf": read_pdf,
    ".docx": read_word,
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    **dict.fromkeys([".md", ".markdown", ".txt", ".text"], read_markdown),
}


def read_document(path: Path, progress: Pages = lambda done, total: None) -> Document:
    """Raises `Unreadable` with the cause."""
    try:
        elements, caveat = READERS[path.suffix.lower()](path, progress)
    except (Unreadable, OSError):
        raise
    except Exception as error:  # each parser has its own errors for a damaged file, and lets others escape
        raise Unreadable(f"is damaged, or is no {path.suffix} file ({type(error).__name__})") from error
    document = _document(elements, caveat)
    if not document.passages:
        raise Unreadable("holds no text")
    return document


def read_text(text: str) -> Document:
    """Plain text or Markdown, as a tool returns it."""
    return _document(markdown_elements(text), "")


def _document(elements: list[Element], caveat: str) -> Document:
    if sum(element.size for element in elements) > MAX_CHARACTERS:
        raise Unreadable(f"has more than {MAX_CHARACTERS:,} characters of text, which is the limit. Split it")
    return Document(passages(elements), caveat)
