"""Runs that release 0.1 stored, on the sample market. Never make them anew: they stand for those on users' disks."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from copilot import api
from copilot.runs.database import MIGRATIONS
from copilot.runs.export import FORMATS, export
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model
from tests.support.answers import cell, stated
from tests.support.exports import all_text

LOOK_UP, HOLDINGS = "20261225-103919-e1a93aaa", "20261229-211709-f3aba53d"
REPLACED, KILLED = "20261229-211739-f2a3d04b", "20261229-211739-4d667468"


@pytest.fixture
def store(home):
    shutil.copytree(Path(__file__).parent / "format-1", home / "runs")
    return Store(home)


def rows(folder, query):
    with closing(sqlite3.connect(f"file:{folder / 'run.db'}?mode=ro", uri=True)) as database:
        return database.execute(query).fetchall()


def within(old, new):
    if isinstance(old, dict):
        return all(name in new and within(part, new[name]) for name, part in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


@pytest.mark.parametrize("run_id", [LOOK_UP, HOLDINGS, REPLACED, KILLED])
def test_every_field_of_every_event_is_read_and_the_file_stays_as_it_is(store, run_id):
    saved = store.load(run_id)
    stored = [json.loads(body) for (body,) in rows(saved.folder, "SELECT body FROM events ORDER BY number")]
    assert within(stored, [event.model_dump(mode="json") for event in saved.events])
    assert rows(saved.folder, "PRAGMA user_version") == [(1,)]


@pytest.mark.parametrize("run_id", [LOOK_UP, HOLDINGS])
def test_a_finished_run_verifies_and_exports(store, tmp_path, run_id):
    saved = store.load(run_id)
    result = verify(saved)
    assert result.problems == []
    assert result.checked >= 3
    for form in set(FORMATS) - {"ladybug"}:
        export(saved, form, out := tmp_path / f"a.{form}")
        assert saved.answer.figures[0].text in all_text(out)
        assert not [secret for secret in ("Z12345678", "my aunt") if secret in all_text(out)]
    formulas = [row[2] for row in list(openpyxl.load_workbook(tmp_path / "a.xlsx")["Figures"].values)[1:] if row[2]]
    assert len(formulas) >= 3 and all(formula.startswith("=") for formula in formulas)


def test_a_figure_that_the_old_check_replaced_is_not_sound(store, tmp_path):
    saved = store.load(REPLACED)
    (problem,) = verify(saved).problems
    assert problem.startswith("$103.6 billion was put in the place of the writer's $999.9 billion")
    for form in ("html", "xlsx", "md", "ipynb"):
        export(saved, form, out := tmp_path / f"a.{form}")
        assert "$999.9 billion" in all_text(out)


async def test_an_interrupted_run_is_planned_again_over_its_stored_tables(indexed_home, store):
    """It was given `--data holdings.csv`, in a folder that is gone."""
    before = store.load(KILLED)
    model = instant_model(worksheets={before.started.question: 'revenue("NMBW", "2024")\nnet_income("ZPHM", "2024")'})
    answer = await api.answer_of(api.resume(KILLED, model=model))
    assert (answer.run_id, answer.status) == (KILLED, "answered")
    assert stated(answer) == [cell("NMBW", "income", "total_revenue", 2024), cell("ZPHM", "income", "net_income", 2024)]
    after = store.load(KILLED)
    assert {source.table for source in answer.sources} <= set(before.tables)
    assert rows(after.folder, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert verify(after).problems == []
