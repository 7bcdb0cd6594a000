"""A run made by hand, with a figure of every kind of source and no worksheet."""

import base64
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa

from copilot import events
from copilot.answer import Answer, Citation, Review, SubtaskReport, TreeNode
from copilot.check.draft import check
from copilot.check.shown import Shown
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.formatting import statement
from copilot.evidence.sources import Formula, Given, Passage, Query
from copilot.evidence.tables import Table, TableInfo
from copilot.models import Usage
from copilot.plan import Chart
from copilot.runs.formulas import evaluate
from copilot.runs.store import Store

NOW = datetime(2025, 3, 10, 9, 30, tzinfo=UTC)
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
ACME = Entity(symbol="ACME", name="Acme", currency="USD")
QUOTE = "One supplier makes 62% of our anvils."

INCOME = [
    {"period_ending": date(2024, 12, 31), "revenue": 12.5e9, "net_income": 1.5e9},
    {"period_ending": date(2023, 12, 31), "revenue": 10.0e9, "net_income": 1.4e9},
]
PRICES = [{"date": date(2025, 2, 1) + timedelta(n), "close": 40.0 + n * 7 % 11 + n / 4} for n in range(30)]
QUOTES = [
    {"symbol": "ACME", "last_price": 48.0, "market_cap": 9.1e10},
    {"symbol": "BOLT", "last_price": 7.25, "market_cap": 2.3e10},
]
TARGETS = [
    {"published_date": date(2025, 3, 3), "analyst_firm": "Northgate", "price_target": 51.0},
    {"published_date": date(2025, 3, 3), "analyst_firm": "Southbank", "price_target": 55.0},
]


def started(run_id="20250310-093000-aaaaaaaa", question="How is Acme doing, and what are my 100 shares worth?", at=NOW):
    return events.RunStarted(run_id=run_id, workflow="ask", question=question, today=at.date(), started_at=at)


def table(name, rows, tool="equity.price.quote", provider="yfinance", date_column=None, **details):
    days = [row[date_column] for row in rows] if date_column else []
    span = {"date_column": date_column, "first_date": min(days, default=None), "last_date": max(days, default=None)}
    info = TableInfo(id=name, tool=tool, provider=provider, fetched_at=NOW, row_count=len(rows), **span, **details)
    return Table(info, pa.Table.from_pylist(rows))


def finding(tables, source, measure, unit, label=None, entity=ACME, **more):
    currency = "USD" if unit in ("money", "price") else None
    said = {"label": label or measure.replace("_", " "), "currency": currency}
    if "value" not in more:
        said["value"] = evaluate(source, tables)
    return Finding(entity=entity, measure=measure, unit=unit, source=source, **said | more)


def answer_of(text, findings, start=None, **more):
    start = start or started()
    checked = check(text, Shown(findings, start.question)).prose
    fields = {"status": "answered", "usage": Usage(), "answer": checked.text, "figures": checked.figures} | more
    return Answer(run_id=start.run_id, question=start.question, findings=findings, **fields)


def save(home, answer, tables, start=None):
    store, start = Store(home), start or started(answer.run_id, answer.question)
    with store.recording(start) as recorder:
        for event in [*(events.TableKept(table=t.info) for t in tables.values()), events.RunFinished(answer=answer)]:
            assert recorder.record(event, tables) == []
    return store.load(start.run_id)


def whole_run(home, extra=""):
    acme = {"arguments": {"symbol": "ACME"}}
    made = [
        table("t1", INCOME, "equity.fundamental.income", date_column="period_ending", **acme),
        table("t2", PRICES, "equity.price.historical", date_column="date", **acme),
        table("t3", QUOTES, arguments={"symbol": "ACME,BOLT"}, snapshot=True),
        table("t4", [{"text": f"We depend on few firms. {QUOTE} That may change."}], "docs", "risks.pdf"),
        table("t5", TARGETS, "equity.estimates.price_target", date_column="published_date", **acme),
    ]
    income, prices, quotes, _, targets = made
    tables = {one.id: one for one in made}
    year = Period(label="in FY2024", end=date(2024, 12, 31), years=(2024,))
    revenue, closes = income.cell(0, "revenue"), {"close": prices.series("close", 2, 29)}
    growth = Formula(formula="after / before - 1", inputs={"after": revenue, "before": income.cell(1, "revenue")})
    shares = Given(quote="100 shares", value=100)
    worth = Formula(formula="sum([cell * max])", inputs={"cell": quotes.cell(0, "last_price"), "max": shares})
    total = Query(sql="SELECT sum(market_cap) AS total FROM t3", tables=["t3"], row=0, column="total")
    passage = Passage(
        table="t4", tool="docs", provider="risks.pdf", row=0, column="text", quote=QUOTE, title="risks.pdf"
    )
    dated = {"period": Period(label="on 2025-03-03", end=date(2025, 3, 3)), "details": {"analyst firm": "Southbank"}}
    findings = [
        finding(tables, revenue, "revenue", "money", period=year),
        finding(tables, growth, "revenue", "fraction", period=year, change=True),
        finding(tables, Formula(formula="volatility(close)", inputs=closes), "volatility", "fraction"),
        finding(tables, Formula(formula="max_drawdown(close)", inputs=closes), "drawdown", "fraction"),
        finding(tables, Formula(formula="mean(close)", inputs=closes), "close", "price", "average close"),
        finding(tables, quotes.cell(1, "last_price"), "price", "price", entity=Entity(symbol="BOLT", name="Bolt")),
        finding(tables, worth, "holding", "money"),
        finding(tables, total, "total", "money", "combined value", entity=Entity(), value=1.14e11),
        finding(tables, targets.cell(1, "price_target"), "price_target", "price", **dated),
        finding(tables, passage, "risk", "text"),
    ]
    text = "\n".join(f"- {statement(one)}" for one in findings) + "\n\n![Acme's price](charts/price.png)" + extra
    answer = answer_of(
        text,
        findings,
        status="partial",
        gaps=["No news was found for Acme."],
        subtasks=[SubtaskReport(id=1, question="What were Acme's results?", tools=[], status="done")],
        sources=[Citation(table=t.id, tool=t.info.tool, provider=t.info.provider, fetched_at=NOW) for t in made],
        charts=[Chart(title="Acme's price", caption="", source="yfinance", path="charts/price.png")],
        review=Review(rounds=3, approved=False, objections=["The outlook is not discussed."]),
        tree=[
            TreeNode(id=1, parent=None, question="How is Acme doing?", context=findings[:2], answer="It grows."),
            TreeNode(id=2, parent=1, question="What could stop it?", context=findings[:1], answer="Its supplier."),
            TreeNode(id=3, parent=2, question="Who supplies it?", context=findings[-1:], answer="Mostly one firm."),
        ],
    )
    saved = save(home, answer, tables)
    (saved.folder / "charts").mkdir()
    (saved.folder / "charts/price.png").write_bytes(PNG)
    return saved
