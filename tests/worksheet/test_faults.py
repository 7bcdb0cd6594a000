"""A bad worksheet gets its line and the cause, and none can reach beyond the language."""

import pytest

from copilot.worksheet import evaluate as evaluating
from copilot.worksheet.faults import Fault
from copilot.worksheet.lint import checked, unused_numbers
from tests.support.values import evaluate


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        ('a = 1\nrevenu("ZPHM")', r"Line 2, .*no function revenu; the nearest are revenue"),
        ('sales("ZPHM")', r"the nearest are revenue"),
        ("growth_rate = 0.1\ngrowth_rat * 2", r"Line 2, .*no earlier line is named growth_rat; .* growth_rate"),
        ("b = a\na = 1", r"Line 1, .*no earlier line is named a"),
        ('revenue("ZPHM", "last spring")', r"is no period\. Write"),
        ('close("ZPHM", "2024-02-30")', r"the calendar has no"),
        ("rolling(1)", r"Write rolling\(x, n"),
        ("2 ^ 3", r"a \*\* b"),
        ("1 + 5%", r"write 5% as 0.05"),
        ("", r"empty"),
    ],
)
def test_a_fault_names_its_line_its_cause_and_the_nearest_names(sheet, words):
    with pytest.raises(Fault, match=words):
        checked(sheet)


@pytest.mark.parametrize(
    "sheet",
    [
        "import os",
        '__import__("os")',
        'eval("1")',
        '"a".join("b")',
        "lambda: 1",
        "[x for x in [1]]",
        'f"{1}"',
        "(a := 1)",
        "max(*[1])",
        "def f(): return 1",
        "a = b = 1",
        "1e999",
    ],
)
def test_the_rest_of_python_is_not_part_of_the_language(sheet):
    with pytest.raises(Fault):
        checked(sheet)


@pytest.mark.parametrize("formula", ["(1).__class__", '"a".__doc__', "(1).origin", '(1)["rows"]'])
def test_a_dot_reaches_only_a_rows_details(formula):
    with pytest.raises(Fault, match="has no detail"):
        evaluate(formula)


@pytest.mark.parametrize(
    ("sheet", "limit"),
    [
        ("1\n" * 201, "200"),
        ("1 + " * 6000 + "1", "20,000"),
        ("-" * 100 + "1", "40"),
        ("(" * 500 + "1" + ")" * 500, "Line 1"),
    ],
    ids=["lines", "characters", "depth", "brackets"],
)
def test_a_worksheet_past_a_limit_is_refused_before_it_runs(sheet, limit):
    with pytest.raises(Fault, match=limit):
        checked(sheet)


def test_a_calculation_past_a_limit_is_refused(calc, monkeypatch):
    assert calc("9 ** 9 ** 9 ** 9").status == "unanswered"
    assert "limit" in calc(f"revenue({[f'T{n}' for n in range(201)]})").gaps[0]
    monkeypatch.setattr(evaluating, "MAX_SECONDS", 0)
    assert "seconds of calculating" in calc("1 + 2 + 3").gaps[0]


@pytest.mark.parametrize(
    ("question", "sheet", "unused"),
    [
        ("Days in 2024 with a fall of over 5%", 'count(daily_return("A", "2024") < -0.05)', []),
        ("Days in 2024 with a fall of over 5%", 'count(daily_return("A", "2024"))', ["5"]),
        ("Highest close before 2020", 'max(close("A"))', ["2020"]),
        ("Stocks over $2,500 million", "stocks(min_cap=2.5e9)", []),
        ("10.000 Euro, 7 % weniger", "10000 * 0.93", []),
        ("FY24 against 2023", 'growth(revenue("A", "2024"))', []),
        ("Sales in 2023", 'revenue("A", "2024")', ["2023"]),
        ("Highest close since 2025", 'max(close("A", after="2024"))', []),
        ("The S&P 500 in 2021", 'close("^GSPC", "2021")\nignore(500)', []),
    ],
)
def test_the_questions_numbers_are_compared_as_digits(question, sheet, unused):
    assert unused_numbers(question, checked(sheet)) == unused
