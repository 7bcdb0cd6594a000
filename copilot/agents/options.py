"""An option chain: one contract by its side, strike and expiry, the largest of several, or their total."""

import re
from datetime import date

from copilot.agents import wording
from copilot.agents.need import Need
from copilot.evidence.extract import words_of
from copilot.evidence.findings import Entity, Finding, Period, Unit
from copilot.evidence.formatting import format_number
from copilot.evidence.formulas import evaluate, plain
from copilot.evidence.rows import days_of
from copilot.evidence.selection import Selection
from copilot.evidence.sources import Formula, Source, of_all
from copilot.evidence.tables import Table
from copilot.evidence.vocabulary import column_unit

TOOL = "derivatives.options.chains"
SUMMED = ("open_interest", "volume")
LISTED = 6
CHAIN = Period(label="in the latest option chain")
STRIKE = re.compile(
    r"(?i)(?<![\w.,/-])\$?(\d{1,5}(?:\.\d+)?)[ -]?(?=strike|(?:call|put)s?\b)"
    r"|(?:strike (?:price )?(?:of )?|struck at )\$?(\d+(?:\.\d+)?)|\$(\d+(?:\.\d+)?)"
)


def arguments(need: Need, entity: Entity) -> dict[str, str]:
    return {"symbol": entity.symbol}


def read(need: Need, entity: Entity, table: Table, today: date) -> Selection:
    text = need.text
    asked = [column for column, said in wording.table("option_fields").items() if re.search(rf"(?i)\b({said})\b", text)]
    columns = [column for column in asked or ["last_trade_price"] if column in table.columns]
    ratio = bool(re.search(r"(?i)\bput[/ -](to[ -])?call\b", text))
    sides = [side for side in ("call", "put") if re.search(rf"(?i)\b{side}s?\b", text)]
    years = {str(point.year) for point in need.when.points}
    strikes = [float(number) for found in STRIKE.findall(text) if (number := "".join(found)) not in years]
    window = need.when.window(today) if need.when.points else None
    contracts = zip(table.values("option_type"), table.values("strike"), days_of(table.rows, "expiration"), strict=True)
    rows = [
        row
        for row, (side, strike, expiry) in enumerate(contracts)
        if (not sides or side in sides)
        and (not strikes or strike in strikes)
        and (not window or (expiry and window[0] <= expiry <= window[1]))
    ]
    expiring = f" expiring {need.when}" if window else ""
    if not rows or not columns:
        return Selection(missing=[f"such contract{expiring}" if columns else f"{words_of(asked[0])} of options"])
    if ratio:
        return _put_call(entity, table, asked[0] if asked else "volume", rows, expiring)
    if need.extreme:
        values = table.values(columns[0])
        known = [row for row in rows if plain(values[row]) is not None]
        rows = sorted(known, key=lambda row: values[row], reverse=need.extreme == "highest")[:1]
    elif not strikes and set(columns) <= set(SUMMED):
        kinds = f"{' and '.join(f'{side}s' for side in sides) or 'options'}{expiring}"
        totals = [(f"total {words_of(column)} of {kinds}", column, _sum(table, column, rows)) for column in columns]
        return Selection([_finding(entity, table, *total) for total in totals])
    elif len(rows) > LISTED:
        return Selection(missing=[f"single contract: {len(rows):,} match, so give the side, strike and expiry"])
    findings = []
    for row, column in ((row, column) for row in rows for column in columns):
        if plain(table.value(row, column)) is not None:
            label = f"{need.extreme or ''} option {words_of(column)}".strip()
            findings.append(_finding(entity, table, label, column, table.cell(row, column)))
            findings[-1].details = {"contract": _contract(entity, table, row)}
    return Selection(findings, missing=[] if findings else [f"{words_of(columns[0])} of that contract"])


def _contract(entity: Entity, table: Table, row: int) -> str:
    strike = format_number(float(table.value(row, "strike")), "price", entity.currency)
    return f"the {strike} {table.value(row, 'option_type')} expiring {plain(table.value(row, 'expiration'))}"


def _sum(table: Table, column: str, rows: list[int]) -> Formula:
    values = table.values(column)
    if rows[-1] - rows[0] + 1 == len(rows):
        return Formula(formula="sum(contracts)", inputs={"contracts": table.series(column, rows[0], rows[-1])})
    return of_all("sum", (table.cell(row, column) for row in rows if plain(values[row])))


def _put_call(entity: Entity, table: Table, column: str, rows: list[int], expiring: str) -> Selection:
    sides = table.values("option_type")
    puts, calls = ([row for row in rows if sides[row] == side] for side in ("put", "call"))
    if not (puts and calls and evaluate(_sum(table, column, calls), {table.id: table})):
        return Selection(missing=[f"{words_of(column)} in both puts and calls{expiring}"])
    totals: dict[str, Source] = {"puts": _sum(table, column, puts), "calls": _sum(table, column, calls)}
    label = f"put/call ratio by {words_of(column)}{f' of options{expiring}' if expiring else ''}"
    return Selection([_finding(entity, table, label, "put_call", Formula(formula="puts / calls", inputs=totals))])


def _finding(entity: Entity, table: Table, label: str, column: str, source: Source) -> Finding:
    usual: Unit = "count" if column in SUMMED else "ratio" if column == "put_call" else "raw"
    unit = column_unit(table.info.provider, column, usual)
    return Finding(
        entity=entity,
        measure=f"option_{column}",
        label=label,
        period=CHAIN,
        value=evaluate(source, {table.id: table}),
        unit=unit,
        currency=entity.currency if unit == "price" else None,
        source=source,
    )
