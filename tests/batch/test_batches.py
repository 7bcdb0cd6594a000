"""Whole batches, through the command."""

import csv
import json
import socket
from pathlib import Path

import pytest

from copilot.testing import SCRIPT
from tests.batch.helpers import ASK, CAPS, Planner, records
from tests.support.command import run
from tests.support.model_server import ModelServer
from tests.support.postgres import PASSWORD


def tokens(answers):
    return sum(record["usage"]["input_tokens"] + record["usage"]["output_tokens"] for record in answers)


def test_a_watchlist_is_answered_in_order_and_a_bad_row_stops_no_other(indexed_home):
    Path("list.csv").write_text("id;Ticker\na;ZPHM\nb;XQZW\nc;\n=d;KSTW\n")
    with ModelServer(SCRIPT) as server:
        done = run("batch", "list.csv", *ASK, "--base-url", server.url, "--out", "out.csv")
    assert (done.status, done.out) == (0, "") and "[4/4]" in done.err and "2 answered, 2 unanswered" in done.err
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    assert [row["id"] for row in rows] == ["a", "b", "c", "'=d"]
    assert CAPS["ZPHM"] in rows[0]["answer"] and CAPS["KSTW"] in rows[3]["answer"]
    assert "XQZW" in rows[1]["gaps"] and "Line 4" in rows[2]["gaps"]
    assert run("runs", "verify", rows[3]["run_id"]).status == 0
    assert not list(indexed_home.glob("batches/*.sqlite*"))


def test_one_budget_stops_the_batch_and_a_larger_one_asks_only_the_rest(watchlist):
    with Planner() as model:
        run(*model.command(out="four.jsonl"))
        cap = 3 * tokens(records("four.jsonl"))
        Path(watchlist).write_text("\n".join([*CAPS] * 4))
        stopped = run(*model.command("--max-tokens", cap))
        first = records()
        finished = run(*model.command())
    assert "run the command again" in stopped.err and len(first) == 16 and 0 < tokens(first) <= cap
    assert "--max-tokens" in first[-1]["gaps"][0] and finished.status == 0
    assert [record["status"] for record in records()] == ["answered"] * 16
    done = [record | {"kept": True} for record in first if record["status"] == "answered"]
    assert done and [record for record in records() if record["kept"]] == done


def test_the_default_cap_on_tokens_holds_for_the_batch_as_a_whole(watchlist):
    def wordy(request):
        return " " * 3_000_000 + json.dumps(SCRIPT["planner"](request))

    with ModelServer(SCRIPT | {"planner": wordy}) as server:
        run("batch", watchlist, *ASK, "--base-url", server.url, "--out", "out.jsonl", "--concurrency", 1)
    assert "500,000 tokens" in records()[-1]["gaps"][0] and tokens(records()[1:]) == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "FILE"),
        (["--worker"], "--database-url"),
        (["list.txt", "--question", "What is the revenue?"], "{company}"),
        (["list.txt", "--out", "list.txt", "--format", "csv"], "an input"),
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
    assert not list(home.glob("runs/*"))


def test_a_cap_in_dollars_that_cannot_hold_is_refused_and_with_a_price_it_holds_for_the_batch(watchlist):
    with Planner() as model:
        refused = run(*model.command("--max-cost", 1))
        assert refused.status == 2 and "--price" in refused.err and not model.asked
        Path(watchlist).write_text("\n".join([*CAPS] * 10))
        run(*model.command("--max-cost", 1, "--price", "100,100"))
    assert 0 < sum(record["usage"]["cost_usd"] for record in records()) <= 1
    assert "--max-cost" in records()[-1]["gaps"][0]


def test_an_unreachable_database_is_named_without_its_password():
    Path("q.txt").write_text("Why?\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = run(
            "batch", "q.txt", "--database-url", f"postgresql://me:{PASSWORD}@127.0.0.1:{unused.getsockname()[1]}/x"
        )
    assert done.status == 1 and "--database-url" in done.err and PASSWORD not in done.err
