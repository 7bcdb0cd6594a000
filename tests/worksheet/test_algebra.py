"""The language against pandas, and against the laws of arithmetic, on seeded tables with holes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from copilot.worksheet.faults import Fault, Missing
from tests.support.values import DAYS, cells, daily, evaluate

seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=4, phases=[Phase.generate])  # a seed cannot be shrunk


def prices(seed, holes=0.1):
    chance = np.random.default_rng(seed)
    table = pd.DataFrame(100 * np.exp(chance.normal(0, 0.03, (90, 3)).cumsum(axis=0)), DAYS[:90], ["A", "B", "C"])
    return table.mask(chance.random(table.shape) < holes)


def each(table, calculate):
    """pandas' result for each company's own rows, keyed as the language keys it."""
    results = {name: calculate(table[name].dropna()) for name in table}
    if isinstance(results["A"], pd.Series):
        return {(name, day): cell for name, rows in results.items() for day, cell in rows.dropna().items()}
    return results


def longest_run(holds):
    return max(len(run) for run in "".join("x" if hold else " " for hold in holds).split(" "))


@pytest.mark.parametrize(
    ("formula", "calculate"),
    [
        ("mean(x)", pd.Series.mean),
        ("median(x)", pd.Series.median),
        ("std(x)", pd.Series.std),
        ("sum(x)", pd.Series.sum),
        ("percentile(x, 0.05)", lambda x: x.quantile(0.05)),
        ("max(x)", pd.Series.max),
        ("nth(x, -3)", lambda x: x.nsmallest(3).iloc[-1]),
        ("last(x)", lambda x: x.iloc[-1]),
        ("top(x, 4)", lambda x: x.nlargest(4)),
        ("count(x > 100)", lambda x: (x > 100).sum()),
        ("count(x[x > 100 and x < 110])", lambda x: x.between(100, 110).sum()),
        ("streak(diff(x) > 0)", lambda x: longest_run(x.diff() > 0)),
        ("growth(x, 1)", pd.Series.pct_change),
        ("diff(x, 5)", lambda x: x.diff(5)),
        ("change(x)", lambda x: x.iloc[-1] / x.iloc[0] - 1),
        ("rolling(x, 10)", lambda x: x.rolling(10).mean()),
        ('rolling(x, 7, "std")', lambda x: x.rolling(7).std()),
        ('min(x / running(x, "max") - 1)', lambda x: (x / x.cummax() - 1).min()),
        ("x / mean(x)", lambda x: x / x.mean()),
        ('mean(x[weekday(x) == "Tuesday"])', lambda x: x[x.index.day_of_week == 1].mean()),
        ('last(x, by="month")', lambda x: x.resample("ME").last()),
        ('mean(x, by="month")', lambda x: x.resample("ME").mean()),
        ("mean(last(x, 12))", lambda x: x.tail(12).mean()),
    ],
)
@few
@given(seed=seeds)
def test_each_companys_rows_give_what_pandas_gives(formula, calculate, seed):
    table = prices(seed)
    assert cells(evaluate(formula, x=daily(table))) == pytest.approx(each(table, calculate))


@few
@given(seeds)
def test_two_sources_meet_on_the_days_that_both_have(seed):
    a, b = prices(seed), prices(seed + 1)
    values = {"a": daily(a, "a"), "b": daily(b, "b")}
    assert cells(evaluate("a - b", **values)) == pytest.approx(each(a - b, lambda x: x))
    assert cells(evaluate("correlation(a, b)", **values)) == pytest.approx(a.corrwith(b).to_dict())
    slopes = {name: np.polyfit(*pd.concat([b[name], a[name]], axis=1).dropna().to_numpy().T, 1)[0] for name in a}
    assert cells(evaluate("slope(a, b)", **values)) == pytest.approx(slopes)


@few
@given(seeds)
def test_a_join_by_date_takes_the_last_row_that_was_known(seed):
    a, b = prices(seed), prices(seed + 1)
    joined = evaluate("asof(a, b)", a=daily(a, "a"), b=daily(b, "b"))
    assert cells(joined) == pytest.approx(each(a.ffill(limit=4).where(b.notna()), lambda x: x))


@few
@given(seeds)
def test_a_statistic_can_run_across_the_companies(seed):
    table = prices(seed, holes=0)
    assert cells(evaluate('median(x, by="period")', x=daily(table))) == pytest.approx(table.median(axis=1).to_dict())
    winner = evaluate("max(mean(x))", x=daily(table))
    assert winner.rows["entity"].tolist() == [table.mean().idxmax()]


@few
@given(seeds)
def test_a_pick_keeps_its_day(seed):
    table = prices(seed)
    assert evaluate("min(x)", x=daily(table)).rows.set_index("entity")["date"].to_dict() == table.idxmin().to_dict()
    first = evaluate("first(x[x > mean(x)])", x=daily(table)).rows.set_index("entity")["date"]
    assert first.to_dict() == each(table, lambda x: x.index[x > x.mean()][0])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("a + b", "b + a"),
        ("(a + b) - b", "a + 0 * b"),
        ("2 * (a + b)", "2 * a + 2 * b"),
        ("count(a > b) + count(a <= b)", "count(a + b)"),
        ("count(not (a > 100 or b > 100))", "count(a <= 100 and b <= 100)"),
        ("product(1 + growth(a, 1)) - 1", "change(a)"),
        ("mean(a) * count(a)", "sum(a)"),
    ],
)
@few
@given(seed=seeds)
def test_the_laws_of_arithmetic_hold(left, right, seed):
    values = {"a": daily(prices(seed), "a"), "b": daily(prices(seed + 1), "b")}
    assert cells(evaluate(left, **values)) == pytest.approx(cells(evaluate(right, **values)))


@few
@given(seeds)
def test_the_order_of_the_rows_does_not_matter(seed):
    x = daily(prices(seed))
    shuffled = x.taking(np.random.default_rng(seed).permutation(len(x.rows)))
    for formula in ("rolling(x, 5)", "last(x)", "change(x)", "streak(x > 100)"):
        assert cells(evaluate(formula, x=shuffled)) == pytest.approx(cells(evaluate(formula, x=x))), formula


def test_what_makes_no_sense_is_refused():
    table = prices(1)
    dollars, yen, shares = daily(table), daily(table, "y", currency="JPY"), daily(table, "n", "count", "")
    with pytest.raises(Fault, match="two currencies"):
        evaluate("a + b", a=dollars, b=yen)
    with pytest.raises(Fault, match="cannot be added"):
        evaluate("a + b", a=dollars, b=shares)
    with pytest.raises(Missing, match="divides by zero"):
        evaluate("a / (a - a)", a=dollars)
    assert evaluate("a * b", a=dollars, b=shares).unit == "money"
