"""What saved worksheets and watches are made of: the same results for many companies, and a condition as it is now."""

import ast
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from copilot.evidence.findings import Entity, Finding
from copilot.worksheet.describe import CHANGE, findings_of, in_full
from copilot.worksheet.evaluate import Scope, attempt, together
from copilot.worksheet.faults import MAX_COMPANIES, Fault, Missing
from copilot.worksheet.functions.output import GROUP
from copilot.worksheet.functions.whatif import under
from copilot.worksheet.parse import variables_in
from copilot.worksheet.present import Grid
from copilot.worksheet.registry import function
from copilot.worksheet.values import Display, Value, as_value

MOST_CELLS = 12  # of one result in one company's row
MOST_FIGURES = 6  # beside a condition
VERDICT, OF_EACH = "verdict", "_of_each"  # how the rows of `as_it_stands` are named


@dataclass
class _Row:
    entity: Entity
    values: list[Value] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


@function(GROUP, core=False)
async def for_each(scope: Scope, subject: ast.expr, companies: Any, x: ast.expr) -> Display:
    """A table with a row for each company: x, with that company in place of the line that `subject` names."""
    if not (isinstance(subject, ast.Name) and isinstance(companies, list) and companies):
        raise Fault('write for_each(name, ["A", "B"], x), after a line such as name = "A"')
    if len(companies) > MAX_COMPANIES or not all(isinstance(name, str) for name in companies):
        raise Fault(f"for_each takes up to {MAX_COMPANIES} companies, each in quotes")
    rows: list[_Row] = await together(_row(scope, x, subject.id, name) for name in companies)
    gaps = tuple(dict.fromkeys(gap for row in rows for gap in row.gaps))
    if not (values := tuple(value for row in rows for value in row.values)):
        raise Missing(" ".join(gaps[:3]))
    return Display("table", values, gaps=gaps, layout=partial(_table, rows))


async def _row(scope: Scope, x: ast.expr, subject: str, company: str) -> _Row:
    row = _Row(Entity(symbol=company))
    try:
        row.entity = await scope.feed.resolve(company)
        _gather(row, await under(scope, x, {subject: company}))
    except (Fault, Missing) as error:
        row.gaps.append(f"{str(error).rstrip('.') or 'There is no data'}.")
    row.gaps = [gap if row.entity.symbol in gap else f"{company}: {gap}" for gap in dict.fromkeys(row.gaps)]
    return row


def _gather(row: _Row, result: Any) -> None:
    if isinstance(result, Display | list):
        row.gaps += result.gaps if isinstance(result, Display) else ()
        for part in result.parts if isinstance(result, Display) else result:
            _gather(row, part)
        return
    value = as_value(result)
    row.gaps += value.remarks.gaps
    if (size := len(value.rows)) > MOST_CELLS:
        end, kept = ("last", range(size - MOST_CELLS, size)) if "period" in value.by else ("first", range(MOST_CELLS))
        value = value.taking(kept).noting(notes=[f"Of a longer result, a row holds the {end} {MOST_CELLS} figures."])
    row.values.append(value)


def _table(rows: list[_Row], line: int) -> Grid:
    """Whose and of when a column's figures are stands in its heading if all agree, and else beside each figure."""
    cells = [_cells(row, line) for row in rows]
    header: list[str] = ["Company"]
    body: list[list[str | Finding]] = [[row.entity.title] for row in rows]
    for key in dict.fromkeys(key for found in cells for key in found):
        about = [
            _about(found[key], row.entity) if key in found else None for row, found in zip(rows, cells, strict=True)
        ]
        shared = {words for words in about if words is not None}
        heading = key[0][:1].upper() + key[0][1:]
        header += [f"{heading} {shared.pop()}".strip()] if (agree := len(shared) == 1) else [heading, "Which is"]
        for cells_of_row, found, words in zip(body, cells, about, strict=True):
            cells_of_row += [found.get(key, "")] + [words or ""] * (not agree)
    if any(row.gaps for row in rows):
        header.append("Gap")
        for cells_of_row, row in zip(body, rows, strict=True):
            cells_of_row.append(" ".join(row.gaps))
    return Grid("", header, body)


def _cells(row: _Row, line: int) -> dict[tuple[str, int], Finding]:
    """By label, and among those of one label by their place from the last."""
    findings = [finding for value in row.values for finding in findings_of(value, line=line)]
    labels = [label_of(finding, row.entity) for finding in findings]
    left, cells = Counter(labels), {}
    for label, finding in zip(labels, findings, strict=True):
        left[label] -= 1
        cells[label, left[label]] = finding
    return cells


def label_of(finding: Finding, subject: Entity) -> str:
    """The same for every company."""
    label = CHANGE * finding.change + finding.label
    return label.replace(f"of {subject.name or subject.symbol}", "of the company")


def _about(finding: Finding, subject: Entity) -> str:
    other = finding.entity.title and finding.entity.symbol != subject.symbol
    details = "; ".join(f"{name}: {text}" for name, text in finding.details.items())
    parts = [f"of {finding.entity.title}" if other else "", finding.period.label, details and f"({details})"]
    return " ".join(filter(None, parts))


@function(GROUP, core=False)
async def as_it_stands(scope: Scope, condition: ast.expr) -> list[Value]:
    """The newest row of a condition, or of each in a list, for each company, with the figures that it compares."""
    given = await scope.evaluate(condition)
    values = [part for part in (given if isinstance(given, list) else [given]) if isinstance(part, Value)]
    if not (tests := [value for value in values if value.unit == "truth"]):
        raise Fault("none of the results is true or false. Write a condition, such as x > 0")
    if empty := next((test for test in tests if test.rows.empty), None):
        raise Missing(empty.remarks.voids[-1][2] if empty.remarks.voids else f"Nothing is known of {in_full(empty)}.")
    names = [f"{VERDICT}{number}{OF_EACH * ('entity' in test.by)}" for number, test in enumerate(tests, 1)]
    verdicts = [row.but(name=name) for name, test in zip(names, tests, strict=True) for row in _newest(test)]
    holding = {row.rows["entity"].iloc[0] for row in verdicts if row.scalar() or len(verdicts) == 1}
    figures = [
        row
        for side in [*await _compared(scope, condition), *(value for value in values if value not in tests)]
        for row in _newest(side)
        if "entity" not in side.by or row.rows["entity"].iloc[0] in holding
    ]
    return [*verdicts, *figures[: MOST_FIGURES * max(len(holding), 1)]]


def _newest(value: Value) -> list[Value]:
    rows = value.rows.reset_index(drop=True).sort_values(["period", "seq"], kind="stable")
    keys = [key for key in value.by if key != "period"]
    last = rows.drop_duplicates(keys, keep="last").index if keys else rows.index[-1:]
    return [value.taking([place], pool=None, listing=False) for place in sorted(last)]


async def _compared(scope: Scope, formula: ast.expr) -> list[Value]:
    """The sides of its comparisons, also of those in the named lines that it joins."""
    if isinstance(formula, ast.Name) and (number := scope.line.uses.get(formula.id)):
        line = scope.work.sheet.line(number)
        names = {name: scope.work.results.get(line.uses.get(name, 0)) for name in variables_in(line.formula)}
        return await _compared(Scope(scope.work, scope.feed, names, line), line.formula)
    if isinstance(formula, ast.Compare):
        sides = await together(attempt(scope.evaluate(side)) for side in (formula.left, *formula.comparators))
        return [side for side in sides if isinstance(side, Value) and not side.constant and side.unit != "truth"]
    parts = ast.iter_child_nodes(formula) if not isinstance(formula, ast.Call) else []
    return [side for part in parts if isinstance(part, ast.expr) for side in await _compared(scope, part)]
