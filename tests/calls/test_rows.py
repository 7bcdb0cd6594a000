import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tools_index.calls import date_column
from tools_index.calls.dates import newest_first
from tools_index.calls.known import known_by
from tools_index.calls.quirks import Quirk
from tools_index.calls.rows import stack, to_table

TOKYO = timezone(timedelta(hours=9))


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([1, None], "int64", [1, None]),
        ([1, Decimal("2.5"), float("nan"), float("inf")], "double", [1.0, 2.5, None, None]),
        ([2**70], "double", [float(2**70)]),
        (["2025-01-02", datetime(2025, 1, 3, tzinfo=TOKYO)], "date32[day]", [date(2025, 1, 2), date(2025, 1, 3)]),
        (["2025-01-02T08:30:00+09:00"], "timestamp[us]", [datetime(2025, 1, 2, 8, 30)]),
        (["2025-01-02", "2025-13-45"], "string", ["2025-01-02", "2025-13-45"]),
        (["0001018724", 5], "string", ["0001018724", "5"]),
        ([{"a": [1, date(2025, 1, 2)]}], "string", [json.dumps({"a": [1, "2025-01-02"]})]),
    ],
)
def test_columns_get_the_type_that_their_values_share(values, kind, read):
    rows = to_table([{"value": value, "nothing": None} for value in values])
    assert rows.column_names == ["value"]
    assert (str(rows["value"].type), rows["value"].to_pylist()) == (kind, read)


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "text": st.text().map(lambda text: "x" + text),
                "number": st.floats(allow_nan=False, allow_infinity=False),
                "count": st.integers(-(2**62), 2**62),
                "day": st.dates(),
            }
        ),
        min_size=1,
    )
)
def test_values_and_their_order_come_through_exactly(records):
    assert to_table(records).to_pylist() == records


def test_rows_may_come_as_columns_records_objects_or_one_value():
    @dataclass
    class Row:
        a: int

    for value in ({"a": [1, 2]}, [Row(1), Row(2)], {"rows": [{"a": 1}, {"a": 2}]}, iter([{"a": 1}, {"a": 2}])):
        assert to_table(value).to_pylist() == [{"a": 1}, {"a": 2}]
    assert to_table("text").to_pylist() == [{"value": "text"}]
    assert to_table({"x": {"a": 1}, "y": {"a": 2}}).to_pylist() == [{"key": "x", "a": 1}, {"key": "y", "a": 2}]


def test_a_row_may_hold_a_whole_filing():
    rows = [{"text": "long\n" * 500_000, "day": date(2024, 1, 2), "at": datetime(2024, 1, 2, 3, 4), "size": 1.5}]
    rows.append(dict.fromkeys(rows[0]) | {"text": "short"})
    assert to_table(rows).to_pylist() == rows


def test_stacked_symbols_may_differ_in_columns_and_types():
    rows = stack({"a": to_table([{"x": 1}]), "b": to_table([{"x": "n/a", "y": 2.5}])})
    assert rows.to_pylist() == [{"symbol": "A", "x": "1", "y": None}, {"symbol": "B", "x": "n/a", "y": 2.5}]


def test_a_row_is_dated_by_its_period_and_not_by_any_date_it_mentions():
    assert date_column(to_table([{"filing_date": "2025-02-01", "period_ending": "2024-12-31"}])) == "period_ending"
    assert date_column(to_table([{"expiration": "2025-02-01", "date": "soon"}])) is None


@pytest.mark.parametrize(
    ("column", "known", "later"),
    [("date", "2024-06-30", "2024-07-01"), ("year", 2023, 2024), ("period", "2024-Q2", "2024-Q3")],
)
def test_later_rows_are_dropped_however_their_period_is_written(column, known, later):
    rows, _ = known_by(
        to_table([{column: later, "n": 1}, {column: known, "n": 2}]), date(2024, 6, 30), Quirk("p", "t"), 0, date.max
    )
    assert rows["n"].to_pylist() == [2]


def test_later_columns_are_dropped_from_a_report_with_a_column_for_each_date():
    rows = to_table([{"label": "Assets", "2024-03-31": 1, "2024-09-30": 2}])
    assert known_by(rows, date(2024, 6, 30), Quirk("p", "t"), 0, date.max)[0].column_names == ["label", "2024-03-31"]


def test_of_one_days_rows_the_newest_is_at_the_new_end_of_the_list():
    days = ["2025-01-01", "2025-01-02", "2025-01-02"]
    assert newest_first(to_table({"date": days}), "date") == [2, 1, 0]
    assert newest_first(to_table({"date": days[::-1]}), "date") == [0, 1, 2]
