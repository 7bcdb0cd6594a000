import pytest
from pytest import approx

from copilot.errors import UsageError
from copilot.worksheet.assumptions import assumptions_of, with_values
from copilot.worksheet.lint import checked
from tests.support import books as own

B = own.books("QLLS")
FLOW = 'f = free_cash_flow("QLLS", "2025")\n'
IN_LINES = FLOW + "growth = 0.1\ndiscount = 0.09\nv = dcf(f, growth, 5, 0.02, discount)\n"
IN_ARGUMENTS = FLOW + "v = dcf(f, 0.1, 5, terminal=0.02, discount=0.09)\n"


def value(growth=0.1, discount=0.09):
    return own.dcf(B.fcf, [growth] * 5, 0.02, discount)


def values(answer):
    return [finding.value for finding in answer.findings if finding.key]


@pytest.mark.parametrize("sheet", [IN_LINES, IN_ARGUMENTS])
def test_set_a_table_scenarios_and_goal_seek_reach_lines_and_arguments_alike(calc, sheet):
    assert values(calc(sheet, set={"discount": "11%"})) == [approx(value(discount=0.11))]
    table = calc(sheet + "sensitivity(v, growth=[0.05, 0.15], discount=[0.02, 0.08, 0.1, 0.12])")
    assert values(table) == approx([value(g, d) for g in (0.05, 0.15) for d in (0.08, 0.1, 0.12)])
    assert "| Growth | Discount 8% | Discount 10% | Discount 12% |" in table.answer
    assert "no figure for growth 5%, discount 2%" in table.answer and "must be below the discount" in table.answer
    cases = calc(sheet + 'scenarios(v, bear={"growth": 0, "discount": 0.1}, base={}, bull={"growth": 0.2})')
    assert values(cases) == approx([value(0, 0.1), value(), value(0.2)])
    assert all("`growth`" in f.label and "`discount`" in f.label for f in cases.findings if f.key)
    assert values(calc(sheet + f"solve(v == {value(discount=0.06)}, discount)")) == [approx(0.06)]


def test_any_worksheet_can_be_tried_through_the_lines_between(calc):
    sheet = 'cut = 0.1\nsales = revenue("QLLS", "2025") * (1 - cut)\nprofit = sales - cost_of_revenue("QLLS", "2025")\n'
    assert values(calc(sheet + "sensitivity(profit, cut=[0, cut * 2])")) == approx([B.gross, B.sales * 0.8 - B.cost])
    both = calc(sheet + 'scenarios([sales, profit], slump={"cut": 0.5}, base={})')
    assert values(both) == approx([B.sales / 2, B.sales / 2 - B.cost, B.sales * 0.9, B.sales * 0.9 - B.cost])
    assert values(calc(sheet + "solve(profit == 0, cut)")) == [approx(1 - B.cost / B.sales)]
    assert values(calc('solve(x + net_income("QLLS", "2025") == 9e11, x)')) == [approx(9e11 - B.profit)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sensitivity(v, grwoth=[0.1, 0.2])", "does not rest on grwoth"),
        ("sensitivity(f, growth=[growth, 0.2])", "does not rest on growth"),
        ("sensitivity(v, growth=0.2)", "write sensitivity"),
        (f"sensitivity(v, growth={list(range(20))}, discount={list(range(20))})", "the limit is 121"),
        ("scenarios(v, bear=0.2)", "write scenarios"),
        ("sensitivity(v, discount=[0.01, 0.02])", "must be below the discount rate"),
        ("solve(growth * growth == -5, growth)", "No value of growth"),
    ],
)
def test_what_cannot_be_tried_says_why(calc, line, cause):
    answer = calc(IN_LINES + line)
    assert answer.status != "answered" and cause in " ".join(answer.gaps)


def test_each_assumption_is_listed_with_who_chose_it_but_a_first_guess_is_none():
    sheet = checked(IN_LINES + "solve(v == f * 7, growth)\nx = 0.3\nsolve(f * x == f, x)")
    found = {each.name: each.origin for each in assumptions_of(sheet, "Value it at 9%, and at 7 times")}
    assert found == {"growth": "model", "discount": "user", "years": "model", "terminal": "model"}


def test_an_argument_that_was_left_at_its_default_can_be_set():
    assert with_values('sharpe("QLLS")', {"risk_free": "4%"}) == "sharpe('QLLS', risk_free=0.04)"


@pytest.mark.parametrize(
    ("sheet", "given", "cause"),
    [
        (IN_LINES, {"luck": 1}, "has no luck"),
        (IN_LINES, {"discount": "high"}, "is a number"),
        (IN_LINES, {"discount": "0,09"}, "is a number"),
        (IN_LINES, {"discount": "nan"}, "is a number"),
        (IN_ARGUMENTS + "dcf(f, 0.2, 5, 0.02, 0.09)", {"growth": 0.1}, "2 values for growth"),
    ],
)
def test_a_value_that_cannot_be_set_is_wrong_usage(calc, sheet, given, cause):
    with pytest.raises(UsageError, match=cause):
        calc(sheet, set=given)
