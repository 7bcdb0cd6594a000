"""Indices, coins, commodities, currency pairs and countries, by the names that people call them."""

import re
from functools import cache
from typing import Any, Literal

from copilot.evidence.findings import Entity
from copilot.market.measures import table_of

# A listed security is a company's share or a fund's. Only its data tells which: a fund has no statements.
Kind = Literal["security", "index", "coin", "commodity", "pair", "country"]

WORDS: dict[Kind, str] = {
    "security": "a company or fund",
    "index": "an index",
    "coin": "a coin",
    "commodity": "a commodity",
    "pair": "a currency pair",
    "country": "a country",
}
_FORMS: dict[Kind, str] = {
    "index": r"\^.+",
    "commodity": r".+=F",
    "pair": r".+=X",
    "coin": r"[A-Z0-9]{2,}-(USD|EUR|GBP|JPY|BTC|ETH)",
}
# They say what kind of thing a name is, which the name says already.
_PADDING = {"the", "index", "future", "futures", "front", "month", "price", "exchange", "rate", "to", "vs", "against"}


@cache
def _table() -> dict[str, Any]:
    return table_of("assets")


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"[.'’&]", "", name.casefold()))
    return [word for word in words if word not in _PADDING]


@cache
def _countries() -> dict[str, list[str]]:
    listed = _table()["countries"]
    return {name.strip(): [] for name in listed["plain"].split(",")} | dict(listed["named"])


@cache
def _named() -> dict[str, Entity]:
    table = _table()
    names = {**table["indices"], **table["coins"], **{key: one["names"] for key, one in table["commodities"].items()}}
    names |= {country: [country, *others] for country, others in _countries().items()}
    entities = {symbol: Entity(symbol=symbol, name=called[0]) for symbol, called in names.items()}
    return entities | {"".join(_words(name)): entities[symbol] for symbol, called in names.items() for name in called}


@cache
def _currencies() -> dict[str, str]:
    return {"".join(_words(name)): code for code, names in _table()["currencies"].items() for name in [code, *names]}


def kind_of(symbol: str) -> Kind:
    if symbol in _countries():
        return "country"
    return next((kind for kind, form in _FORMS.items() if re.fullmatch(form, symbol)), "security")


def asset_named(name: str) -> Entity | None:
    """None for anything that may only be a listed security."""
    key = "".join(_words(name)) if kind_of(name) in ("security", "country") else name
    return _named().get(key) or _pair_named(name)


def currency_named(name: str) -> str | None:
    key = "".join(_words(name))
    return _currencies().get(key) or _currencies().get(key.removesuffix("s"))


def pair_of(base: str, quote: str) -> Entity:
    return Entity(symbol=f"{base}{quote}=X", name=f"{base}/{quote}")


def as_quoted(one: str, other: str) -> tuple[str, str]:
    """Two currencies in the order in which the market writes their pair."""
    order = list(_table()["currencies"])
    first, second = sorted((one, other), key=lambda code: order.index(code) if code in order else len(order))
    return first, second


def _pair_named(name: str) -> Entity | None:
    """Two currencies, in the order written. One alone is taken against the dollar."""
    key = "".join(_words(name.removesuffix("=X")))
    if alone := currency_named(key):
        return pair_of(*as_quoted(alone, "USD")) if alone != "USD" else None
    for cut in range(3, min(len(key), 40) - 2):
        base, quote = currency_named(key[:cut]), currency_named(key[cut:])
        if base and quote and base != quote:
            return pair_of(base, quote)
    return None


def how_quoted(entity: Entity) -> list[str]:
    """What a reader must know of its price."""
    if commodity := _table()["commodities"].get(entity.symbol):
        return [f"{entity.name} is priced by its front-month future, in {commodity['quoted']}."]
    if kind_of(entity.symbol) == "pair" and "/" in entity.name:
        return ["{0}/{1} is the price of one {0} in {1}.".format(*entity.name.split("/"))]
    return []
