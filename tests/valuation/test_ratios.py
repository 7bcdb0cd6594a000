from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from copilot.worksheet.parse import definitions
from tests.support.books import books
from tools_index.sample.prices import bars

B, A, EARLIER = (books("KSTW", back) for back in range(3))
KEPT = 1 - B.tax / B.pretax


def mean(name):
    return (getattr(A, name) + getattr(B, name)) / 2


def f_score(b, a, before):
    signs = [b.profit > 0, b.ocf > 0, b.profit / a.assets > a.profit / before.assets, b.ocf > b.profit]
    signs += [b.long_debt / (a.assets + b.assets) < a.long_debt / (a.assets + before.assets)]
    signs += [b.current / b.due > a.current / a.due, b.shares <= a.shares, b.gross / b.sales > a.gross / a.sales]
    return sum([*signs, b.sales / a.assets > a.sales / before.assets])


OF_A_YEAR = {
    "cash_flow_ratio": B.ocf / B.due,
    "defensive_interval": (B.cash + B.receivables) / ((B.sales - B.ebitda) / 365),
    "working_capital_to_sales": (B.current - B.due) / B.sales,
    "net_debt_to_ebitda": B.net_debt / B.ebitda,
    "debt_to_capital": B.debt / (B.debt + B.equity),
    "liabilities_to_assets": 1 - B.equity / B.assets,
    "cash_flow_to_debt": B.ocf / B.debt,
    "ebitda_coverage": B.ebitda / B.interest,
    "capex_coverage": B.ocf / B.capex,
    "dividend_cover": B.fcf / B.dividends,
    "receivables_turnover": B.sales / mean("receivables"),
    "payables_turnover": B.cost / mean("payables"),
    "fixed_asset_turnover": B.sales / mean("ppe"),
    "operating_cycle": 365 * (B.inventory / B.cost + B.receivables / B.sales),
    "capital_intensity": (B.net_debt + B.equity) / B.sales,
    "sga_ratio": B.sga / B.sales,
    "stock_compensation_ratio": B.sbc / B.sales,
    "capex_to_depreciation": B.capex / B.depreciation,
    "nopat": B.operating * KEPT,
    "unlevered_cash_flow": B.fcf + B.interest * KEPT,
    "operating_roic": B.operating * KEPT / (mean("net_debt") + mean("equity")),
    "roce": B.operating / (B.assets - B.due),
    "gross_profitability": B.gross / B.assets,
    "fcf_conversion": B.fcf / B.profit,
    "accruals": (B.profit - B.ocf) / mean("assets"),
    "sustainable_growth": (B.profit - B.dividends) / mean("equity"),
    "fcf_per_share": B.fcf / B.shares,
    "revenue_per_share": B.sales / B.shares,
    "ffo": B.profit + B.depreciation,
    "piotroski": f_score(B, A, EARLIER),
}
# Today's market cap against the last fiscal year.
ON_THE_PRICE = {
    "earnings_yield": B.profit / B.cap,
    "price_to_fcf": B.cap / B.fcf,
    "price_to_cash_flow": B.cap / B.ocf,
    "ev_to_ebit": (B.cap + B.net_debt) / B.operating,
    "ev_to_fcf": (B.cap + B.net_debt) / B.fcf,
    "buyback_yield": B.buybacks / B.cap,
    "shareholder_yield": (B.buybacks + B.dividends) / B.cap,
    "price_to_ffo": B.cap / (B.profit + B.depreciation),
    "altman_z": 1.2 * (B.current - B.due) / B.assets
    + 1.4 * B.retained / B.assets
    + 3.3 * B.operating / B.assets
    + 0.6 * B.cap / B.liabilities
    + B.sales / B.assets,
}


def values(answer):
    assert answer.gaps == []
    return [finding.value for finding in answer.findings if finding.key]


def row(answer, label):
    return [f.value for f in answer.findings if f.label.startswith(label) and not f.change]


def test_each_ratio_equals_its_definition_over_the_raw_statements(calc):
    expected = OF_A_YEAR | ON_THE_PRICE
    answer = calc("\n".join(f'{name}("KSTW")' for name in expected))
    assert dict(zip(expected, values(answer), strict=True)) == approx(expected)


def test_a_ratio_takes_lists_and_ranges_and_a_bank_in_the_list_is_a_gap(calc):
    assert values(calc('piotroski("ZPHM", "2023..2025")')) == [
        f_score(*(books("ZPHM", back + more) for more in range(3))) for back in (2, 1, 0)
    ]
    answer = calc('net_debt_to_ebitda(["KSTW", "ALDQ", "BRMG"], "2025")')
    assert [finding.value for finding in answer.findings] == [approx(OF_A_YEAR["net_debt_to_ebitda"])]
    assert "Aldercrest Bancorp: it is a bank" in answer.gaps[0] and "negative" in answer.gaps[1]


def test_a_banks_own_ratios_and_the_kinds_of_real_companies(calc, recorded):
    now, before = books("ALDQ"), books("ALDQ", 1)
    assert values(calc('net_interest_to_assets("ALDQ")')) == [
        approx(now.net_interest / (now.assets + before.assets) * 2)
    ]
    assert "it is a REIT" in recorded('dcf_value("DLR", 0.05, 5, 0.02, 0.08)').gaps[0]
    assert "it is an insurer" in recorded('roce("PGR")').gaps[0]


def test_dupont_multiplies_out_to_the_return_on_equity(calc):
    answer = calc('dupont("KSTW")')
    parts = [row(answer, label)[-1] for label in ("net margin", "asset turnover", "leverage")]
    assert parts == approx([B.profit / B.sales, B.sales / mean("assets"), mean("assets") / mean("equity")])
    assert np.prod(parts) == approx(row(answer, "return on")[-1])
    assert np.prod([row(answer, label)[-1] for label in ("share of", "pre-tax", "operating")]) == approx(parts[0])


def test_the_cash_cycle_and_the_common_size_statements(calc):
    days = 365 * ((B.inventory - B.payables) / B.cost + B.receivables / B.sales)
    assert row(calc('cash_cycle_review("KSTW")'), "cash conversion")[-1] == approx(days)
    lines = [B.cost, B.gross, B.gross - B.operating, B.operating, B.pretax - B.operating, B.pretax, B.tax, B.profit]
    assert values(calc('common_size("KSTW", "2025")')) == approx([line / B.sales for line in lines])
    lines = [B.cash, B.receivables, B.current, B.ppe, B.due, B.debt, B.liabilities, B.equity]
    assert values(calc('common_size_balance("KSTW", "2025")')) == approx([line / B.assets for line in lines])


def test_the_bridge_adds_up_to_the_change_in_profit(calc):
    start, *effects, end = values(calc('profit_bridge("KSTW")'))
    assert (start, end, sum(effects)) == approx((A.profit, B.profit, B.profit - A.profit))
    old_margin = A.gross / A.sales
    assert effects[:2] == approx([(B.sales - A.sales) * old_margin, (B.gross / B.sales - old_margin) * B.sales])
    assert effects[-1] == approx(A.tax - B.tax)


def test_an_earnings_review_compares_the_quarter_both_ways(calc):
    now, last, year_ago = (books("KSTW", back, "quarter") for back in (0, 1, 4))
    expected = [now.sales, now.operating, now.eps, now.operating / now.sales, now.fcf]
    for then in (year_ago, last):
        expected += [now.sales / then.sales - 1, now.operating / then.operating - 1, now.eps / then.eps - 1]
        expected += [now.operating / now.sales - then.operating / then.sales]
    answer = calc('earnings_review("KSTW")')
    assert [finding.value for finding in answer.findings if finding.key] == approx(expected)
    assert "No announcement" in answer.gaps[0]  # the sample market has no filings


def test_an_earnings_review_gives_the_move_around_the_announcement_and_the_consensus(recorded):
    answer = recorded('earnings_review("AMZN", "2025-Q4")\nclose("AMZN", ["2026-02-04", "2026-02-06"])')
    *_, reaction, before, after = answer.findings
    assert (reaction.period.label, reaction.value) == (
        "from 2026-02-04 to 2026-02-06",
        approx(after.value / before.value - 1),
    )
    assert "no consensus" in answer.gaps[0]
    assert values(recorded('expected_eps("TJX", "2026-11-18")')) == [1.33]


def test_risk_and_performance_equal_pandas(calc):
    closes = pd.DataFrame({s: {pd.Timestamp(bar["date"]): bar["close"] for bar in bars(s)} for s in ("KSTW", "MRDX")})
    own, market = (closes.pct_change().loc["2025", symbol] for symbol in closes)
    prices, beta, excess = closes["KSTW"]["2024-12-31":"2025"], own.cov(market) / market.var(), own - 0.04 / 252
    yearly = (prices.iloc[-1] / prices.iloc[0]) ** (365.25 / 365) - 1
    expected = {
        "sortino({}, 0.04)": excess.mean() * 252 / np.sqrt((excess.clip(upper=0) ** 2).mean() * 252),
        "calmar({})": yearly / (1 - prices / prices.cummax()).max(),
        'treynor({}, "MRDX", 0.04)': (own.mean() * 252 - 0.04) / beta,
        'jensen_alpha({}, "MRDX", 0.04)': own.mean() * 252 - 0.04 - beta * (market.mean() * 252 - 0.04),
        'tracking_error({}, "MRDX")': (own - market).std() * 252**0.5,
        'information_ratio({}, "MRDX")': (own - market).mean() * 252 / ((own - market).std() * 252**0.5),
        "value_at_risk({})": -own.quantile(0.05),
        "expected_shortfall({}, 0.9)": -own[own <= own.quantile(0.1)].mean(),
    }
    answer = calc("\n".join(line.format('"KSTW", "2025"') for line in expected))
    assert dict(zip(expected, values(answer), strict=True)) == approx(expected)


@pytest.mark.parametrize("name", ["ratios", "risk"])
def test_no_ratio_of_the_library_is_left_out_here(name):
    source = Path(__file__).read_text(encoding="utf-8")
    library = (files("copilot.worksheet") / "library" / f"{name}.sheet").read_text(encoding="utf-8")
    assert [each.name for each in definitions(library) if each.name not in source] == []
