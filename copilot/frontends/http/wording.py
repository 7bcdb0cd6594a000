"""Messages for the person at the page, who can set no flag and see no folder of the server.

The product words each message once, with the remedy for whoever runs it. Here that part is taken out.
"""

import re
from pathlib import Path

IN_THE_LOG = "Whoever runs this server can change that."
INTERNAL = "something went wrong inside fincopilot"

_OPERATORS = re.compile(
    r"(?<![\w-])--[a-z]|\bFINCOPILOT_|\b[A-Z]+(?:_[A-Z]+)*_(?:KEY|TOKEN|HOME)\b|`fincopilot |config file"
)
_INTERNAL = re.compile(r"(?:\ban )?\binternal error \(.*\)", re.IGNORECASE | re.DOTALL)
_FOLDERS = re.compile(r"(?<![^\s(“\"'])(?:/|[A-Za-z]:\\)(?:[^\s/\\]+[/\\])+(?=[^\s/\\])")


def for_the_page(message: str, home: Path) -> str:
    """A file keeps its name. A sentence ends before its first clause that names a flag, a variable or a command."""
    text = re.sub(rf"{re.escape(str(home))}(?![\w-])", "/home/storage", message)  # its path may hold spaces
    text = _FOLDERS.sub("", text)
    text = _INTERNAL.sub(lambda found: INTERNAL.capitalize() if found[0][0] == "I" else INTERNAL, text)
    text = re.sub(r" \([^()]*\)", lambda found: "" if _OPERATORS.search(found[0]) else found[0], text)
    if not _OPERATORS.search(text):
        return text
    kept = [_before_the_remedy(sentence) for sentence in re.split(r"(?<=[.?]) +", text)]
    return " ".join([kept[0] or "The server's settings do not allow this.", *filter(None, kept[1:]), IN_THE_LOG])


def _before_the_remedy(sentence: str) -> str:
    if not (remedy := _OPERATORS.search(sentence)):
        return sentence
    clauses = re.match(r"(.+)[,;:] ", sentence[: remedy.start()])
    # One word, such as "Choose", only leads up to the remedy.
    return f"{clauses[1]}." if clauses and " " in clauses[1] else ""
