"""Worksheets on the sample market, against the raw rows."""

import pandas as pd
import pytest

from copilot.errors import UsageError


def results(answer):
    assert answer.status == "answered", answer.gaps
    assert answer.usage.model_calls == 0 and all(figure.traced for figure in answer.figures)
    return [finding.value for finding in answer.findings if finding.key]


def raw(answer, column):
    """The column of the answer's first table that has it, by date."""
    table = next(table for table in answer.tables.values() if column in table)
    return table.set_index(pd.to_datetime(table["date" if "date" in table else "period_ending"]))[column].sort_index()


@pytest.fixture(scope="module")
def closes(calc):
    return raw(calc('count(close("ZPHM", "all"))'), "close")


def test_a_look_up_is_one_cell(calc):
    answer = calc('revenue("Zephyrine", "2024")')
    source = answer.figures[0].source
    assert results(answer) == [answer.tables[source.table][source.column].iloc[source.row]]
    assert answer.answer.startswith("Zephyrine Motors' revenue was $") and "in FY2024" in answer.answer


def test_plain_arithmetic_needs_no_data(calc):
    assert results(calc("2 + 2 * 3")) == [8]


@pytest.mark.parametrize(
    ("formula", "calculate"),
    [
        ('max(close("ZPHM", before="2023"))', lambda c: c[:"2022"].max()),
        ('min(close("ZPHM", after="2023"))', lambda c: c["2024":].min()),
        ('mean(close("ZPHM", "2022", before="2025"))', lambda c: c["2022"].mean()),
        ('mean(close("ZPHM", "2024", after="2021"))', lambda c: c["2024"].mean()),
        ('mean(close("ZPHM", "2022..2024", before="2024-03", after="2022"))', lambda c: c["2023":"2024-02"].mean()),
        ('count(daily_return("ZPHM", "2024") < -0.02)', lambda c: (c.pct_change()["2024"] < -0.02).sum()),
        ('median(daily_return("ZPHM", "2024-H1"))', lambda c: c.pct_change()["2024-01":"2024-06"].median()),
        ('price_return("ZPHM", "2024")', lambda c: c["2024"].iloc[-1] / c["2023"].iloc[-1] - 1),
        ('price_return("ZPHM", "2024-02-01..2024-10-01")', lambda c: c["2024-10-01"] / c["2024-02-01"] - 1),
        ('rolling(close("ZPHM", "2024-01-05"), 50)', lambda c: c[:"2024-01-05"].tail(50).mean()),
        ('later(close("ZPHM", "2024-12-30"), 3)', lambda c: c["2024-12-30":].iloc[3]),
        ('close("ZPHM", "2024-06-01")', lambda c: c["2024-05-31"]),
        ('close("ZPHM", max(daily_return("ZPHM", "2022")))', lambda c: c[c.pct_change()["2022"].idxmax()]),
    ],
)
def test_prices_give_what_pandas_gives(calc, closes, formula, calculate):
    assert results(calc(formula)) == pytest.approx([calculate(closes)])


@pytest.mark.parametrize(
    ("period", "cause"),
    [
        ('"2023", after="2023"', "no period is in 2023 and after 2023"),
        ('"2023..2024", before="2022"', "no period is in 2023..2024 and before 2022"),
        ('before="2022", after="2023"', "no period is before 2022 and after 2023"),
        ('"last 2 years", before="2024"', "counts back from the newest row"),
    ],
)
def test_a_limit_never_replaces_the_period_beside_it(calc, period, cause):
    answer = calc(f'max(close("ZPHM", {period}))')
    assert answer.status == "unanswered" and cause in answer.gaps[0]


def test_a_month_in_which_no_quarter_ended_is_not_called_outside_the_data(calc):
    assert "no fiscal quarter in the data ended then" in calc('revenue("ZPHM", "2024-05")').gaps[0]
    assert "the data runs from" in calc('revenue("ZPHM", "1995-05")').gaps[0]


def test_fiscal_calendar_and_trailing_years_differ(calc):
    quarters = raw(calc('sum(revenue("QLLS", "2023-Q1..2025-Q4"))'), "total_revenue")
    for when, last in [("2024", "2024-06"), ("CY2024", "2024-12"), ("2025-Q1 ttm", "2024-09")]:
        assert results(calc(f'revenue("QLLS", "{when}")')) == pytest.approx([quarters[:last].tail(4).sum()]), when


def test_the_answer_says_in_words_what_was_calculated(calc):
    answer = calc('r = daily_return("ZPHM", "2024")\ncount(r[r < -0.03])')
    assert "number of days with daily return below -3%" in answer.answer and "in 2024" in answer.answer


def test_a_winner_is_shown_with_what_it_was_compared_with(calc):
    answer = calc('max(revenue("ZPHM", "2024"), revenue("KSTW", "2024"))')
    assert "is that of Kestrelway Automotive (KSTW)" in answer.answer and "Beside it: Zephyrine" in answer.answer


def test_each_line_is_a_subtask(calc):
    answer = calc('peers = peers("ZPHM")\nlargest = max(peers)\nnet_income(largest, "2024")')
    assert [subtask.depends_on for subtask in answer.subtasks] == [[], [1], [2]]
    assert answer.subtasks[2].keywords == ["net income"] and answer.subtasks[2].tools
    assert answer.findings[-1].entity.symbol == "KSTW"


def test_one_line_without_data_is_a_gap_and_the_others_stand(calc):
    answer = calc('revenue("ZPHM", "2024")\nrevenue("ZPHM", "2035")')
    assert answer.status == "partial" and "2035" in answer.gaps[0] and len(answer.figures) == 1


def test_a_range_that_the_data_does_not_cover_is_not_answered(calc):
    answer = calc('max(close("ZPHM", "2010..2021"))')
    assert answer.status == "partial" and "does not cover" in answer.gaps[0]


def test_set_changes_an_assumption_and_the_stored_worksheet_runs_again(calc):
    sheet = 'cut = 0.1\nrevenue("ZPHM", "2024") * (1 - cut)'
    before, after = calc(sheet), calc(sheet, set={"cut": "55%"})
    assert results(after) == pytest.approx([results(before)[0] / 2])
    assert after.model_dump()["assumptions"] == [{"name": "cut", "value": 0.55, "from": "user"}]
    assert calc(after.worksheet).answer == after.answer
    with pytest.raises(UsageError, match=r"no cat to set. It has: cut"):
        calc(sheet, set={"cat": 1})


def test_goal_seek_finds_the_value_that_meets_the_goal(calc):
    [margin], [sales] = (
        results(calc(f"{formula}"))
        for formula in ('solve(m * revenue("ZPHM", "2024") == 9e9, m)', 'revenue("ZPHM", "2024")')
    )
    assert margin == pytest.approx(9e9 / sales)


def test_a_chart_is_drawn_and_its_rows_are_not_listed(calc, shared_home):
    answer = calc('chart(close(["ZPHM", "KSTW"], "2024"))')
    assert (shared_home / "runs" / answer.run_id / answer.charts[0].path).read_bytes().startswith(b"\x89PNG")
    assert len(results(answer)) == 4


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ('revenue("HSKZ", "2024") + revenue("ZPHM", "2024")', "two currencies"),
        ('net_income("ZPHM", "2024-Q2") / equity("ZPHM", "2024")', "covers a quarter"),
        ('sum(cash("ZPHM", "2022..2024"))', "is a balance"),
        ('revenue("Nobody Of That Name", "2024")', "No listed company"),
    ],
)
def test_a_calculation_that_makes_no_sense_gives_no_figure(calc, sheet, cause):
    answer = calc(sheet)
    assert answer.status == "unanswered" and cause in answer.gaps[0] and not answer.findings


def test_details_of_the_latest_row_are_said_once_with_that_row_and_still_filter_its_history(calc):
    row = 't = price_target("ZPHM")\n'
    assert calc(f"{row}t.firm\nt.date").answer == calc(f"{row}t").answer
    assert results(calc(f'{row}count(t.firm != "Nobody")')) == results(calc('count(price_target("ZPHM", "all"))'))


def test_and_between_values_that_are_no_conditions_lists_them(calc):
    a, b = 'net_margin("ZPHM", "2024")', 'revenue("KSTW", "2024")'
    assert calc(f"{a} and {b}").answer == calc(f"{a}\n{b}").answer


def test_a_series_in_place_of_a_company_brings_its_period_or_is_refused(calc):
    expected = calc('max_drawdown("ZPHM", "2022")').answer
    assert calc('max_drawdown(close("ZPHM", "2022"))').answer == expected
    assert "not a series" in calc('max_drawdown(2 * close("ZPHM", "2022"))').gaps[0]
