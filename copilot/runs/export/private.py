"""What an export may say: no path of this machine, and of an account number only its end."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from copilot.answer import Answer
from copilot.evidence.tables import Table

OWN_MATERIAL = ("data", "docs")  # as a table's tool
HOLDS = (
    "This file holds the answer and only those rows and columns of data that its figures rest on. "
    "Account numbers are masked, and files go by their names alone."
)
# The folders of a path. A URL's are not, since a slash or a host's name stands before them.
_FOLDERS = re.compile(r"(?:file://|(?<![\w/.~)\]}%<>…-]))(?:~?(?:/[\w.@~+-]+)+/|[A-Za-z]:\\(?:[^\\\n]+\\)*)(?=[\w.])")

M = TypeVar("M", bound=BaseModel)


def is_query(formula: str) -> bool:
    """Its lineage is whole columns, and not the rows that its conditions let through, so none of them is exported."""
    return formula.startswith("sql(")


class Discreet:
    """Rewrites text for one run's export."""

    def __init__(self, tables: Mapping[str, Table], options: Mapping[str, Any] | None = None) -> None:
        from copilot.material.masking import Masks

        self.masks = Masks()
        # Files are masked as they are read, but those of older runs were not, and a question may name an account too.
        for table in (table for table in tables.values() if table.info.tool == "data"):
            self.masks.learn(table.columns, [column.combine_chunks() for column in table.rows.columns], [])
        given = [part for value in (options or {}).values() for part in (value if isinstance(value, list) else [value])]
        folders = {re.sub(r"[^/\\]+$", "", path) for path in given if isinstance(path, str) and " " in path}
        self._spaced = sorted((folder for folder in folders if _FOLDERS.match(folder + "x")), key=len, reverse=True)

    def text(self, text: str) -> str:
        for folder in self._spaced:  # only where a path is known can a space be told from its end
            text = text.replace(folder, "")
        return self.masks.text(_FOLDERS.sub("", text))

    def plain(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.plain(key): item if key in _KEPT else self.plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.plain(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def model(self, model: M) -> M:
        return model.model_validate(self.plain(model.model_dump()))

    def answer(self, answer: Answer) -> Answer:
        """Its figures keep their places, though the text between them may become shorter."""
        copy, text, done = self.model(answer), "", 0
        for figure, own in sorted(zip(answer.figures, copy.figures, strict=True), key=lambda pair: pair[0].start):
            if figure.start >= done and answer.answer[figure.start : figure.end] == figure.text:
                # An amount may have the digits of an account; only what stands for no amount is masked.
                is_amount = figure.finding and figure.finding.unit != "raw" and isinstance(figure.finding.value, float)
                own.text = figure.text if is_amount else own.text
                text += self.text(answer.answer[done : figure.start])
                own.start, own.end, done = len(text), len(text) + len(own.text), figure.end
                text += own.text
        copy.answer = text + self.text(answer.answer[done:])
        return copy


_KEPT = ("run_id", "path")  # a chart's path lies inside the run
