"""A pin's table becomes an ordinary value, whatever its shape."""

from datetime import date, timedelta

import pytest

from copilot.worksheet.faults import Missing
from tests.support.market import Market

MONTHS = [{"date": date(2023 + n // 12, n % 12 + 1, 1), "level": 100.0 + n} for n in range(24)]
TRADES = [
    {"transaction_date": date(2024, 1, 5) + timedelta(days=20 * (n // 2)), "who": who, "note": note, "level": 10.0}
    for n, (who, note) in enumerate([("ROE JANE A", "Sale at 12.5"), ("DOE JOHN", "Gift at 0")] * 20)
]
LIST = [{"symbol": symbol, "name": f"{symbol} Inc.", "level": size} for symbol, size in (("AA", 1.0), ("BB", 3.0))]


def calc(rows, formula, where=None, **options):
    pin = f'pin("x", tool="own.rows", column="level", where={where or {}}, unit="count")'
    return Market(
        {"rows": rows, "income annual": [{"period_ending": date(2024, 12, 31), "revenue": 7}]}, **options
    ).calc(f"{formula}\n{pin}")


def test_monthly_rows_are_keyed_by_month_and_can_look_back():
    assert calc(MONTHS, 'find("x", when="2024-03")').scalar() == 114
    assert calc(MONTHS, 'growth(find("x", when="2024-01"))').scalar() == pytest.approx(0.12)
    assert calc(MONTHS, 'mean(find("x", when="2023"))').scalar() == 105.5


def test_a_yearly_figure_does_not_pass_for_a_quarters():
    value = calc([{"year": year, "level": 1.0} for year in (2023, 2024)], 'find("x", when="2024-Q2")')
    assert "only by the year" in value.remarks.gaps[0]


def test_the_latest_of_an_old_series_is_stale():
    assert "stale" in calc(MONTHS[:6], 'find("x")').remarks.gaps[0]


def test_events_are_kept_by_some_of_their_words_and_totalled():
    value = calc(TRADES, 'sum(find("x", when="2024-Q1"))', {"who": "Jane Roe", "note": "sale"})
    assert value.scalar() == 50 and not value.remarks.gaps
    with pytest.raises(Missing, match="It has: DOE JOHN, ROE JANE A"):
        calc(TRADES, 'find("x")', {"who": "Poe"})


def test_a_total_over_more_time_than_the_table_covers_is_a_gap():
    assert "does not cover" in calc(TRADES, 'sum(find("x", when="2023..2024"))').remarks.gaps[0]


def test_rare_events_are_neither_stale_nor_short_of_their_year():
    rows = [{"date": day, "level": 2.0} for day in (date(2004, 2, 12), date(2015, 7, 15))]
    assert not calc(rows, 'find("x")').remarks.gaps and not calc(rows, 'find("x", when="2015")').remarks.gaps


def test_the_latest_of_several_kinds_of_row_is_all_of_them():
    rows = [row | {"kind": kind} for row in MONTHS for kind in "ab"]
    assert list(calc(rows, 'find("x")').rows["kind"]) == ["a", "b"]


def test_rows_of_companies_can_be_picked_and_asked_about():
    value = calc(LIST, 'revenue(max(find("x")), "2024")')
    assert (value.rows["entity"].item(), value.scalar()) == ("BB", 7)


def test_a_snapshot_does_not_pass_for_a_past_period_or_a_past_today():
    assert not calc(LIST[:1], 'find("x")').remarks.gaps
    assert "may not be that of 2019" in calc(LIST[:1], 'find("x", when="2019")').remarks.gaps[0]
    assert "not known on 2020-01-02" in calc(LIST[:1], 'find("x")', as_of=date(2020, 1, 2)).remarks.gaps[0]


def test_found_data_is_cross_checked_too():
    other = [row | {"level": 2 * row["level"]} for row in MONTHS]
    value = calc({"one": MONTHS, "two": other}, 'find("x", when="2023-01")', cross_check=True)
    assert value.scalar() == 100 and "two gives 200" in value.remarks.gaps[0]
