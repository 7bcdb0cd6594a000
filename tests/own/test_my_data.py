import pyarrow.parquet as pq
import pytest

from copilot import Copilot
from copilot.evidence.sources import leaves
from copilot.material.tables import read_files, unpacked
from copilot.testing import instant_model, planner
from tests.support.own_files import calculated, figure, figures, written

COSTS = """Category,Name,Amount
Food,Lunch,15
Food,Dinner,45
Food Total,,60
Home,Rent,700
Home,Power,80
Home Total,,780
Grand Total,,840
"""
SALES = """Date,Region,Units,Price
2024-01-15,North,10,$2.00
2024-01-15,South,4,$3.00
2024-02-20,North,6,$2.50
2024-03-02,South,1,$4.00
"""
STATEMENT = """Zed Works
"(in millions, except per share data)"
,2025,2024,2023
Sales,"2,400","2,000",1600
Total costs,2100,1800,1630
Net income,300,200,(30)
Diluted EPS,3.00,2.00,(0.30)
"""


@pytest.mark.parametrize(
    ("sheet", "text", "expected"),
    [
        ('sum(my_data("amount"))', COSTS, 840),
        ('sum(my_data("Amount", category="food"))', COSTS, 60),
        ('sum(my_data("amount", name=["Rent", "Lunch"]))', COSTS, 715),
        ('max(sum(my_data("amount"), by="Category"))', COSTS, 780),
        ('max(sum(my_data("amount"), by="name"))', COSTS, 700),
        ('sum(my_data("value"))', "Account,Ticker,Value\nA,ZED,5\nA,NA,6\nTotal,,11\nB,ZED,2\nB,NA,1\nTotal,,3\n", 14),
        ('sum(my_data("units") * my_data("price"))', SALES, 51),
        ('sum(my_data("units", region="South") * my_data("price"))', SALES, 16),
        ('sum(my_data("units", "2024-02..2024-03"))', SALES, 7),
        ('max(sum(my_data("units"), by="month"))', SALES, 14),
        ('count(my_data("units") > 5)', SALES, 2),
        ('growth(my_data("sales", "2024"))', "Year,Sales\n2023,50\n2024,60\n", 0.2),
        ('sum(my_data("n") * price(my_data("ticker")))', "Ticker,N\nZPHM,2\nKSTW,1\n", 482.95),
        ('my_data("sales", "2024")', STATEMENT, 2e9),
        ('my_data("Net income", "2023")', STATEMENT, -3e7),
        ('last(my_data("diluted eps"))', STATEMENT, 3),
        ('sum(my_data("Rent"))', "Item,Jan 2024,Feb 2024\nRent,7,8\nFood,1,2\n", 15),
        ('max(sql("SELECT month(date) AS month, sum(units) AS n FROM own GROUP BY 1"))', SALES, 14),
        ('growth(my_data("Sales", "2024"))', STATEMENT, 0.25),
        ('percent(my_data("Net income", "2024") / my_data("Sales", "2024"))', STATEMENT, 0.1),
        ('my_data("Sales", "2024")', 'Line,"Sep 28, 2024","Sep 30, 2023"\nSales,7,5\nCosts,3,2\n', 7),
    ],
)
def test_columns_and_lines_are_values_of_the_language(sample, sheet, text, expected):
    assert figure(calculated(sample, sheet, text)) == pytest.approx(expected)


def test_a_statements_figure_leads_to_its_cell(sample):
    answer = calculated(sample, 'my_data("Sales", "2024")', STATEMENT)
    [cell] = leaves(answer.findings[0].source)
    assert (cell.row, cell.column) == (0, "c_2024") and "2.0 billion in 2024" in answer.answer


@pytest.mark.parametrize(
    ("sheet", "text", "gap"),
    [
        ('sum(my_data("n", "2024"))', "Date,N\n2024-01-15,5\n,7\n", "line 3 has no date"),
        ('sum(my_data("n"))', "Item,N\na,2\nb,ask Bo\nc,3\n", "on line 3"),
        ('sum(my_data("n"))', "Item,N\na,2\nb,3\nTotal,9\n", "add up to 5.00"),
    ],
)
def test_a_row_that_is_left_out_is_a_gap(sample, sheet, text, gap):
    answer = calculated(sample, sheet, text)
    assert figure(answer, "partial") == 5 and gap in answer.gaps[0]


@pytest.mark.parametrize(
    ("sheet", "text", "cause"),
    [
        ('my_data("cost")', SALES, "date, region, units, price"),
        ('my_data("units", region="West")', SALES, "North, South"),
        ('my_data("units", "2021")', SALES, "No row"),
        ('my_data("amount", "2024")', COSTS, "no column of dates"),
        ('my_data("Sales", "2019")', STATEMENT, "2019"),
        ('sum(my_data("amount"))', "Item,Amount,Currency\na,5,EUR\nb,6,USD\n", "two currencies"),
        ('sql("SELECT cost FROM own")', SALES, "Columns of own"),
    ],
)
def test_what_the_table_lacks_is_named(sample, sheet, text, cause):
    answer = calculated(sample, sheet, text)
    assert answer.status == "unanswered" and cause in answer.gaps[0]


def test_files_with_the_same_columns_are_read_as_one(sample):
    later = "Date,Region,Units,Price\n2025-01-15,North,100,$2.00\n"
    assert figure(calculated(sample, 'sum(my_data("units"))', SALES, later=later)) == 121
    assert figure(calculated(sample, 'sum(my_data("units", file="later.csv"))', SALES, later=later)) == 100
    assert "counts twice" in calculated(sample, 'sum(my_data("units"))', SALES, later=SALES).gaps[0]
    assert "file=" in calculated(sample, 'my_data("units")', SALES, "Shop,Units\na,1\n").gaps[0]


def test_sql_joins_files_and_keeps_a_columns_unit(sample):
    query = "WITH s AS (FROM own JOIN staff USING (region)) SELECT boss, max(price) AS top FROM s GROUP BY 1"
    answer = calculated(sample, f"sql({query!r})", SALES, staff="Region,Boss\nNorth,Ann\nSouth,Bo\n")
    assert figures(answer) == {"Ann": 2.5, "Bo": 4} and "$4.00" in answer.answer
    assert {leaf.provider for leaf in leaves(answer.findings[0].source)} == {"own.csv", "staff.csv"}


def test_sql_reads_earlier_lines_with_windows(sample):
    query = "SELECT date, value / lag(value) OVER (ORDER BY date) - 1 AS move FROM c"
    sheet = f'c = close("ZPHM", "2025-03-03..2025-03-31")\nmax(percent(sql({query!r})))\nmax(daily_return("ZPHM", "2025-03-04..2025-03-31"))'  # noqa: E501
    by_sql, direct = (finding for finding in sample.calc(sheet).findings if finding.key)
    assert (by_sql.value, by_sql.period.end) == (pytest.approx(direct.value), direct.period.end)
    assert leaves(by_sql.source)[0].column == "close"


def test_a_number_that_a_query_states_itself_is_a_gap(sample):
    answer = calculated(sample, 'sql("SELECT max(units) * 0 + 181.3 AS worth FROM own")', SALES)
    assert answer.status == "partial" and "query itself" in answer.gaps[0]


def test_a_stored_table_keeps_what_the_reader_knew():
    [table] = read_files(written("Costs in May\n" + COSTS))
    pq.write_table(table.rows, "kept.parquet")
    again = unpacked(pq.read_table("kept.parquet"), table.name, table.file, table.notes)
    assert vars(again) | {"rows": None} == vars(table) | {"rows": None, "lines": list(table.lines)}


@pytest.mark.parametrize("profile", ["small", "large"])
def test_the_planner_is_told_of_the_files_and_of_no_account_number(shared_home, profile):
    prompts = []

    def plan(request):
        prompts.append(request.messages[-1][1])
        return planner({})(request)

    data = written("Account Number,Symbol,Quantity\nX70001111,ZPHM,4\n", income=STATEMENT, costs=COSTS)
    with Copilot(model=instant_model(profile=profile, planner=plan), sample=True, home=shared_home) as copilot:
        assert figure(copilot.ask('my_shares("ZPHM")', data=data)) == 4
    assert all(words in prompts[0] for words in ("portfolio (positions)", "Net income", "category (Food, Home)"))
    assert "7000" not in prompts[0]
