"""Books kept quarter by quarter, so that the three statements agree with each other and the years with the quarters."""

from __future__ import annotations

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Any

from tools_index.sample.companies import BANKS, BILLION, COMPANIES, FIRST_DAY, LAST_DAY, Company, Dice

Lines = dict[str, float]

_TAX_RATE = 0.21
_INTEREST_A_QUARTER = 0.011
_SHARES_BOUGHT_A_QUARTER = 0.002
_SHARES = ("weighted_average_basic_shares_outstanding", "weighted_average_diluted_shares_outstanding")
# A bank reports none of these.
_NOT_FOR_BANKS = {
    *("cost_of_revenue", "gross_profit", "operating_income", "ebit", "ebitda"),
    *("total_current_assets", "current_liabilities", "working_capital"),
}


@dataclass(frozen=True)
class Period:
    ending: date
    filed: date
    income: Lines
    balance: Lines
    cash: Lines


def statement(symbol: str, which: str, period: str = "annual") -> list[dict[str, Any]]:
    """The rows of "income", "balance" or "cash", newest first."""
    company = COMPANIES[symbol]
    hidden = _NOT_FOR_BANKS if company.industry is BANKS else set()
    return [
        {"period_ending": books.ending, "filing_date": books.filed, "reported_currency": company.currency}
        | {name: float(value) for name, value in getattr(books, which).items() if name not in hidden}
        for books in reversed(years(symbol) if period == "annual" else quarters(symbol))
    ]


@cache
def years(symbol: str) -> list[Period]:
    periods = quarters(symbol)
    return [together(periods[first : first + 4]) for first in range(0, len(periods) - 3, 4)]


def together(periods: list[Period]) -> Period:
    """Consecutive quarters as one period."""
    first, last = periods[0], periods[-1]
    income = {name: sum(period.income[name] for period in periods) for name in first.income}
    income |= {name: income[name] // len(periods) for name in _SHARES}
    cash = {name: sum(period.cash[name] for period in periods) for name in first.cash}
    cash["beginning_cash_position"] = first.cash["beginning_cash_position"]
    cash["end_cash_position"] = last.cash["end_cash_position"]
    return Period(last.ending, last.filed, income | _per_share(income), last.balance, cash)


@cache
def quarters(symbol: str) -> list[Period]:
    """Every quarter filed by the market's last day, oldest first, from the start of a fiscal year."""
    company, dice = COMPANIES[symbol], Dice(symbol, "books")
    dates = _quarter_dates(company, dice)
    trend = company.revenue * BILLION / 4
    balance = _opening(company, trend * 4)
    periods = []
    for number, (ending, filed) in enumerate(dates):
        left = len(dates) - 1 - number
        trend *= 1 + dice.around(company.growth / 4, 0.015)
        shares = round(company.shares * (1 + _SHARES_BOUGHT_A_QUARTER * left * (company.margin > 0)))
        income = _income(company, dice, _whole(trend * (0.96, 0.99, 1.0, 1.05)[number % 4]), balance, shares)
        cash, balance = _flows(company, dice, income, balance, company.late_capex if left < 4 else 1.0)
        balance |= _totals(balance) | {"ordinary_shares_number": shares}
        periods.append(Period(ending, filed, income, balance, cash))
    return periods


def _quarter_dates(company: Company, dice: Dice) -> list[tuple[date, date]]:
    dates = []
    for months in range(company.year_ends % 12 + 2, 1200, 3):
        year, month = FIRST_DAY.year + months // 12, months % 12 + 1
        ending = date(year, month, calendar.monthrange(year, month)[1])
        filed = ending + timedelta(days=(38 if month == company.year_ends else 27) + dice.below(10))
        filed += timedelta(days=7 - filed.weekday() if filed.weekday() > 4 else 0)
        if filed > LAST_DAY:
            break
        dates.append((ending, filed))
    return dates


def _whole(amount: float) -> int:
    """Companies report in thousands; whole numbers also add up exactly."""
    return round(amount / 1000) * 1000


def _opening(company: Company, revenue: float) -> Lines:
    bank = company.industry is BANKS
    shares_of_revenue = {
        "cash_and_cash_equivalents": 3.0 if bank else 0.2 if company.margin > 0 else 1.6,
        "accounts_receivable": 0.11,
        "inventories": 0.08 if company.industry.gross_margin < 0.5 else 0,
        "plant_property_equipment_net": company.industry.capex * 7,
        "goodwill": 0.09,
        "net_loan": 19 if bank else 0,
        "accounts_payable": 0.13,
        "current_debt": 0.04,
        "long_term_debt": 2.2 if bank else 0.21,
        "total_deposits": 17.5 if bank else 0,
    }
    balance: Lines = {name: _whole(revenue * share) for name, share in shares_of_revenue.items() if share}
    totals = _totals(balance | {"retained_earnings": 0, "common_stock": 0})
    equity = totals["total_assets"] - totals["total_liabilities_net_minority_interest"]
    balance["common_stock"] = _whole(equity * 0.6)
    balance["retained_earnings"] = equity - balance["common_stock"]
    return balance


def _income(company: Company, dice: Dice, revenue: int, balance: Lines, shares: int) -> Lines:
    industry = company.industry
    operating = _whole(revenue * dice.around(company.margin, 0.012))
    depreciation = _whole(balance["plant_property_equipment_net"] * 0.028)
    lines: Lines = {"total_revenue": revenue}
    if industry is BANKS:
        interest = _whole(balance["total_deposits"] * dice.around(0.005, 0.0002))
        net_interest = _whole(revenue * dice.around(0.58, 0.01))
        lines |= {"interest_income": net_interest + interest, "net_interest_income": net_interest}
        gross, pretax = revenue, operating
    else:
        interest = _whole((balance["long_term_debt"] + balance["current_debt"]) * _INTEREST_A_QUARTER)
        gross, pretax = _whole(revenue * dice.around(industry.gross_margin, 0.006)), operating - interest
    research = _whole(revenue * industry.research * dice.around(1, 0.03))
    tax = _whole(max(pretax, 0) * dice.around(_TAX_RATE, 0.01))
    lines |= {"cost_of_revenue": revenue - gross, "gross_profit": gross}
    lines |= {"research_and_development_expense": research} if industry.research else {}
    lines |= {
        "selling_general_and_admin_expense": gross - operating - research,
        "operating_expense": gross - operating,
        "operating_income": operating,
        "interest_expense": interest,
        "total_pre_tax_income": pretax,
        "tax_provision": tax,
        "net_income": pretax - tax,
        "ebit": operating,
        "ebitda": operating + depreciation,
        "reconciled_depreciation": depreciation,
        _SHARES[0]: shares,
        _SHARES[1]: round(shares * 1.012),
    }
    return lines | _per_share(lines)


def _per_share(income: Lines) -> Lines:
    return {
        "basic_earnings_per_share": round(income["net_income"] / income[_SHARES[0]], 2),
        "diluted_earnings_per_share": round(income["net_income"] / income[_SHARES[1]], 2),
    }


def _flows(company: Company, dice: Dice, income: Lines, before: Lines, capex_factor: float) -> tuple[Lines, Lines]:
    """The quarter's cash flows, and the balances that they lead to."""
    revenue, profit, depreciation = income["total_revenue"], income["net_income"], income["reconciled_depreciation"]
    after = dict(before)
    for name in ("accounts_receivable", "inventories", "accounts_payable", "net_loan", "total_deposits"):
        if name in before:
            deviation = 0.002 if name in ("net_loan", "total_deposits") else 0.012
            after[name] = _whole(before[name] * (1 + dice.around(company.growth / 4, deviation)))
    rise = {name: after[name] - before[name] for name in before}
    working_capital = rise["accounts_payable"] - rise["accounts_receivable"] - rise.get("inventories", 0)
    stock_pay = _whole(revenue * (0.004 + company.industry.research / 5))
    operating = profit + depreciation + stock_pay + working_capital
    capex = _whole(revenue * company.industry.capex * capex_factor * dice.around(1, 0.06))
    dividends = _whole(max(profit, 0) * company.payout)
    buybacks = _whole(max(profit, 0) * dice.between(0.2, 0.35))
    borrowed = _whole(before["long_term_debt"] * dice.between(0.01, 0.04) + max(capex - operating, 0) * 0.5)
    repaid = _whole(before["long_term_debt"] * dice.between(0.01, 0.03))
    investing = -capex - rise.get("net_loan", 0)
    financing = borrowed - repaid - dividends - buybacks + rise.get("total_deposits", 0)

    after["cash_and_cash_equivalents"] += operating + investing + financing
    after["plant_property_equipment_net"] += capex - depreciation
    after["long_term_debt"] += borrowed - repaid
    after["retained_earnings"] += profit - dividends - buybacks
    after["common_stock"] += stock_pay
    cash = {
        "net_income_from_continuing_operations": profit,
        "depreciation_and_amortization": depreciation,
        "stock_based_compensation": stock_pay,
        "change_in_working_capital": working_capital,
        "operating_cash_flow": operating,
        "capital_expenditure": -capex,
        "investing_cash_flow": investing,
        "issuance_of_debt": borrowed,
        "repayment_of_debt": -repaid,
        "repurchase_of_capital_stock": -buybacks,
        "cash_dividends_paid": -dividends,
        "financing_cash_flow": financing,
        "net_change_in_cash_and_equivalents": operating + investing + financing,
        "beginning_cash_position": before["cash_and_cash_equivalents"],
        "end_cash_position": after["cash_and_cash_equivalents"],
        "free_cash_flow": operating - capex,
    }
    return cash, after


def _totals(balance: Lines) -> Lines:
    def total(*names: str) -> float:
        return sum(balance.get(name, 0) for name in names)

    current_assets = total("cash_and_cash_equivalents", "accounts_receivable", "inventories")
    current_liabilities = total("accounts_payable", "current_debt")
    equity = total("common_stock", "retained_earnings")
    return {
        "cash_cash_equivalents_and_short_term_investments": total("cash_and_cash_equivalents"),
        "total_current_assets": current_assets,
        "total_assets": current_assets + total("plant_property_equipment_net", "goodwill", "net_loan"),
        "current_liabilities": current_liabilities,
        "total_liabilities_net_minority_interest": current_liabilities + total("long_term_debt", "total_deposits"),
        "total_common_equity": equity,
        "common_stock_equity": equity,
        "total_debt": total("current_debt", "long_term_debt"),
        "working_capital": current_assets - current_liabilities,
    }
