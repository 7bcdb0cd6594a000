"""Arguments as a model or a command line gives them, made into what a provider takes.

Every refusal says what would have been accepted, so that a model can correct itself.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from difflib import get_close_matches
from typing import Any

from tools_index.calls.dates import DATING, period_named
from tools_index.calls.quirks import SYNONYMS, Quirk, quirk_of
from tools_index.spec import Parameter, Provider, Tool, ToolError

MOST_SYMBOLS = 500
DATES = ("start_date", "end_date", "date")
_CHOICES_SHOWN = 25
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Providers put symbols into addresses and file names as they come.
_UNFIT_IN_SYMBOL = re.compile(r"[\x00-\x1f?#\\<>\"]|\.\.|//")


def validate(tool: Tool, provider: Provider | str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments in JSON types (tables apart), or a `ToolError` of kind "invalid".

    Where the provider takes one symbol and several were given, `symbol` is a list: one call for each. Dates are kept
    even where the provider takes none, since its rows can be cut to them.
    """
    provider = provider if isinstance(provider, Provider) else provider_named(tool, provider)
    parameters = {parameter.name: parameter for parameter in provider.parameters}
    quirk = quirk_of(tool.name, provider)
    checked, problems = {}, []
    given = {name: value for name, value in arguments.items() if not _is_blank(value)}
    for name, value in given.items():
        try:
            if name in parameters:
                checked[name] = _argument(parameters[name], value, quirk)
            elif name in DATES and tool.kind in ("fetcher", "function") and _has_dates(provider):
                checked[name] = _argument(Parameter(name, "date"), value, quirk)
            else:
                _check_harmless(tool, provider, name, value)
        except ValueError as problem:
            problems.append(f"{name[:40]}: {problem}")
    problems += [f"{p.name} is required" for p in provider.parameters if p.required and p.name not in given]
    start, end = checked.get("start_date"), checked.get("end_date")
    if isinstance(start, str) and isinstance(end, str) and start[:10] > end[:10]:
        problems.append(f"start_date {start} is after end_date {end}")
    if problems:
        raise ToolError(f"Wrong arguments for {tool.name}. {'; '.join(problems)}.")
    return checked


def provider_named(tool: Tool, name: str) -> Provider:
    for provider in tool.providers:
        if provider.name == name.lower():
            return provider
    raise ToolError(f"{tool.name} has no provider {name!r}. Use one of: {', '.join(p.name for p in tool.providers)}.")


def _has_dates(provider: Provider) -> bool:
    return any(output.name in DATING for output in provider.outputs)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip()) or (isinstance(value, list) and not value)


def _check_harmless(tool: Tool, provider: Provider, name: str, value: Any) -> None:
    """Another provider's parameter may be left out only if it asks for nothing but its default."""
    known = [parameter.name for parameter in provider.parameters]
    if name not in tool.parameters:
        close = get_close_matches(name, known, n=1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise ValueError(f"no such parameter{hint}. The parameters are: {', '.join(known) or 'none'}")
    if _argument(tool.parameters[name], value, quirk_of(tool.name, provider)) != tool.parameters[name].default:
        raise ValueError(f"the provider {provider.name} does not take it. It takes: {', '.join(known) or 'nothing'}")


def _argument(parameter: Parameter, value: Any, quirk: Quirk) -> Any:
    if parameter.type == "table":
        return _table(value)
    if isinstance(value, list | tuple):
        items = list(value)
    elif isinstance(value, str) and (parameter.multiple or parameter.name == "symbol"):
        items = [value] if value in parameter.choices else [item for item in value.split(",") if item.strip()]
    else:
        items = [value]
    if parameter.name == "symbol":
        items = [_spelled(item, quirk) for item in items]
        parameter = replace(parameter, choices=()) if quirk.any_symbol else parameter
    items = [_item(parameter, item, not (parameter.name == "limit" and quirk.own_limit)) for item in items]
    if not items:
        raise ValueError("give a value")
    if parameter.name == "symbol":
        items = _symbols(items)
    if parameter.multiple:
        return ",".join(map(str, items)) if parameter.joined else items
    if len(items) == 1:
        return items[0]
    if parameter.name == "symbol":
        return items
    raise ValueError("takes one value, not a list; make one call for each")


def _spelled(symbol: Any, quirk: Quirk) -> Any:
    for pattern, spelling in quirk.spell.items() if isinstance(symbol, str) else ():
        symbol = re.sub(pattern, spelling, symbol.strip().upper())
    return symbol


def _symbols(items: list[Any]) -> list[Any]:
    symbols = list(dict.fromkeys(items))
    if len(symbols) > MOST_SYMBOLS:
        raise ValueError(f"at most {MOST_SYMBOLS} symbols in one call, not {len(symbols)}")
    for symbol in map(str, symbols):
        if _UNFIT_IN_SYMBOL.search(symbol) or len(symbol) > 200:
            raise ValueError(f"{symbol[:40]!r} is not a ticker symbol")
    return symbols


def _table(value: Any) -> Any:
    if isinstance(value, str):  # a few rows of settings, such as a list of indicators, may be written out
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if hasattr(value, "column_names") or (isinstance(value, list) and all(isinstance(row, dict) for row in value)):
        return value
    raise ValueError("must be a table of rows, such as an earlier call's result, or a JSON list of objects")


def _item(parameter: Parameter, value: Any, bounded: bool) -> Any:
    read, wanted = _READERS[parameter.type]
    if parameter.choices:
        return choice_for(parameter.choices, value)
    if parameter.type == "date" and (days := period_named(value)):
        value = days[0] if parameter.name == "start_date" else days[1]
    try:
        item = read(value)
    except (ValueError, TypeError, KeyError, OverflowError):
        raise ValueError(f"must be {wanted}, not {repr(value)[:60]}") from None
    if parameter.type in ("integer", "number"):
        minimum = 0 if parameter.name == "limit" and parameter.minimum is None else parameter.minimum
        if minimum is not None and item < minimum:
            raise ValueError(f"must be at least {minimum:g}")
        if bounded and parameter.maximum is not None and item > parameter.maximum:
            raise ValueError(f"must be at most {parameter.maximum:g}")
    return item


def choice_for(choices: tuple[Any, ...], value: Any) -> Any:
    """The choice that the value spells. Raises ValueError, which names the choices."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    # Exact first: the intervals 1m and 1M are a minute and a month.
    spellings = [
        text,
        *(other for group in SYNONYMS if {text.lower(), _loosely(text)} & group for other in sorted(group)),
    ]
    for alike in (str, _loosely):
        for spelling in spellings:
            for choice in choices:
                if alike(choice) == alike(spelling):
                    return choice
    names = [str(choice) for choice in choices]
    if len(names) > _CHOICES_SHOWN:
        closest = get_close_matches(_loosely(text[:100]), names, n=8, cutoff=0.3) or names[:8]
        raise ValueError(f"{text[:60]!r} is not among the {len(names)} choices. The closest: {', '.join(closest)}")
    raise ValueError(f"{text[:60]!r} is not a choice. Use one of: {', '.join(names)}")


def _loosely(value: Any) -> str:
    return re.sub(r"[\s_-]+", "_", str(value).lower())


def _text(value: Any) -> str:
    if not isinstance(value, str | int | float | date):
        raise TypeError
    return str(value).strip()


def _number(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _integer(value: Any) -> int:
    if not (number := _number(value)).is_integer():
        raise ValueError
    return int(number)


def _date(value: Any) -> str:
    moment = datetime.fromisoformat(str(value).strip())
    return moment.isoformat() if moment.time() != datetime.min.time() else moment.date().isoformat()


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "string": (_text, "text"),
    "integer": (_integer, "a whole number"),
    "number": (_number, "a number"),
    "boolean": (lambda value: _TRUTHS[str(value).strip().lower()], "true or false"),
    "date": (_date, "a date written YYYY-MM-DD"),
}
