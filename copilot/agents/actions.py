"""What a subtask agent can do, as schemas that allow only what exists and as types that check a reply."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field

from copilot.evidence.extract import Pick
from copilot.evidence.operations import Operation


class Call(BaseModel):
    action: Literal["call"]
    tool: str
    arguments: dict[str, Any] = {}


class MeasureOf(BaseModel):
    action: Literal["measure"]
    measures: list[str] = Field(min_length=1)
    symbols: list[str] = []
    operation: Operation = "value"
    period: str = ""


class Filter(BaseModel):
    column: str
    equals: str | float


class Read(BaseModel):
    action: Literal["read"]
    table: str
    columns: list[str] = Field(min_length=1)
    rows: Pick = "latest"
    where: list[Filter] = []
    period: str = ""


class Sql(BaseModel):
    action: Literal["sql"]
    query: str


class Search(BaseModel):
    action: Literal["search"]
    keywords: list[str] = Field(min_length=1)


class Decline(BaseModel):
    action: Literal["decline"]
    missing: str = ""


Action = Annotated[Call | MeasureOf | Read | Sql | Search | Decline, Field(discriminator="action")]


class Turn(BaseModel):
    actions: list[Action] = []
    done: bool = True


GUIDES = {
    "call": "call: run a tool. Its result becomes a table.",
    "measure": "measure: code fetches and calculates named measures of companies, such as growth or a margin, "
    'for a period such as "FY2021", "Q2 2021", "2021-03-01" or "from 2019 to 2021". Prefer it.',
    "read": "read: take columns of a table as findings. rows says which; the first number column is the one compared.",
    "sql": "sql: one DuckDB SELECT over the tables, by their ids. Name each result column.",
    "search": "search: look for other tools, where these do not fit.",
    "decline": "decline: say which data is missing, where nothing serves.",
    "done": "Set done once these actions will answer the subtask. Only measure, read and sql give findings.",
}
TEXT = {"type": "string"}


def _object(properties: Mapping[str, Any], optional: Sequence[str] = ()) -> dict[str, Any]:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": dict(properties), "required": required, "additionalProperties": False}


def one_of(choices: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


def _list(items: Mapping[str, Any], most: int, fewest: int = 1) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": fewest, "maxItems": most}


def _action(name: str, optional: Sequence[str] = (), **properties: Any) -> dict[str, Any]:
    return _object({"action": one_of([name]), **properties}, optional)


def call_schema(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments that may be null may also be left out, which saves a small model many tokens."""
    properties = arguments["properties"]
    optional = [name for name, schema in properties.items() if {"type": "null"} in schema.get("anyOf", [])]
    return _action("call", tool=one_of([tool]), arguments=_object(properties, optional))


def measure_schema(names: Sequence[str]) -> dict[str, Any]:
    return _action(
        "measure",
        measures=_list(one_of(names), 8),
        symbols=_list(TEXT, 30, 0),
        operation=one_of(get_args(Operation)),
        period=TEXT,
    )


def read_schema(table: str, columns: Sequence[str], picks: Sequence[str], *, narrowing: bool) -> dict[str, Any]:
    fields = {"table": one_of([table]), "columns": _list(one_of(columns), 6 if narrowing else 3), "rows": one_of(picks)}
    if narrowing:
        fields |= {"where": _list(_object({"column": TEXT, "equals": TEXT}), 4, 0), "period": TEXT}
    return _action("read", ["where", "period"], **fields)


def plain_schema(name: Literal["sql", "search", "decline"]) -> dict[str, Any]:
    fields = {
        "sql": {"query": TEXT},
        "search": {"keywords": _list(TEXT, 3)},
        "decline": {"missing": TEXT | {"maxLength": 160}},
    }
    return _action(name, (), **fields[name])


def turn_schema(actions: Sequence[dict[str, Any]], *, several: bool) -> dict[str, Any]:
    items = {"anyOf": list(actions)} if len(actions) > 1 else actions[0]
    if several:
        return _object({"actions": _list(items, 12, 0), "done": {"type": "boolean"}})
    return _object({"actions": _list(items, 1)})


def guides(actions: Sequence[dict[str, Any]], *, several: bool) -> list[str]:
    offered = {action["properties"]["action"]["enum"][0] for action in actions} | ({"done"} if several else set())
    return [guide for name, guide in GUIDES.items() if name in offered]
