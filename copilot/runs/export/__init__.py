"""A run in forms to read, to send, and to calculate with."""

from copilot.runs.export.explanation import Explanation, explain
from copilot.runs.export.formats import FORMATS, export
from copilot.runs.export.page import html_fragment, html_page
from copilot.runs.export.prose import answer_html
from copilot.runs.export.text import markdown

__all__ = ["FORMATS", "Explanation", "answer_html", "explain", "export", "html_fragment", "html_page", "markdown"]
