"""The day on which a quarter's results came out, and what analysts had expected of them."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from copilot.market.measures import Measure
from copilot.worksheet.columns import read_column
from copilot.worksheet.evaluate import Scope, attempt
from copilot.worksheet.faults import Fault, Missing
from copilot.worksheet.functions.data import measure_function
from copilot.worksheet.registry import function
from copilot.worksheet.values import Display, Value
from tools_index.spec import ToolError

GROUP = "Earnings"
CALENDAR = "equity.calendar.earnings"
LATEST = timedelta(days=85)  # from the end of a quarter to its results, and short of the end of the next
# Item 2.02 of a form 8-K announces results. Some companies also use it earlier, for deliveries or a warning.
ANNOUNCED = Measure(
    name="results_date",
    label="results announcement",
    unit="date",
    at={"filings": ["filing_date"]},
    only={"items": r".*2\.02.*"},
)
EXPECTED = {"eps_consensus": "consensus EPS", "eps_actual": "EPS on the basis of the consensus"}


@function(GROUP, core=False)
async def results_date(scope: Scope, who: Any, quarter: Value) -> Value:
    """The day on which a US company announced the results of the quarter of a value's row, from its 8-K."""
    if len(quarter.rows) != 1 or not quarter.fiscal:
        raise Fault("results_date takes one company, and one figure of its statements")
    ended = quarter.rows["date"].iloc[0].date()
    found = await attempt(scope.call(measure_function(ANNOUNCED), [who, "all"], {}))
    if isinstance(found, Value):
        within = np.flatnonzero(found.rows["date"].between(pd.Timestamp(ended), pd.Timestamp(ended + LATEST)))
        if len(within):
            return found.taking(within[-1:], by=(), during="", remarks=type(found.remarks)())
    raise Missing(f"No announcement of the results to {ended} was found among the company's filings.")


@function(GROUP, core=False)
async def expected_eps(scope: Scope, who: Any, day: Any) -> Display:
    """The consensus EPS for results that came out on a day, and the EPS that is compared with it: a beat or a miss."""
    [entity, *others] = await scope.entities(who)
    if others:
        raise Fault("expected_eps takes one company")
    when = str(day.scalar() if isinstance(day, Value) else day)
    try:
        table = await scope.feed.fetch(CALENDAR, {"start_date": when, "end_date": when})
    except ToolError as error:
        raise Missing(f"There is no consensus for the results of {entity.title}: {error}") from None
    own = np.array([symbol == entity.symbol for symbol in table.values("symbol")])
    fields = {"unit": "price", "entity": entity, "dated": "report_date", "mask": own, "currency": entity.currency or ""}
    found = [
        read_column(table, column, label=label, **fields).but(by=())  # type: ignore[arg-type]
        for column, label in EXPECTED.items()
        if column in table.columns
    ]
    if not (parts := tuple(value for value in found if len(value.rows))):
        raise Missing(f"The earnings calendar has no consensus for {entity.title} on {when}.")
    return Display("table", parts)
