"""How an attached file is read, by the same readers as in a run, and the user's corrections to that."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from copilot.errors import UsageError
from copilot.frontends.http.uploads import kinds
from copilot.material.documents.folders import read_folders
from copilot.material.portfolio.entries import read_entries
from copilot.material.portfolio.meaning import ROLES, NoPortfolio, recognise
from copilot.material.tables import UserTable, read_tables

MOST_LISTED = 50
LONGEST_TEXT = 120
ASIDE = {"title": "is a title", "header": "is a header", "total": "is a total", "remark": "is a remark"}

Roles = Mapping[str, Mapping[str, str]]  # by table and column


class Column(BaseModel):
    name: str
    header: str = Field(description="As the file has it.")
    example: str
    role: str = Field(description="What it means in a portfolio; empty for nothing.")


class TableReading(BaseModel):
    name: str
    kind: str = Field("table", description="table, positions or trades")
    rows_used: int
    rows_left_out: int
    reasons: list[str] = Field(description="For the first rows that are left out.")
    notes: list[str]
    columns: list[Column]


class Reading(BaseModel):
    problem: str = Field("", description="Why the file, or a part of it, cannot be read.")
    tables: list[TableReading] = []
    roles: list[str] = list(ROLES)
    passages: int = Field(0, description="Of a document, with its tables.")
    pages: int = 0


def reading_of(file: Path, home: Path) -> Reading:
    try:
        if kinds()[file.suffix] == "table":
            return Reading(tables=[_table(table) for table in read_tables(file)])
        [source], unread = read_folders([file], home=home, notice=lambda _: None, progress=lambda *_: None)
    except UsageError as error:
        return Reading(problem=str(error))
    problem = " ".join(f"{name} {cause}." for name, cause in unread.items())
    return Reading(problem=problem, passages=len(source.passages), pages=max(each.page for each in source.passages))


def correct(copy: Path, original: Path, roles: Roles) -> None:
    """Puts the corrections beside the copy, where its reader looks. Raises UsageError if the file belies them."""
    tables = {table.name: table for table in read_tables(original)}
    for name, columns in roles.items():
        if name not in tables or columns.keys() - set(tables[name].rows.column_names):
            raise UsageError(f"{original.name} has no such table or column.")
        chosen = [role for role in columns.values() if role]
        if twice := next((role for role in chosen if chosen.count(role) > 1), None):
            raise UsageError(f"Only one column can be the {twice.replace('_', ' ')}.")
    merged = {name: table.roles for name, table in tables.items() if table.roles} | dict(roles)
    copy.with_name(f".{copy.name}.columns.json").write_text(json.dumps({"format": 1, "tables": merged}), "ascii")
    for table in read_tables(copy):
        if table.name in roles and table.roles:
            recognise(table)


def _table(table: UserTable) -> TableReading:
    aside = [(row.line, f"{ASIDE.get(row.kind, row.kind)}: {row.text}") for row in table.aside if row.kind != "header"]
    kind, roles, notes, unused = "table", dict[str, str](), list(table.notes), dict[int, str]()
    try:
        meaning = recognise(table)
        kind, roles = meaning.kind, {name: role for role, name in meaning.columns.items()}
        unused = read_entries(table, meaning).left_out
    except NoPortfolio as reason:
        notes.append(f"It is not read as a portfolio, since it {reason}.")
    except UsageError as error:
        notes.append(str(error))
    left_out = sorted([*aside, *((int(table.lines[row]), why) for row, why in unused.items())])
    word = table.line_word[:1].upper() + table.line_word[1:]
    return TableReading(
        name=table.name,
        kind=kind,
        rows_used=table.rows.num_rows - len(unused),
        rows_left_out=len(left_out),
        reasons=[f"{word} {line} {why[:LONGEST_TEXT]}" for line, why in left_out[:MOST_LISTED]],
        notes=[note.removeprefix(f"{table.file}: ") for note in notes],
        columns=[
            Column(name=name, header=header, example=_example(table, name), role=roles.get(name, ""))
            for name, header in table.written.items()
        ],
    )


def _example(table: UserTable, column: str) -> str:
    cells = table.rows[column].drop_null()
    return str(cells[0].as_py())[:LONGEST_TEXT] if len(cells) else ""
