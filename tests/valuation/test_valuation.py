from statistics import median

import pytest
from pytest import approx

from tests.support import books as own

Q, Z, BANK, OIL = (own.books(symbol, period="ttm") for symbol in ("QLLS", "ZPHM", "ALDQ", "TRNH"))
FLOW = 'free_cash_flow("QLLS", "ttm")'
DRIVERS = "growth=0.1, margin=0.14, tax=0.2, reinvestment=0.6"


def values(answer):
    assert answer.gaps == []
    return [finding.value for finding in answer.findings if finding.key]


def labelled(answer, label):
    return [finding.value for finding in answer.findings if finding.label.startswith(label)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("present_value([100, 200, 300], 0.1)", 100 / 1.1 + 200 / 1.1**2 + 300 / 1.1**3),
        ("present_value([100, 200], 0.1, mid_year=True)", 100 / 1.1**0.5 + 200 / 1.1**1.5),
        (f"present_value(projected({FLOW}, 0.05, 4), 0.09)", own.discounted(own.grown(Q.fcf, [0.05] * 4), 0, 0.09)),
        (f"perpetuity({FLOW}, 0.02, 0.08)", own.discounted(own.grown(Q.fcf, [0.02] * 900), 0, 0.08)),
        (f"dcf({FLOW}, 0.1, 5, 0.02, 0.09)", own.dcf(Q.fcf, [0.1] * 5, 0.02, 0.09)),
        (f"dcf({FLOW}, 0.09, 5, 0.02, 0.09, mid_year=True)", own.dcf(Q.fcf, [0.09] * 5, 0.02, 0.09) * 1.09**0.5),
        (f"dcf_fading({FLOW}, 0.1, 2, 3, 0.02, 0.09)", own.dcf(Q.fcf, [0.1, 0.1, 0.08, 0.06, 0.04], 0.02, 0.09)),
        (
            f'dcf_exit({FLOW}, 0.1, 5, 12, ebitda("QLLS", "ttm"), 0.09)',
            own.discounted(own.grown(Q.fcf, [0.1] * 5), 12 * own.grown(Q.ebitda, [0.1] * 5)[-1], 0.09),
        ),
        ('per_share(9e11, "QLLS")', (9e11 - Q.net_debt) / Q.shares),
        ('share_count("QLLS")', Q.shares),
        ('dcf_value("QLLS", 0.1, 5, 0.02, 0.09)', own.dcf_value(Q, 0.1, 5, 0.02, 0.09)),
        ('dcf_value("QLLS", 0.1, 5, 0.02, 0.09, "2024")', own.dcf_value(own.books("QLLS", 1), 0.1, 5, 0.02, 0.09)),
        (f"implied_growth({Q.fcf * 1.03 / 0.05}, {FLOW}, 0.08)", 0.03),
        ("cost_of_equity(0.04, 1.2, 0.05)", 0.1),
        ('wacc("ZPHM", 0.1, 0.05, 0.2)', (Z.cap * 0.1 + Z.debt * 0.04) / (Z.cap + Z.debt)),
        ('dividend_value("TRNH", 0.04, 5, 0.02, 0.08)', own.dcf(OIL.dividends / OIL.shares, [0.04] * 5, 0.02, 0.08)),
        ('earnings_value("ALDQ", 0.05, 0.13, 8, 0.02, 0.1)', own.earnings_value(BANK, 0.05, 0.13, 8, 0.02, 0.1)),
        (
            f'driver_value("ZPHM", {DRIVERS}, years=7, terminal=0.02, discount=0.09)',
            own.driver_value(Z, 0.1, 0.14, 0.2, 0.6, 7, 0.02, 0.09),
        ),
    ],
)
def test_a_valuation_equals_one_worked_out_year_by_year(calc, formula, expected):
    assert values(calc(formula)) == [approx(expected)]


def test_several_companies_are_each_valued_on_their_own_figures(calc):
    found = values(calc('dcf_value(["QLLS", "ZPHM"], 0.1, 5, 0.02, 0.09)'))
    assert found == approx([own.dcf_value(b, 0.1, 5, 0.02, 0.09) for b in (Q, Z)])


def test_the_reverse_dcf_gives_the_growth_at_which_the_value_is_the_price(calc):
    [growth] = values(calc('reverse_dcf("QLLS", 10, 0.02, 0.09)'))
    assert own.dcf_value(Q, growth, 10, 0.02, 0.09) == approx(Q.price)


def test_the_bridge_leads_from_enterprise_value_to_the_price(calc):
    share = (9e11 - Q.net_debt) / Q.shares
    steps = [9e11, Q.debt, Q.cash, 9e11 - Q.net_debt, Q.shares, share, Q.price, share / Q.price - 1]
    assert values(calc('value_bridge(9e11, "QLLS")')) == approx(steps)


def test_a_forecast_stands_beside_the_history_with_the_cash_flows_that_the_dcf_uses(calc):
    answer, sales = calc(f'forecast("ZPHM", {DRIVERS}, years=3)'), own.books("ZPHM").sales
    assert "| FY2023 | FY2024 | FY2025 | FY2026 | FY2027 | FY2028 |" in answer.answer
    assert labelled(answer, "forecast revenue") == approx(own.grown(sales, [0.1] * 3))
    flows = own.driver_flows(sales, [0.1] * 3, 0.14, 0.2, 0.6)
    assert labelled(answer, "forecast free cash flow") == approx(flows)
    parts = zip(*(labelled(answer, f"forecast {name}") for name in ("operating", "tax", "reinvestment")), strict=True)
    assert [profit - tax - invested for profit, tax, invested in parts] == approx(flows)


def test_comparables_give_medians_implied_prices_and_the_reason_for_each_exclusion(calc):
    answer = calc('comparables("ZPHM", ["KSTW", "BRMG", "HSKZ", "ZPHM", "ALDQ"])')
    others = {symbol: own.books(symbol, period="ttm") for symbol in ("KSTW", "BRMG", "HSKZ", "ALDQ")}
    firms = [b for symbol, b in others.items() if symbol != "ALDQ"]
    pe = median(b.cap / b.profit for b in others.values() if b.profit > 0)
    ev_ebitda = median((b.cap + b.net_debt) / b.ebitda for b in firms if b.ebitda > 0)
    ev_sales = median((b.cap + b.net_debt) / b.sales for b in firms)
    assert labelled(answer, "median") == approx([pe, ev_ebitda, ev_sales])
    worth = [pe * Z.profit, ev_ebitda * Z.ebitda - Z.net_debt, ev_sales * Z.sales - Z.net_debt]
    assert labelled(answer, "price at") == approx([each / Z.shares for each in worth])
    assert answer.status == "answered"
    assert "net income of Bramblegate Trucks is negative" in answer.answer
    assert "Aldercrest Bancorp is left out. The enterprise value is not meaningful" in answer.answer


def test_a_bank_is_compared_with_its_peers_on_earnings_and_book_value(calc):
    peer = own.books("MSGF", period="ttm")
    prices = [peer.cap / peer.profit * BANK.profit / BANK.shares, peer.cap / peer.equity * BANK.equity / BANK.shares]
    assert labelled(calc('equity_comparables("ALDQ")'), "price at") == approx(prices)
    assert values(calc('equity_multiples("ALDQ")')) == approx(
        [BANK.cap, BANK.cap / BANK.profit, BANK.cap / BANK.equity]
    )


def test_multiples_set_todays_market_value_against_twelve_months(calc):
    firm = Q.cap + Q.net_debt
    expected = [Q.cap, Q.cap / Q.profit, firm / Q.ebitda, firm / Q.sales, Q.cap / Q.equity, Q.fcf / Q.cap]
    assert values(calc('multiples("QLLS")')) == approx(expected)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (f"dcf({FLOW}, 0.1, 5, 0.09, 0.09)", "must be below the discount rate"),
        (f"dcf({FLOW}, 0.1, 5, 0.02, 9)", "Write 9% as 0.09"),
        (f"dcf({FLOW}, -5, 5, 0.02, 0.09)", "Write -5% as -0.05"),
        (f"dcf({FLOW}, 0.1, 0, 0.02, 0.09)", "between 1 and"),
        ('dcf(free_cash_flow("QLLS", "2025-Q1"), 0.1, 5, 0.02, 0.09)', "a quarter"),
        ('dcf_value("BRMG", 0.1, 5, 0.02, 0.09)', "negative or zero"),
        ('dcf_value("ALDQ", 0.1, 5, 0.02, 0.09)', "it is a bank"),
        ('per_share(-1e12, "ZPHM")', "leave the shares no value"),
        ('wacc("ZPHM", 0.1, 0.05, 21)', "Write 21% as 0.21"),
        ('earnings_value("ALDQ", 0.05, 0.01, 8, 0.02, 0.1)', "above the terminal growth"),
        ('called(revenue("ZPHM"), "profit")', "only inside a definition"),
    ],
)
def test_nonsense_is_refused_with_the_reason(calc, formula, reason):
    answer = calc(formula)
    assert (answer.status, answer.findings) == ("unanswered", [])
    assert reason in " ".join(answer.gaps)
