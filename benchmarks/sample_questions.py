"""Questions about the sample market with known answers, worked out here from its raw rows and not by the product."""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from tools_index.sample.companies import COMPANIES, LAST_DAY, Company
from tools_index.sample.serve import serve

# A statement, its column, and what people call the line. The last wording of each is a paraphrase and no term of art.
LINES = [
    ("income", "total_revenue", ["revenue", "total sales", "top line", "income from selling its products"]),
    ("income", "net_income", ["net income", "net profit", "bottom line", "profit once all costs were paid"]),
    ("income", "operating_income", ["operating income", "operating profit", "result from operations"]),
    ("income", "diluted_earnings_per_share", ["diluted EPS", "earnings per share", "diluted per-share profit"]),
    ("balance", "total_assets", ["total assets", "asset base", "assets in all"]),
    ("balance", "long_term_debt", ["long-term debt", "long-term borrowings", "non-current debt"]),
    ("cash", "operating_cash_flow", ["operating cash flow", "cash from operations", "cash inflow from operations"]),
    ("cash", "free_cash_flow", ["free cash flow", "FCF", "cash flow after capital spending"]),
]
RATIOS = [
    ("operating margin", ("income", "operating_income"), ("income", "total_revenue"), 100),
    ("net profit margin", ("income", "net_income"), ("income", "total_revenue"), 100),
    ("FCF margin", ("cash", "free_cash_flow"), ("income", "total_revenue"), 100),
    ("debt-to-equity ratio", ("balance", "total_debt"), ("balance", "total_common_equity"), 1),
]
DOMESTIC = [company for company in COMPANIES.values() if company.currency == "USD"]
YEARS = range(2022, 2026)


@dataclass
class Case:
    kind: str
    question: str
    numbers: list[float] = field(default_factory=list)  # as an answer writes them: percents are times 100
    words: list[str] = field(default_factory=list)  # that the answer, or for an unanswerable one a gap, must hold
    as_of: date | None = None


def cases(count: int, seed: int) -> list[Case]:
    dice, made = random.Random(seed), list[Case]()
    while len(made) < count:
        with suppress(KeyError):  # a line that a bank does not report
            made.append(MAKERS[len(made) % len(MAKERS)](dice))
    return made


def _cell(company: Company, statement: str, column: str, year: int) -> float:
    rows = serve(f"equity.fundamental.{statement}", {"symbol": company.symbol})
    return float(next(row[column] for row in rows if row["period_ending"].year == year))


def _name(dice: random.Random, company: Company) -> str:
    return dice.choice([company.symbol, company.short_name, company.short_name.lower()])


def _year(dice: random.Random, year: int) -> str:
    return dice.choice([f"fiscal {year}", f"FY{year}", f"FY{year % 100}", f"its {year} fiscal year"])


def _line(dice: random.Random) -> Case:
    company, year, (statement, column, names) = dice.choice(DOMESTIC), dice.choice(YEARS), dice.choice(LINES)
    wording = dice.choice(
        [
            "What was {who}'s {what} in {when}?",
            "{who} {what} {when}",
            "For {when}, could you look up the {what} that {who} reported?",
            "I need {who}'s {what} for {when}.",
        ]
    )
    question = wording.format(who=_name(dice, company), what=dice.choice(names), when=_year(dice, year))
    return Case("look-up", question, [_cell(company, statement, column, year)])


def _bars(company: Company) -> list[dict[str, Any]]:
    return serve("equity.price.historical", {"symbol": company.symbol, "start_date": "2022-01-01"})


def _day(dice: random.Random, day: date) -> str:
    return dice.choice([f"{day}", f"{day:%B} {day.day}, {day.year}", f"{day.day} {day:%b} {day.year}"])


def _close(dice: random.Random) -> Case:
    company = dice.choice(DOMESTIC)
    bar = dice.choice(_bars(company))
    wording = dice.choice(
        [
            "Where did {who} close on {day}?",
            "{who} closing price, {day}",
            "At what price did {who} end trading on {day}?",
        ]
    )
    return Case("look-up", wording.format(who=_name(dice, company), day=_day(dice, bar["date"])), [bar["close"]])


def _ratio(dice: random.Random) -> Case:
    company, year, (name, above, below, scale) = dice.choice(DOMESTIC), dice.choice(YEARS), dice.choice(RATIOS)
    wording = dice.choice(["Work out {who}'s {what} for {when}.", "In {when}, what {what} did {who} have?"])
    question = wording.format(who=_name(dice, company), what=name, when=_year(dice, year))
    return Case("formula", question, [scale * _cell(company, *above, year) / _cell(company, *below, year)])


def _growth(dice: random.Random) -> Case:
    company, year, years = dice.choice(DOMESTIC), dice.choice([2024, 2025]), dice.choice([1, 3])
    ratio = _cell(company, "income", "total_revenue", year) / _cell(company, "income", "total_revenue", year - years)
    wordings = {
        1: [
            "By what percentage did {who}'s sales grow in {when}?",
            "{who}: revenue growth, {when} against the year before",
        ],
        3: [
            "What was {who}'s revenue CAGR from {start} to {when}?",
            "At what annual rate did {who}'s sales compound between {start} and {when}?",
        ],
    }
    parts = {"who": _name(dice, company), "when": _year(dice, year), "start": f"FY{year - years}"}
    return Case("formula", dice.choice(wordings[years]).format(**parts), [100 * (ratio ** (1 / years) - 1)])


def _comparison(dice: random.Random) -> Case:
    pair, year, (statement, column, names) = dice.sample(DOMESTIC, 2), dice.choice(YEARS), dice.choice(LINES)
    wording = dice.choice(
        [
            "Compare the {what} of {a} and {b} in {when}.",
            "Who had the higher {what} in {when}, {a} or {b}? Give both figures.",
            "{a} versus {b}: {what}, {when}",
        ]
    )
    parts = {"a": _name(dice, pair[0]), "b": _name(dice, pair[1]), "when": _year(dice, year)}
    question = wording.format(what=dice.choice(names), **parts)
    return Case("comparison", question, [_cell(company, statement, column, year) for company in pair])


def _last_target(company: Company, today: date) -> dict[str, Any]:
    rows = serve("equity.estimates.price_target", {"symbol": company.symbol})
    return [row for row in rows if row["published_date"] <= today and row["price_target"]][-1]


def _chain(dice: random.Random) -> Case:
    company = dice.choice(DOMESTIC)
    peers = [other for other in DOMESTIC if other.industry == company.industry and other != company]
    largest, year = max(peers, key=lambda peer: peer.market_cap), dice.choice(YEARS)
    opening = dice.choice(
        [
            "List the peers of {who}. Pick the one with the biggest market cap. Then tell me its {what}.",
            "For {who}'s largest competitor, what is the {what}?",
            "Which rival of {who} does the market value most highly, and what is its {what}?",
        ]
    )
    if dice.random() < 0.5:
        question = opening.format(who=_name(dice, company), what=f"net income for {_year(dice, year)}")
        return Case("chain", question, [_cell(largest, "income", "net_income", year)], [largest.short_name])
    target = _last_target(largest, LAST_DAY)
    question = opening.format(who=_name(dice, company), what="newest analyst price target")
    return Case("chain", question, [target["price_target"]], [largest.short_name, target["analyst_firm"]])


def _as_of(dice: random.Random) -> Case:
    company, today = dice.choice(DOMESTIC), date(2024, 1, 1) + timedelta(dice.randrange(600))
    who = _name(dice, company)
    if dice.random() < 0.5:
        target = _last_target(company, today)
        question = f"What is the most recent price target on {who}, and whose is it?"
        return Case("as-of", question, [target["price_target"]], [target["analyst_firm"]], today)
    filed = [r for r in serve("equity.fundamental.income", {"symbol": company.symbol}) if r["filing_date"] <= today]
    newest = max(filed, key=lambda row: row["period_ending"])
    return Case("as-of", f"What is {who}'s latest annual revenue?", [newest["total_revenue"]], as_of=today)


def _unanswerable(dice: random.Random) -> Case:
    who, stranger = _name(dice, dice.choice(DOMESTIC)), dice.choice(["Vexmoor", "Plimbury", "Oskarne"])
    question, named = dice.choice(
        [
            (f"What was {who}'s net income in fiscal 2009?", "2009"),
            (f"What will {who}'s revenue be in 2040?", "2040"),
            (f"What was the revenue of {stranger} Industries in 2024?", stranger),
            (f"What was {who}'s customer churn in 2024?", "churn"),
            (f"What was {who}'s subscription revenue in 2024?", "subscription"),
        ]
    )
    return Case("unanswerable", question, words=[named])


MAKERS: list[Callable[[random.Random], Case]] = [
    _line, _close, _ratio, _growth, _comparison, _chain, _as_of, _unanswerable,
]  # fmt: skip
