"""Documents and filings: read into passages and tables, searched, cited by handle, and compared."""

from copilot.material.documents.archive import Archive, UnknownHandle, fetched, tokens
from copilot.material.documents.changes import Change, changes
from copilot.material.documents.figures import Figure, figures, render
from copilot.material.documents.folders import Source
from copilot.material.documents.parts import Passage
from copilot.material.relevance import RELEVANT

__all__ = [
    "RELEVANT",
    "Archive",
    "Change",
    "Figure",
    "Passage",
    "Source",
    "UnknownHandle",
    "changes",
    "fetched",
    "figures",
    "render",
    "tokens",
]
