"""What code works out from a question's words, each against pandas on the same rows."""

from datetime import date

import pandas as pd
import pytest
from pytest import approx

from copilot.runs.store import Store
from copilot.runs.verify import verify
from tests.support.answers import cell, stated
from tools_index.sample.serve import serve


@pytest.fixture
def ask(analyst, indexed_home):
    """Every answer must also pass `runs verify`."""

    def asked(question, status="answered", **options):
        answer = analyst(**options).ask(question)
        assert (answer.status, verify(Store(indexed_home).load(answer.run_id)).problems) == (status, []), answer.gaps
        return answer

    return asked


def bars(symbol, first="2024-01-01", last="2024-12-31"):
    rows = serve("equity.price.historical", {"symbol": symbol, "start_date": first, "end_date": last})
    return pd.DataFrame(rows).set_index("date")


def test_days_beyond_a_level_are_counted_and_the_first_is_found(ask):
    closes = bars("ZPHM").close
    level = closes.sort_values().iloc[180]
    assert stated(ask(f"On how many days in 2024 did ZPHM close above ${level}?"))[-1] == (closes > level).sum()
    assert stated(ask(f"How often did ZPHM close at or below ${level} in 2024?"))[-1] == (closes <= level).sum()
    first = ask(f"When did ZPHM first close above ${level} in 2024?")
    assert first.findings[0].period.end == closes[closes > level].index[0]


def test_a_level_that_was_never_reached_gives_a_count_of_none(ask):
    assert ask("When did ZPHM first close above $99,999 in 2024?").findings[0].value == 0


def test_a_median_and_a_correlation(ask):
    assert stated(ask("ZPHM's median close in 2024"))[0] == approx(bars("ZPHM").close.median())
    together = bars("ZPHM").close.pct_change().corr(bars("KSTW").close.pct_change())
    assert stated(ask("How correlated were ZPHM and KSTW in 2024?"))[0] == approx(together)


def test_an_invested_amount_grows_with_the_price(ask):
    closes = bars("ZPHM").close
    answer = ask("If I had put $2,500 into ZPHM on 2024-02-01, what was it worth on 2024-10-01?")
    assert approx(2500 * closes[date(2024, 10, 1)] / closes[date(2024, 2, 1)]) in stated(answer)


@pytest.mark.parametrize(
    "question",
    [
        "On the day ZPHM had its lowest close of 2024, where did KSTW close?",
        "Where did KSTW close on the day that ZPHM had its lowest close of 2024?",
        "Find ZPHM's lowest close of 2024. What was KSTW's close that day?",
    ],
)
def test_a_day_that_one_step_finds_is_the_day_of_the_next(ask, question):
    assert stated(ask(question))[-1] == bars("KSTW").close[bars("ZPHM").close.idxmin()]


def test_a_change_in_a_margin_is_given_in_basis_points_on_request(ask):
    before, after = (
        cell("KSTW", "income", "gross_profit", year) / cell("KSTW", "income", "total_revenue", year)
        for year in (2023, 2024)
    )
    answer = ask("By how many bps did KSTW's gross margin change in 2024?")
    number, unit = answer.figures[0].text.split(" ", 1)
    assert (float(number), unit) == (approx(abs(after - before) * 10_000, abs=0.5), "basis points")


@pytest.mark.parametrize(
    "question",
    [
        "Net income made up what percent of KSTW's revenue in 2024?",
        "Out of every $100 of 2024 sales, what percentage did KSTW keep as net profit?",
        "KSTW's net income over revenue in 2024, in percent",
    ],
)
def test_one_line_as_a_share_of_another_however_it_is_put(ask, question):
    share = cell("KSTW", "income", "net_income", 2024) / cell("KSTW", "income", "total_revenue", 2024)
    [figure] = ask(question).figures
    assert (figure.finding.value, figure.text[-1]) == (approx(share), "%")


def test_one_company_as_a_multiple_of_another(ask):
    first, second = (cell(symbol, "income", "total_revenue", 2024) for symbol in ("ZPHM", "KSTW"))
    assert approx(first / second) in stated(ask("How many times larger was ZPHM's 2024 revenue than KSTW's?"))


def test_half_a_year_is_the_sum_of_its_quarters(ask):
    rows = serve("equity.fundamental.income", {"symbol": "ZPHM", "period": "quarter"})
    half = [row["total_revenue"] for row in rows if date(2025, 1, 1) < row["period_ending"] < date(2025, 7, 1)]
    assert (len(half), stated(ask("ZPHM's revenue in the first half of 2025"))[0]) == (2, approx(sum(half)))


def test_times_that_count_from_today(ask):
    assert stated(ask("ZPHM's revenue two years ago", as_of="2025-07-01")) == [
        cell("ZPHM", "income", "total_revenue", 2023)
    ]
    june = bars("ZPHM", "2024-06-01", "2024-06-30").close
    assert stated(ask("ZPHM's highest close last month", as_of="2024-07-17"))[0] == june.max()


def test_a_period_that_has_only_just_ended_comes_with_the_one_before(ask):
    answer = ask("ZPHM's latest annual revenue", as_of="2025-01-10")
    assert set(stated(answer)) >= {cell("ZPHM", "income", "total_revenue", 2023)}


def test_the_largest_company_of_an_industry_is_handed_on(ask):
    listed = pd.DataFrame(serve("equity.screener", {})).set_index("symbol")
    industry = listed.industry["KSTW"]
    largest = listed[(listed.industry == industry) & (listed.country == "United States")].market_cap.idxmax()
    answer = ask(f"Which is the biggest company in the {industry} industry, and what was its 2024 revenue?")
    assert cell(largest, "income", "total_revenue", 2024) in stated(answer)
    assert "basket weaving" in ask("What is the largest company in the basket weaving industry?", "unanswered").gaps[0]


def test_a_misspelt_company_and_measure_are_mended_and_the_company_is_named(ask):
    answer = ask("Zephyrine Motrs' revnue in 2024")
    assert stated(answer) == [cell("ZPHM", "income", "total_revenue", 2024)]
    assert "is taken to mean Zephyrine Motors (ZPHM)" in answer.answer


def test_a_measure_that_is_only_described_is_given_as_a_guess(ask):
    answer = ask("What is the value of the unsold merchandise in ZPHM's warehouses in 2024?", "partial")
    assert stated(answer) == [cell("ZPHM", "balance", "inventories", 2024)]
    assert "the nearest is inventory" in answer.gaps[0]


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Of ZPHM's 2024 revenue, how much came from Europe?", "Europe"),
        ("How many shares did ZPHM's insiders sell?", "insiders"),
        ("ZPHM's 2024 revenue, in constant currency", "constant"),
        ("What was the 2024 operating margin of ZPHM's battery segment?", "battery segment"),
    ],
)
def test_a_near_miss_does_not_pass_as_the_answer(ask, question, named):
    assert named in " ".join(ask(question, "partial").gaps)


def test_an_amount_that_a_gap_repeats_from_the_question_is_listed_as_the_users(ask):
    answer = ask("Which tariff on $350 widgets applies?", "unanswered")
    [figure] = answer.figures
    assert (answer.answer[figure.start : figure.end], figure.source.kind) == ("$350", "given")


def test_a_small_models_sentence_that_lacks_the_day_gives_way_and_is_not_said_twice(ask):
    close = f"${bars('ZPHM').close[date(2024, 10, 1)]:.2f}"
    answer = ask("ZPHM's close on 2024-10-01", roles={"writer": {"answer": f"ZPHM closed at {close}."}})
    assert [figure.text for figure in answer.figures] == [close, "2024-10-01"]


def test_the_low_of_one_day_is_its_intraday_low(ask):
    assert stated(ask("How low did ZPHM trade on 2024-10-01?"))[0] == bars("ZPHM").low[date(2024, 10, 1)]
