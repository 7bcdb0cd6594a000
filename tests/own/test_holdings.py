import json
import math
import random
from datetime import date
from pathlib import Path

import pytest
import xlwt

from copilot.evidence.sources import Cell, leaves
from tests.support.own_files import calculated, figure, figures
from tools_index.sample.prices import bars

Z, K = 212.40, 58.15  # the last prices of ZPHM and KSTW
TRADES = "Date,Action,Symbol,Quantity,Price,Amount\n"
SOLD_IN_PART = TRADES + "2024-03-15,Buy,ZPHM,10,100,\n2024-06-14,Buy,ZPHM,5,120,\n2024-09-16,Sell,ZPHM,12,130,\n"
FIDELITY = """Account Number,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Cost Basis Total,Type
X70001111,Roth,FDRXX**,HELD IN MONEY MARKET,,,$3000.00,,Cash,
X70001111,Roth,ZPHM,ZEPHYRINE,4,$200.00,$800.00,$600.00,Cash,
X70001111,Roth,Pending Activity,,,,-$50.00,,,
X70002222,Joint,KSTW,KESTRELWAY,10,$50.00,$500.00,$700.00,Cash,

"Date downloaded Feb-20-2026 9:05 a.m ET"
"""
SCHWAB = """"Positions for account Roth ...222 as of 09:00 AM ET, 2026/02/20"

"Symbol","Description","{}","Price","Mkt Val (Market Value)","Cost Basis","Security Type"
"ZPHM","ZEPHYRINE","4","$200.00","$800.00","$600.00","Equity"
"Cash & Cash Investments","--","--","--","$1,000.10","--","Cash and Money Market"
"Account Total","--","--","--","$1,800.10","$600.00","--"
"""
SCHWAB_TRADES = """Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount
09/16/2024,Sell,ZPHM,ZEPHYRINE,3,$130.00,$0.02,$389.98
08/02/2024 as of 07/31/2024,Qualified Dividend,ZPHM,ZEPHYRINE,,,,$4.75
03/15/2024,Buy,ZPHM,ZEPHYRINE,7,$100.00,,-$700.00
"""
VANGUARD = """Account Number,Investment Name,Symbol,Shares,Share Price,Total Value,
70001111,ZEPHYRINE,ZPHM,4,200,800,
70001111,FEDERAL MONEY MARKET,ZZZXX,900,1,900,

Account Number,Trade Date,Transaction Type,Investment Name,Symbol,Shares,Share Price,Net Amount,Account Type,
70001111,2025-01-03,Buy,ZEPHYRINE,ZPHM,4,150,-600,CASH,
"""
DIVIDENDS = "".join(f"70001111,2025-03-1{day},Dividend,ZEPHYRINE,ZPHM,0,1,2,CASH,\n" for day in range(5))
ACTIVITY = """Statement,Header,Field Name,Field Value
Statement,Data,Period,"February 20, 2026"
Account Information,Header,Field Name,Field Value
Account Information,Data,Account,U7001111
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Mult,Cost Basis,Close Price,Value
Open Positions,Data,Summary,Stocks,USD,ZPHM,4,1,600,200,800
Open Positions,Total,,Stocks,USD,,,,600,,800
"""
FLEX = "ClientAccountID,Symbol,Quantity,MarkPrice,PositionValue,CostBasisMoney\nU7001111,ZPHM,4,200,800,600\n"


def close(symbol, day):
    return next(bar["close"] for bar in bars(symbol) if bar["date"] == date.fromisoformat(day))


@pytest.mark.parametrize(
    ("text", "worth"),
    [
        (TRADES + "2024-03-15,Buy,ZPHM,7,100,\n2024-06-14,Buy,KSTW,2,50,\n2024-09-16,Sell,ZPHM,7,130,\n", 2 * K),
        (SCHWAB_TRADES, 4 * Z),
        ("Symbol,Side,Quantity\nZPHM,Long,4\nKSTW,Short,3\n", 4 * Z - 3 * K),
        ("As of,Ticker,Shares\n2025-01-31,ZPHM,9\n2025-01-31,KSTW,2\n2025-02-28,ZPHM,4\n", 4 * Z),
        (FIDELITY, 4 * Z + 10 * K + 2950),
        (SCHWAB.format("Qty (Quantity)"), 4 * Z + 1000.1),
        (SCHWAB.format("Quantity"), 4 * Z + 1000.1),
        ("Ticker,Shares\nZPHM,4\nCASH,700\nUSD,30\n", 4 * Z + 730),
        (VANGUARD, 4 * Z + 900),
        (VANGUARD + DIVIDENDS, 4 * Z + 900),
        (ACTIVITY, 4 * Z),
        ("Ticker,Shares,Purchase price\n" + "ZPHM,1,100\n" * 500, 500 * Z),
        ("Company,Shares\nZephyrine Motors,4\n", 4 * Z),
    ],
)
def test_a_portfolio_is_worth_its_holdings_and_cash(sample, text, worth):
    assert figure(calculated(sample, "portfolio_value()", text)) == pytest.approx(worth, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("Symbol,Type,Strike,Expiry,Quantity\nZPHM,Stock,,,4\nZPHM,Call,250,2026-09-18,2\n", "ZPHM260918C00250000"),
        ("Symbol,Shares,Value\nZPHM,4,800\n,,5000\n", "line 3"),
        ("Ticker,Shares\nZPHM,4\n,5\n", "line 3"),
        ("Ticker,Shares\nZPHM,4\nZPHM,\n", "line 3"),
        ("Ticker,Shares\nZPHM,4\nGONE,5\n", "leaves out GONE"),
        ("Ticker,Shares\nZPHM,4\nHSKZ,5\n", "JPY"),
    ],
)
def test_what_cannot_be_valued_is_named_and_the_rest_is_given(sample, text, gap):
    answer = calculated(sample, "portfolio_value()", text)
    assert figure(answer, "partial") == pytest.approx(4 * Z) and gap in " ".join(answer.gaps)


def test_an_old_workbook_is_valued(sample):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Held")
    for place, cell in enumerate(["Ticker", "Shares", "ZPHM", 4]):
        sheet.write(*divmod(place, 2), cell)
    book.save("held.xls")
    assert figure(sample.calc("portfolio_value()", data=["held.xls"])) == pytest.approx(4 * Z)


def test_a_lot_counts_from_the_day_it_was_bought(sample):
    lots = "Ticker,Shares,Purchase date\nZPHM,4,2024-03-15\nKSTW,5,2025-02-14\n"
    answer = calculated(sample, 'portfolio_value("2024-06-03")', lots)
    assert figure(answer) == pytest.approx(4 * close("ZPHM", "2024-06-03"))
    shares, price = leaves(answer.findings[0].source)
    assert isinstance(shares, Cell) and (shares.tool, shares.row, shares.column) == ("data", 0, "shares")
    assert price.column == "close"
    assert "future" in calculated(sample, 'portfolio_value("2027-01-04")', lots).gaps[0]


@pytest.mark.parametrize(
    ("text", "gains"),
    [
        (SOLD_IN_PART, {"ZPHM": 3 * (Z - 120)}),
        (FIDELITY, {"ZPHM": 4 * Z - 600, "KSTW": 10 * K - 700}),
        (FLEX, {"ZPHM": 4 * Z - 600}),
        ("Symbol,Quantity,Purchase price\nZPHM,-4,200\nKSTW,5,50\n", {"ZPHM": -4 * (Z - 200), "KSTW": 5 * (K - 50)}),
    ],
)
def test_the_unrealised_gain_is_that_of_the_shares_still_held(sample, text, gains):
    answer = calculated(sample, "my_gain()", text)
    assert answer.status == "answered" and figures(answer) == pytest.approx(gains)


def test_gains_are_given_by_lot_by_year_and_in_percent(sample):
    sales = calculated(sample, 'realised_gain("Zephyrine", by="lot")', SOLD_IN_PART)
    assert [(f.details["bought"], f.value) for f in sales.findings] == [("2024-03-15", 300), ("2024-06-14", 20)]
    assert "FIFO" in sales.answer
    assert figure(calculated(sample, 'realised_gain(by="year")', SOLD_IN_PART)) == 320
    assert calculated(sample, 'realised_gain("2025")', SOLD_IN_PART).status == "unanswered"
    lots = calculated(sample, 'my_gain(when="2024-08-01", by="lot")', SOLD_IN_PART)
    price = close("ZPHM", "2024-08-01")
    assert [f.value for f in lots.findings] == pytest.approx([10 * (price - 100), 5 * (price - 120)])
    whole = calculated(sample, 'my_gain_percent(by="all")', FIDELITY)
    assert figure(whole) == pytest.approx((4 * Z + 10 * K) / 1300 - 1)
    assert figure(calculated(sample, 'my_cost("ZPHM")', SOLD_IN_PART)) == 360


def test_a_holding_without_a_cost_has_no_gain(sample):
    answer = calculated(sample, "sum(my_gain())", "Ticker,Shares,Cost\nZPHM,4,600\nKSTW,5,\n")
    assert figure(answer, "partial") == pytest.approx(4 * Z - 600) and "KSTW" in answer.gaps[0]


def test_shares_held_are_the_users_own(sample):
    assert figure(calculated(sample, 'my_shares("ZPHM")', SOLD_IN_PART)) == 3
    assert figure(calculated(sample, 'my_shares("Zephyrine", "2024-07")', SOLD_IN_PART)) == 15
    assert figure(calculated(sample, 'my_shares("ZPHM")', SOLD_IN_PART + "2025-01-06,Sell,ZPHM,3,130,\n")) == 0
    options = "Symbol,Type,Strike,Expiry,Quantity\nZPHM,Stock,,,4\nZPHM,Call,250,2026-09-18,2\n"
    assert figure(calculated(sample, 'my_shares("ZPHM")', options)) == 4
    assert "no holding of Kestrelway" in calculated(sample, 'my_shares("KSTW")', SOLD_IN_PART).gaps[0]
    assert "not what is held" in calculated(sample, 'sum(my_data("quantity"))', SOLD_IN_PART).gaps[0]


def test_weights_count_cash_and_can_be_grouped(sample):
    whole = 4 * Z + 10 * K + 2950
    assert figure(calculated(sample, 'my_weight("ZPHM")', FIDELITY)) == pytest.approx(4 * Z / whole)
    assert figures(calculated(sample, "max(holdings())", FIDELITY)) == {"FDRXX": 3000}
    sectors = figures(calculated(sample, 'my_weight(by="sector")', FIDELITY))
    assert len(sectors) == 2 and sectors["Cash"] == pytest.approx(2950 / whole)
    assert figures(calculated(sample, 'my_weight(by="currency")', FIDELITY)) == {"USD": pytest.approx(1)}
    assert figure(calculated(sample, 'portfolio_value(account="joint")', FIDELITY)) == pytest.approx(10 * K)
    assert figure(calculated(sample, "my_cash()", FIDELITY)) == 2950
    assert figure(calculated(sample, "concentration()", f"Ticker,Shares\nZPHM,1\nCASH,{Z}\n")) == pytest.approx(2)


def test_holdings_are_companies_to_other_measures(sample):
    worst = calculated(sample, "min(net_margin(holdings()))", FIDELITY)
    assert worst.status == "answered" and list(figures(worst)) == ["KSTW"]
    assert calculated(sample, "portfolio_review()", FIDELITY).status == "answered"


def test_income_counts_on_the_day_it_took_effect(sample):
    assert figure(calculated(sample, 'my_income("2024-07")', SCHWAB_TRADES)) == 4.75
    assert figure(calculated(sample, 'sum(my_data("amount", "2024-07"))', SCHWAB_TRADES)) == 4.75
    assert calculated(sample, 'my_income(kind="fees")', SCHWAB_TRADES).status == "unanswered"
    assert figure(calculated(sample, "my_deposits()", SCHWAB_TRADES)) == pytest.approx(700 - 389.98 - 4.75)


def test_several_files_are_one_portfolio(sample):
    answer = calculated(sample, "portfolio_value()", SOLD_IN_PART, "Symbol,Qty\nKSTW,2\n")
    assert figure(answer) == pytest.approx(3 * Z + 2 * K)


def test_a_split_adjusts_earlier_shares(recorded):
    lot = "Ticker,Shares,Purchase price,Purchase date\n{}\n"
    listed = calculated(recorded, 'my_shares("NFLX")', lot.format("NFLX,3,560,2015-04-21"))
    assert figure(listed) == 21 and "7-for-1" in listed.answer
    assert figure(calculated(recorded, 'my_shares("NFLX", "2015-05-04")', lot.format("NFLX,3,560,2015-04-21"))) == 3


def test_a_split_that_only_the_price_shows_is_assumed_and_named(sample):
    paid = 4 * close("ZPHM", "2024-03-15")
    lot = "Ticker,Shares,Purchase price,Purchase date\nZPHM,3,{},2024-03-15\n"
    answer = calculated(sample, "my_gain()", lot.format(paid))
    assert figure(answer, "partial") == pytest.approx(12 * Z - 3 * paid) and "4-for-1" in answer.gaps[0]
    assert "may be missing" in calculated(sample, "my_gain()", lot.format(paid * 0.85)).gaps[0]


def test_currencies_are_converted_at_the_days_rate(recorded):
    rate = figure(recorded.calc('close("EURUSD=X", "2024-12-31")'))
    cash = "Symbol,Quantity\nEUR,200\nUSD,50\n"
    assert figure(calculated(recorded, 'portfolio_value("2024-12-31")', cash)) == pytest.approx(200 * rate + 50)
    in_euros = calculated(recorded, 'portfolio_value("2024-12-31", currency="EUR")', cash)
    assert figure(in_euros) == pytest.approx(200 + 50 / rate) and "€" in in_euros.answer


def test_classes_of_shares_are_one_holding_however_they_are_written(sample):
    answer = calculated(sample, 'my_shares("BRK.B")', "Symbol,Quantity\nBRKB,1\nBRK B,2\nBRK/B,4\n")
    assert figure(answer) == 7


FRENCH = "Jour,Sens,Titre,Nombre,Cours,Montant\n2024-03-15,Achat,ZPHM,7,100,700\n2024-09-16,Vente,ZPHM,3,130,390\n"
READING = 'read_as("own", kind="trades", date="Jour", action="Sens", symbol="Titre", buy="Achat", sell="Vente", {})\n'


def test_an_unknown_layout_is_read_as_proposed_if_the_file_agrees(sample):
    assert "read_as" in calculated(sample, "portfolio_value()", FRENCH).gaps[0]
    right = READING.format('quantity="Nombre", price="Cours", amount="Montant"')
    answer = calculated(sample, right + "portfolio_value()", FRENCH)
    assert figure(answer) == pytest.approx(4 * Z) and '"Nombre" as quantity' in answer.answer
    wrong = READING.format('quantity="Montant", price="Cours", amount="Nombre"')
    refused = calculated(sample, wrong + "portfolio_value()", FRENCH)
    assert refused.status == "unanswered" and "in most rows" in refused.gaps[0]


def test_a_columns_meaning_can_be_corrected_in_a_line_or_beside_the_file(sample):
    text = "Ticker,Shares,Cost\nZPHM,4,150\n"
    assert figure(calculated(sample, "my_cost()", text)) == 150
    assert figure(calculated(sample, 'read_as(unit_cost="Cost")\nmy_cost()', text)) == 600
    Path(".own.csv.columns.json").write_text(json.dumps({"format": 1, "tables": {"own": {"cost": "unit_cost"}}}))
    assert figure(calculated(sample, "my_cost()", text)) == 600
    Path(".own.csv.columns.json").write_text("{")
    assert "cannot be understood" in calculated(sample, "my_cost()", text).error


def test_a_file_that_can_mean_two_things_is_refused_with_the_cause(sample):
    answer = calculated(sample, "portfolio_value()", "Date,Symbol,Quantity\n2024-01-05,ZPHM,8\n2024-02-07,ZPHM,3\n")
    assert answer.status == "unanswered" and "ambiguous" in answer.gaps[0]
    assert "--data" in sample.calc("portfolio_value()").gaps[0]


def test_fifty_thousand_trades_are_valued(sample):
    dice, days = random.Random(1), bars("ZPHM")[-500:]
    trades = [(bar, dice.randint(5, 9) if n % 2 == 0 else -dice.randint(1, 5)) for bar in days for n in range(100)]
    text = "Trade date,Symbol,Quantity,Price\n" + "".join(f"{b['date']},ZPHM,{n},{b['close']}\n" for b, n in trades)
    worth, profit = calculated(sample, "portfolio_value()\nmy_profit()", text).findings
    assert worth.value == pytest.approx(Z * sum(count for _, count in trades))
    assert profit.value == pytest.approx(math.fsum(count * (Z - bar["close"]) for bar, count in trades))
