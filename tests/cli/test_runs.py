import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.command import FIGURE, QUESTION, run


@pytest.fixture
def asked(server):
    return run("ask", QUESTION, "--json").json


def test_a_saved_run_is_listed_and_shown_as_it_was_answered(asked):
    assert run("runs", "list").out.splitlines()[1].split("\t") == [asked["run_id"], "ask", "answered", QUESTION]
    assert run("runs", "list", "--json").json[0]["run_id"] == asked["run_id"]
    assert run("runs", "show", "last", "--json").json == asked
    shown = run("runs", "show", asked["run_id"][:-2]).out
    assert shown.startswith(QUESTION) and "[1] done" in shown and FIGURE in shown
    assert "called equity." in run("runs", "show", "last", "--verbose").out


def test_verify_passes_a_sound_run_and_fails_an_altered_one(asked, home):
    sound = run("runs", "verify", asked["run_id"])
    assert sound.status == 0 and "1 figure worked out again" in sound.out
    source = asked["figures"][0]["source"]
    file = home / "runs" / asked["run_id"] / f"{source['table']}.parquet"
    rows = pq.read_table(file)
    pq.write_table(rows.set_column(rows.column_names.index(source["column"]), source["column"], [[1.0]]), file)
    altered = run("runs", "verify", asked["run_id"])
    assert altered.status == 1 and source["table"] in altered.out
    assert run("runs", "verify", "last", "--json").json["ok"] is False


def test_export_takes_its_format_from_the_flag_or_the_name(asked):
    assert run("runs", "export", "last", "--out", "answer.md").status == 0
    assert "240.0 billion" in Path("answer.md").read_text()
    assert run("runs", "export", "last", "--format", "ipynb", "--out", "notebook").status == 0
    assert json.loads(Path("notebook").read_text())["cells"]
    unclear = run("runs", "export", "last", "--out", "answer.pdf")
    assert unclear.status == 2 and "--format" in unclear.err


def test_prune_deletes_only_what_it_is_told_to(asked):
    assert run("runs", "prune").status == 2
    assert run("runs", "prune", "--older-than", "1").out == "Deleted 0 runs.\n"
    assert run("runs", "prune", "--keep", "0").out == "Deleted 1 run.\n"
    assert run("runs", "list", "--json").json == []
