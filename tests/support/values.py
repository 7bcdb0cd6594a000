"""Values made by hand, and formulas over them, with no market behind."""

import asyncio

import numpy as np
import pandas as pd

from copilot.evidence.sources import Given
from copilot.worksheet.evaluate import Scope, Work
from copilot.worksheet.lineage import Stated
from copilot.worksheet.parse import parse
from copilot.worksheet.values import Value, frame

DAYS = pd.bdate_range("2023-01-02", periods=400)


def daily(table, name="x", unit="price", currency="USD"):
    """`table` has a column for each company and a row for each day. An empty cell is no row."""
    cells = table.unstack().dropna()
    entities, days = cells.index.get_level_values(0), cells.index.get_level_values(1)
    rows = frame(
        cells.to_numpy(dtype=float),
        Stated([Given(quote=name, value=cell) for cell in cells]),
        entity=np.asarray(entities),
        name=np.asarray(entities),
        period=[day.toordinal() for day in days],
        date=days,
        currency=currency,
    )
    return Value(rows, name, unit, name, by=("entity", "period"), grain="day")


def evaluate(formula, **names):
    sheet = parse(formula)
    return asyncio.run(Scope(Work(sheet), None, names, sheet.lines[0]).evaluate(sheet.lines[0].formula))


def cells(value):
    """Its numbers by whatever keys it has."""
    keys = [{"period": "date"}.get(key, key) for key in value.by]
    return value.rows.set_index(keys)["value"].to_dict() if keys else value.scalar()
