"""Totals, several tables, statements, old workbooks and account numbers."""

from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from copilot.material.statements import period_of, statement_lines
from copilot.material.tables import read_files, read_tables


def read(text, name="own.csv"):
    Path(name).write_text(text)
    return read_tables(name)


@pytest.mark.parametrize(
    "text",
    [
        "Team,Item,Sum\nA,x,10\nA,y,30\nA Total,,40\nB,z,7\nB Total,,7\nGrand Total,,47\n",
        "Team,Item,Sum\nA,x,10\nA,y,30\nTotal,,40\nB,z,7\nTotal,,7\n",
        "Team,Item,Sum\nA,x,10\nA,y,30\nA,Total,40\nB,z,7\nB,Total,7\n",
        "Team,Item,Sum\nA,x,10\nA,y,30\nTotal for A,,40\nB,z,7\nTotal of everything,,47\n",
        "Team,Item,Sum\nTotal,,47\nA,x,10\nA,y,30\nB,z,7\n",
        "Team,Item,Sum\nA,x,10\nA,y,30\n,,40\nB,z,7\n,,47\n",
        "Day,Item,Sum\n2024-01-02,x,10\n2024-01-03,y,30\nJanuary total,,40\n2024-02-01,z,7\n",
    ],
)
def test_totals_are_never_counted_twice(text):
    [table] = read(text)
    assert table.rows["sum"].to_pylist() == [10, 30, 7]
    assert not table.gaps and "add up to what is stated" in table.notes[0]
    assert sorted([*table.lines, *(row.line for row in table.aside)]) == list(range(1, text.count("\n") + 1))


def test_a_total_that_its_rows_miss_is_a_gap():
    [table] = read("Item,Sum\nx,10\ny,30\nTotal,45\n")
    assert table.gaps == ['own.csv: The total of "Sum" on line 4 is 45.00, but its rows add up to 40.00.']
    [table] = read("Team,Item,Sum\nA,x,10\nA,y,30\nTotal costs,,45\n")
    assert table.rows.num_rows == 3 and "counted as data" in table.gaps[0]


def test_rows_that_only_look_like_totals_stay():
    [table] = read("Shop,Sum\nDeli,20\nTotal Wine,20\nGarage,5\n")
    assert table.rows.num_rows == 3 and not table.gaps
    [table] = read("Team,Sum\nA,5\n,5\n,10\nB,1\n,2\n")
    assert table.rows.num_rows == 5


@pytest.mark.parametrize("between", ["\n", "\n\nBonds\n", ""])
def test_tables_under_one_another_are_each_read(between):
    shares, trades = read(f"Ticker,Shares\nZED,5\nNA,6\n{between}Date,Symbol,Quantity,Price\n2024-01-02,ZED,5,2.5\n")
    assert shares.rows.to_pydict() == {"ticker": ["ZED", "NA"], "shares": [5, 6]}
    assert (shares.name, trades.name, trades.rows["price"].to_pylist()) == ("own", "own_2", [2.5])


def test_tables_with_one_header_join_and_keep_their_titles():
    [table] = read("North\nItem,Sum\nx,1\ny,2\nTotal,3\n\nSouth\nItem,Sum\nx,4\nTotal,4\n")
    assert table.rows.to_pydict() == {"item": list("xyx"), "sum": [1, 2, 4], "section": ["North", "North", "South"]}
    assert not table.gaps


def test_pairs_above_a_table_are_its_title():
    [table] = read("Owner,Bo\nPrinted,2024-01-31\n\nTicker,Shares,Cost\nZED,5,2\nNA,6,3\n")
    assert table.rows.num_rows == 2 and "2024-01-31" in table.title


def test_files_of_one_name_stay_apart_and_a_file_given_twice_counts_once():
    for folder in "ab":
        Path(folder).mkdir()
        read("n,x\nq,1\n", f"{folder}/own.csv")
    assert [table.name for table in read_files(["a/own.csv", "b/own.csv", "b/../a/own.csv"])] == ["own", "own_2"]


def test_a_statement_gives_lines_with_their_period_and_scale():
    [table] = read(
        'Zed plc\n"(EUR in thousands, except per share data)"\n,FY2031,FY2030\nGoods,"1,500",900\nServices,500,100\n'
        'Total sales,"2,000","1,000"\nResult,70,(15)\nNet margin,3.5%,(1.5%)\n'
        "Earnings per share:,,\nBasic,0.70,(0.15)\n"
    )
    lines = {(line.label, line.period): line for line in statement_lines(table)}
    assert lines["Result", "2030"][2:] == (-15, 1000, "money", "EUR", False, 3, "fy2030")
    assert lines["Total sales", "2031"].total and lines["Total sales", "2031"].value == 2000
    assert lines["Net margin", "2031"][2:5] == (0.035, 1, "fraction")
    assert lines["Earnings per share, basic", "2030"][2:5] == (-0.15, 1, "price")
    assert not statement_lines(read("Ticker,Shares\nZED,5\n")[0])


def test_periods_are_read_as_people_head_columns():
    headers = {"FY24": "2024", "2024A": "2024", "Q1 2024": "2024-Q1", "3Q24": "2024-Q3", "Mar 2024": "2024-03"}
    headers |= {"Dec 31, 2024": "2024-12-31", "Year ended June 30, 2024": "2024", "Sales 2024": None, "Total": None}
    assert {header: period_of(header) for header in headers} == headers


def test_a_date_with_effect_from_an_earlier_one_is_the_earlier():
    [table] = read("Day,Sum\n03/04/2024 as of 02/28/2024,1\n03/05/2024,2\n")
    assert table.rows["day"].to_pylist() == [date(2024, 2, 28), date(2024, 3, 5)]


def test_old_workbooks_open_with_their_formats():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Lots")
    for place, header in enumerate(["Ticker", "Bought", "Cost", "Weight"]):
        sheet.write(0, place, header)
    cells = [("ZED", "General"), (date(2024, 1, 2), "D-MMM-YY"), (1.234, '"$"0.00'), (0.5, "0%")]
    for place, (value, shown) in enumerate(cells):
        sheet.write(1, place, value, xlwt.easyxf(num_format_str=shown))
    book.save("old.xls")
    [table] = read_tables("old.xls")
    assert table.rows.to_pylist() == [{"ticker": "ZED", "bought": date(2024, 1, 2), "cost": 1.234, "weight": 0.5}]
    assert table.rows.schema.field("cost").metadata[b"currency"] == b"USD"
    assert read("Ticker\tShares\nZED\t5\n", "text.xls")[0].rows.num_rows == 1


def test_no_account_number_leaves_the_reader():
    [table] = read(
        "Statement for account 5550-1234\nAccount Number,Memo,Sum\n88887777,From 99997777,88887777\n"
        "99997777,TRANSFERRED FROM VS Z44-556677-1,2\n88887777,To DE89 3704 0044 0532 0130 00,3\n",
        "History_for_Account_X11223344.csv",
    )
    assert table.rows["account_number"].to_pylist() == ["…7777", "…7777 (2)", "…7777"]
    assert table.rows["sum"][0].as_py() == 88887777
    told = repr([table.name, table.file, table.title, table.notes, table.aside, table.rows["memo"].to_pylist()])
    assert not [digits for digits in ("5550", "9999", "556677", "1122", "3704") if digits in told]
    pq.write_table(pa.table({"Account No": [88887777], "x": [1]}), "a.parquet")
    assert read_tables("a.parquet")[0].rows["account_no"].to_pylist() == ["…7777"]


def test_codes_of_a_chart_of_accounts_and_dates_are_not_masked():
    [table] = read("Account balances 2024-01-31\nAccount,Sum\n400100,1\n400200,2\n")
    assert table.rows["account"].to_pylist() == [400100, 400200]
    assert "2024-01-31" in table.title
