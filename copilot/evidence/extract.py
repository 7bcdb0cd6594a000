"""Findings from any table, by column and row, for what the vocabulary does not name."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

from copilot.evidence import operations
from copilot.evidence.findings import Entity, Finding, Period, Unit
from copilot.evidence.formulas import NoValue, evaluate, plain
from copilot.evidence.periods import When
from copilot.evidence.rows import days_of, oldest_first
from copilot.evidence.selection import Selection
from copilot.evidence.sources import Formula, of_all
from copilot.evidence.tables import Table
from copilot.evidence.timeline import from_column
from copilot.evidence.vocabulary import Dataset, Measure, column_unit, datasets, measure_of_column

Pick = Literal["latest", "earliest", "largest", "smallest", "all", "change", "average", "total", "count"]
NAMING = ("symbol", "ticker", "name", "contract_symbol", "country", "title", "maturity", "series")
FUNCTIONS = {"average": "mean", "total": "sum"}
LONGEST_DETAIL = 160
# Every other line of a financial statement is an amount of money.
NO_AMOUNT = re.compile(r"per_share|shares|share_issued|(?:^|_)(?:eps|rate|ratio|margin|year|period|number)(?:_|$)")


def words_of(column: str) -> str:
    return column.replace("_", " ").strip()


def described(table: Table, column: str) -> Measure:
    """The column as a measure. Its unit is the vocabulary's, the provider's or the user's file's, or else raw."""
    if known := measure_of_column(table.info.tool, column):
        return known.model_copy(update={"unit": column_unit(table.info.provider, column, known.unit), "details": {}})
    marked = (table.rows.schema.field(column).metadata or {}).get(b"unit", b"").decode()
    unit: Unit = marked if marked in ("money", "price", "fraction", "percent") else "raw"
    if statement := statement_of(table):
        unit = "raw" if NO_AMOUNT.search(column) else "money"
    at = {statement.name: [column]} if statement else {}
    return Measure(name=column, label=words_of(column), unit=column_unit(table.info.provider, column, unit), at=at)


def statement_of(table: Table) -> Dataset | None:
    return next((d for d in datasets().values() if d.tool == table.info.tool and d.shape == "statement"), None)


def currency_of(table: Table, column: str, row: int = 0) -> str | None:
    if marked := (table.rows.schema.field(column).metadata or {}).get(b"currency"):
        return str(marked.decode())
    stated = next((name for name in ("reported_currency", "currency") if name in table.columns), None)
    return table.value(row, stated) if stated else None


def matching_rows(table: Table, where: Mapping[str, str]) -> list[int]:
    rows = range(table.rows.num_rows)
    for column, wanted in where.items():
        values = [_comparable(plain(value)) for value in table.values(column)]
        rows = [row for row in rows if values[row] == _comparable(wanted)]  # type: ignore[assignment]
    return list(rows)


def _comparable(value: object) -> object:
    try:
        return float(str(value))
    except ValueError:
        return re.sub(r"[\s_]+", " ", str(value).lower())


def extract(
    table: Table,
    columns: Sequence[str],
    pick: Pick,
    *,
    entity: Entity,
    when: When,
    today: date,
    where: Mapping[str, str],
    limit: int,
) -> Selection:
    """The first numeric column is the one that "largest", "change" and the like apply to. Raises NoValue."""
    rows = matching_rows(table, where)
    numeric = [column for column in columns if is_numeric(table, column)]
    lead = table.values((numeric or columns)[0])
    rows = [row for row in rows if plain(lead[row]) is not None]
    if not rows:
        raise NoValue(f"no row of {table.id} has a value there")
    if not numeric and pick in ("largest", "smallest", "change", *FUNCTIONS):
        raise NoValue(f"“{pick}” needs a column of numbers")
    dated, into = table.info.date_column, Selection()
    days = days_of(table.rows, dated) if dated else []
    if pick == "change":
        return _change(table, numeric[0], rows, entity, when, today)
    if dated:
        rows = _in_time(rows, days, when, today)
        if not rows:
            return Selection(missing=[f"{when}; the data runs from {table.info.first_date} to {table.info.last_date}"])
    if pick in FUNCTIONS or pick == "count":
        into.findings.append(_aggregate(table, (numeric or columns)[0], pick, sorted(rows), entity, days))
        return into
    if pick in ("largest", "smallest"):
        rows = sorted(rows, key=lambda row: lead[row], reverse=pick == "largest")[:1]
    elif dated:
        rows = rows if pick == "earliest" else rows[::-1]
        rows = rows if pick == "all" else [row for row in rows if days[row] == days[rows[0]]]
    if len(rows) > limit:
        into.notes.append(f"Only some of the {len(rows):,} matching rows are given; the run's tables hold them all.")
    for row in rows[:limit]:
        into.findings += _row_findings(
            table, row, columns, numeric, entity, days[row] if dated else None, len(rows) > 1
        )
    if pick in ("largest", "smallest"):
        into.findings[0].label = f"{pick} {into.findings[0].label}"
    return into


def is_numeric(table: Table, column: str) -> bool:
    return bool(re.match(r"u?int|float|double|decimal", str(table.rows.schema.field(column).type)))


def _in_time(rows: list[int], days: list[date | None], when: When, today: date) -> list[int]:
    wanted = set(rows)
    order = [row for row in oldest_first(days) if row in wanted]
    window = when.window(today) if when.historical else None
    inside = [row for row in order if window is None or window[0] <= (days[row] or date.min) <= window[1]]
    return inside[-when.count :] if when.count and not when.grain else inside


def _change(table: Table, column: str, rows: list[int], entity: Entity, when: When, today: date) -> Selection:
    if not table.info.date_column:
        raise NoValue(f"{table.id} has no dates to measure a change over")
    days = [day for row, day in enumerate(days_of(table.rows, table.info.date_column)) if row in set(rows)]
    if len(set(days)) < len(days):
        raise NoValue(f"{table.id} has several rows for one date; narrow it with `where`")
    shape: Literal["statement", "events"] = "statement" if table.info.date_column == "period_ending" else "events"
    dataset = Dataset(name=table.id, tool=table.info.tool, shape=shape)
    line = from_column(entity, described(table, column), dataset, table, column, rows)
    line.currency = currency_of(table, column)
    return operations.apply(line, "change", when, today)


def _aggregate(
    table: Table, column: str, pick: str, rows: list[int], entity: Entity, days: list[date | None]
) -> Finding:
    function, measure = FUNCTIONS.get(pick, "len"), described(table, column)
    stretch = table.rows[column].slice(rows[0], rows[-1] - rows[0] + 1)
    if is_numeric(table, column) and len(stretch) - stretch.null_count == len(rows):
        source = Formula(formula=f"{function}(values)", inputs={"values": table.series(column, rows[0], rows[-1])})
    elif len(rows) <= 500:
        source = of_all(function, (table.cell(row, column) for row in rows))
    else:
        raise NoValue("that is too many scattered rows; use SQL")
    covered = [day for row in rows if days and (day := days[row])]
    first, last = min(covered, default=None), max(covered, default=None)
    return Finding(
        entity=entity,
        measure=measure.name,
        label="number of rows" if pick == "count" else f"{pick} {measure.label}",
        period=Period(label=f"from {first} to {last}", start=first, end=last) if covered else Period(),
        value=evaluate(source, {table.id: table}),
        unit="count" if pick == "count" else measure.unit,
        currency=currency_of(table, column),
        source=source,
    )


def _row_findings(
    table: Table, row: int, columns: Sequence[str], numeric: list[str], entity: Entity, day: date | None, many: bool
) -> list[Finding]:
    """Numbers become findings, and the row's words go with them; a row of words alone gives findings of text."""
    naming = [column for column in NAMING if column in table.columns and table.value(row, column)]
    if naming and (many or not entity.title or table.rows.num_rows > 1):
        named = str(table.value(row, naming[0]))
        entity = entity if named == entity.symbol else Entity(name=named)
    words = [c for c in dict.fromkeys(columns) if c not in numeric and c != table.info.date_column]
    details = {words_of(c): str(plain(table.value(row, c)))[:LONGEST_DETAIL] for c in words if table.value(row, c)}
    period = Period(label=f"on {day}", end=day, years=(day.year,)) if day else Period()
    listing = None if statement_of(table) else entity.currency  # a company may report in another currency
    findings: list[Finding] = []
    for column in numeric or words or columns:
        value, measure = plain(table.value(row, column)), described(table, column)
        if value is None:
            continue
        is_day = isinstance(table.value(row, column), date)
        unit: Unit = measure.unit if numeric else "date" if is_day else "text"
        findings.append(
            Finding(
                entity=entity,
                measure=measure.name,
                label=measure.label,
                period=Period() if is_day else period,
                value=value,
                unit=unit,
                currency=currency_of(table, column, row) or listing if unit in ("money", "price") else None,
                source=table.cell(row, column),
                details={k: v for k, v in details.items() if v != entity.name} if numeric and not findings else {},
            )
        )
    return findings
