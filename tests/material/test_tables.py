import csv
import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.errors import UsageError
from copilot.material import grid
from copilot.material.headers import SQL_RESERVED, sql_names
from copilot.material.tables import read_tables

CLEAN = "Ticker,Shares,Cost\nNA,1200,10.5\nZED,35,-2.25\n"
ROWS = {"ticker": ["NA", "ZED"], "shares": [1200, 35], "cost": [10.5, -2.25]}


def read(content, name="own.csv"):
    """Into the test's own working folder."""
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    [table] = read_tables(name)
    return table


def column(*cells, header="x", delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["name", header], *(["a", cell] for cell in cells)])
    return read(text.getvalue())


def unit(table, name):
    return {key.decode(): value.decode() for key, value in (table.rows.schema.field(name).metadata or {}).items()}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r").encode("utf-16"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        "Ticker;Shares;Cost\nNA;1.200;10,5\nZED;35;-2,25\n",
        'Ticker,Shares,Cost\nNA,"1,200",$10.50\n\n,,\nZED,35,($2.25)',
        "My holdings, March 2025\nAccount:,12345\n\n" + CLEAN,
        "My holdings,,\n,,\n" + CLEAN + "Total,1235,8.25\n\nPrices are delayed by a day.\n",
        f"```csv\n{CLEAN}```\n",
        CLEAN + ",1235,8.25\n",
        CLEAN + "Total of holdings,1235,\n",
        CLEAN.replace("ZED", "Subtotal,1200,10.5\nTicker,Shares,Cost\nZED"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content):
    table = read(content)
    assert table.rows.to_pydict() == ROWS
    assert table.headers == {"ticker": "Ticker", "shares": "Shares", "cost": "Cost"}


def test_what_is_left_out_is_said():
    notes = read("Holdings in thousands\n" + CLEAN + "Total,1235,8.25\n").notes
    assert notes[0] == "own.csv: Above the header it says: Holdings in thousands" and "line 5" in notes[1]


@pytest.mark.parametrize("last", ["Total,TOT,9", "Total assets,,9", "Cash,,", "SUM,,3"])
def test_a_last_row_that_is_data_stays(last):
    assert read(f"name,ticker,n\nAcme,A,1\nZed,Z,2\n{last}\n").rows.num_rows == 3


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200", "(35)", "−4", "5-", "N/A", "-"], [1200, -35, -4, -5, None, None]),
        (["1'234.5", "1 234.5", "12,34,567.5", "1.5E+3", "+.5"], [1234.5, 1234.5, 1234567.5, 1500, 0.5]),
        (["1.234,5 €", "1.234 €"], [1234.5, 1234]),
        (["$1.2M", "$3bn", "$5k"], [1.2e6, 3e9, 5e3]),
        (["12.3%", "(5 %)", "0"], [0.123, -0.05, 0]),
        (["１２３４．５", "1\u202f234.5", "inf"], [1234.5, 1234.5, None]),
        (["01.02.2024", "03.25.2024"], [date(2024, 1, 2), date(2024, 3, 25)]),
        (["007", "12"], ["007", "12"]),
        (["3M", "6M"], ["3M", "6M"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["TRUE", "false"], [True, False]),
        (["01/02/2024", "25/03/24"], [date(2024, 2, 1), date(2024, 3, 25)]),
        (["1/2/2024", "3/25/2024 12:00 AM"], [date(2024, 1, 2), date(2024, 3, 25)]),
        (["Feb 1st, 2024", "1-Feb-24", "01.02.2024", "1. Februar 2024", "2024/2/1"], [date(2024, 2, 1)] * 5),
        (["2024-02-01T09:30:00-05:30", "2024-02-01 3:00 PM"], [datetime(2024, 2, 1, 15)] * 2),
    ],
)
def test_cells_get_their_types(cells, values):
    assert column(*cells).rows["x"].to_pylist() == values


def test_a_header_tells_codes_and_dates_from_numbers():
    assert column("7203", "6758", header="Ticker").rows["ticker"].to_pylist() == ["7203", "6758"]
    for cell in ("20240201", "45323"):
        assert column(cell, header="Trade date").rows["trade_date"].to_pylist() == [date(2024, 2, 1)]
    assert column("45323", header="Year to date").rows[1].to_pylist() == [45323]


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("Value", "$5", {"unit": "money", "currency": "USD"}),
        ("Price (CAD)", "$5", {"unit": "price", "currency": "CAD"}),
        ("Value", "¥5", {"unit": "money"}),
        ("Yield", "5%", {"unit": "fraction"}),
        ("Yield %", "5", {"unit": "percent"}),
        ("Revenue (USD millions)", "5", {}),
        ("Revenue ($M)", "5", {}),
        ("EUR/USD", "1.1", {}),
    ],
)
def test_units_are_recorded_only_as_far_as_the_file_says(header, cell, expected):
    assert unit(column(cell, header=header), 1) == expected


def test_several_currencies_in_a_column_are_kept_apart():
    table = column("€5", "£7")
    assert table.rows["x_currency"].to_pylist() == ["EUR", "GBP"]
    assert unit(table, "x") == {} and "cannot be added up" in table.notes[0]


def test_a_stray_word_is_named_and_nothing_is_lost():
    table = column("1", "2", "ask Bo")
    assert table.rows["x"].to_pylist() == [1, 2, None]
    assert table.rows["x_as_written"].to_pylist() == ["1", "2", "ask Bo"]
    assert column("7203", "6758", "ZED", header="Code").rows["code"].to_pylist() == ["7203", "6758", "ZED"]
    assert '"ask Bo" on line 4' in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n,day\na,01/02/2024\n", r'"01/02/2024" on line 2.*2024-02-01 or 2024-01-02.*year-month-day'),
        ("n;x\na;5\n\nb;1.234\n", r'"1.234" on line 4.*1.234 or 1234.*without thousands'),
        ("n,x\na,5%\nb,0.3\n", r'"0.3" on line 3.*percent sign'),
        ("n,x\na,5\nb,1,200\nc,6\n", r"line 3.*quotes"),
        ("n,x\na,1,200\nb,2,300\n", r"line 2.*quotes"),
        ('n,x\n"a,5\nb,6\n', r"quote on line 2"),
        ("ZED,5\nACME,6\n", "no header"),
        ("n,x\na,5\nb,6\n\nissuer,coupon\nc,4\n", "another table on line 5"),
        ("n,x\n", "no rows"),
        ("", "empty"),
        (b"PK\x03\x04rest", "really a workbook"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_line_value_and_fix(content, message):
    with pytest.raises(UsageError, match=f"own.csv.*{message}"):
        read(content)


def test_wrong_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    for name, message in {"a.doc": "no CSV", "a.xlsx": "damaged", "a.parquet": "damaged"}.items():
        with pytest.raises(UsageError, match=message):
            read("words", name)
    with pytest.raises(UsageError, match="does not exist"):
        read_tables(tmp_path / "big.csv")
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(251 * 2**20)
    with pytest.raises(UsageError, match="limit is 250 MB"):
        read_tables(tmp_path / "big.csv")
    monkeypatch.setattr(grid, "MAX_ROWS", 1)
    with pytest.raises(UsageError, match="more than 1 rows"):
        read(CLEAN)


def test_years_can_be_headers_and_units_can_have_a_row():
    assert read("Line,2023,2024\nSales,5,6\n").rows.column_names == ["line", "c_2023", "c_2024"]
    assert read("Name,N,Value\n,-,EUR\na,1,5\n").rows.to_pylist() == [{"name": "a", "n": 1, "value_eur": 5}]
    assert read("Trade,Cost\ndate,net\n2024-01-02,5\n").rows.column_names == ["trade_date", "cost_net"]
    assert read("date,n\n,-\n2024-01-02,5\n").rows.num_rows == 1
    assert read("Fund,1M,3M\na,5,6\n").rows.column_names == ["fund", "c_1m", "c_3m"]
    assert read("Ticker\nNA\nZED\n").rows.to_pydict() == {"ticker": ["NA", "ZED"]}


@pytest.mark.parametrize(("name", "encoding"), [("Société Müller", "cp1252"), ("Газовая компания Север", "cp1251")])
def test_windows_encodings_keep_names(name, encoding):
    assert read(f"name,n\n{name},1\n".encode(encoding)).rows["name"].to_pylist() == [name]


def test_every_column_name_works_in_sql_without_quotes():
    import duckdb

    names = sql_names(
        ["P/E (ttm)", "marketCap", "Gain %", "", "Größe", "a", "A", "52w", "株価", 'x"; --', *SQL_RESERVED]
    )
    assert names[:8] == ["p_e_ttm", "market_cap", "gain_pct", "column_4", "grosse", "a", "a_2", "c_52w"]
    reserved = duckdb.sql("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category = 'reserved'").fetchall()
    names += [name for name in sql_names([word for (word,) in reserved]) if name not in names]
    inner = ", ".join(f'1 AS "{name}"' for name in names)
    assert duckdb.sql(f"SELECT {', '.join(names)} FROM (SELECT {inner})").fetchall() == [(1,) * len(names)]


def test_each_sheet_of_a_workbook_is_a_table(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Holdings"
    for row in (
        ["My book"],
        [],
        [None, "Sector", "Price", "Weight", "Bought", "Text"],
        [None, "Banks", 1.234, 0.123, date(2024, 1, 2), "2,5"],
        [None, None, 5, 0.877, "25.03.2024", 1.125],
        [None, "Total", "=SUM(C4:C5)"],
    ):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    for row in (4, 5):
        sheet[f"C{row}"].number_format, sheet[f"D{row}"].number_format = "#,##0.00\\ [$€-407]", "0.0%"
    for title in ("Cash", "Private"):
        other = book.create_sheet(title)
        other.append(["Bank", "Amount"])
        other.append(["Zed", 7])
    other.sheet_state = "hidden"
    book.create_sheet("Blank")
    book.save(tmp_path / "Book.xlsx")
    holdings, cash = read_tables(tmp_path / "Book.xlsx")
    assert (holdings.name, cash.name) == ("book_holdings", "book_cash")
    assert holdings.rows.to_pydict() == {
        "sector": ["Banks", "Banks"],
        "price": [1.234, 5],
        "weight": [0.123, 0.877],
        "bought": [date(2024, 1, 2), date(2024, 3, 25)],
        "text": [2.5, 1.125],
    }
    assert unit(holdings, "price") == {"unit": "price", "currency": "EUR"}
    assert "formula in C6" in str(holdings.notes) and '"Private" is hidden' in str(holdings.notes)


def test_parquet_keeps_its_types(tmp_path):
    columns = {"Ticker": pa.array(["NA"]).dictionary_encode(), "Cost USD": [Decimal("1.10")], "x": [float("nan")]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    [table] = read_tables(tmp_path / "a.parquet")
    assert table.rows.to_pylist() == [{"ticker": "NA", "cost_usd": 1.1, "x": None}]
    assert unit(table, "cost_usd") == {"unit": "money", "currency": "USD"}


@given(
    holdings=st.lists(
        st.tuples(
            st.sampled_from(["NA", "Café, Inc.", 'The "Z"; Co', "NULL"]),
            st.integers(-(10**11), 10**11),
            st.dates(date(1990, 1, 1), date(2060, 1, 1)),
        ),
        min_size=1,
        max_size=6,
    ),
    delimiter=st.sampled_from(",;\t|"),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    negative=st.sampled_from(["-{}", "({})", "{}-", "-€{}"]),
    day=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%m/%d/%Y", "%d/%m/%Y"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from([[], [["Holdings"], []], [["Holdings", "", ""], ["As of:", "2024-01-01", ""]]]),
    below=st.sampled_from([[], [[], ["", "", ""]], [["Total", "1", ""]]]),
)
def test_tables_survive_their_common_spellings(holdings, delimiter, marks, negative, day, encoding, above, below):
    def amount(cents):
        digits = f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", marks))
        return negative.format(digits) if cents < 0 else digits

    text = io.StringIO()
    body = [[name, amount(cents), when.strftime(day)] for name, cents, when in holdings]
    csv.writer(text, delimiter=delimiter).writerows([*above, ["Name", "Value", "Bought"], *body, *below])
    days = [when for _, _, when in holdings]
    if "/" in day and all(when.day <= 12 for when in days) and any(when.day != when.month for when in days):
        with pytest.raises(UsageError, match="ambiguous"):
            read(text.getvalue().encode(encoding))
    else:
        expected = [{"name": name, "value": cents / 100, "bought": when} for name, cents, when in holdings]
        assert read(text.getvalue().encode(encoding)).rows.to_pylist() == expected


@given(st.lists(st.sampled_from([*',;\t"\n\n %$(-#:é', "a", "Total", "1", "1.234", "1/2/24", "9e99"]), max_size=40))
def test_any_text_gives_a_table_or_a_clear_error(pieces):
    try:
        assert read("".join(pieces)).rows.num_rows
    except UsageError as error:
        assert str(error).startswith("own.csv ")


def test_the_padding_of_a_fixed_width_export_is_no_part_of_a_cell():
    assert read(CLEAN.replace("ZED", "ZED\0\0")).rows.to_pydict() == ROWS


def test_day_numbers_under_a_header_that_may_mean_an_amount_are_not_guessed_silently():
    doubtful, dated = read("Ticker,Bought\nZED,45376\n"), read("Ticker,Bought on\nZED,45376\n", "other.csv")
    assert doubtful.rows["bought"].to_pylist() == [45376] and "If they are dates" in doubtful.notes[0]
    assert dated.rows["bought_on"].to_pylist() == [date(2024, 3, 25)]
