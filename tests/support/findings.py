"""Findings about fictional companies, for tests of the figure check and the reviewer."""

from datetime import date
from itertools import count

from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.sources import Cell, Passage
from copilot.evidence.vocabulary import measures

ACME = Entity(symbol="ACME", name="Acme Robotics", currency="USD")
BOLT = Entity(symbol="BLT", name="Bolt Motors", aliases=("the carmaker",), currency="USD")
CRUX = Entity(symbol="7203.T", name="Crux Heavy", currency="JPY")
_rows = count()


def fiscal(year, quarter=None):
    label = f"in Q{quarter} FY{year}" if quarter else f"in FY{year}"
    return Period(label=label, end=date(year, 3 * (quarter or 4), 30), years=(year,), quarter=quarter)


def on(day):
    return Period(label=f"on {day}", end=date.fromisoformat(day), years=(int(day[:4]),))


def finding(entity, measure, value, period=None, **fields):
    """`period` may be a fiscal year. Unit and label are the vocabulary's unless given."""
    known = measures().get(measure)
    unit = fields.pop("unit", known.unit if known else "raw")
    defaults = {
        "label": known.label if known else measure,
        "currency": entity.currency if unit in ("money", "price") else None,
        "source": Cell(table="t1", tool="sample", provider="sample", row=next(_rows), column=measure),
    }
    period = fiscal(period) if isinstance(period, int) else period or Period()
    return Finding(entity=entity, measure=measure, value=value, unit=unit, period=period, **defaults | fields)


def growth(entity, measure, value, first, last, **fields):
    period = Period(label=f"from FY{first} to FY{last}", end=date(last, 12, 30), years=(first, last))
    return finding(entity, measure, value, period, **{"unit": "fraction", "change": True} | fields)


def passage(entity, quote, url=None):
    source = Passage(
        table="t2", tool="documents", provider="user", row=0, column="text", quote=quote, title="report.pdf",
        location="page 3", url=url,
    )  # fmt: skip
    return finding(entity, "discussion", quote, source=source)
