"""A run with nothing but a model, for reviewing drafts."""

from datetime import UTC, date, datetime

from copilot import events
from copilot.agents.reviewer import SCORES
from copilot.evidence.findings import Entity, Finding, Period
from copilot.evidence.sources import Cell, Passage
from copilot.models import Budget
from copilot.runtime.run import Run
from copilot.runtime.services import Services
from copilot.settings import Settings

ACME = Entity(symbol="ACME", name="Acme Robotics", currency="USD")
BOLT = Entity(symbol="BLT", name="Bolt Motors", currency="USD")


def finding(entity, measure, value, year):
    period = Period(label=f"in FY{year}", end=date(year, 12, 31), years=(year,))
    source = Cell(table="t1", tool="sample", provider="sample", row=year, column=measure)
    fields = {"value": value, "unit": "money", "currency": "USD", "period": period, "source": source}
    return Finding(entity=entity, measure=measure, label=measure, **fields)


def passage(entity, quote, url):
    cell = {"table": "t2", "tool": "docs", "provider": "user", "row": 0, "column": "text"}
    source = Passage(**cell, quote=quote, title="report.pdf", location="page 3", url=url)
    return Finding(entity=entity, measure="passage", label="passage", value=quote, unit="text", source=source)


def verdict(word="approve", score=5, objections=(), requests=()):
    scores = dict.fromkeys(SCORES, score)
    return {"objections": list(objections), **scores, "verdict": word, "data_requests": list(requests)}


def bare_run(question, model=None, *, budget=None, termination=None, **options):
    """The run, and the list that its events go to."""
    settings, seen = Settings(**{"sample": True} | options), []
    started = events.RunStarted(
        run_id="r1", workflow="ask", question=question, today=date(2026, 3, 20), started_at=datetime.now(UTC)
    )
    services = Services(settings, model=model, termination=termination)
    return Run(started, settings, services, budget or Budget(), seen.append), seen
