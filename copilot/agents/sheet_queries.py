"""From code's reading of a question to SQL over the user's table, and from its result to findings."""

import asyncio
import re
from dataclasses import dataclass, field
from datetime import date

from copilot.agents.run import Run
from copilot.agents.sheets import Reading, column_for, date_column, kind_of
from copilot.evidence.extract import currency_of, described, words_of
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formulas import plain
from copilot.evidence.rows import day_of
from copilot.evidence.sources import Query
from copilot.evidence.sql import run_query
from copilot.plan import Outcome

STATED = 12
WORDS = {"sum": "total", "avg": "average", "median": "median", "": ""}
COMPARED = {">": "above", "<": "below", ">=": "at least", "<=": "at most"}
GRAINS = {"month": "monthname({0}) || ' ' || year({0})", "quarter": "'Q' || quarter({0}) || ' ' || year({0})"}
NOT_ADDITIVE = re.compile(r"(?:^|_)(price|rate|ratio|margin|yield|per|pct|avg|average|score|age|year|id)(?:_|$)")
COUNTED = "row_count"


@dataclass
class Plan:
    values: list[str]  # columns; none for a count of rows
    function: str = ""  # none: rows as they stand
    groups: list[str] = field(default_factory=list)
    order: str = ""  # "highest" or "lowest"


def plan_of(reading: Reading) -> Plan | None:
    """None where the question names nothing to look at."""
    table, phrases = reading.table, reading.phrases
    numbers = [column for column in reading.columns if kind_of(table, column) == "number"]
    others = [column for column in reading.columns if column not in numbers and column not in reading.filters]
    # "In February" says which rows; a date column's name beside it is no request to group by it.
    others = [c for c in others if kind_of(table, c) != "date" or not (reading.when.points or reading.grain)]
    several = [column for column, values in reading.filters.items() if len({v.lower() for v in values}) > 1]
    order = next((name for name in ("highest", "lowest") if name in phrases), "")
    function = next((name for name in ("avg", "median", "sum") if name in phrases), "")
    if "count" in phrases and (reading.limits or not numbers):
        grouped = others[-1:] if re.search(r"(?i)\b(by|each|every)\b", reading.rest) else []
        # "How many regions" counts regions, not rows.
        return Plan([c for c in others if c not in grouped][:1], "count", [*grouped, *several], order)
    if not numbers and others == [column_for(table, "ticker_columns")] and not (order or function or "when" in phrases):
        numbers = list(filter(None, [column_for(table, "share_columns")]))  # holdings are listed with their size
    if not numbers:
        dated = date_column(table) if "when" in phrases else None
        values = list(dict.fromkeys([*others, *filter(None, [dated])]))
        return Plan(values, groups=list(reading.filters)[:1]) if values and not (order or function) else None
    additive = all(described(table, c).unit in ("money", "raw") and not NOT_ADDITIVE.search(c) for c in numbers)
    by_row = not additive or reading.limits or (order and not (others or several or reading.grain))
    if by_row and not function:
        named = column_for(table, "ticker_columns") or next(
            (column for column in table.columns if kind_of(table, column) == "text"), None
        )
        groups = [*(others or filter(None, [named])), *filter(None, [date_column(table)])]
        return Plan(numbers, "", list(dict.fromkeys(groups)), order)
    return Plan(numbers, function or "sum", [*others, *several], order)


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _text(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def conditions(reading: Reading, today: date) -> list[str]:
    found = [f"{_name(column)} IN ({', '.join(map(_text, values))})" for column, values in reading.filters.items()]
    for column, values in reading.excluded.items():
        found.append(f"coalesce({_name(column)}, '') NOT IN ({', '.join(map(_text, values))})")
    found += [f"{_name(column)} {comparison} {number!r}" for column, comparison, number in reading.limits]
    if reading.when.historical and (window := reading.when.window(today)):
        day = f"CAST({_name(date_column(reading.table) or '')} AS DATE)"
        found.append(f"{day} BETWEEN DATE '{window[0]}' AND DATE '{window[1]}'")
    return found


def _currency_column(reading: Reading, plan: Plan) -> str | None:
    """Amounts in different currencies are never added up."""
    table = reading.table
    names = [name for column in plan.values[:1] for name in (f"{column}_currency", "currency")]
    amounts = plan.function != "count" and described(table, plan.values[0]).unit in ("money", "price", "raw")
    counts = plan.values[:1] == [column_for(table, "share_columns")]
    return next((name for name in names if name in table.columns and amounts and not counts), None)


def sql_of(reading: Reading, plan: Plan, today: date) -> str:
    keys = {column: _name(column) for column in [*plan.groups, *filter(None, [_currency_column(reading, plan)])]}
    day = _name(date_column(reading.table) or "")
    if reading.grain and plan.function:
        keys = {f"the_{reading.grain}": GRAINS.get(reading.grain, "CAST(year({0}) AS VARCHAR)").format(day)} | keys
    if plan.function == "count":
        values = {COUNTED: f"count(DISTINCT {_name(plan.values[0])})" if plan.values else "count(*)"}
    else:
        values = {c: f"{plan.function}({_name(c)})" if plan.function else _name(c) for c in plan.values}
    columns = ", ".join(
        f"{how} AS {_name(name)}" if how != _name(name) else how for name, how in (keys | values).items()
    )
    where = conditions(reading, today) + [f"{_name(column)} IS NOT NULL" for column in plan.values[:1]]
    ranked = [f"{next(iter(values.values()))} {'ASC' if plan.order == 'lowest' else 'DESC'}"]
    order = [f"min({day})"] if reading.grain and plan.function and not plan.order else ranked
    clauses = [
        f"SELECT {'DISTINCT ' * (kind_of(reading.table, plan.values[0]) != 'number') if not plan.function else ''}"
        f"{columns} FROM {reading.table.id}",
        f"WHERE {' AND '.join(where)}" * bool(where),
        f"GROUP BY {', '.join(keys.values())}" * bool(keys and plan.function),
        f"ORDER BY {', '.join([*order, *keys.values()])}" * bool(keys or not plan.function),
        f"LIMIT {max(STATED, reading.count) + 1}" * bool(keys or not plan.function),
    ]
    return " ".join(filter(None, clauses))


async def answer(run: Run, reading: Reading, plan: Plan, into: Outcome) -> None:
    """Raises QueryError."""
    table, sql = reading.table, sql_of(reading, plan, run.today)
    rows = (await asyncio.to_thread(run_query, sql, {table.id: table.rows})).rows.to_pylist()
    by_row = [_findings(run, reading, plan, sql, number, row) for number, row in enumerate(rows)]
    by_row = [findings for findings in by_row if findings]
    if not by_row:
        period = f" for {reading.when}" * reading.when.historical
        into.gaps.append(f"No row of {table.info.provider} has such a value{_scope(reading, [])}{period}.")
        return
    stated = reading.count if plan.order else STATED
    if plan.order and len({findings[0].currency for findings in by_row}) > 1:
        into.gaps.append(f"The amounts in {table.info.provider} are in different currencies: not ranked.")
        stated = STATED
    elif plan.order:
        stated += sum(findings[0].value == by_row[:stated][-1][0].value for findings in by_row[stated:])
        names = [findings[0].entity.title for findings in by_row[:stated] if findings[0].entity.title]
        if names and len(by_row) > 1 and len(set(names)) == len(names):
            verb = "has" if len(names) == 1 else "have"
            into.verdicts.append(f"{' and '.join(names)} {verb} the {plan.order} {by_row[0][0].label}.")
    elif len(by_row) > STATED:
        into.notes.append(
            f"Only the first rows of the result are given; ask for a narrower part of {table.info.provider}."
        )
    into.findings += [
        finding.model_copy(update={"key": place < stated})
        for place, findings in enumerate(by_row)
        for finding in findings
    ]


def _scope(reading: Reading, groups: list[str]) -> str:
    named = [" or ".join(dict.fromkeys(values)) for column, values in reading.filters.items() if column not in groups]
    scope = f" for {' and '.join(named)}" * bool(named)
    scope += "".join(f" without {' and '.join(values)}" for values in reading.excluded.values())
    return scope + "".join(f" with {words_of(c)} {COMPARED[how]} {number:,.15g}" for c, how, number in reading.limits)


def _findings(run: Run, reading: Reading, plan: Plan, sql: str, number: int, row: dict[str, object]) -> list[Finding]:
    table, period = reading.table, Period()
    keys = [f"the_{reading.grain}"] * (f"the_{reading.grain}" in row) + plan.groups
    days = [day for key in keys if isinstance(row[key], date) and (day := day_of(row[key]))]
    names = [str(row[key] if row[key] is not None else "(blank)") for key in keys if not isinstance(row[key], date)]
    if days:
        period = Period(label=f"on {days[0]}", end=days[0], years=(days[0].year,))
    elif reading.when.historical and (window := reading.when.window(run.today)):
        years = tuple(dict.fromkeys(day.year for day in window))
        period = Period(label=f"from {window[0]} to {window[1]}", start=window[0], end=window[1], years=years)
    findings = []
    for column in [COUNTED] if plan.function == "count" else plan.values:
        if (value := plain(row[column])) is None:
            continue
        if column == COUNTED:
            unit, label, currency = "count", f"number of {_counted(reading, plan)}", None
        else:
            kind, own_currency = kind_of(table, column), _currency_column(reading, plan)
            unit = described(table, column).unit if kind == "number" else "date" if kind == "date" else "text"
            label = f"{WORDS[plan.function]} {words_of(column)}".strip()
            label += " date" * (kind == "date" and "date" not in label)
            currency = str(row[own_currency] or "") or None if own_currency else currency_of(table, column)
            unit = "money" if own_currency and unit == "raw" and f"{column}_currency" == own_currency else unit
        findings.append(
            Finding(
                entity=Entity(name=", ".join(names)),
                measure=column,
                label=label + (_scope(reading, plan.groups) if plan.function or not names else ""),
                period=period,
                value=value,
                unit=unit,
                currency=currency if unit in ("money", "price") else None,
                source=Query(sql=sql, tables=[table.id], row=number, column=column),
                details={"currency": currency} if currency and unit == "raw" else {},
            )
        )
    return findings


def _counted(reading: Reading, plan: Plan) -> str:
    return f"different values of {words_of(plan.values[0])}" if plan.values else "rows"
