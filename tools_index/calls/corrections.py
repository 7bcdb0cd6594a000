"""A provider's rows, put right where its quirks say that they do not hold what their columns are named."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tools_index.calls.cache import Reply
from tools_index.calls.quirks import matches
from tools_index.calls.request import Request
from tools_index.calls.rows import take, to_table
from tools_index.calls.units import unit_of


def corrected(request: Request, reply: Reply) -> Reply:
    quirk, rows, symbols = request.quirk, reply.rows, request.arguments.get("symbol")
    if quirk.own_symbol and symbols and "symbol" in rows.column_names:
        wanted = set(map(_bare, symbols.split(",")))
        own = [n for n, symbol in enumerate(rows["symbol"].to_pylist()) if _bare(str(symbol)) in wanted]
        reply = replace(reply, rows=take(rows, own))
    numeric = [part.name for part in rows.schema if str(part.type) in ("int64", "double")]
    if quirk.in_thousands:
        amounts = [name for name in numeric if unit_of(request.tool, quirk.provider, name).kind == "money"]
        reply = _changed(reply, amounts, lambda cell: cell * 1000, f"{quirk.provider}'s thousands were multiplied out.")
    if inverted := [name for name in numeric if matches(name, quirk.inverted)]:
        warning = f"{quirk.provider} gives {', '.join(inverted)} upside down, so they were inverted."
        reply = _changed(reply, inverted, lambda cell: 1 / cell if cell else None, warning)
    return reply


def _changed(reply: Reply, columns: list[str], change: Callable[[float], float | None], warning: str) -> Reply:
    rows = [
        row | {name: change(row[name]) for name in columns if row[name] is not None} for row in reply.rows.to_pylist()
    ]
    return replace(reply, rows=to_table(rows), warnings=(*reply.warnings, warning))


def _bare(symbol: str) -> str:
    return "".join(filter(str.isalnum, symbol.upper()))
