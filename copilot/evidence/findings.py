"""A finding: one typed fact, with its source. Fields that only older runs have are kept as they were stored."""

from datetime import date
from typing import Literal

from pydantic import BaseModel

from copilot.evidence.sources import Source

Unit = Literal[
    "money",  # a total, written with a scale word: $716.9 billion
    "price",  # per share, written with cents: $48.00
    "fraction",  # 0.124 is written 12.4%
    "percent",  # 12.4 is written 12.4%
    "points",  # a difference of fractions: 0.012 is written 1.2 percentage points
    "ratio",  # 1.05
    "quotient",  # a pure number that may be a share or a multiple, so it is written both ways: 14.1% (0.141)
    "basis_points",  # 25 is written 25 basis points
    "days",  # a length of time
    "truth",  # 1 is written yes, and 0 no
    "count",  # shares, employees, contracts
    "raw",  # a number of unknown unit, written as it is
    "date",  # the value is an ISO date
    "text",  # a name, a rating, or a passage's quote
]


class Entity(BaseModel, frozen=True):
    """What a finding is about: mostly a company."""

    symbol: str = ""
    name: str = ""  # as people say it: without "Inc." or "Common Stock"
    aliases: tuple[str, ...] = ()  # what the user called it
    currency: str | None = None  # of its listing

    @property
    def title(self) -> str:
        if self.name and self.symbol and self.name != self.symbol:
            return f"{self.name} ({self.symbol})"
        return self.name or self.symbol


class Period(BaseModel, frozen=True):
    label: str = ""  # as it follows a value: "in FY2025", "on 2024-08-05", "from FY2020 to FY2025"
    start: date | None = None  # only for a span, such as a price change
    end: date | None = None  # the day of the value, or the last day of its fiscal period
    years: tuple[int, ...] = ()  # the fiscal years that it may be called by; for a change, the latest comes last
    quarter: int | None = None


class Finding(BaseModel, extra="allow"):
    entity: Entity = Entity()
    measure: str  # the name of the measure or function that gave it
    label: str  # the measure in words: "free cash flow", "highest close"
    period: Period = Period()
    value: float | str
    unit: Unit
    currency: str | None = None  # ISO code, or GBp for pence; None where the data doesn't say
    change: bool = False  # the value is the measure's change (growth, CAGR, return), so its sign is a direction
    source: Source
    details: dict[str, str] = {}  # words from the same row: {"firm": "…", "rating": "…"}
    key: bool = True  # the answer must state it; otherwise it is context that the answer may use
    winner: bool = False  # its entity was picked from several, so the label says by what: "highest market cap"
    line: int | None = None  # the subtask, and so the line of the worksheet, that gave it


class Figure(BaseModel, extra="allow"):
    """An amount or a data date, as it stands in an answer."""

    text: str
    traced: bool
    source: Source | None = None
    start: int = 0  # where `text` stands in the answer
    end: int = 0
    finding: Finding | None = None
    cites: bool = False  # it is no amount, but a sentence's citation of a passage, or the mark that it has none
