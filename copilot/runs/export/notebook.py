"""A notebook that works out an answer's figures again from the data in it, with neither a model nor fincopilot."""

import base64
import inspect
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from copilot.answer import Answer
from copilot.evidence.findings import Figure
from copilot.evidence.formatting import statement
from copilot.evidence.tables import TableInfo
from copilot.runs import formulas
from copilot.runs.export.charts import pictures
from copilot.runs.export.contents import Contents, Held, Result, label
from copilot.runs.export.page import template_text
from copilot.runs.export.private import HOLDS
from copilot.runs.export.statements import Coder, comment, is_name, variable
from copilot.runs.export.text import line, titled_markdown
from copilot.runs.saved import SavedRun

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

The cells below calculate each traced figure from the data that is saved in this notebook, with no language model and
no network. They need `pandas` and `pyarrow`.

To fetch the same rows from the vendors instead, install `openbb` and set `OFFLINE = False`. Vendors revise their data
and quotes move, so a figure may then differ."""

Cell = dict[str, Any]


def write(saved: SavedRun, answer: Answer, path: Path) -> None:
    cells = [{"id": f"cell-{number}", **cell} for number, cell in enumerate(_cells(saved, answer))]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}
    path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _cells(saved: SavedRun, original: Answer) -> Iterator[Cell]:
    contents, prelude = Contents(saved, original), _prelude()
    answer, figures = contents.answer, dict[object, tuple[Result, list[Figure]]]()
    for figure, result in zip(answer.figures, contents.figures, strict=True):
        if result and figure.source:
            figures.setdefault(figure.source.model_dump_json(), (result, []))[1].append(figure)
    infos = {name: contents.discreet.model(table.info) for name, table in saved.tables.items()}
    defined = re.findall(r"^def (\w+)", prelude, re.MULTILINE)
    own = {"obb", "OFFLINE", "SAVED", "RESULTS", *defined, *formulas.FUNCTIONS, *re.findall(r"\w+", IMPORTS)}
    coder = Coder(contents, own)

    yield _answer(saved, answer)
    yield _text(f"{INTRODUCTION}\n\n{HOLDS}")
    live = any(not _why_no_call(held.info, infos) for held in contents.tables.values())
    yield _code("OFFLINE = True" + "\n\nif not OFFLINE:\n    from openbb import obb" * live)
    yield _code(prelude, jupyter={"source_hidden": True})
    files = {name: _parquet(held) for name, held in contents.tables.items()}
    yield _code(
        f"# The rows that the figures rest on, as Parquet files.\nSAVED = {files!r}", jupyter={"source_hidden": True}
    )
    if answer.worksheet:
        values = [f"{name} = {value!r}" for name, value in coder.assumptions.values()]
        yield _text("### The worksheet and its assumptions")
        yield _code("\n".join([*map(comment, answer.worksheet.splitlines()), *values]))
    yield _text("### Data")
    for held in contents.tables.values():
        yield _code(_loading(held, infos))
    yield _text("### Figures")
    for number, (result, same) in enumerate(figures.values(), 1):
        # `same` are the figures that share one source, such as an amount and its date.
        texts, (lines, expression) = ", ".join(dict.fromkeys(figure.text for figure in same)), coder.code(result)
        heading = comment(statement(same[0].finding) if same[0].finding else texts)
        was = contents.discreet.plain(result.value)
        yield _code("\n".join([heading, *lines, f"compare({number}, {texts!r}, {expression}, was={was!r})"]))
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
        elif function.__module__ != "builtins" and name != "sum":
            imports.append(f"from {function.__module__} import {function.__name__} as {name}")
    parts = ["# Helpers\n" + "\n".join(imports), *functions, template_text("prelude.txt")]
    return "\n\n\n".join(part.strip() for part in parts)


def _parquet(held: Held) -> str:
    pq.write_table(held.rows, file := io.BytesIO(), compression="zstd")
    return _base64(file.getvalue())


def _table_arguments(info: TableInfo, infos: Mapping[str, TableInfo]) -> dict[str, TableInfo]:
    """The earlier tables that it was calculated from."""
    earlier = list(infos)[: list(infos).index(info.id)]
    return {name: infos[value] for name, value in info.arguments.items() if value in earlier}


def _why_no_call(info: TableInfo, infos: Mapping[str, TableInfo]) -> str | None:
    for tool, provider, reason in NO_PLAIN_CALL:
        if tool in (None, info.tool) and provider in (None, info.provider):
            return reason
    if "." not in info.tool or not all(map(is_name, [*info.tool.split("."), *info.arguments])):
        return "Its call cannot be written in plain Python."
    if any(_why_no_call(other, infos) for other in _table_arguments(info, infos).values()):
        return "It was calculated from a table that none gives."
    return None


def _loading(held: Held, infos: Mapping[str, TableInfo]) -> str:
    info, name = held.info, variable(held.info.id)
    rows = f"{len(held.numbers):,} of its {info.row_count:,} rows"
    lines = [comment(f"{info.tool} ({info.provider}), fetched {info.fetched_at:%Y-%m-%d %H:%M} UTC: {rows}")]
    lines.append(f"{name} = saved({info.id!r})")
    if reason := _why_no_call(info, infos):
        lines.append(f"# No OpenBB call gives this table. {reason}")
    else:
        nth = f", {held.nth!r}" if any(held.nth) else ""
        lines += ["if not OFFLINE:", f"    {name} = same_rows({_fetching(info, infos)}, {name}, {held.keys!r}{nth})"]
        lines += ["# A snapshot: a live call gives the values of today, not those of the run."] * info.snapshot
    return "\n".join([*lines, f"{name}.head()"])


def _fetching(info: TableInfo, infos: Mapping[str, TableInfo]) -> str:
    arguments = {name: repr(value) for name, value in info.arguments.items()}
    for name, other in _table_arguments(info, infos).items():
        arguments[name] = f"{_fetching(other, infos)}.to_dict('records')"
    # Analytics and a provider's own routes stand under its name, and have no other provider to choose.
    if info.tool.partition(".")[0] != info.provider:
        arguments["provider"] = repr(info.provider)

    def call(**changes: str) -> str:
        return f"obb.{info.tool}({', '.join(f'{name}={value}' for name, value in (arguments | changes).items())})"

    if isinstance(symbol := info.arguments.get("symbol"), str) and "," in symbol:
        return f"stack({{symbol: {call(symbol='symbol')} for symbol in {symbol.split(',')!r}}})"
    return f"frame({call()})"


def _text(source: str) -> Cell:
    # Between two dollar signs Jupyter would typeset mathematics.
    return {"cell_type": "markdown", "metadata": {}, "source": source.replace("$", r"\$").splitlines(keepends=True)}


def _code(source: str, **metadata: Any) -> Cell:
    lines = source.splitlines(keepends=True)
    return {"cell_type": "code", "metadata": metadata, "source": lines, "outputs": [], "execution_count": None}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
