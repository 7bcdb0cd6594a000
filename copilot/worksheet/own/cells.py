"""Columns of a portfolio's figures: frames of `value`, `origin` and `at`, whose rows line up by position."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from copilot.evidence.sources import Given
from copilot.evidence.tables import Table
from copilot.worksheet.lineage import Cells, Input, Origin, Stated, Step

POINTER = ["value", "origin", "at"]
Place = tuple[str, int]  # a table's name and a row of it; no name for a trade that is only supposed


def column(values: Sequence[float] | np.ndarray, origin: Origin, at: np.ndarray | None = None) -> pd.DataFrame:
    count = len(values)
    places = np.arange(count) if at is None else at
    return pd.DataFrame({"value": np.asarray(values, float), "origin": np.full(count, origin, object), "at": places})


def given(number: float, words: str, count: int = 1) -> pd.DataFrame:
    return column([number] * count, Stated([Given(quote=words, value=number)]), np.zeros(count, int))


def worked(values: np.ndarray | pd.Series, formula: str, label: str, **parts: pd.DataFrame) -> pd.DataFrame:
    """Row by row."""
    numbers = np.asarray(values, float)
    inputs = {name: Input(part, lambda places: places, name.replace("_", " ")) for name, part in parts.items()}
    return column(numbers, Step(formula, inputs, numbers, label))


def either(mask: np.ndarray | pd.Series, one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: np.where(mask, one[name], other[name]) for name in POINTER})


def totalled(part: pd.DataFrame, codes: np.ndarray, label: str) -> pd.DataFrame:
    """A row for each code, from 0 on. One that has a single row is that row."""
    sums, firsts = np.bincount(codes, part["value"]), np.unique(codes, return_index=True)[1]
    members = Input(part, lambda places: np.flatnonzero(np.isin(codes, places)), label)
    added = column(sums, Step("sum(parts)", {"parts": members}, sums, label))
    return either(np.bincount(codes) == 1, part.iloc[firsts], added)


class Rows:
    """The cells of the files, by the role of their column."""

    def __init__(self, tables: Mapping[str, tuple[Table, Mapping[str, str]]]) -> None:
        self._roles: dict[tuple[str, str], tuple[Cells, np.ndarray]] = {}
        for name, (table, columns) in tables.items():
            for role, own in columns.items():
                numbers = pd.to_numeric(table.rows[own].to_pandas(), errors="coerce") if role in ROLES else None
                if numbers is not None:
                    self._roles[name, role] = Cells(table, own), numbers.to_numpy(float)

    def cells(self, places: Sequence[Sequence[Place]], roles: Sequence[str]) -> pd.DataFrame:
        """Those that are not empty, each with the number of its `owner` in `places`."""
        flat = pd.DataFrame(
            [(owner, *place) for owner, own in enumerate(places) for place in own], columns=["owner", "table", "row"]
        )
        parts = [given(0, "", 0).assign(owner=0)]
        for name, own in flat.groupby("table"):
            rows, owners = own["row"].to_numpy(int), own["owner"].to_numpy()
            if not name:
                parts.append(given(0, "a supposed trade", len(own)).assign(owner=owners))
            for origin, numbers in (self._roles[name, role] for role in roles if (name, role) in self._roles):
                parts.append(column(numbers[rows], origin, rows).assign(owner=owners).dropna())
        return pd.concat(parts, ignore_index=True)

    def read(
        self, values: pd.Series, places: Sequence[Sequence[Place]], roles: Sequence[str], label: str
    ) -> pd.DataFrame:
        """What the ledger made of these rows. A figure that stands in one of the cells of its only row is that cell."""
        numbers, cells = np.asarray(values, float), self.cells(places, roles)
        owners = cells["owner"].to_numpy()
        used = Input(cells, lambda at: np.flatnonzero(np.isin(owners, at)), "the rows of your files")
        found = column(numbers, Step("ledger(rows)", {"rows": used}, numbers, label))
        alone = np.array([len(own) == 1 for own in places], bool)
        same = cells[alone[owners] & (cells["value"].to_numpy() == numbers[owners])].drop_duplicates("owner")
        for name in ("origin", "at"):
            found.loc[same["owner"].to_numpy(), name] = same[name].to_numpy()
        return found


QUANTITY = ("quantity",)
MONEY = ("amount", "gross", "value", "quantity", "price", "fees", "commission")
COST = ("cost", "unit_cost", "amount", "gross", "quantity", "price", "fees", "commission")
SALE = (*MONEY, "sale_price", "unit_cost")
ROLES = tuple(dict.fromkeys([*SALE, *COST]))
