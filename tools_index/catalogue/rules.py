"""Which of OpenBB's routes are tools, and what we keep of each."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

Record = dict[str, Any]

_INTERFACE_NAMES = re.compile(
    r"(choices|[_/]view|_viewer|_browser|screener_builder|tv_widget|_urls|get_tickers|how_to_use|download"
    r"|publication_series)$"
)
_WRITING_NAMES = re.compile(r"/(delete|remove|save|set|create|update|clear|reset|upload|start|stop)(_[a-z_]+)?$")
_INTERFACE_WIDGETS = {"iframe", "html", "pdf", "multi_file_viewer"}
_FILE_FIELD = "data_format"  # how OpenBB marks a row that carries an encoded file
_NOT_DATA = re.compile(r"HTMLResponse|FileResponse|StreamingResponse|OBBStream|bytes")

# Why a route is left out, and how to tell. The first that applies is the reason given.
_LEFT_OUT: dict[str, Callable[[Record], Any]] = {
    "hidden by OpenBB": lambda route: route["hidden"],
    "no installed provider serves it": lambda route: not route["providers"],
    "it serves a user interface or a download": lambda route: (
        _INTERFACE_NAMES.search(route["path"])
        or route["widget"].get("type") in _INTERFACE_WIDGETS
        or _NOT_DATA.search(route["returns"])
        or "file viewer" in " ".join(route["description"].split())
        or any(output["name"] == _FILE_FIELD for provider in route["providers"] for output in provider["outputs"])
    ),
    "it may write": lambda route: (
        _WRITING_NAMES.search(route["path"])
        or {"PUT", "PATCH", "DELETE"} & set(route["methods"])
        or ("GET" not in route["methods"] and _kind(route) == "function")
    ),
    "it fills a dropdown": lambda route: (
        _kind(route) == "function"
        and route["widget"].get("exclude")
        and route["description"].startswith(("List ", "``", "Return "))
    ),
    "it needs an argument that is neither a value nor a table": lambda route: not _callable_providers(route),
}

# They steer OpenBB's charts and widgets, not the data.
_DISPLAY_PARAMETERS = {"theme", "chart", "chart_params", "raw", "is_workspace"}
# Where several providers serve a tool, the keyless ones with the widest coverage come first.
_PROVIDER_ORDER = ("yfinance", "federal_reserve", "sec", "cboe", "nasdaq", "oecd", "imf")
_EXAMPLE_TABLE = "prices"
_EXAMPLE_VALUES = {"date": "2025-01-02", "integer": 1, "number": 1.0, "boolean": True, "table": _EXAMPLE_TABLE}


def tool_name(route: Record) -> str:
    return route["path"].strip("/").replace("/", ".")


def reason_left_out(route: Record) -> str | None:
    return next((reason for reason, applies in _LEFT_OUT.items() if applies(route)), None)


def tool_records(routes: list[Record]) -> dict[str, Record]:
    """The tools among the scanned routes, by name, as `records.parse_tool` reads them."""
    records = {tool_name(route): _record(route) for route in routes if not reason_left_out(route)}
    return dict(sorted(records.items()))


def _kind(route: Record) -> str:
    if route["model"]:
        return "fetcher"
    tables = any(p["type"] == "table" for provider in route["providers"] for p in provider["parameters"])
    return "analytics" if tables else "function"


def _callable_providers(route: Record) -> list[Record]:
    return [
        provider
        for provider in route["providers"]
        if not any(p["required"] and p["type"] == "object" for p in provider["parameters"])
    ]


def _record(route: Record) -> Record:
    providers = sorted(map(_provider, _callable_providers(route)), key=_preference)
    return {
        "name": tool_name(route),
        "description": _description(route),
        "kind": _kind(route),
        "providers": providers,
        "example": _example(route["examples"], providers[0]),
    }


def _preference(provider: Record) -> tuple[bool, int, str]:
    name = provider["name"]
    return (
        bool(provider["keys"]),
        _PROVIDER_ORDER.index(name) if name in _PROVIDER_ORDER else len(_PROVIDER_ORDER),
        name,
    )


def _provider(provider: Record) -> Record:
    route = provider["route"]
    names = {p["name"] for p in provider["parameters"]}
    if "raw" in names and "function" in route:
        # Such a function draws a chart unless it is asked for the rows.
        route = route | {"fixed": {"raw": True}}
    return {
        "name": provider["name"],
        "keys": [key.upper() for key in provider["keys"]],
        "route": route,
        "parameters": [
            parameter_record(p)
            for p in provider["parameters"]
            if p["type"] != "object" and p["name"] not in _DISPLAY_PARAMETERS
        ],
        "outputs": [output_record(o) for o in provider["outputs"]],
    }


def parameter_record(field: Record) -> Record:
    return {key: value for key, value in field.items() if key not in ("unit", "multiplier")}


def output_record(field: Record) -> Record:
    return field | {"type": "string" if field["type"] in ("object", "table") else field["type"]}


def _description(route: Record) -> str:
    """The docstring up to its first section, or else what the route's widget says."""
    text = re.split(r"\n\s*\w[\w ]*\n\s*-{3,}", route["description"])[0]
    return " ".join((text.strip() or route["widget"].get("description") or "").replace("``", "").split())


def _example(examples: list[Record], provider: Record) -> Record:
    """OpenBB's first example that suits the provider, completed where it lacks a required argument."""
    parameters = {p["name"]: p for p in provider["parameters"]}
    own_first = sorted(examples, key=lambda example: example.get("provider", provider["name"]) != provider["name"])
    given = own_first[0] if own_first else {}
    example = {name: value for name, value in given.items() if name in parameters and _fits(value, parameters[name])}
    for name, parameter in parameters.items():
        if parameter["type"] == "table" and (parameter["required"] or name in example):
            example[name] = _EXAMPLE_TABLE
        elif parameter["required"] and name not in example:
            others = [other[name] for other in own_first if name in other and _fits(other[name], parameter)]
            example[name] = next(iter(others + parameter["choices"]), _placeholder(parameter))
    return example


def _fits(value: Any, parameter: Record) -> bool:
    if parameter["type"] == "table":
        return True
    several = isinstance(value, str) and (parameter["multiple"] or parameter["name"] == "symbol")
    values = value if isinstance(value, list) else value.split(",") if several else [value]
    allowed = all(item in parameter["choices"] for item in values) or not parameter["choices"]
    return value is not None and allowed and (parameter["multiple"] or len(values) == 1)


def _placeholder(parameter: Record) -> Any:
    if parameter.get("minimum") is not None:
        return max(parameter["minimum"], 1)
    return _EXAMPLE_VALUES.get(parameter["type"], parameter["name"].upper())
