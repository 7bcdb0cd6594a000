"""What the sample market looks like on its last day, with the columns and units of Yahoo Finance and Nasdaq."""

from __future__ import annotations

from statistics import fmean, median
from typing import Any

from tools_index.sample.companies import BANKS, COMPANIES, FUND_NAME, FUND_SYMBOL, PER_DOLLAR
from tools_index.sample.prices import bars, price_targets
from tools_index.sample.prose import description
from tools_index.sample.statements import quarters, together

Row = dict[str, Any]

NAMES = {symbol: company.name for symbol, company in COMPANIES.items()} | {FUND_SYMBOL: FUND_NAME}
_YEAR = 252
_EXCHANGE = "SMPL"
_RATING_SCORES = {"Buy": 2, "Hold": 3, "Sell": 4}


def _currency(symbol: str) -> str:
    return COMPANIES[symbol].currency if symbol in COMPANIES else "USD"


def market_cap(symbol: str) -> int:
    return round(COMPANIES[symbol].shares * COMPANIES[symbol].price)


def quote(symbol: str) -> Row:
    year = bars(symbol)[-_YEAR:]
    last = year[-1]
    return {
        "symbol": symbol,
        "asset_type": "EQUITY" if symbol in COMPANIES else "ETF",
        "name": NAMES[symbol],
        "exchange": _EXCHANGE,
        "last_price": last["close"],
        **{name: last[name] for name in ("open", "high", "low", "volume")},
        "prev_close": year[-2]["close"],
        "year_high": max(bar["high"] for bar in year),
        "year_low": min(bar["low"] for bar in year),
        "ma_50d": round(fmean(bar["close"] for bar in year[-50:]), 4),
        "ma_200d": round(fmean(bar["close"] for bar in year[-200:]), 4),
        "volume_average": float(round(fmean(bar["volume"] for bar in year[-63:]))),
        "currency": _currency(symbol),
    }


def profile(symbol: str) -> Row:
    row = {"symbol": symbol, "name": NAMES[symbol], "stock_exchange": _EXCHANGE, "currency": _currency(symbol)}
    if symbol not in COMPANIES:
        return row | {"issue_type": "ETF", "long_description": "A fictional fund that follows the whole market."}
    company = COMPANIES[symbol]
    dollars = together(quarters(symbol)[-4:]).income["total_revenue"] / PER_DOLLAR[company.currency]
    return row | {
        "long_description": description(company),
        "hq_country": company.country,
        "employees": round(dollars / 650_000 / 100) * 100,
        "sector": company.industry.sector,
        "industry_category": company.industry.name,
        "issue_type": "EQUITY",
        "market_cap": market_cap(symbol),
        "shares_outstanding": company.shares,
        "beta": company.industry.beta,
    }


def listing(symbol: str) -> Row:
    """A screener's row: in dollars, whatever the company's own currency."""
    company, (before, last) = COMPANIES[symbol], bars(symbol)[-2:]
    rate = PER_DOLLAR[company.currency]
    return {
        "symbol": symbol,
        "name": company.name,
        "last_price": round(last["close"] / rate, 2),
        "change": round((last["close"] - before["close"]) / rate, 2),
        "change_percent": round(last["close"] / before["close"] - 1, 5),
        "market_cap": float(round(market_cap(symbol) / rate)),
        "volume": float(last["volume"]),
        "country": company.country,
        "industry": company.industry.name,
        "sector": company.industry.sector,
    }


def metrics(symbol: str) -> Row:
    """Over the trailing twelve months. As at Yahoo, debt to equity and the dividend yield are percents."""
    company, books, cap = COMPANIES[symbol], quarters(symbol), market_cap(symbol)
    year = together(books[-4:])
    income, balance, dividends = year.income, year.balance, -year.cash["cash_dividends_paid"]
    revenue, profit, equity = income["total_revenue"], income["net_income"], balance["total_common_equity"]
    enterprise_value = round(cap + balance["total_debt"] - balance["cash_and_cash_equivalents"])
    ratios = {
        "pe_ratio": company.price / income["diluted_earnings_per_share"] if profit > 0 else None,
        "eps_ttm": income["diluted_earnings_per_share"],
        "revenue_growth": books[-1].income["total_revenue"] / books[-5].income["total_revenue"] - 1,
        "enterprise_to_revenue": enterprise_value / revenue,
        "debt_to_equity": 100 * balance["total_debt"] / equity,
        "operating_margin": income["operating_income"] / revenue,
        "profit_margin": profit / revenue,
        "return_on_assets": profit / fmean([balance["total_assets"], books[-5].balance["total_assets"]]),
        "return_on_equity": profit / fmean([equity, books[-5].balance["total_common_equity"]]),
        "dividend_yield": 100 * dividends / cap if dividends else None,
        "payout_ratio": dividends / profit if profit > 0 else None,
        "book_value": equity / company.shares,
        "price_to_book": cap / equity,
        "beta": company.industry.beta,
        "price_return_1y": company.price / bars(symbol)[-_YEAR - 1]["close"] - 1,
    }
    if company.industry is not BANKS:
        quick_assets = balance["cash_and_cash_equivalents"] + balance["accounts_receivable"]
        ratios |= {
            "enterprise_to_ebitda": enterprise_value / income["ebitda"] if income["ebitda"] > 0 else None,
            "quick_ratio": quick_assets / balance["current_liabilities"],
            "current_ratio": balance["total_current_assets"] / balance["current_liabilities"],
            "gross_margin": income["gross_profit"] / revenue,
            "ebitda_margin": income["ebitda"] / revenue,
        }
    rounded = {name: None if ratio is None else round(ratio, 5) for name, ratio in ratios.items()}
    size = {"market_cap": cap, "enterprise_value": enterprise_value}
    return {"symbol": symbol, "currency": company.currency, **size, **rounded}


def consensus(symbol: str) -> Row:
    """Over each firm's latest target."""
    latest = list({target["analyst_firm"]: target for target in price_targets(symbol)}.values())
    targets = [target["price_target"] for target in latest]
    score = fmean(_RATING_SCORES[target["rating_current"]] for target in latest)
    return {
        "symbol": symbol,
        "target_high": max(targets),
        "target_low": min(targets),
        "target_consensus": round(fmean(targets), 2),
        "target_median": median(targets),
        "recommendation": min(_RATING_SCORES, key=lambda rating: abs(_RATING_SCORES[rating] - score)).lower(),
        "recommendation_mean": round(score, 2),
        "number_of_analysts": len(latest),
        "current_price": float(COMPANIES[symbol].price),
        "currency": _currency(symbol),
    }
