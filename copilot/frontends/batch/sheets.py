"""A batch's records as JSONL, CSV or xlsx. No text ever becomes a formula."""

from __future__ import annotations

import io
import json
from collections.abc import Callable
from typing import Any

from copilot.answer import Citation
from copilot.frontends.records import write_csv
from copilot.runs.log import CONTROLS

Record = dict[str, Any]
MAX_CELL = 32_767  # characters, in a spreadsheet
NO_VALUE = dict.fromkeys(["label", "of", "period", "value", "unit", "currency"])
WIDE_COLUMNS = {"label": 50, "question": 50, "answer": 90, "gaps": 50, "sources": 50, "run_id": 26}


def jsonl(records: list[Record]) -> bytes:
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def csv(records: list[Record]) -> bytes:
    text = io.StringIO()
    write_csv(text, _table(records))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel reads it in a Windows encoding


def xlsx(records: list[Record]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("answers")
    table = _table(records)
    sheet.freeze_panes = "A2"
    for number, name in enumerate(table[0], 1):
        sheet.column_dimensions[get_column_letter(number)].width = WIDE_COLUMNS.get(name, 14)
    alignment, bold = Alignment(vertical="top", wrap_text=True), Font(bold=True)
    for row in table:
        cells = [WriteOnlyCell(sheet, _within_a_cell(value)) for value in row]
        for cell in cells:
            cell.alignment = alignment
            if isinstance(cell.value, str):
                cell.data_type = "s"
            if row is table[0]:
                cell.font = bold
        sheet.append(cells)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


FORMATS: dict[str, Callable[[list[Record]], bytes]] = {"jsonl": jsonl, "csv": csv, "xlsx": xlsx}


def _table(records: list[Record]) -> list[list[Any]]:
    """A worksheet's row has a line for each of its figures, which suits a filter or a pivot table."""
    figures = any("values" in record for record in records)
    rows = [
        _flat(record, value) for record in records for value in record.get("values") or [NO_VALUE if figures else {}]
    ]
    unused = {name for name in ("id", "company", "report", "kept") if not any(row[name] for row in rows)}
    names = [name for name in rows[0] if name not in unused]
    return [names, *([_without_controls(row[name]) for name in names] for row in rows)]


def _flat(record: Record, value: Record) -> Record:
    traced = sum(figure["traced"] for figure in record["figures"])
    return {
        **{name: record[name] for name in ("row", "id", "company", "question", "status")},
        **({name: value[name] for name in NO_VALUE} if value else {"answer": record["answer"]}),
        "gaps": "\n".join(record["gaps"]),
        "sources": "\n".join(str(Citation(**source)) for source in record.get("sources", [])),
        "traced": traced,
        "untraced": len(record["figures"]) - traced,
        "report": record["report"],
        "kept": "yes" if record.get("kept") else "",
        "run_id": record["run_id"],
        **{name: "unknown" if value is None else value for name, value in record["usage"].items()},
    }


def _without_controls(value: Any) -> Any:
    return CONTROLS.sub("", value) if isinstance(value, str) else value


def _within_a_cell(value: Any) -> Any:
    more = "… (cut here; `fincopilot runs show` has it all)"
    return value[: MAX_CELL - len(more)] + more if isinstance(value, str) and len(value) > MAX_CELL else value
