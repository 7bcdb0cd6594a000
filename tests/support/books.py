"""The sample market's raw rows, and valuations worked out year by year, to check the library against."""

from itertools import pairwise
from types import SimpleNamespace

from tools_index.sample.companies import COMPANIES
from tools_index.sample.statements import statement

NAMES = {
    "sales": "total_revenue",
    "cost": "cost_of_revenue",
    "gross": "gross_profit",
    "sga": "selling_general_and_admin_expense",
    "operating": "operating_income",
    "ebitda": "ebitda",
    "interest": "interest_expense",
    "net_interest": "net_interest_income",
    "pretax": "total_pre_tax_income",
    "tax": "tax_provision",
    "profit": "net_income",
    "eps": "diluted_earnings_per_share",
    "shares": "weighted_average_diluted_shares_outstanding",
    "ocf": "operating_cash_flow",
    "capex": "capital_expenditure",
    "depreciation": "depreciation_and_amortization",
    "sbc": "stock_based_compensation",
    "dividends": "cash_dividends_paid",
    "buybacks": "repurchase_of_capital_stock",
    "assets": "total_assets",
    "current": "total_current_assets",
    "cash": "cash_and_cash_equivalents",
    "receivables": "accounts_receivable",
    "inventory": "inventories",
    "ppe": "plant_property_equipment_net",
    "goodwill": "goodwill",
    "liabilities": "total_liabilities_net_minority_interest",
    "due": "current_liabilities",
    "payables": "accounts_payable",
    "long_debt": "long_term_debt",
    "debt": "total_debt",
    "equity": "total_common_equity",
    "retained": "retained_earnings",
}
SPENT = ("capex", "dividends", "buybacks")


def books(symbol, back=0, period="annual"):
    """The newest year, quarter or "ttm", or the one that lies `back` before it. Spending is positive."""
    count, grain = (4, "quarter") if period == "ttm" else (1, period)
    cells = {}
    for which in ("cash", "income", "balance"):
        rows = statement(symbol, which, grain)[back : back + (1 if which == "balance" else count)]
        cells |= {name: sum(row[column] for row in rows) for name, column in NAMES.items() if column in rows[0]}
    cells |= {name: -cells[name] for name in SPENT if name in cells}
    company = COMPANIES[symbol]
    cells |= {"shares": cells["shares"] / count, "price": company.price, "cap": company.price * company.shares}
    cells |= {"fcf": cells["ocf"] - cells["capex"], "net_debt": cells["debt"] - cells["cash"]}
    return SimpleNamespace(**cells, ended=rows[0]["period_ending"], filed=rows[0]["filing_date"])


def discounted(flows, terminal_value, discount):
    """The terminal value stands at the end of the last year."""
    value = terminal_value
    for flow in reversed(flows):
        value = (value + flow) / (1 + discount)
    return value


def grown(start, rates):
    flows = []
    for rate in rates:
        start *= 1 + rate
        flows.append(start)
    return flows


def dcf(start, rates, terminal, discount):
    flows = grown(start, rates)
    return discounted(flows, flows[-1] * (1 + terminal) / (discount - terminal), discount)


def dcf_value(b, growth, years, terminal, discount):
    return (dcf(b.fcf, [growth] * years, terminal, discount) - b.net_debt) / b.shares


def driver_flows(sales, rates, margin, tax, reinvestment):
    years = [sales, *grown(sales, rates)]
    return [now * margin * (1 - tax) - (now - last) * reinvestment for last, now in pairwise(years)]


def driver_value(b, growth, margin, tax, reinvestment, years, terminal, discount):
    *flows, after = driver_flows(b.sales, [growth] * int(years) + [terminal], margin, tax, reinvestment)
    return (discounted(flows, after / (discount - terminal), discount) - b.net_debt) / b.shares


def earnings_value(b, growth, roe, years, terminal, discount):
    """By residual income, which must give the same as the discounted payouts."""
    opening = [b.equity, *grown(b.equity, [growth] * int(years))]
    *excess, after = [book * (roe - discount) for book in opening]
    return (b.equity + discounted(excess, after / (discount - terminal), discount)) / b.shares
