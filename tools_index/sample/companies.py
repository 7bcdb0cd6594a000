"""The sample market's companies. All else about them is generated from these figures and their tickers."""

from __future__ import annotations

import random
from dataclasses import dataclass
from datetime import date

FIRST_DAY = date(2020, 1, 2)
LAST_DAY = date(2026, 2, 27)
PER_DOLLAR = {"USD": 1, "JPY": 150}
BILLION = 1_000_000_000


@dataclass(frozen=True)
class Industry:
    name: str
    sector: str
    product: str
    gross_margin: float
    research: float  # this and the next are shares of revenue
    capex: float
    beta: float


AUTOS = Industry("Auto Manufacturing", "Industrials", "cars and trucks", 0.21, 0.04, 0.06, 1.3)
SOFTWARE = Industry("Software", "Technology", "business software", 0.72, 0.17, 0.07, 1.2)
OIL = Industry("Oil and Gas Production", "Energy", "oil and natural gas", 0.34, 0.0, 0.11, 0.8)
BANKS = Industry("Major Banks", "Finance", "loans and deposit accounts", 1.0, 0.0, 0.02, 1.0)


@dataclass(frozen=True)
class Company:
    symbol: str
    name: str
    industry: Industry
    revenue: float  # in its first year, in billions of its currency
    growth: float  # a year
    margin: float  # operating
    price: float  # at the close of the last day
    market_cap: float  # then, in billions of its currency
    payout: float = 0.0  # the share of net income paid as dividends
    year_ends: int = 12  # the month
    country: str = "United States"
    currency: str = "USD"
    late_capex: float = 1.0  # how many times its usual capital expenditure it spent in the last four quarters

    @property
    def shares(self) -> int:
        """Outstanding on the last day."""
        return round(self.market_cap * BILLION / self.price / 1000) * 1000

    @property
    def short_name(self) -> str:
        return " ".join(self.name.split()[:2])


COMPANIES = {
    company.symbol: company
    for company in (
        Company("ZPHM", "Zephyrine Motors Inc.", AUTOS, 31, 0.19, 0.11, 212.40, 240),
        Company("KSTW", "Kestrelway Automotive Corp.", AUTOS, 96, 0.04, 0.07, 58.15, 61, payout=0.2),
        Company("BRMG", "Bramblegate Trucks Inc.", AUTOS, 2.4, 0.22, -0.06, 13.72, 9),
        Company("HSKZ", "Hoshikaze Motor Co.", AUTOS, 19_000, 0.05, 0.09, 2840, 21_000, 0.3, 3, "Japan", "JPY"),
        Company("QLLS", "Quillstone Software Corp.", SOFTWARE, 48, 0.13, 0.38, 331.08, 820, payout=0.25, year_ends=6),
        Company("NMBW", "Nimbuswick Cloud Inc.", SOFTWARE, 37, 0.18, 0.24, 147.66, 505, late_capex=3.4),
        Company("NRWS", "Norrowind Systems Inc.", SOFTWARE, 3.1, 0.09, 0.16, 74.31, 19),
        Company("NRWE", "Norrowind Energy Corp.", OIL, 22, -0.03, 0.15, 41.87, 27, payout=0.45),
        Company("TRNH", "Tarnhollow Petroleum Corp.", OIL, 142, 0.03, 0.17, 118.93, 265, payout=0.5),
        Company("CNDF", "Cinderfall Oil Co.", OIL, 54, 0.06, 0.19, 86.52, 118, payout=0.35),
        Company("ALDQ", "Aldercrest Bancorp Inc.", BANKS, 58, 0.06, 0.37, 164.25, 290, payout=0.3),
        Company("MSGF", "Mossgate Financial Corp.", BANKS, 11, 0.04, 0.31, 47.09, 36, payout=0.4),
    )
}

FUND_SYMBOL = "MRDX"
FUND_NAME = "Meridale Broad Market Fund"
FUND_PRICE = 412.56


class Dice:
    """Seeded chance from plain arithmetic alone: `random.gauss` and `math.exp` may differ between platforms."""

    def __init__(self, *seed: str) -> None:
        self._next = random.Random("/".join(("sample-1", *seed))).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._next()

    def around(self, middle: float, deviation: float) -> float:
        """Nearly normal."""
        return middle + deviation * 2 * (self._next() + self._next() + self._next() - 1.5)

    def below(self, count: int) -> int:
        return int(self._next() * count)
