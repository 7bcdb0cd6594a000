import numpy as np
import pandas as pd
import pytest
import pyxirr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.own_files import calculated, figure, figures
from tools_index.sample.prices import bars

CLOSES = pd.DataFrame({s: {bar["date"]: bar["close"] for bar in bars(s)} for s in ("ZPHM", "KSTW", "MRDX")})
DAYS, LAST = list(CLOSES.index[-400:]), CLOSES.iloc[-1]
TRADES = "Date,Action,Symbol,Quantity,Price,Amount\n"
HELD = "Ticker,Shares\nZPHM,4\nKSTW,10\nCASH,500\n"
histories = st.lists(
    st.tuples(st.integers(1, 398), st.sampled_from(["ZPHM", "KSTW"]), st.integers(-9, 30).filter(bool)),
    max_size=8,
).map(lambda trades: [(0, "ZPHM", 80), (0, "KSTW", 80), *trades])


def at_the_close(history):
    return TRADES + "".join(
        f"{DAYS[day]},{'Buy' if count > 0 else 'Sell'},{symbol},{abs(count)},{CLOSES[symbol][DAYS[day]]},\n"
        for day, symbol, count in history
    )


def values(answer):
    assert answer.status == "answered", answer.gaps
    return [finding.value for finding in answer.findings if finding.key]


@settings(max_examples=6, phases=[Phase.generate])
@given(history=histories)
def test_returns_agree_with_independent_calculations(sample, history):
    prices = CLOSES.loc[DAYS, ["ZPHM", "KSTW"]]
    bought = prices * 0
    for day, symbol, count in history:
        bought.loc[DAYS[day], symbol] += count
    worth, paid = (bought.cumsum() * prices).sum(axis=1), (bought * prices).sum(axis=1)
    time_weighted = ((worth - paid) / worth.shift()).prod() - 1
    money_weighted = pyxirr.xirr([*DAYS, DAYS[-1]], [*-paid, worth.iloc[-1]])
    sheet = "portfolio_return()\nmoney_weighted_return()\nsum(contribution())\nsum(my_profit())\nmy_deposits()"
    profit = worth.iloc[-1] - paid.sum()
    expected = [time_weighted, money_weighted, time_weighted, profit, paid.sum()]
    assert values(calculated(sample, sheet, at_the_close(history))) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=4, phases=[Phase.generate])
@given(history=histories)
def test_realised_and_unrealised_gain_are_the_value_less_what_was_put_in(sample, history):
    text = at_the_close([*history, (399, "KSTW", -1)]) + f"{DAYS[0]},Deposit,,,,90000\n{DAYS[9]},Withdrawal,,,,70\n"
    gains, rest = values(
        calculated(sample, 'my_gain(by="all") + realised_gain()\nportfolio_value() - my_deposits()', text)
    )
    assert gains == pytest.approx(rest, abs=1e-6)


def test_deposits_change_no_return_and_income_does(sample):
    price = CLOSES["ZPHM"]
    text = TRADES + f"{DAYS[0]},Deposit,,,,{10 * price[DAYS[0]]}\n{DAYS[0]},Buy,ZPHM,10,{price[DAYS[0]]},\n"
    text += f"{DAYS[99]},Deposit,,,,{900 * price[DAYS[99]]}\n{DAYS[99]},Buy,ZPHM,900,{price[DAYS[99]]},\n"
    plain = LAST["ZPHM"] / price[DAYS[0]] - 1
    assert figure(calculated(sample, "portfolio_return()", text)) == pytest.approx(plain)
    paid = calculated(sample, "portfolio_return()", text + f"{DAYS[-1]},Dividend,ZPHM,,,910\n")
    assert figure(paid) == pytest.approx((LAST["ZPHM"] + 1) / price[DAYS[0]] - 1)


def test_a_purchase_below_the_close_gains_on_its_first_day(sample):
    answer = calculated(sample, "portfolio_return()", TRADES + f"{DAYS[0]},Buy,ZPHM,10,100,\n")
    assert figure(answer) == pytest.approx(LAST["ZPHM"] / 100 - 1)


def test_income_on_a_nearly_empty_account_is_said_to_distort_the_return(sample):
    text = at_the_close([(0, "KSTW", 900), (5, "KSTW", -899)]) + f"{DAYS[9]},Dividend,KSTW,,,450\n"
    assert str(DAYS[9]) in calculated(sample, "portfolio_return()", text).gaps[0]


def test_risk_and_the_benchmark_are_measured_over_the_same_days(sample):
    year = CLOSES.loc[pd.Timestamp("2024-12-31").date() : pd.Timestamp("2025-12-31").date()]
    worth = 4 * year["ZPHM"] + 10 * year["KSTW"] + 500
    own, market = (series.pct_change().dropna() for series in (worth, year["MRDX"]))
    sheet = 'portfolio_volatility("2025")\nportfolio_beta("2025", "MRDX")\nportfolio_drawdown("2025")'
    expected = [own.std() * 252**0.5, np.polyfit(market, own, 1)[0], (worth / worth.cummax() - 1).min()]
    assert values(calculated(sample, sheet, HELD)) == pytest.approx(expected)
    mine, theirs = (1 + own).prod() - 1, (1 + market).prod() - 1
    against = calculated(sample, 'portfolio_return("2025", against="MRDX")', HELD)
    assert values(against) == pytest.approx([mine, theirs, mine - theirs])
    assert figure(calculated(sample, 'max(portfolio_value("2025"))', HELD)) == pytest.approx(worth.iloc[1:].max())


def test_a_holding_without_prices_is_named_and_a_negative_value_has_no_return(sample):
    answer = calculated(sample, 'portfolio_return("2025")', HELD + "GONE,5\n")
    assert figure(answer, "partial") == figure(calculated(sample, 'portfolio_return("2025")', HELD))
    assert "GONE" in answer.gaps[0]
    assert "negative" in calculated(sample, 'portfolio_return("2025")', "Ticker,Shares\nZPHM,-4\n").gaps[0]


def test_a_supposed_trade_moves_value_between_holdings(sample):
    z, k = 4 * LAST["ZPHM"], 10 * LAST["KSTW"]
    swap = calculated(sample, 'h = holdings()\nwhat_if(h, sell="ZPHM", buy="Quillstone", share=0.25)', HELD)
    assert figures(swap) == pytest.approx({"ZPHM": z * 0.75, "QLLS": z / 4, "KSTW": k, "Cash in USD": 500})
    assert "after selling 25% of ZPHM and buying Quillstone" in swap.answer
    sheet = 'what_if(my_cash(), sell="KSTW")\nwhat_if(portfolio_value(), buy="KSTW", amount=70)\nportfolio_value()'
    assert values(calculated(sample, sheet, HELD)) == pytest.approx([500 + k, z + k + 570, z + k + 500])
    tax = calculated(sample, 'what_if(realised_gain(), sell="ZPHM", share=0.5)', "Ticker,Shares,Cost\nZPHM,4,600\n")
    assert figure(tax) == pytest.approx(z / 2 - 300)


def test_a_supposed_trade_can_lie_in_the_past_but_not_before_a_real_one(sample):
    sheet = f'what_if(portfolio_value(), sell="ZPHM", buy="KSTW", when="{DAYS[50]}")'
    then = CLOSES.loc[DAYS[50]]
    answer = calculated(sample, sheet, at_the_close([(0, "ZPHM", 4)]))
    assert figure(answer) == pytest.approx(4 * then["ZPHM"] / then["KSTW"] * LAST["KSTW"])
    assert str(DAYS[70]) in calculated(sample, sheet, at_the_close([(0, "ZPHM", 4), (70, "ZPHM", 1)])).gaps[0]


def test_the_risk_after_a_trade_today_is_that_of_the_new_holdings(sample):
    sheet = 'what_if(portfolio_volatility("2025"), sell="ZPHM", buy="KSTW")\nvolatility("KSTW", "2025")'
    supposed, alone = values(calculated(sample, sheet, at_the_close([(300, "ZPHM", 4)])))
    assert supposed == pytest.approx(alone)
