import math
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copilot.errors import UsageError
from copilot.material.portfolio import Ledger, Meaning, Split, accounts, faults_of, read_portfolio
from copilot.material.portfolio.instruments import identify
from copilot.material.portfolio.meaning import recognise
from copilot.material.tables import read_files

TRADES = "Date,Action,Symbol,Quantity,Price,Amount\n"


def tables(*texts):
    for number, text in enumerate(texts):
        Path(f"f{number}.csv").write_text(text)
    return read_files(f"f{number}.csv" for number in range(len(texts)))


def ledger(*texts, splits=(), closes=None):
    found = Ledger(read_portfolio(tables(*texts)), splits, closes)
    for reading in found.portfolio.readings:
        rows = [*reading.used, *reading.repeated, *reading.left_out]
        assert sorted(rows) == list(range(reading.table.rows.num_rows))
    return found


def held(book, day=date.max, column="shares"):
    holdings = book.holdings(day)
    sums = holdings[holdings.quantity != 0].groupby("symbol")[column].sum().round(6).to_dict()
    return sums | {f"cash {c}": round(a, 6) for c, a in book.cash(day).groupby("currency").amount.sum().items() if a}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TRADES + "2024-01-02,Buy,ZED,8,5,-40\n2024-02-01,Sell,ZED,3,6,18\n", {"ZED": 5}),
        (TRADES + "2024-01-02,BUY,zed,8,5,\n2024-02-01,sold,ZED,-8,6,\n", {}),
        ("Date,Symbol,Quantity,Price\n2024-01-02,ZED,8,5\n2024-02-01,ZED,-3,6\n", {"ZED": 5}),
        ("Date,Symbol,Quantity\n2024-01-31,ZED,8\n2024-01-31,NA,1\n2024-02-29,ZED,9\n", {"ZED": 9}),
        ("Symbol,Side,Qty\nZED,Long,8\nNA,Short,2\n", {"ZED": 8, "NA": -2}),
        ("Ticker,Shares\nZED,8\nCASH,70\nUSD,5\nEUR,9\nNOK,4\n", {"ZED": 8, "NOK": 4, "cash USD": 75, "cash EUR": 9}),
        ("Ticker,Shares,Price\nCASH,8,71.5\n", {"CASH": 8}),
        ("Ticker,Shares,Type\nZED,8,Cash\nNA,1,Margin\n", {"ZED": 8, "NA": 1}),
        ("Symbol,Name,Quantity,Value\nZED,Zed,8,40\nZZZXX,Liquid,,300\n", {"ZED": 8, "ZZZXX": 300}),
        (
            "Symbol,Type,Strike,Expiry,Qty\nZED,Stock,,,8\nZED,Put,7.5,2030-01-18,2\n",
            {"ZED": 8, "ZED300118P00007500": 2},
        ),
        (
            TRADES + "2024-01-01,Deposit,,,,100\n2024-01-02,Buy,ZED,8,5,40\n2024-03-01,Fee,,,,2\n",
            {"ZED": 8, "cash USD": 58},
        ),
        (TRADES + "2024-01-02,Sell Short,ZED,8,5,\n2024-02-01,Buy to Cover,ZED,3,4,\n", {"ZED": -5}),
        (
            TRADES + "2024-01-02,Buy,ZED,8,5,\n2024-02-01,Reinvest Dividend,ZED,,,3\n"
            "2024-02-01,Reinvest Shares,ZED,0.5,6,-3\n",
            {"ZED": 8.5},
        ),
        (TRADES + "2024-01-02,Transfer in,ZED,8,,\n2024-02-01,Transfer out,ZED,3,,\n", {"ZED": 5}),
        (TRADES + "2024-01-02,Buy,ZED,8,5,\n2024-02-01,Stock Split,ZED,16,,\n2024-03-01,Sell,ZED,20,2,\n", {"ZED": 4}),
        ("Ticker,Shares,Bought on,Sold on\nZED,8,2024-01-02,\nZED,3,2024-02-02,2024-03-01\n", {"ZED": 8}),
    ],
)
def test_every_kind_of_file_gives_what_is_held(text, expected):
    book = ledger(text)
    assert held(book) == expected and not book.gaps


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("Ticker,Shares\nZED,8\n,5\nNA,1\n", "line 3 is left out, since it names no holding"),
        ("Ticker,Shares\nZED,8\nZED,\nNA,1\n", "line 3 is left out, since it gives no number of shares"),
        ("Ticker,Shares,Value\nZED,8,40\nNA,1,5\n,,700\n", "line 4 is left out"),
        ("Ticker,Shares,Value\nZED,8,40\nNA,1,5\nTotal,9,95\n", "is 95.00, but its rows add up to 45.00"),
        (TRADES + "2024-01-02,Buy,ZED,8,5,\n2024-02-01,Spin-off,NA,2,,\n", 'the action "Spin-off", which is not known'),
        (TRADES + "2024-01-02,Buy,ZED,8,5,\n2024-02-01,Sell,NA,2,3,\n", "line 3 sells more NA"),
        (TRADES + "2024-01-01,Deposit,,,,10\n2024-01-02,Buy,ZED,8,5,-40\n", "do not cover its purchases"),
        ("Ticker,Shares\nZED,8\nNA,1\n\nBank,Balance,Rate\nFirst,70,2\n", "f0_2 in f0.csv is not counted"),
    ],
)
def test_what_cannot_be_counted_is_named(text, gap):
    book = ledger(text)
    assert held(book)["ZED"] == 8 and gap in " ".join(book.gaps)


def test_a_file_that_can_be_read_in_two_ways_is_refused_with_the_fix():
    with pytest.raises(UsageError, match=r'ambiguous.*"As of" or to "Trade date"'):
        ledger(
            "Date,Symbol,Quantity,Price\n2024-01-10,ZED,8,5\n2024-01-10,NA,1,2\n2024-02-10,ZED,8,6\n2024-02-10,NA,1,2\n"
        )


def test_symbols_are_written_as_vendors_write_them():
    assert {identify(text, "", "", None).symbol for text in ("BRKB", "BRK B", "brk.b", "BRK/B", "BRK-B")} == {"BRK-B"}
    options = ("-ZED300118C7.5", "ZED 01/18/2030 7.50 C", "ZED 18JAN30 7.5 C", "ZED   300118C00007500")
    assert {identify(text, "", "", None) for text in options} == {("ZED300118C00007500", "option", 100)}
    assert [identify(text, "", "", None).symbol for text in ("VOD.L", "FDRXX**")] == ["VOD.L", "FDRXX"]


def test_sales_take_the_oldest_lots_and_keep_their_rows():
    book = ledger(
        "Date,Action,Symbol,Quantity,Price,Fees\n2024-03-01,Sell,ZED,12,9,1.2\n"
        "2024-02-01,Buy,ZED,10,7,1\n2024-01-02,Buy,ZED,10,5,\n"
    )
    gains = book.realised().sort_values("acquired")[["quantity", "cost", "proceeds", "row", "sale_row"]]
    assert gains.to_numpy().ravel().tolist() == pytest.approx([10, 50, 89, 2, 0, 2, 14.2, 17.8, 1, 0])
    assert book.lots()[["shares", "cost", "row"]].to_numpy().ravel().tolist() == pytest.approx([8, 56.8, 1])
    assert book.lots(date(2024, 2, 29)).shares.tolist() == [10, 10]
    assert book.holdings().rows[0] == [("f0", 0), ("f0", 1), ("f0", 2)]
    assert held(book, date(2024, 1, 31)) == {"ZED": 10} and held(book, date(2024, 1, 1)) == {}


def test_a_lot_bought_before_a_split_is_adjusted_once():
    splits, lot = (
        [Split("ZED", date(2024, 6, 3), 4)],
        "Ticker,Shares,Purchase date,Purchase price\nZED,{},2024-01-02,{}\n",
    )
    closes = {("ZED", date(2024, 1, 2)): 25.5}
    for book in (ledger(lot.format(2, 100), splits=splits), ledger(lot.format(8, 25), splits=splits, closes=closes)):
        assert held(book) == {"ZED": 8} and held(book, column="cost") == {"ZED": 200}
        assert held(book, date(2024, 5, 1)) == {"ZED": 2} and "split" in book.notes[-1]
    booked = ledger(TRADES + "2024-01-02,Buy,ZED,2,100,\n2024-06-04,Stock Split,ZED,6,,\n", splits=splits)
    assert held(booked) == {"ZED": 8}


FIDELITY = """Account Number,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Cost Basis Total,Type
X70001111,Roth,FDRXX**,HELD IN MONEY MARKET,,,$310.25,,Cash,
X70001111,Roth,BRKB,BERKSHIRE B,3,$40.00,$120.00,$90.00,Cash,
X70001111,Roth,Pending Activity,,,,-$10.25,,,

"The data in this file is for your information only."

"Date downloaded Apr-02-2025 9:05 a.m ET"
"""
FIDELITY_HISTORY = """Run Date,Account Number,Action,Symbol,Type,Quantity,Price ($),Commission ($),Fees ($),Amount ($)
03/04/2025,X70001111,YOU BOUGHT BERKSHIRE B (BRKB) (Cash),BRKB,Cash,1,35,,,-35
03/03/2025,X70001111,Electronic Funds Transfer Received (Cash),,Cash,0,,,,50
"""
SCHWAB = """"Positions for All-Accounts as of 09:00 AM ET, 04/02/2025"

"Individual ...111"
"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Cost Basis","Security Type"
"ZED","ZED INC","8","$5.00","$40.00","$30.00","Equity"
"Cash & Cash Investments","--","--","--","$1,000.10","--","Cash and Money Market"
"Account Total","--","--","--","$1,040.10","$30.00","--"

"Roth ...222"
"Symbol","Description","Qty (Quantity)","Price","Mkt Val (Market Value)","Cost Basis","Security Type"
"ZED","ZED INC","2","$5.00","$10.00","$12.00","Equity"
"ZED 01/18/2030 7.50 C","CALL ZED INC $7.5","-1","$0.40","-$40.00","-$55.00","Option"
"Account Total","--","--","--","-$30.00","-$43.00","--"
"""
VANGUARD = """Account Number,Investment Name,Symbol,Shares,Share Price,Total Value,
70001111,ZED INC,ZED,8,5,40,
70001111,FEDERAL MONEY MARKET,ZZZXX,62,1,62,


Account Number,Trade Date,Transaction Type,Investment Name,Symbol,Shares,Share Price,Net Amount,Account Type,
70001111,01/02/2025,Funds Received,CASH,,0,1,100,CASH,
70001111,01/03/2025,Buy,ZED INC,ZED,8,5,-40,CASH,
70001111,02/03/2025,Dividend,ZED INC,ZED,0,1,2,CASH,
70001111,02/03/2025,Sweep in,FEDERAL MONEY MARKET,ZZZXX,0,1,-62,CASH,
"""
INTERACTIVE = """Statement,Header,Field Name,Field Value
Statement,Data,Period,"January 1, 2025 - March 31, 2025"
Account Information,Header,Field Name,Field Value
Account Information,Data,Account,U7001111
Account Information,Data,Base Currency,USD
Performance Summary,Header,Asset Category,Symbol,Quantity,Total
Performance Summary,Data,Stocks,ZED,8,3
Cash Report,Header,Currency Summary,Currency,Total,Securities
Cash Report,Data,Ending Cash,Base Currency Summary,61.7,61.7
Cash Report,Data,Starting Cash,USD,0,0
Cash Report,Data,Ending Cash,USD,49.7,49.7
Cash Report,Data,Ending Cash,EUR,10,10
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Mult,Cost Basis,Close Price,Value
Open Positions,Data,Summary,Stocks,USD,BRK B,8,1,41,6,48
Open Positions,Data,Lot,Stocks,USD,BRK B,8,1,41,6,48
Open Positions,Total,,Stocks,USD,,,,41,,48
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,Proceeds,Comm/Fee,Basis
Trades,Data,Order,Stocks,USD,BRK B,"2025-01-06, 10:00:00",8,5,-40,-1,41
Trades,SubTotal,,Stocks,USD,BRK B,,8,,-40,-1,41
Trades,Data,Order,Forex,USD,EUR.USD,"2025-01-07, 10:00:00",10,1.1,-11,0,
Deposits & Withdrawals,Header,Currency,Settle Date,Description,Amount
Deposits & Withdrawals,Data,USD,2025-01-02,Electronic Fund Transfer,100
Deposits & Withdrawals,Data,Total,,,100
Dividends,Header,Currency,Date,Description,Amount
Dividends,Data,USD,2025-02-03,BRK B(US0000000001) Cash Dividend USD 0.25 per Share,2
Dividends,Data,Total,,,2
Withholding Tax,Header,Currency,Date,Description,Amount
Withholding Tax,Data,USD,2025-02-03,BRK B(US0000000001) Cash Dividend - US Tax,-0.3
"""


@pytest.mark.parametrize(
    ("texts", "expected", "cost"),
    [
        ([FIDELITY], {"BRK-B": 3, "FDRXX": 310.25, "cash USD": -10.25}, 400.25),
        ([FIDELITY, FIDELITY_HISTORY], {"BRK-B": 3, "FDRXX": 310.25, "cash USD": -10.25}, 400.25),
        ([SCHWAB], {"ZED": 10, "ZED300118C00007500": -1, "cash USD": 1000.1}, -13),
        ([VANGUARD], {"ZED": 8, "ZZZXX": 62}, 102),
        (["Made on 2024-05-10\n" + VANGUARD], {"ZED": 8, "ZZZXX": 62}, 102),
        ([INTERACTIVE], {"BRK-B": 8, "cash USD": 49.7, "cash EUR": 10}, 41),
    ],
)
@pytest.mark.parametrize("saved", [str, str.upper, lambda text: text.replace("\n", "\r\n\r\n")])
def test_brokers_files_are_right_to_the_cent(texts, expected, cost, saved):
    book = ledger(*map(saved, texts))
    assert held(book) == expected and not book.gaps
    assert book.holdings().cost.sum() == pytest.approx(cost)
    assert "7000" not in repr([book.notes, book.holdings().account.tolist()])


def test_a_statement_s_trades_give_its_past():
    book = ledger(INTERACTIVE)
    assert held(book, date(2025, 1, 3)) == {"cash USD": 100}
    assert book.income()[["symbol", "action", "amount"]].to_numpy().tolist() == [
        ["BRK-B", "dividend", 2],
        ["BRK-B", "tax", -0.3],
    ]
    assert held(ledger(FIDELITY, FIDELITY_HISTORY), date(2025, 3, 1))["BRK-B"] == 2
    assert "1,040.10 on line 7" in ledger(SCHWAB).notes[0]
    assert "first stated for 2025-04-02" in ledger(SCHWAB).doubts(date(2025, 1, 1))[1][0]


def test_several_files_join_and_nothing_counts_twice():
    first, second = "2024-01-02,Buy,ZED,8,5,\n", "2025-01-02,Sell,ZED,3,6,\n"
    assert held(ledger(TRADES + first, TRADES + first + second)) == {"ZED": 5}
    assert held(ledger(TRADES + first + first)) == {"ZED": 16}
    assert held(ledger("Ticker,Shares\nZED,2\n", "Symbol,Qty\nZED,1\nNA,4\n")) == {"ZED": 3, "NA": 4}
    both = ledger("Ticker,Shares\nZED,5\n", TRADES + first + second)
    assert held(both) == {"ZED": 5} and held(both, column="cost") == {"ZED": 25} and not both.gaps
    months = [f"Held on 2024-0{month}-28\nTicker,Shares\nZED,{month}\n" for month in (1, 2)]
    assert held(ledger(*months)) == {"ZED": 2}


def test_a_proposed_meaning_is_held_against_the_file():
    [table] = found = tables("Papier,Bestand,Notiz,Betrag heute\nZED,8,5,40\nNA,2,3,6\nTotal,,,46\n")
    with pytest.raises(UsageError, match="no column such as Symbol"):
        read_portfolio(found)
    right = {"symbol": "papier", "quantity": "bestand", "price": "notiz", "value": "betrag_heute"}
    portfolio = read_portfolio(found, {"f0": recognise(table, "positions", right)})
    assert held(Ledger(portfolio)) == {"ZED": 8, "NA": 2}
    assert '"Bestand" as quantity' in portfolio.notes[0] and "46.00 on line 4" in portfolio.notes[0]
    for wrong, fault in [
        (right | {"price": "betrag_heute", "value": "notiz"}, "in most rows"),
        ({"symbol": "papier", "quantity": "bestand", "price": "betrag_heute"}, "no price of one share"),
        (right | {"quantity": "papier"}, "does not hold numbers"),
        (right | {"quantity": "menge"}, "no column 'menge'"),
    ]:
        assert fault in " ".join(faults_of(table, Meaning("positions", wrong)))
        with pytest.raises(UsageError, match="cannot be read in that way"):
            recognise(table, "positions", wrong)


def test_thousands_of_lots_work_and_too_many_are_refused(monkeypatch):
    text = "Ticker,Shares,Purchase price\n" + "ZED,1,3\n" * 2000
    assert held(ledger(text), column="cost") == {"ZED": 6000}
    monkeypatch.setattr(accounts, "MAX_ROWS", 1999)
    with pytest.raises(UsageError, match="limit is 1,999"):
        ledger(text)


START, PRICES = date(2024, 1, 1), {"ZED": 7.31, "NA": 120.5}
histories = st.lists(
    st.tuples(
        st.integers(1, 20), st.sampled_from(list(PRICES)), st.integers(-30, 50).filter(bool), st.integers(1, 9999)
    ),
    min_size=1,
    max_size=12,
)
quick = settings(max_examples=25, derandomize=True, deadline=None)


def written(history, funded=False):
    lines = [
        f"{START + timedelta(day)},{'Buy' if count > 0 else 'Sell short'},{symbol},{abs(count)},{cents / 100},\n"
        for day, symbol, count, cents in history
    ]
    return TRADES + "".join(lines) + f"{START},Deposit,,,,90000\n2024-06-03,Withdrawal,,,,250\n" * funded


def worth(book, day=date.max):
    holdings = book.holdings(day)
    return math.fsum(holdings.quantity * holdings.symbol.map(PRICES)) + book.cash(day).amount.sum()


@quick
@given(histories)
def test_trades_and_the_positions_that_they_lead_to_are_worth_the_same(history):
    net = {symbol: sum(trade[2] for trade in history if trade[1] == symbol) for symbol in PRICES}
    positions = "Ticker,Shares\n" + "".join(f"{symbol},{count}\n" for symbol, count in net.items())
    expected = pytest.approx(sum(count * PRICES[symbol] for symbol, count in net.items()))
    assert worth(ledger(written(history))) == expected
    assert worth(ledger(positions)) == expected
    assert worth(ledger(positions, written(history))) == expected


@quick
@given(histories, st.randoms())
def test_the_order_of_rows_does_not_matter(history, chance):
    one, other = ledger(written(history)), ledger(written(chance.sample(history, len(history))))
    for frame in (Ledger.lots, Ledger.realised):
        assert frame(one).filter(regex="^(?!.*row)").equals(frame(other).filter(regex="^(?!.*row)"))


@quick
@given(histories, st.integers(1, 21), st.sampled_from([2, 4, 10]))
def test_a_split_changes_no_value_and_no_gain(history, split_day, ratio):
    def in_new_shares(until):
        return [(d, s, n * ratio, c / ratio) if s == "ZED" and d >= until else (d, s, n, c) for d, s, n, c in history]

    split = ledger(written(in_new_shares(split_day)), splits=[Split("ZED", START + timedelta(split_day), ratio)])
    plain = ledger(written(in_new_shares(0)))
    for day in (START + timedelta(10), date.max):
        assert worth(split, day) == pytest.approx(worth(plain, day))
    assert split.holdings().cost.tolist() == pytest.approx(plain.holdings().cost.tolist())


@quick
@given(histories, st.booleans())
def test_gains_are_the_value_less_what_was_put_in(history, funded):
    book = ledger(written(history, funded))
    holdings, sales = book.holdings(), book.realised()
    unrealised = (holdings.quantity * holdings.symbol.map(PRICES) - holdings.cost).sum()
    gains = unrealised + (sales.proceeds - sales.cost).sum()
    assert gains == pytest.approx(worth(book) - book.flows().amount.sum(), abs=1e-6)
    changes = book.changes()
    assert (changes.quantity * changes.symbol.map(PRICES | {"": 1})).sum() == pytest.approx(worth(book), abs=1e-6)
