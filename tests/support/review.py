"""A run with nothing but a model, for reviewing drafts."""

from datetime import UTC, date, datetime

from copilot import events
from copilot.runtime.run import Run
from copilot.runtime.services import Services
from copilot.models import Budget
from copilot.settings import Settings


def bare_run(question, model=None, *, budget=None, termination=None, **options):
    """The run, and the list that its events go to."""
    settings, seen = Settings(**{"sample": True} | options), []
    started = events.RunStarted(
        run_id="r1", workflow="ask", question=question, today=date(2026, 3, 20), started_at=datetime.now(UTC)
    )
    services = Services(settings, model=model, termination=termination)
    return Run(started, settings, services, budget or Budget(), seen.append), seen
