"""A notebook that works out an answer's figures again from OpenBB calls, with neither a model nor fincopilot."""

import base64
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from copilot.answer import Answer
from copilot.errors import CopilotError
from copilot.evidence.findings import Figure
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Source, table_ids
from copilot.evidence.tables import Table, TableInfo
from copilot.runs import formulas
from copilot.runs.export.calculations import Coder, is_name, label, variable
from copilot.runs.export.charts import pictures
from copilot.runs.export.page import template_text
from copilot.runs.export.text import line, titled_markdown
from copilot.runs.log import CONTROLS
from copilot.runs.saved import SavedRun

MAX_EMBEDDED_BYTES = 2**20  # of one table
# Tables that no OpenBB call gives, by tool and provider; None stands for any.
NO_PLAIN_CALL = [
    ("data", None, "It is the user's own file."),
    ("docs", None, "It holds passages of the user's own documents."),
    (None, "sample", "It comes from fincopilot's fictional sample market."),
    (None, "user", "It comes from a tool outside OpenBB."),
    ("equity.compare.peers", "nasdaq", "fincopilot derived it from Nasdaq's stock screener."),
]
IMPORTS = """\
import base64, io, math, numbers, statistics
from collections.abc import Sequence
from datetime import date, datetime
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd"""
INTRODUCTION = """\
## Working it out again

The cells below get the data and calculate each traced figure, with no language model. They need `openbb`, `pandas`
and `pyarrow`, and `duckdb` for SQL. Vendors revise their data and quotes move, so a live figure may differ; with
`OFFLINE = True` the tables are those that the run stored, and every figure must agree."""

Cell = dict[str, Any]


def write(saved: SavedRun, answer: Answer, path: Path) -> None:
    cells = [{"id": f"cell-{number}", **cell} for number, cell in enumerate(_cells(saved, answer))]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}
    path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _cells(saved: SavedRun, answer: Answer) -> Iterator[Cell]:
    figures: dict[str, list[Figure]] = {}
    for figure in answer.figures:
        if figure.traced and figure.source:
            figures.setdefault(figure.source.model_dump_json(), []).append(figure)
    sources = [figure.source for figure in answer.figures if figure.traced and figure.source]
    infos = _needed([name for source in sources for name in table_ids(source)], saved.tables)
    files = {info.id: saved.folder / f"{info.id}.parquet" for info in infos if _why_no_call(info)}
    embedded = {
        name: _base64(file.read_bytes()) for name, file in files.items() if file.stat().st_size <= MAX_EMBEDDED_BYTES
    }
    prelude = _prelude()

    yield _answer(saved, answer)
    yield _text(INTRODUCTION)
    settings = f"from pathlib import Path\n\nOFFLINE = False\nRUN_FOLDER = Path({str(saved.folder.absolute())!r})"
    yield _code(settings + ("\n\nif not OFFLINE:\n    from openbb import obb" if len(files) < len(infos) else ""))
    yield _code(prelude, jupyter={"source_hidden": True})
    if embedded:
        data = f"# The tables that no OpenBB call gives, as Parquet files.\nEMBEDDED = {embedded!r}"
        yield _code(data, jupyter={"source_hidden": True})
    yield _text("### Data")
    for info in infos:
        yield _code(_loading(info, saved.tables, info.id in embedded))
    yield _text("### Figures")
    defined = re.findall(r"^def (\w+)", prelude, re.MULTILINE)
    coder = Coder(saved.tables, {*defined, *re.findall(r"\w+", IMPORTS), "obb", "RESULTS", "OFFLINE"})
    for number, same in enumerate(figures.values(), 1):
        # The tag lets "Run all" go on where a vendor no longer has one figure's row.
        yield _code(_calculation(number, same, coder, saved.tables), tags=["raises-exception"])
    if untraced := [line(figure.text) for figure in answer.figures if not figure.traced]:
        yield _text(f"Not traced to any data, and so not calculated: {'; '.join(untraced)}.")
    agreeing = "sum(result['agrees'] for result in RESULTS.values())"
    yield _code(f'print({agreeing}, "of {len(figures)} calculations agree")\npd.DataFrame(RESULTS.values())')


def _answer(saved: SavedRun, answer: Answer) -> Cell:
    charts = pictures(answer, saved.folder)
    names = {path: f"chart-{number}.png" for number, path in enumerate(charts, 1)}
    text = titled_markdown(answer, names)
    for name in names.values():
        text = text.replace(f"]({name})", f"](attachment:{name})")
    return _text(text) | {"attachments": {names[path]: {"image/png": _base64(data)} for path, data in charts.items()}}


def _prelude() -> str:
    """The notebook's helpers, and the very functions that the answer's formulas used."""
    imports, functions = [IMPORTS], [inspect.getsource(label)]
    for name, function in formulas.FUNCTIONS.items():
        if function.__module__ == formulas.__name__:
            functions.append(inspect.getsource(function))
        elif name not in ("abs", "min", "max", "len", "sum"):
            imports.append(f"from {function.__module__} import {function.__name__} as {name}")
    parts = ["# Helpers\n" + "\n".join(imports), *functions, template_text("prelude.txt")]
    return "\n\n\n".join(part.strip() for part in parts)


def _needed(names: list[str], tables: Mapping[str, Table]) -> list[TableInfo]:
    """These tables and those that they were calculated from, in the run's order."""
    needed = set(names)
    for name in reversed(list(tables)):
        if name in needed:
            needed.update(_table_arguments(tables[name].info, tables).values())
    return [tables[name].info for name in tables if name in needed]


def _table_arguments(info: TableInfo, tables: Mapping[str, Table]) -> dict[str, str]:
    return {name: value for name, value in info.arguments.items() if isinstance(value, str) and value in tables}


def _why_no_call(info: TableInfo) -> str | None:
    for tool, provider, reason in NO_PLAIN_CALL:
        if tool in (None, info.tool) and provider in (None, info.provider):
            return reason
    if "." not in info.tool or not all(map(is_name, [*info.tool.split("."), *info.arguments])):
        return "Its call cannot be written in plain Python."
    return None


def _loading(info: TableInfo, tables: Mapping[str, Table], embedded: bool) -> str:
    name = variable(info.id)
    lines = [_comment(f"{info.tool} ({info.provider}), fetched {info.fetched_at:%Y-%m-%d %H:%M} UTC")]
    if reason := _why_no_call(info):
        place = "embedded in this notebook" if embedded else "read from the run's folder"
        lines += [f"# No OpenBB call gives this table, so it is {place}.", f"# {reason}"]
        lines.append(f"{name} = {'embedded' if embedded else 'stored'}({info.id!r})")
    else:
        if info.snapshot:
            lines.append("# A snapshot: a live call gives the values of today, not those of the run.")
        lines += [
            "if OFFLINE:",
            f"    {name} = stored({info.id!r})",
            "else:",
            f"    {name} = {_fetching(info, tables)}",
        ]
        if info.date_column and info.first_date:
            lines.append(f"    {name} = within({name}, {info.date_column!r}, '{info.first_date}', '{info.last_date}')")
    return "\n".join([*lines, f"{name}.head()"])


def _fetching(info: TableInfo, tables: Mapping[str, Table]) -> str:
    arguments = {name: repr(value) for name, value in info.arguments.items()}
    arguments |= {
        name: f"{variable(table)}.to_dict('records')" for name, table in _table_arguments(info, tables).items()
    }
    # Analytics and a provider's own routes stand under its name, and have no other provider to choose.
    if info.tool.partition(".")[0] != info.provider:
        arguments["provider"] = repr(info.provider)

    def call(**changes: str) -> str:
        return f"obb.{info.tool}({', '.join(f'{name}={value}' for name, value in (arguments | changes).items())})"

    if isinstance(symbol := info.arguments.get("symbol"), str) and "," in symbol:
        return f"stack({{symbol: {call(symbol='symbol')} for symbol in {symbol.split(',')!r}}})"
    return f"frame({call()})"


def _calculation(number: int, same: list[Figure], coder: Coder, tables: Mapping[str, Table]) -> str:
    """`same` are the figures that share one source, such as an amount and its date."""
    source: Source | None = same[0].source
    assert source
    finding, texts = same[0].finding, ", ".join(dict.fromkeys(figure.text for figure in same))
    try:
        was = finding.value if finding and finding.source == source else formulas.evaluate(source, tables)
        lines, expression = coder.code(source)
    except (CopilotError, LookupError, SyntaxError) as error:
        raise CopilotError(f"{texts} cannot be worked out ({error}). `fincopilot runs verify` says more.") from None
    heading = _comment(statement(finding) if finding else texts)
    return "\n".join([heading, *lines, f"compare({number}, {texts!r}, {expression}, was={was!r})"])


def _comment(text: str) -> str:
    return "# " + CONTROLS.sub("", " ".join(text.split())).rstrip("\\")


def _text(source: str) -> Cell:
    # Between two dollar signs Jupyter would typeset mathematics.
    return {"cell_type": "markdown", "metadata": {}, "source": source.replace("$", r"\$").splitlines(keepends=True)}


def _code(source: str, **metadata: Any) -> Cell:
    lines = source.splitlines(keepends=True)
    return {"cell_type": "code", "metadata": metadata, "source": lines, "outputs": [], "execution_count": None}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
