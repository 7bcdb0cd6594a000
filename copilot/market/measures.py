"""The measures that code can read without a model, and the tables that hold them."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from pydantic import BaseModel

from copilot.evidence.findings import Unit


class Dataset(BaseModel, frozen=True, extra="forbid"):
    """The fields are explained in datasets.toml."""

    name: str
    tool: str
    keywords: str
    shape: Literal["statement", "series", "events", "snapshot"]
    company: bool = True
    currency: str | None = None
    balance: bool = False
    quoted: bool = False
    stale: int = 480
    dated: str | None = None
    details: dict[str, str] = {}
    zero_is_blank: bool = False
    as_declared: list[str] = []
    kinds: dict[str, dict[str, Any]] = {}

    def of(self, kind: str) -> "Dataset | None":
        """As it is for this kind of entity; None where such a one has no such data."""
        if kind == "security" or not self.company:
            return self
        return self.model_copy(update=self.kinds[kind]) if kind in self.kinds else None


class Measure(BaseModel, frozen=True, extra="forbid"):
    """The fields are explained in measures.toml."""

    name: str
    label: str
    unit: Unit
    terms: list[str] = []
    at: dict[str, list[str]] = {}
    formulas: list[str] = []
    less: dict[str, str] = {}
    only: dict[str, str] = {}
    outflow: bool = False
    averaged: bool = False
    choices: dict[str, str] = {}
    note: str = ""
    ways: dict[str, str] = {}
    own: bool = False  # it is by the user's definitions already

    @property
    def places(self) -> list[tuple[Dataset, list[str]]]:
        return [(datasets()[name], columns) for name, columns in self.at.items()]


def table_of(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def datasets() -> dict[str, Dataset]:
    return {name: Dataset(name=name, **entry) for name, entry in table_of("datasets").items()}


@cache
def measures() -> dict[str, Measure]:
    return {name: Measure(name=name, **entry) for name, entry in table_of("measures").items()}


def parts_of(formula: str) -> list[Measure]:
    return [
        measures()[name] for name in dict.fromkeys(re.findall(r"\b[a-z_]\w*\b(?!\()", formula)) if name in measures()
    ]


def histories_of(measure: Measure) -> list[Dataset]:
    """The dated tables that the measure's preferred definition rests on."""
    own = [dataset for dataset, _ in measure.places if dataset.shape != "snapshot"]
    if own or not measure.formulas:
        return own[:1]
    return list({d.name: d for part in parts_of(measure.formulas[0]) for d in histories_of(part)}.values())


def first_dataset(measure: Measure) -> Dataset:
    """The table that is read first for it."""
    return measure.places[0][0] if measure.at else first_dataset(parts_of(measure.formulas[0])[0])
