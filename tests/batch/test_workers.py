"""Several processes that share a batch through PostgreSQL."""

import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from copilot.runs.store import Store
from copilot.runs.verify import verify
from tests.batch.helpers import ASK, CAPS, Planner, records
from tests.support.command import child, until
from tests.support.postgres import postgres_server


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(stack):
    return stack.enter_context(postgres_server())


@pytest.fixture
def start(stack, server, indexed_home):
    """Starts a submitter or, given a model, a worker with a home of its own. Each logs to NAME.log."""

    def start(name, *flags, model=None):
        if model:
            shutil.copytree(indexed_home / "index", Path(name, "index"))
            flags = ["--worker", "--home", name, "--base-url", model.url, *flags]
        else:
            flags = [f"{name}.txt", *ASK, "--submit-only", "--out", f"{name}.jsonl", *flags]
        with Path(f"{name}.log").open("w") as log:
            return stack.enter_context(child("batch", *flags, "--database-url", server.url, stderr=log))

    return start


def column(server, sql):
    with psycopg.connect(server.url) as database:
        return [row[0] for row in database.execute(sql)]


def test_a_worker_claims_what_it_can_run_and_starts_nothing_of_a_cancelled_batch(stack, server, start):
    model = stack.enter_context(Planner(held=["ZPHM"]))
    Path("first.txt").write_text("ZPHM\n" * 12)
    Path("second.txt").write_text("KSTW\n" * 3)
    start("worker", "--concurrency", 1, model=model)
    first = start("first", "--concurrency", 8)
    until(lambda: model.asked)
    second = start("second", "--concurrency", 8)
    until(lambda: len(column(server, "SELECT id FROM fincopilot1_batches")) == 2)
    assert column(server, "SELECT status FROM dbos.workflow_status") == ["PENDING"]

    first.terminate()
    # The model never replies to the first batch, so this ends only if the row under way was stopped too.
    assert second.wait(300) == 0
    assert model.asked == ["ZPHM", "KSTW", "KSTW", "KSTW"]


def test_rows_wait_out_a_restart_of_the_database_and_finish_once_each(stack, server, start):
    model = stack.enter_context(Planner(held=CAPS))
    Path("list.txt").write_text("\n".join([*CAPS] * 3))
    start("worker", model=model)
    submitter = start("list")
    until(lambda: len(model.asked) == 4)
    with server.stopped():
        model.go.set()
        until(lambda: "Waiting for the database" in Path("worker.log").read_text())
        time.sleep(1)
    assert submitter.wait(300) == 0
    assert [record["status"] for record in records("list.jsonl")] == ["answered"] * 12
    assert sorted(model.asked) == sorted([*CAPS] * 3)


def test_a_worker_s_key_goes_to_no_server_that_a_batch_names(stack, server, start, monkeypatch):
    model = stack.enter_context(Planner())
    Path("list.txt").write_text("ZPHM\n")
    monkeypatch.setenv("FINCOPILOT_API_KEY", "the-worker-s-own-key")
    stack.enter_context(child("batch", "--worker", "--database-url", server.url))
    monkeypatch.delenv("FINCOPILOT_API_KEY")
    assert start("list", "--base-url", model.url).wait(120) == 1
    assert "--base-url" in records("list.jsonl")[0]["gaps"][0] and not model.keys_seen


@pytest.mark.slow
def test_500_questions_are_each_answered_once_though_a_worker_is_killed(stack, server, start, indexed_home):
    companies = [*CAPS] * 125
    Path("list.txt").write_text("\n".join(companies))
    doomed_model, other_model = stack.enter_context(Planner()), stack.enter_context(Planner())
    doomed = start("doomed", model=doomed_model)
    start("other", model=other_model)
    until(lambda: all("waiting" in log.read_text() for log in Path().glob("*.log")))
    submitter = start("list", "--max-tokens", 50_000_000)

    until(lambda: len(doomed_model.asked) > 50 or submitter.poll() is not None, 600)
    doomed_model.held, before = set(CAPS), len(doomed_model.asked)
    until(lambda: len(doomed_model.asked) > before)
    doomed.kill()
    assert column(server, "SELECT DISTINCT serialization FROM dbos.workflow_status") == ["portable_json"]
    assert submitter.wait(800) == 0
    assert column(server, "SELECT count(*) FROM dbos.workflow_status") == [0]

    assert re.search(r"has stopped\. Its unfinished rows \([1-4]\)", Path("list.log").read_text())
    answers = records("list.jsonl")
    assert [(record["row"], record["company"]) for record in answers] == list(enumerate(companies, 1))
    assert all(record["status"] == "answered" and CAPS[record["company"]] in record["answer"] for record in answers)
    assert 500 < len(doomed_model.asked) + len(other_model.asked) <= 504
    store = Store(indexed_home)
    assert sorted(saved.run_id for saved in store.list(None)) == sorted(record["run_id"] for record in answers)
    assert all(verify(store.load(record["run_id"])).ok for record in answers[::25])
