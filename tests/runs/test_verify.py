import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.evidence.formatting import statement
from copilot.runs.database import digest
from copilot.runs.store import SavedRun, Store
from copilot.runs.verify import verify
from tests.support.saved_runs import INCOME, answer_of, finding, save, started, table, whole_run


def edited(saved, old, new, *, rehash):
    with closing(sqlite3.connect(saved.folder / "run.db")) as file, file:
        (body,) = file.execute("SELECT body FROM events WHERE type = 'run_finished'").fetchone()
        assert old in body
        hashed = digest(body.replace(old, new) if rehash else body)
        file.execute("UPDATE events SET body = ?, sha256 = ? WHERE body = ?", [body.replace(old, new), hashed, body])
    return Store(saved.folder.parent.parent).load("last")


def test_an_untouched_run_verifies_with_every_kind_of_source(home):
    result = verify(whole_run(home, "\n\nAcme's backlog is $77.7 million."))
    assert (result.ok, result.problems, result.checked, result.untraced, result.tables) == (True, [], 11, 1, 5)


def test_an_altered_cell_fails_its_table_and_the_figures_that_rest_on_it(home):
    saved = whole_run(home)
    pq.write_table(pa.Table.from_pylist([INCOME[0], INCOME[1] | {"revenue": 9e9}]), saved.folder / "t1.parquet")
    changed, figure = verify(Store(home).load("last")).problems
    assert changed == "Table t1 was changed after it was saved."
    assert figure.startswith("25.0% rests on the value 0.25, but its source now gives 0.38")


@pytest.mark.parametrize("content", [None, b"", b"PAR1 no table"])
def test_a_missing_or_broken_table_is_a_problem_and_no_crash(home, content):
    path = whole_run(home).folder / "t2.parquet"
    path.unlink() if content is None else path.write_bytes(content)
    result = verify(Store(home).load("last"))
    assert not result.ok
    assert all("t2" in problem for problem in result.problems)


def test_any_altered_word_fails(home):
    assert "was changed" in verify(edited(whole_run(home), "rose", "fell", rehash=False)).problems[0]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("$12.5 billion", "$12.6 billion", "does not agree"),
        ("$12.5 billion", "$12.5 million", "does not agree"),
        ("$7.25", "€7.25", "does not agree"),
        ("2025-03-03 (", "2025-03-04 (", "no longer stands"),
        ('"value":7.25', '"value":7.5', "rests on the value 7.5"),
        ("after / before - 1", "after / before", "now gives 1.25"),
        ('"provider":"yfinance","row":0', '"provider":"sec","row":0', "cites"),
        ('"traced":false', '"traced":true', "has no source"),
        ("It is sound.", "It has $9.9 billion.", "not among its figures"),
    ],
)
def test_an_altered_figure_fails_even_with_a_fresh_hash(home, old, new, problem):
    saved = whole_run(home, "\n\nAcme's backlog is $77.7 million. It is sound.")
    result = verify(edited(saved, old, new, rehash=True))
    assert not result.ok
    assert problem in result.problems[0]


def test_a_date_must_be_that_of_its_finding(home):
    saved = whole_run(home)
    saved.answer.answer = saved.answer.answer.replace("2025-03-03", "2025-03-04")
    next(figure for figure in saved.answer.figures if figure.text == "2025-03-03").text = "2025-03-04"
    assert verify(saved).problems == ["2025-03-04 does not agree with its source, which gives 55."]


def test_a_scale_may_stand_in_a_tables_header(home):
    tables = {"t1": table("t1", INCOME)}
    revenue = finding(tables, tables["t1"].cell(0, "revenue"), "revenue", "money")
    answer = answer_of("| Company | Revenue ($ billions) |\n| --- | --- |\n| Acme | 12.5 |", [revenue])
    result = verify(save(home, answer, tables))
    assert (result.ok, result.checked) == (True, 1)


def test_an_unfinished_run_does_not_verify(home):
    with Store(home).recording(started()):
        pass
    assert "runs resume" in verify(Store(home).load("last")).problems[0]


@given(
    size=st.floats(1e-4, 1e14),
    sign=st.sampled_from([1, -1]),
    unit=st.sampled_from(["money", "price", "fraction", "percent", "points", "ratio", "count", "raw"]),
    currency=st.sampled_from(["USD", "JPY", "GBp", "CHF", None]),
    change=st.booleans(),
)
def test_whatever_code_writes_verifies(size, sign, unit, currency, change):
    tables = {"t1": table("t1", [{"x": size * sign}])}
    currency = currency if unit in ("money", "price") else None
    found = finding(tables, tables["t1"].cell(0, "x"), "backlog", unit, currency=currency, change=change)
    saved = SavedRun(started(), [], tables, answer_of(statement(found), [found]), Store("nowhere").folder)
    assert verify(saved).problems == ["Table t1 cannot be read: No such file or directory."]
