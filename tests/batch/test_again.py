"""Running a batch again: no old answer passes for a new one, and no finished one is lost."""

import hashlib
import json
import platform
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from copilot.frontends.batch.orders import rows_of
from copilot.frontends.batch.rows import Entry
from copilot.testing import SCRIPT
from tests.batch.helpers import ASK, CAPS, Planner, records
from tests.support.command import child, run, until
from tests.support.model_server import ModelServer


def stop_at_the_third_row(model, command, stop=signal.SIGTERM):
    model.held, before = {"QLLS"}, model.asked.count("QLLS")
    with child(*command) as process:
        until(lambda: model.asked.count("QLLS") > before or process.poll() is not None)
        process.send_signal(stop)
        said = process.communicate(timeout=60)[1]
    model.held = set()
    return said


def as_release_0_1_left_it(home, model, age=0, **options):
    """Two of three rows are done. The id is worked out as that release did."""
    companies = list(CAPS)[:3]
    Path("list.txt").write_text("\n".join(companies))
    rows = [row.model_dump() for row in rows_of(map(Entry, companies), ASK[1])]
    identity = [[platform.node(), str(home)], rows, False, {}, {"base_url": model.url, "sample": True} | options]
    name = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    (home / "batches").mkdir()
    file = home / "batches" / f"{name}.sqlite"
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(Path(__file__).with_name("release-0.1.sql").read_text().replace("BATCH_ID", name))
        then = int((time.time() - age) * 1000)
        database.execute("UPDATE workflow_status SET created_at = ?, updated_at = ?", [then, then])
        database.execute("UPDATE fincopilot1_batches SET touched = ?", [time.time()])
    file.chmod(0o644)
    return file


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_batch_goes_on_where_it_was(watchlist, stop):
    with Planner() as model:
        command = model.command("--concurrency", 1)
        stop_at_the_third_row(model, command, stop)
        if stop == signal.SIGTERM:
            assert [record["company"] for record in records()] == ["ZPHM", "KSTW"]
        again = run(*command)
    assert "2 of 4 rows are done" in again.err and again.status == 0
    assert all(CAPS[record["company"]] in record["answer"] for record in records())
    assert [record["kept"] for record in records()] == [True, True, False, False]
    assert model.asked == ["ZPHM", "KSTW", "QLLS", "QLLS", "TRNH"]


def test_an_unfinished_rerun_leaves_the_complete_file_as_it_is(watchlist):
    with Planner() as model:
        command = model.command("--concurrency", 1)
        assert run(*command).status == 0
        complete = records()
        said = stop_at_the_third_row(model, command)
        assert records() == complete and len(records("out.partial.jsonl")) == 2 and "out.partial.jsonl" in said
        assert run(*command, "--max-tokens", 1).status == 1
        assert records() == complete and len(records("out.partial.jsonl")) == 4
        assert run(*command).status == 0
    assert not {record["run_id"] for record in records()} & {record["run_id"] for record in complete}
    assert not Path("out.partial.jsonl").exists()


def test_an_unknown_ticker_fails_alone_and_the_next_batch_is_fresh(indexed_home):
    Path("list.txt").write_text("ZPHM\nXQZW\n")
    with ModelServer(SCRIPT) as server:
        command = ["batch", "list.txt", "--reports", "reports", "--sample", "--base-url", server.url]
        first, second = ([json.loads(line) for line in run(*command).out.splitlines()] for _ in range(2))
    assert first[0]["status"] != "unanswered" and first[1]["status"] == "unanswered"
    assert second[0]["run_id"] != first[0]["run_id"] and not second[0]["kept"]
    assert second[0]["report"] == "reports/001-ZPHM" and Path("reports/001-ZPHM/report.md").is_file()
    assert not list(indexed_home.glob("batches/*.sqlite*"))


def test_a_changed_data_file_voids_the_earlier_answers(watchlist):
    Path("mine.csv").write_text("fund,units\nA,1\n")
    with Planner() as model:
        command = model.command("--concurrency", 1, "--data", "mine.csv")
        stop_at_the_third_row(model, command)
        Path("mine.csv").write_text("fund,units\nA,2\n")
        again = run(*command)
    assert "has changed" in again.err and model.asked[3:] == list(CAPS)


def test_a_batch_of_release_0_1_goes_on_and_is_closed_to_others(indexed_home):
    Path("mine.csv").write_text("fund,units\nA,1\n")
    with Planner() as model:
        file = as_release_0_1_left_it(indexed_home, model, age=-1, data=[str(Path("mine.csv").absolute())])
        assert "2 of 3" in run(*model.command("--data", "mine.csv", "--max-tokens", 1183)).err
        assert not (file.stat().st_mode | file.parent.stat().st_mode) & 0o077 and not model.asked
        assert run(*model.command("--data", "mine.csv", out="out.csv")).status == 0
    assert model.asked == ["QLLS"]
    assert all(figure in Path("out.csv").read_text() for figure in list(CAPS.values())[:3])


@pytest.mark.parametrize(("age", "data"), [(25 * 3600, False), (60, True)], ids=["a day old", "data saved since"])
def test_answers_that_may_be_stale_are_not_taken_up(indexed_home, age, data):
    Path("mine.csv").write_text("fund,units\nA,1\n")
    with Planner() as model:
        as_release_0_1_left_it(indexed_home, model, age, **{"data": [str(Path("mine.csv").absolute())]} if data else {})
        run(*model.command(*["--data", "mine.csv"] * data))
    assert len(model.asked) == 3 and not any(record["kept"] for record in records())


def test_a_damaged_result_is_named_and_asked_anew(indexed_home):
    with Planner() as model:
        file = as_release_0_1_left_it(indexed_home, model)
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE workflow_output SET output = '{\"rec' WHERE workflow_uuid LIKE '%-2'")
        done = run(*model.command())
    assert f"row 2 in the database {file} is damaged" in done.err
    assert sorted(model.asked) == ["KSTW", "QLLS"] and [r["status"] for r in records()] == ["answered"] * 3


@pytest.mark.parametrize(
    "damage",
    [lambda whole: b"no database" * 99, lambda whole: whole[:9000], lambda whole: whole[:-20000] + b"\xff" * 20000],
    ids=["replaced", "cut", "overwritten"],
)
def test_a_damaged_database_is_named_with_the_remedy(home, damage):
    with Planner() as model:
        file = as_release_0_1_left_it(home, model)
        file.write_bytes(damage(file.read_bytes()))
        done = run(*model.command())
    assert done.status == 1 and str(file) in done.err and "delete it" in done.err and not model.asked
