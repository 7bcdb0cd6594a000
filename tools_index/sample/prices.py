"""Daily bars, and what analysts made of them."""

from __future__ import annotations

from datetime import date, timedelta
from functools import cache
from typing import Any

from tools_index.sample.companies import COMPANIES, FIRST_DAY, FUND_PRICE, FUND_SYMBOL, LAST_DAY, Dice

_HOLIDAYS = {(1, 1), (7, 4), (12, 25)}
_FIRMS = (
    *("Harrowgate Securities", "Pellinore Capital", "Oxbarrow Research"),
    *("Thistledown Partners", "Wrenfield Markets", "Larkhaven Equity"),
)
# The least rise that a firm must expect, for each rating.
_RATINGS = ((0.12, "Buy"), (-0.04, "Hold"), (-1.0, "Sell"))


@cache
def trading_days() -> list[date]:
    days = (FIRST_DAY + timedelta(days=n) for n in range((LAST_DAY - FIRST_DAY).days + 1))
    return [day for day in days if day.weekday() < 5 and (day.month, day.day) not in _HOLIDAYS]


@cache
def _market_returns() -> list[float]:
    dice = Dice("board")
    return [dice.around(0.0004, 0.009) for _ in trading_days()]


@cache
def bars(symbol: str) -> list[dict[str, Any]]:
    """Oldest first. They are walked back from the last close, which is the company's stated price."""
    company, dice = COMPANIES.get(symbol), Dice(symbol, "prices")
    if company:
        close, beta, drift, noise = company.price, company.industry.beta, (company.growth - 0.06) / 252, 0.012
    else:
        close, beta, drift, noise = {FUND_SYMBOL: FUND_PRICE}[symbol], 1.0, 0.0, 0.0
    usual_volume = company.shares * 0.006 if company else 40_000_000
    rows = []
    for day, market in zip(reversed(trading_days()), reversed(_market_returns()), strict=True):
        before = close / (1 + beta * market + dice.around(drift, noise))
        opening = before * dice.around(1, 0.003)
        rows.append(
            {
                "date": day,
                "open": round(opening, 2),
                "high": round(max(opening, close) * dice.between(1, 1.009), 2),
                "low": round(min(opening, close) * dice.between(0.991, 1), 2),
                "close": round(float(close), 2),
                "volume": round(usual_volume * dice.between(0.6, 1.5)),
            }
        )
        close = before
    return rows[::-1]


@cache
def price_targets(symbol: str) -> list[dict[str, Any]]:
    """Oldest first, one every few weeks over the last three years."""
    dice, history = Dice(symbol, "targets"), bars(symbol)
    rows: list[dict[str, Any]] = []
    latest: dict[str, dict[str, Any]] = {}
    position = len(history) - 3 * 252
    while (position := position + 8 + dice.below(20)) < len(history):
        firm, bar = _FIRMS[dice.below(len(_FIRMS))], history[position]
        target = float(round(bar["close"] * dice.around(1.1, 0.11)))
        rating = next(name for least, name in _RATINGS if target / bar["close"] - 1 >= least)
        before = latest.get(firm, {})
        order = [name for _, name in _RATINGS]
        moved = order.index(before["rating_current"]) - order.index(rating) if before else 0
        change = target - before.get("price_target", target)
        latest[firm] = {
            "published_date": bar["date"],
            "symbol": symbol,
            "analyst_firm": firm,
            "price_target": target,
            "price_target_previous": before.get("price_target"),
            "rating_current": rating,
            "rating_previous": before.get("rating_current"),
            "action": _by_sign(moved, "up", "main", "down") if before else "init",
            "price_target_action": _by_sign(change, "Raises", "Maintains", "Lowers") if before else "Announces",
        }
        rows.append(latest[firm])
    return rows


def _by_sign(number: float, positive: str, zero: str, negative: str) -> str:
    return positive if number > 0 else negative if number < 0 else zero
