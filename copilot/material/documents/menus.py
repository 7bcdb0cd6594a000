"""A passage as a small model is shown it, and the figures that it may then name."""

from dataclasses import dataclass
from itertools import combinations

from copilot.material.documents.cells import columns_in, rows_of, statement_in
from copilot.material.documents.figures import Figure, figures, table_text
from copilot.material.documents.parts import Passage
from copilot.material.documents.terms import expand


@dataclass(frozen=True)
class Menu:
    """Each of the rows has exactly one reading under each of the columns. A printed figure is a row with none."""

    handle: str
    rows: tuple[str, ...]
    columns: tuple[str, ...] = ()


def outline(passage: Passage) -> str:
    """A table's labels without its figures, where that is all that a worksheet needs to name one."""
    table = passage.table
    if not table or not _is_labelled(passage):
        return f'table="{passage.handle}": {table_text(table) if table else passage.text}'
    labels = dict.fromkeys(label for label, _ in _named_rows(passage))
    rows, columns = (", ".join(f'"{name}"' for name in names if name) for names in (labels, table.columns))
    return f'table="{passage.handle}": {table.title[-120:] or passage.location}\nColumns: {columns}\nRows: {rows}'


def menus(passages: list[Passage]) -> list[Menu]:
    """A row that several statements have, as inventories, is offered only in the one where analysts expect it."""
    rows = [(passage, label, row) for passage in passages for label, row in _named_rows(passage) if label]
    held = {(statement_in(passage), label) for passage, label, _ in rows}
    alike: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for passage, label, row in rows:
        expected = [kind for kind in expand(label).statements if (kind, label) in held]
        if (columns := _columns(row)) and not (
            statement_in(passage) and expected and statement_in(passage) not in expected
        ):
            alike.setdefault((passage.handle, columns), []).append(label)
    found = [Menu(handle, tuple(labels), columns) for (handle, columns), labels in alike.items()]
    for passage in passages:
        # In running text a bare number is mostly that of a note or a page.
        printed = [
            each.written for each in figures(passage) if passage.table or each.unit != "number" or each.scale > 1
        ]
        if printed and not _is_labelled(passage):
            found.append(Menu(passage.handle, tuple(dict.fromkeys(printed))))
    return found


def _named_rows(passage: Passage) -> list[tuple[str, list[Figure]]]:
    """A row goes by its group's name too only where another has its own."""
    rows = rows_of(passage) if passage.table else []
    full = [row[0].row.strip(" $") for row in rows]
    short = [label.rpartition(": ")[2] for label in full]
    return [(own if short.count(own) == 1 else label, row) for own, label, row in zip(short, full, rows, strict=True)]


def _is_labelled(passage: Passage) -> bool:
    return bool(passage.table and any(passage.table.columns) and all(label for label, _ in _named_rows(passage)))


def _columns(row: list[Figure]) -> tuple[str, ...]:
    years = sorted({str(figure.period.year) for figure in row if figure.period})
    spans = [f"{first}..{last}" for first, last in combinations(years, 2)]
    names = dict.fromkeys([*years, *spans, *(figure.column for figure in row)])
    return tuple(name for name in names if len(columns_in(row, name)) == 1)
