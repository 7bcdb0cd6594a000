"""Whole batches, through the command."""

import csv
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import SCRIPT
from tests.support.command import FIGURE, child, run, run_child, until
from tests.support.model_server import ModelServer
from tests.support.postgres import PASSWORD, postgres_server

CAPS = {"ZPHM": FIGURE, "KSTW": "$61.0 billion", "QLLS": "$820.0 billion", "TRNH": "$265.0 billion"}
ASK = ["--question", "What is the market cap of {company}?", "--sample"]
# The command, held up before it enqueues for as long as rows of an earlier start are left to be taken.
SLOW_TO_ENQUEUE = """
import time
from copilot.frontends.batch.submit import UNDER_WAY, Batch
from copilot.frontends.cli import main

def held_up(batch, *arguments, enqueue=Batch._enqueue):
    while batch._statuses(UNDER_WAY):
        time.sleep(0.05)
    return enqueue(batch, *arguments)

Batch._enqueue = held_up
main()
"""


def records(file="out.jsonl"):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def asked(server, role="planner"):
    return sum(request.role == role for request in server.requests)


@pytest.fixture
def watchlist(indexed_home):
    Path("list.txt").write_text("\n".join(CAPS))
    return "list.txt"


def test_a_watchlist_is_answered_in_order_and_a_bad_row_stops_no_other(indexed_home):
    Path("list.csv").write_text("id;Ticker\na;ZPHM\nb;XQZW\nc;\n=d;KSTW\n")
    with ModelServer(SCRIPT) as server:
        done = run_child("batch", "list.csv", *ASK, "--base-url", server.url, "--out", "out.csv")
    assert (done.status, done.out) == (0, "") and "[4/4]" in done.err and "2 answered, 2 unanswered" in done.err
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    assert [row["id"] for row in rows] == ["a", "b", "c", "'=d"]
    assert CAPS["ZPHM"] in rows[0]["answer"] and CAPS["KSTW"] in rows[3]["answer"]
    assert "XQZW" in rows[1]["gaps"] and "Line 4" in rows[2]["gaps"]
    assert run("runs", "verify", rows[3]["run_id"]).status == 0
    assert not list(indexed_home.glob("batches/*.sqlite*"))


def test_one_budget_stops_the_batch_and_a_larger_one_asks_only_the_rest(watchlist):
    with ModelServer(SCRIPT) as server:
        command = ["batch", watchlist, *ASK, "--base-url", server.url, "--out", "out.jsonl", "--concurrency", 1]
        stopped = run_child(*command, "--max-tokens", 2500)
        first = records()
        finished = run_child(*command, "--max-tokens", 50_000)
    assert "run the command again" in stopped.err and len(first) == 4
    assert sum(record["usage"]["input_tokens"] + record["usage"]["output_tokens"] for record in first) <= 2500
    assert first[0]["status"] == "answered" and "--max-tokens" in first[-1]["gaps"][0]
    assert finished.status == 0 and records()[0] == first[0]
    assert [record["status"] for record in records()] == ["answered"] * 4


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_batch_goes_on_where_it_was(watchlist, stop):
    go = threading.Event()

    def planner(request):
        if "QLLS" in request.messages[-1][1]:
            go.wait(300)
        return SCRIPT["planner"](request)

    with ModelServer(SCRIPT | {"planner": planner}) as server:
        command = ["batch", watchlist, *ASK, "--base-url", server.url, "--out", "out.jsonl", "--concurrency", 1]
        with child(*command) as process:
            until(lambda: "[2/4]" in process.stderr.readline() or process.poll() is not None)
            process.send_signal(stop)
            process.wait(60)
        if stop == signal.SIGTERM:
            assert [record["company"] for record in records()] == ["ZPHM", "KSTW"]
        go.set()
        again = subprocess.run([sys.executable, "-c", SLOW_TO_ENQUEUE, *map(str, command)], capture_output=True)
    assert b"2 of 4 rows are done" in again.stderr
    assert all(CAPS[record["company"]] in record["answer"] for record in records()) and len(records()) == 4
    assert asked(server, "writer") == 4


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "FILE"),
        (["--worker"], "--database-url"),
        (["list.txt", "--question", "What is the revenue?"], "{company}"),
        (["list.txt", "--out", "list.txt", "--format", "csv"], "the input"),
        (["list.txt", "--out", "answers.pdf"], "--format"),
        (["list.txt", "--period", "1y"], "--reports"),
        (["list.txt", "--database-url", "mysql://a:secret@b/c"], "postgresql://"),
        (["absent.txt"], "does not exist"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_spent(arguments, said, home):
    Path("list.txt").write_text("ZPHM\n")
    done = run("batch", *arguments)
    assert done.status == 2 and said in done.err and "secret" not in done.err
    assert not (home / "runs").exists()


def test_an_unreachable_database_is_named_without_its_password():
    Path("q.txt").write_text("Why?\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = run(
            "batch", "q.txt", "--database-url", f"postgresql://me:{PASSWORD}@127.0.0.1:{unused.getsockname()[1]}/x"
        )
    assert done.status == 1 and "--database-url" in done.err and PASSWORD not in done.err


@pytest.mark.slow
def test_500_questions_are_each_answered_once_though_a_worker_is_killed(indexed_home, tmp_path):
    companies = [list(CAPS)[number % len(CAPS)] for number in range(500)]
    Path("list.txt").write_text("\n".join(companies))
    midway, killed = threading.Event(), threading.Event()

    def dying_writer(request):
        if asked(doomed_model, "writer") > 100:
            midway.set()
            killed.wait(600)
        return SCRIPT["writer"](request)

    with ExitStack() as stack:
        url = stack.enter_context(postgres_server())
        doomed_model = stack.enter_context(ModelServer(SCRIPT | {"writer": dying_writer}))
        other_model = stack.enter_context(ModelServer(SCRIPT))
        stack.callback(killed.set)
        workers = []
        for name, model in (("doomed", doomed_model), ("other", other_model)):
            shutil.copytree(indexed_home / "index", tmp_path / name / "index")
            flags = ["--database-url", url, "--home", tmp_path / name, "--base-url", model.url]
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            workers.append(stack.enter_context(child("batch", "--worker", *flags, stderr=log)))
        until(lambda: all("waiting" in log.read_text() for log in tmp_path.glob("*.log")))
        flags = ["--database-url", url, "--submit-only", "--out", "out.jsonl"]
        submitter = stack.enter_context(
            child("batch", "list.txt", *ASK, *flags, stderr=stack.enter_context(Path("log").open("w")))
        )

        until(lambda: midway.is_set() or submitter.poll() is not None, 600)
        workers[0].kill()
        with psycopg.connect(url) as database:
            formats = database.execute("SELECT DISTINCT serialization FROM dbos.workflow_status").fetchall()
        assert submitter.wait(800) == 0
        with psycopg.connect(url) as database:
            assert database.execute("SELECT count(*) FROM dbos.workflow_status").fetchone() == (0,)

    assert formats == [("portable_json",)]
    assert re.search(r"has stopped\. Its unfinished rows \([1-4]\)", Path("log").read_text())
    answers = records()
    assert [(record["row"], record["company"]) for record in answers] == list(enumerate(companies, 1))
    assert all(record["status"] == "answered" and CAPS[record["company"]] in record["answer"] for record in answers)
    assert 500 < asked(doomed_model, "writer") + asked(other_model, "writer") <= 504
    store = Store(indexed_home)
    assert sorted(saved.run_id for saved in store.list(None)) == sorted(record["run_id"] for record in answers)
    assert all(verify(store.load(record["run_id"])).ok for record in answers[::25])
