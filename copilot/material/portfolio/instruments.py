"""What a row holds: a listed security, an option, a money-market fund or cash, and its symbol as vendors write it."""

from __future__ import annotations

import re
import unicodedata
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from copilot.material.layouts import vocabulary
from copilot.material.spellings import CURRENCY_CODES, dates_in

SHARES_PER_CONTRACT = 100.0
TICKER = re.compile(r"[A-Z\d^][A-Z\d.=&:-]{0,14}")
CUSIP = re.compile(r"\d{3}[A-Z\d]{5}\d")
_STRIKE, _RIGHT = r"\$?(?P<strike>\d+(?:\.\d+)?)", r"(?P<right>[CP])(?:ALL|UT)?"
OPTIONS = [
    re.compile(rf"-?(?P<root>[A-Z.]+\d??) *(?P<day>\d{{6}}){_RIGHT}{_STRIKE}"),  # the exchanges', and Fidelity's
    re.compile(rf"(?P<root>[A-Z./]+) (?P<day>\S{{6,10}}) {_STRIKE} {_RIGHT}"),  # Schwab's and Interactive Brokers'
    re.compile(rf"(?P<root>[A-Z./]+) (?P<day>\S{{6,10}}) {_RIGHT} {_STRIKE}"),
]


class Instrument(NamedTuple):
    symbol: str  # for cash, its currency if the row names one
    kind: str  # security, option, money market, cash, or unlisted
    multiplier: float = 1.0


def _says(kind: str, text: str) -> re.Match[str] | None:
    return re.search(vocabulary()["instruments"][kind], text, re.IGNORECASE)


@lru_cache(maxsize=4096)
def identify(symbol: str, name: str, type_: str, at_par: bool | None) -> Instrument | None:
    """`at_par` says whether the row prices a unit at 1, if it gives a price: CASH and USD are also tickers."""
    symbol = " ".join(unicodedata.normalize("NFKC", symbol).upper().split())
    plain = symbol.rstrip("*")
    if option := _option(plain):
        return option
    called_cash = at_par or "cash" in f"{name} {type_}".lower()
    if plain in CURRENCY_CODES:
        doubtful = plain in vocabulary()["instruments"]["tickers_too"] or (plain == "USD" and at_par is False)
        if called_cash or not doubtful:
            return Instrument(plain, "cash")
    if (cash := _says("cash", plain or name)) and (called_cash or at_par is None or plain != "CASH"):
        code = (cash["before"] or cash["after"] or cash["code"] or "").upper()
        return Instrument(code if code in CURRENCY_CODES else "", "cash")
    if at_par is not False and (_says("money_market_symbol", symbol) or _says("money_market", f"{name} {type_}")):
        return Instrument(plain or name, "money market")
    ticker = _ticker(plain)
    if type_.lower().startswith("cash") and (at_par or not TICKER.fullmatch(ticker)):
        return Instrument("", "cash")
    if not plain:
        return Instrument(name, "unlisted") if name else None
    if _says("option", type_) or (_says("option_name", name) and type_.lower() not in ("etf", "fund")):
        return Instrument(f"{ticker} {type_.lower() or 'option'}", "option", SHARES_PER_CONTRACT)
    if CUSIP.fullmatch(plain) or _says("unlisted", type_):
        return Instrument(plain, "unlisted")
    return Instrument(ticker, "security")


def _ticker(symbol: str) -> str:
    classes = {name.replace("-", ""): name for name in vocabulary()["instruments"]["classes"]}
    return classes.get(re.sub(r"[ ./]", "", symbol)) or re.sub(r"^([A-Z]{1,4})[ ./]([A-C])$", r"\1-\2", symbol)


def _option(symbol: str) -> Instrument | None:
    for match in filter(None, (pattern.fullmatch(symbol) for pattern in OPTIONS)):
        day = re.sub(r"^(\d\d)(\d\d)(\d\d)$", r"20\1-\2-\3", match["day"])
        days = dates_in(re.sub(r"^(\d\d?)([A-Z]{3})(\d\d)$", r"\1 \2 20\3", day), "month")
        strike = float(match["strike"]) / (1000 if re.fullmatch(r"\d{8}", match["strike"]) else 1)
        if days:
            return contract(match["root"], days[0], match["right"], strike)
    return None


def contract(root: str, expiry: date, right: str, strike: float) -> Instrument:
    symbol = f"{_ticker(root.upper())}{expiry:%y%m%d}{right[0].upper()}{round(strike * 1000):08}"
    return Instrument(symbol, "option", SHARES_PER_CONTRACT)
