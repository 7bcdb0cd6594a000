"""Each figure means what an analyst takes it to mean. The companies here are made up, row by row."""

from datetime import date, timedelta

import pytest

from copilot import Copilot
from copilot.market.definitions import page
from copilot.market.measures import measures
from copilot.worksheet.faults import Fault, Missing
from tests.conftest import ROOT
from tests.support.market import TODAY, Market
from tools_index.spec import ToolError


def years(first, **columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return [{"period_ending": date(first + n, 12, 31), **row} for n, row in enumerate(rows)]


def quarters(**columns):
    """Up to the last quarter of 2024."""
    ends = [date(year, month, 31 - (month in (6, 9))) for year in range(2020, 2025) for month in (3, 6, 9, 12)]
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return [
        {"period_ending": end, "fiscal_year": end.year, "fiscal_period": f"Q{end.month // 3}", **row}
        for end, row in zip(ends[-len(rows) :], rows, strict=True)
    ]


def bars(last, *closes):
    days = [day for n in range(3 * len(closes)) if (day := last - timedelta(days=n)).weekday() < 5]
    return [{"date": day, "close": close} for day, close in zip(days[len(closes) - 1 :: -1], closes, strict=True)]


def split(day, new, old=1):
    return {"date": day, "numerator": new, "denominator": old}


def said(value):
    return " ".join(value.remarks.notes)


SPLIT_IN_2023 = years(2020, net_income=[1000, 1200, 1500, 2000], diluted_eps=[10.0, 12.0, 3.0, 4.0])


def test_earnings_per_share_before_a_split_are_put_on_the_later_basis():
    market = Market({"income annual": SPLIT_IN_2023, "historical_splits": [split(date(2023, 5, 1), 5)]})
    value = market.calc('eps("A", "2020..2023")')
    assert list(value.numbers) == pytest.approx([2, 2.4, 3, 4])
    assert "splits of 5 for 1" in said(value)
    grown = market.calc('growth(eps("A", "2022"))')
    assert grown.scalar() == pytest.approx(0.25) and "splits" in said(grown)


def test_a_split_is_also_known_by_a_year_that_was_restated_for_it():
    as_filed = years(2020, net_income=[1000, 1200, 1500, 2000], diluted_eps=[10.0, 12.0, 15.0, 4.0])
    market = Market({"income annual": lambda given: as_filed if given.get("pit_mode") else SPLIT_IN_2023})
    assert market.calc('change(eps("A", "2020..2023"))').scalar() == pytest.approx(1.0)


def test_share_counts_follow_two_splits_and_a_reverse_one():
    income = years(2015, weighted_ave_diluted_shares_os=[100, 198, 200, 590, 600, 610, 620, 80, 82])
    made = [split(date(2017, 3, 1), 2), split(date(2019, 3, 1), 3), split(date(2023, 3, 1), 1, 10)]
    value = Market({"income annual": income, "historical_splits": made}).calc('diluted_shares("A", "all")')
    assert list(value.numbers) == pytest.approx([60, 59.4, 60, 59, 60, 61, 62, 80, 82])


def test_shares_issued_in_a_merger_are_not_taken_for_a_split():
    value = Market({"income annual": SPLIT_IN_2023}).calc('eps("A", "2020..2023")')
    assert list(value.numbers) == [10, 12, 3, 4]
    assert "changed 5-fold" in said(value)


def test_a_fourth_quarter_that_mixes_both_bases_is_left_out():
    income = quarters(
        weighted_ave_diluted_shares_os=[100, 1000, 1000, 1900, 1000, 1000, 1000, 1000],
        diluted_eps=[5.0, 0.5, 0.5, 0.26, 0.6, 0.6, 0.6, 0.6],
    )
    market = Market({"income quarter": income, "historical_splits": [split(date(2024, 6, 1), 10)]})
    assert market.calc('eps("A", "2023-Q1")').scalar() == pytest.approx(0.5)
    with pytest.raises(Missing, match="before and after a split"):
        market.calc('eps("A", "2023-Q4")')


def test_dividends_as_declared_are_adjusted_for_later_splits():
    paid = [{"ex_dividend_date": date(2024, month, 10), "amount": size} for month, size in ((2, 0.8), (8, 0.2))]
    market = Market({"dividends": {"nasdaq": paid}, "historical_splits": [split(date(2024, 6, 1), 4)]})
    assert list(market.calc('dividend("A", "2024")').numbers) == pytest.approx([0.2, 0.2])


def test_twelve_months_sum_four_quarters_at_any_quarter_and_never_a_balance():
    market = Market(
        {
            "income quarter": quarters(revenue=[1, 2, 3, 4, 5, 6]),
            "balance quarter": quarters(total_assets=[7, 8, 9, 10]),
        }
    )
    assert market.calc('revenue("A", "ttm")').scalar() == 18
    assert market.calc('revenue("A", "2024-Q2 ttm")').scalar() == 10
    assert market.calc('assets("A", "ttm")').scalar() == 10


def test_total_debt_has_every_part_and_says_whether_leases_are_in():
    parts = years(2024, long_term_debt=[70], current_portion_of_long_term_debt=[20], short_term_debt=[5])
    summed = Market({"balance annual": parts}).calc('debt("A", "2024")')
    assert summed.scalar() == 95 and "leases are left out" in said(summed)
    mixed = Market({"balance annual": years(2022, total_debt=[99, 98, None], long_term_debt=[70, 70, 60])})
    assert "includes the leases" in said(mixed.calc('debt("A", "2023")'))
    assert "alone" not in said(mixed.calc('debt("A", "2023")')) and "alone" in said(mixed.calc('debt("A", "2024")'))


def test_net_debt_is_of_the_newest_period_with_all_parts_from_one_date():
    rows = quarters(
        total_debt=[10, 11], cash_and_equivalents=[7, 9], short_term_investments=[1, 50], net_debt=[3, None]
    )
    value = Market({"balance quarter": rows}).calc('net_debt("A")')
    assert value.scalar() == -48 and "net cash" in said(value)


def test_an_older_period_does_not_pass_for_the_latest():
    value = Market({"balance quarter": quarters(goodwill=[5, None], total_assets=[9, 9])}).calc('goodwill("A")')
    assert value.remarks.gaps == ("The newest statement of A, to 2024-12-31, has no goodwill.",)


PRICES = bars(date(2025, 1, 31), 100.0, *[90.0] * 22, 110.0)


def test_total_return_is_prices_plus_the_dividends_of_the_period():
    days = [date(2024, 10, 1), date(2024, 12, 31), date(2025, 1, 15), date(2025, 2, 20)]
    market = Market({"historical": PRICES, "dividends": [{"ex_dividend_date": day, "amount": 2.0} for day in days]})
    value = market.calc('total_return(["A", "B"], "2025-01")')
    assert list(value.numbers) == pytest.approx([0.12, 0.12]) and "not reinvested" in said(value)


def test_a_return_without_dividends_says_that_it_is_price_only():
    value = Market({"historical": PRICES}).calc('total_return("A", "2025-01")')
    assert value.scalar() == pytest.approx(0.1) and "price only" in said(value) and not value.remarks.gaps
    failing = Market({"historical": PRICES, "dividends": ToolError("It is failing (HTTP 502).", "unavailable")})
    assert "price only" in failing.calc('total_return("A", "2025-01")').remarks.gaps[0]


def test_a_benchmark_is_measured_over_the_days_of_a_stock_that_was_listed_later():
    closes = {"A": [10.0, 11.0, 12.0], "B": [50.0, 80.0, 100.0, 104.0, 105.0]}
    market = Market({"historical": lambda given: bars(TODAY, *closes[given["symbol"]])})
    own, benchmark, _ = market.calc('price_review("A", against="B")').parts
    assert (own.scalar(), benchmark.scalar()) == pytest.approx((0.2, 0.05))


def test_a_months_drawdown_is_measured_from_the_close_before():
    assert Market({"historical": PRICES}).calc('max_drawdown("A", "2025-01")').scalar() == pytest.approx(-0.1)


@pytest.mark.parametrize("ratio", ["roe", "debt_to_equity"])
def test_a_ratio_over_negative_equity_is_not_meaningful(ratio):
    balance = years(2023, total_equity=[-5, -4], total_debt=[9, 9])
    market = Market({"income annual": years(2023, net_income=[8, 8]), "balance annual": balance})
    with pytest.raises(Missing, match=r"not meaningful.*negative"):
        market.calc(f'{ratio}("A", "2024")')


def test_a_loss_makers_pe_is_a_gap_and_the_others_keep_theirs(sample):
    answer = sample.calc('pe(["KSTW", "BRMG"])')
    assert answer.status == "partial" and "not meaningful" in answer.gaps[0]
    assert [finding.entity.symbol for finding in answer.findings] == ["KSTW"]


def test_the_close_before_a_blank_bar_is_given_with_the_reason():
    value = Market({"historical": bars(TODAY, 5.0, 6.0, None)}).calc('close("A")')
    assert value.scalar() == 6 and f"The row for {TODAY} has no close" in said(value)


def test_a_close_from_long_ago_is_a_gap_that_gives_its_age():
    value = Market({"historical": bars(date(2023, 9, 1), 5.0, 6.0)}).calc('close("A")')
    assert "549 days" in value.remarks.gaps[0]


def past(shares_today):
    rows = {
        "profile": [{"market_cap": 9e9, "shares_outstanding": shares_today}],
        "historical": bars(date(2025, 1, 15), 19.0, 20.0),
        "income quarter": quarters(weighted_ave_diluted_shares_os=[100] * 8, diluted_eps=[0.5] * 8),
    }
    return Market(rows, as_of=date(2025, 1, 15))


def test_a_past_market_cap_is_that_days_price_times_the_shares_then_known():
    assert past(104).calc('market_cap("A")').scalar() == 2000
    assert past(104).calc('pe("A")').scalar() == 10


@pytest.mark.parametrize("measure", ["market_cap", "pe"])
def test_a_past_figure_is_a_gap_where_prices_reflect_a_split_that_was_yet_to_come(measure):
    with pytest.raises(Missing, match="split"):
        past(1000).calc(f'{measure}("A")')


def test_the_largest_peer_on_a_past_day_is_not_called_answered(shared_home):
    with Copilot(sample=True, as_of="2024-06-03", home=shared_home) as copilot:
        answer = copilot.calc('max(peers("ZPHM"))')
        assert answer.status == "partial" and "not of 2024-06-03" in answer.gaps[0]
        answer = copilot.calc('market_cap("ZPHM")')
        assert answer.status == "answered" and "snapshot" not in answer.answer and len(answer.answer) < 450


ADR = {
    "income annual": years(2023, revenue=[1000.0, 3000.0], diluted_eps=[100.0, 150.0]),
    "metrics": [{"currency": "JPY"}],
    "quote": [{"currency": "USD", "last_price": 20.0}],
    "historical": lambda given: bars(TODAY, *[150.0 if given["symbol"] == "USDJPY=X" else 20.0] * 600),
}


def test_an_adrs_statements_and_price_are_in_different_currencies_until_converted():
    market = Market(ADR, currency=None)
    assert market.calc('revenue("A", "2024")').rows["currency"].item() == "JPY"
    with pytest.raises(Missing, match="JPY and USD"):
        market.calc('pe("A")')
    with pytest.raises(Fault, match="two currencies"):
        market.calc('price("A") / eps("A", "2024")')
    assert market.calc('price("A") / convert(eps("A", "2024"), "USD")').scalar() == pytest.approx(20)


def test_a_flow_is_converted_at_its_periods_average_and_a_price_at_its_days_rate():
    rates = bars(date(2024, 12, 31), *[1.0] * 126, *[1.5] * 126)
    market = Market({"income annual": years(2024, revenue=[100.0]), "historical": rates})
    flow = market.calc('convert(revenue("A", "2024"), "euros")')
    assert (flow.scalar(), flow.rows["currency"].item()) == (80, "EUR") and "average" in said(flow)
    assert market.calc('convert(close("A", "2024-12-31"), "EUR")').scalar() == 1
    with pytest.raises(Fault, match="no currency"):
        market.calc('convert(revenue("A", "2024"), "doubloons")')


def test_a_retailers_fiscal_year_goes_by_its_own_name_where_any_provider_has_it():
    dated = [{"period_ending": date(year, 1, 31), "revenue": year} for year in (2024, 2025)]
    named = [{"period_ending": date(2024, 1, 28), "fiscal_year": 2023, "fiscal_period": "FY", "revenue": 2024}]
    assert Market({"income annual": {"one": dated, "two": named}}).calc('revenue("A", "2024")').scalar() == 2025
    assert "the year in which it ends" in said(Market({"income annual": dated}).calc('revenue("A", "2025")'))


def test_an_outage_is_named_and_not_reported_as_a_lack_of_data():
    failing = ToolError("two is failing (HTTP 502).", "unavailable")
    market = Market({"income annual": {"one": years(2023, revenue=[1, 2]), "two": failing}, "peers": failing})
    for line in ('revenue("A", "2019")', 'gross_margin("A", "2024")', 'peers("A")'):
        with pytest.raises(Missing, match="HTTP 502"):
            market.calc(line)


def test_a_line_that_a_statement_lacks_is_not_blamed_on_a_provider_without_the_statement():
    absent = ToolError("two has no data.", "empty")
    market = Market({"income annual": {"one": years(2023, revenue=[1, 2]), "two": absent}})
    with pytest.raises(Missing, match="no provider gives it"):
        market.calc('gross_margin("A", "2024")')
    with pytest.raises(Missing, match="two has no data"):
        Market({"income annual": {"two": absent}}).calc('gross_margin("A", "2024")')


@pytest.mark.parametrize(
    ("second", "note", "gap"),
    [
        ({"two": years(2023, revenue=[1e9, 2.001e9])}, "two agrees on the revenue of A", ""),
        ({"two": years(2023, revenue=[1e9, 2.4e9])}, "", "two gives $2.4 billion for the revenue of A in FY2024"),
        ({}, "no second provider", ""),
    ],
)
def test_a_cross_check_reports_what_a_second_provider_gives_and_changes_no_figure(second, note, gap):
    market = Market({"income annual": {"one": years(2023, revenue=[1e9, 2e9]), **second}}, cross_check=True)
    value = market.calc('revenue("A", "2024")')
    assert value.scalar() == 2e9 and note in said(value)
    assert gap in " ".join(value.remarks.gaps) and bool(gap) == bool(value.remarks.gaps)


def test_real_filings_give_earnings_per_share_on_one_basis_across_two_splits(recorded):
    answer = recorded.calc('eps("AAPL", ["2012", "2018", "2021"])', cross_check=True)
    assert [finding.value for finding in answer.findings] == pytest.approx([44.15 / 28, 11.91 / 4, 5.61], abs=0.01)
    assert "28 for 1" in answer.answer and "Cross-check" in answer.answer


def test_the_manuals_page_is_made_from_the_definitions():
    assert (ROOT / "docs" / "definitions.md").read_text(encoding="utf-8") == page(), (
        "python -m copilot.market.definitions > docs/definitions.md"
    )


def test_each_stated_way_is_one_of_the_measures_own():
    for measure in measures().values():
        assert set(measure.ways) <= {*measure.formulas, *(name for names in measure.at.values() for name in names)}
