"""A report's folder: report.md, report.html, charts/ and data/."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from copilot.answer import Answer
from copilot.errors import CopilotError, UsageError
from copilot.evidence.rows import days_of, oldest_first
from copilot.evidence.sources import Series, leaves
from copilot.evidence.tables import Table
from copilot.runs.export.charts import pictures
from copilot.runs.export.page import html_page
from copilot.runs.export.private import OWN_MATERIAL, Discreet
from copilot.runs.export.text import markdown
from copilot.runs.files import Outputs
from copilot.settings import Settings

FIXED_NAMES = ("report.md", "report.html", "data/prices.csv")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def checked_folder(out: str | Path, settings: Settings) -> Path:
    """Raises UsageError, before any work is done, if a report would replace a file of the user's in `out`."""
    folder = Path(out).expanduser().absolute()
    Outputs.of(settings).check(*(folder / name for name in FIXED_NAMES))
    for place in (folder / "charts", folder / "data"):
        if place.exists() and not place.is_dir():
            raise UsageError(f"A report needs {place} to be a folder. Write to another place.")
    return folder


def write_folder(
    answer: Answer, tables: Mapping[str, Table], run_folder: Path, out: Path, settings: Settings
) -> list[str]:
    """The files written, each whole or not at all. A chart or a table whose name is taken gets a numbered one."""
    outputs, files = Outputs.of(settings), list[str]()

    def write(name: str, content: bytes) -> str:
        file = out / name if name in FIXED_NAMES else outputs.free(out / name)
        with outputs.writing(file) as draft:
            draft.write_bytes(content)
        files.append(str(file))
        return file.relative_to(out).as_posix()

    try:
        checked_folder(out, settings)
        for folder in ("charts", "data"):
            (out / folder).mkdir(parents=True, exist_ok=True)
        links = {path: write(path, picture) for path, picture in pictures(answer, run_folder).items()}
        for name, content in _data(answer, tables):
            write(name, content)
        options = settings.model_dump(mode="json")
        write("report.md", markdown(Discreet(tables, options).answer(answer), links).encode())
        write("report.html", html_page(answer, tables, run_folder, options).encode())
    except OSError as error:
        raise CopilotError(
            f"The report cannot be written to {out} ({error.strerror or error}). "
            f"Mend that, then run `fincopilot runs resume {answer.run_id}`."
        ) from None
    return [*files[-2:], *files[:-2]]  # the report itself first


def _data(answer: Answer, tables: Mapping[str, Table]) -> Iterator[tuple[str, bytes]]:
    """The period's prices, and whole, every table that the report rests on. The user's own stay out."""
    volatility = next((finding for finding in answer.findings if finding.measure == "volatility"), None)
    for read in [leaf for leaf in leaves(volatility.source) if isinstance(leaf, Series)][:1] if volatility else []:
        low, high = sorted((read.first_row, read.last_row))
        rows = tables[read.table].rows.slice(low, high - low + 1)
        yield "data/prices.csv", _csv(rows.take(oldest_first(days_of(rows, tables[read.table].info.date_column or ""))))
    stems: Counter[str] = Counter()
    used = [tables[name] for name in {source.table for source in answer.sources}]
    # Not by their ids, which depend on whose reply came first: the same report gives the same files.
    for table in sorted(used, key=lambda table: (table.info.tool, str(table.info.arguments), table.info.provider)):
        if (info := table.info).tool not in OWN_MATERIAL:
            words = f"{info.arguments.get('symbol', '')} {info.tool}".lower()[-80:]
            stem = re.sub(r"[^a-z0-9]+", "-", words).strip("-") + "-quarter" * (
                info.arguments.get("period") == "quarter"
            )
            stems[stem] += 1
            yield f"data/{stem}{f'-{stems[stem]}' * (stems[stem] > 1 or stem == 'prices')}.csv", _csv(table.rows)


def _csv(rows: Any) -> bytes:
    text = io.StringIO()
    lines = [rows.column_names, *(row.values() for row in rows.to_pylist())]
    csv.writer(text).writerows([_cell(value) for value in line] for line in lines)
    # Without the mark, Excel reads anything but ASCII in a Windows encoding.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def _cell(value: Any) -> Any:
    """A spreadsheet would run a vendor's text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value
