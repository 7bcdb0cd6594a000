import json
import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.check.shown import Shown
from copilot.evidence.findings import Figure
from copilot.evidence.sources import table_ids
from copilot.runs.database import digest, file_digest
from copilot.runs.saved import read_run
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
    assert (result.ok, result.problems, result.checked, result.untraced, result.tables) == (True, [], 12, 1, 5)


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


def test_in_format_1_a_scale_may_stand_in_a_tables_header(home):
    tables = {"t1": table("t1", INCOME)}
    revenue = finding(tables, tables["t1"].cell(0, "revenue"), "revenue", "money")
    answer = answer_of("", [revenue])
    answer.answer = "| Company | Revenue ($ billions) |\n| --- | --- |\n| Acme | 12.5 |"
    at = answer.answer.index("12.5")
    answer.figures = [Figure(text="12.5", traced=True, source=revenue.source, start=at, end=at + 4, finding=revenue)]
    result = verify(save(home, answer, tables))
    assert (result.ok, result.checked) == (True, 1)


def test_an_unfinished_run_does_not_verify(home):
    with Store(home).recording(started()):
        pass
    assert "runs resume" in verify(Store(home).load("last")).problems[0]


@given(
    size=st.floats(1e-4, 1e14),
    sign=st.sampled_from([1, -1]),
    unit=st.sampled_from(
        ["money", "price", "fraction", "percent", "points", "ratio", "count", "raw", "quotient", "basis_points"]
    ),
    currency=st.sampled_from(["USD", "JPY", "GBp", "CHF", None]),
    change=st.booleans(),
)
def test_whatever_code_writes_verifies(size, sign, unit, currency, change):
    tables = {"t1": table("t1", [{"x": size * sign}])}
    currency = currency if unit in ("money", "price") else None
    found = finding(tables, tables["t1"].cell(0, "x"), "backlog", unit, currency=currency, change=change)
    prose = Shown([found]).in_own_words()
    answer = answer_of("", [found], answer=prose.text, figures=prose.figures)
    saved = SavedRun(started(), [], tables, answer, Store("nowhere").folder)
    assert verify(saved).problems == ["Table t1 cannot be read: No such file or directory."]


MARGIN = 'cut = 0.25\nmean(net_income("NMBW", "2023..2024")) * (1 - cut)'


@pytest.mark.parametrize(
    "worksheet",
    [
        'fundamentals("NMBW", "last 2 years")',
        'last(price_target(who(max(market_cap(peers("ZPHM"))))))',
        'r = daily_return("ZPHM", "2024")\ncount(r[r < -0.03])\nweekday(min(r))\nrevenue("NOPE")',
    ],
)
def test_a_worksheets_figures_are_worked_out_again_from_the_stored_tables(calc, worksheet):
    result = verify(calc(worksheet))
    assert result.problems == []
    assert result.checked >= 2


def test_a_changed_cell_fails_the_worksheets_figure_even_with_a_fresh_hash(calc):
    saved = calc(MARGIN)
    (name,) = table_ids(saved.answer.findings[0].source)
    rows, path = saved.tables[name].rows.to_pylist(), saved.folder / f"{name}.parquet"
    pq.write_table(pa.Table.from_pylist([row | {"net_income": 4e9} for row in rows]), path)
    saved = read_run(saved.folder)
    saved.hashes[name] = file_digest(path)
    (problem,) = verify(saved).problems
    assert problem.endswith("but its source now gives 3,000,000,000.")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("cut = 0.25", "cut = 0.35", "but its source now gives"),
        ("2023..2024", "2022..2023", "no line of the worksheet gives it"),
        ('"column":"net_income"', '"column":"revenue"', "reads other cells"),
        ('"symbol":"NMBW"', '"symbol":"ZPHM"', "no line of the worksheet gives it"),
        ("mean(", "meant(", "there is no function meant"),
        (" billion", " million", "does not agree"),
    ],
)
def test_a_changed_worksheet_source_or_figure_fails_even_with_a_fresh_hash(calc, old, new, problem):
    assert problem in verify(edited(calc(MARGIN), old, new, rehash=True)).problems[0]


def test_a_figure_that_was_changed_together_with_its_finding_fails(calc):
    saved = calc(MARGIN)
    figure = next(figure for figure in saved.answer.figures if figure.finding)
    saved = edited(saved, json.dumps(figure.finding.value), "22220000000.0", rehash=True)
    saved = edited(saved, figure.text, "$22.22 billion", rehash=True)
    assert "rests on the value 22220000000.0, but" in verify(saved).problems[0]
