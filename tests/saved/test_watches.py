import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from copilot import Copilot
from copilot.errors import CopilotError, UsageError
from copilot.runs.store import Store
from copilot.runs.verify import verify
from tests.support.command import run
from tools_index.sample import serve
from tools_index.spec import ToolError

BIG = 'market_cap("ZPHM") > 1e9'
QUIET = {"fired": [], "failed": []}


@pytest.fixture
def caps(monkeypatch):
    """Market caps in place of the sample market's. With None, fetching that company's data fails."""
    changed, real = {}, serve.serve

    def served(tool, arguments, as_of):
        if arguments.get("symbol") in changed and changed[arguments["symbol"]] is None:
            raise ToolError("The vendor is down.", "unavailable")
        rows = [dict(row) for row in real(tool, arguments, as_of)]
        for row in rows:
            if "market_cap" in row and (symbol := row.get("symbol", arguments.get("symbol"))) in changed:
                row["market_cap"] = changed[symbol]
        return rows

    monkeypatch.setattr(serve, "serve", served)
    return changed


def test_a_watch_fires_when_it_turns_true_and_a_failed_fetch_is_neither_true_nor_false(copilot, caps, model, home):
    copilot.watches.add("big", BIG)
    seen = []
    for caps["ZPHM"] in (5e9, 6e9, None, 7e9, 1e8, None, 8e9):
        check = copilot.watches.check()
        seen.append((bool(check.fired), bool(check.failed), copilot.watches.list()[0].status))
    assert [status for _, _, status in seen] == ["true", "true", "failed", "true", "false", "failed", "true"]
    assert [turn for turn, (fired, _, _) in enumerate(seen) if fired] == [0, 6]
    assert [turn for turn, (_, failed, _) in enumerate(seen) if failed] == [2, 5]
    [alert] = check.fired
    assert "$8.0 billion" in alert.text and verify(Store(home).load(alert.run_id)).ok and not model.requests
    assert len(Store(home).list()) == 4  # a quiet check leaves no run


def test_over_several_companies_each_that_turns_true_fires_though_another_fails(copilot, caps):
    copilot.watches.add("any", 'small = market_cap(["ZPHM", "KSTW"]) < 1e9\nsmall')
    assert copilot.watches.check().names == QUIET
    caps["ZPHM"] = 1e8
    assert copilot.watches.check().names == {"fired": ["any"], "failed": []}
    caps.update(ZPHM=None, KSTW=2e8)
    check = copilot.watches.check()
    assert check.names == {"fired": ["any"], "failed": ["any"]} and "$200.0 million" in check.fired[0].text
    caps["ZPHM"] = 1e8
    assert copilot.watches.check().names == QUIET


def test_over_a_range_only_the_newest_day_counts(copilot):
    closes = 'c = close("ZPHM", "2024")\n'
    copilot.watches.add("first", closes + "c == first(c)")
    copilot.watches.add("last", closes + "c == last(c)")
    assert copilot.watches.check().names == {"fired": ["last"], "failed": []}


def test_words_are_planned_once_and_must_give_a_condition(copilot, model):
    assert copilot.watches.add("big", "Zephyrine is big").worksheet == BIG
    with pytest.raises(CopilotError, match="not true or false"):
        copilot.watches.add("vague", "Zephyrine")
    model.requests.clear()
    assert copilot.watches.check().names == {"fired": ["big"], "failed": []} and not model.requests


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ('close("ZPHM")', "not true or false"),
        ('clsoe("ZPHM") > 1', "close"),
        ('close("ZPHM") >', "Line 1"),
        (" ", "empty"),
    ],
)
def test_a_wrong_formula_is_refused_and_goes_to_no_model(copilot, model, condition, said):
    with pytest.raises(UsageError, match=said):
        copilot.watches.add("wrong", condition)
    assert not model.requests and not copilot.watches.list()


def test_a_broken_watch_fails_alone_and_no_model_is_asked_to_mend_it(copilot, model, home):
    copilot.watches.add("big", BIG)
    copilot.watches.add("number", 'last(close("ZPHM", "2024"))')
    (home / "watches" / "empty.sheet").write_text("")
    (home / "watches" / "unpinned.sheet").write_text('find("number of employees", "ZPHM") > 1')
    (home / "watches" / "big.state").write_text("{oops")
    assert copilot.watches.check().names == {"fired": ["big"], "failed": ["empty", "number", "unpinned"]}
    assert not model.requests


async def test_of_two_checks_at_once_exactly_one_reports(copilot):
    await copilot.watches.aadd("big", BIG)
    checks = await asyncio.gather(copilot.watches.acheck(), copilot.watches.acheck())
    assert sorted(len(check.fired) for check in checks) == [0, 1]


def test_an_alert_outlives_a_killed_check_even_if_the_condition_is_false_by_then(copilot, caps):
    copilot.watches.add("big", BIG)
    killed = """import asyncio, os, copilot
async def main():
    async with copilot.Copilot(sample=True).watches.checking():
        os.kill(os.getpid(), 9)
asyncio.run(main())"""
    assert subprocess.run([sys.executable, "-c", killed], cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    caps["ZPHM"] = 1e8
    assert "$240.0 billion" in copilot.watches.check().fired[0].text
    assert copilot.watches.check().names == QUIET


def test_a_check_takes_nothing_from_the_cache(recordings, indexed_home):
    with Copilot(recordings=recordings) as copilot:
        copilot.calc(condition := 'close("AAPL", "2024-06-03") > 1')
        before = {file: file.stat().st_mtime_ns for file in indexed_home.glob("cache/*/*/*.parquet")}
        copilot.watches.add("apple", condition)
        assert copilot.watches.check().fired
    assert before and all(file.stat().st_mtime_ns > then for file, then in before.items())


def test_the_commands_add_check_list_and_remove(indexed_home):
    assert run("watch", "add", "big", BIG).out.strip() == BIG and run("watch", "add", "big", BIG).status == 2
    run("watch", "add", "lost", 'close("XQZW") > 1')
    first = run("watch", "check", "--sample")
    assert first.status == 0 and "$240.0 billion" in first.out and "XQZW" in first.err
    assert run("watch", "check", "--sample", "--json").json == {"fired": [], "failed": ["lost"]}
    assert "big\ttrue" in run("watch", "list").out and run("watch", "remove", "big").status == 0
    assert run("watch", "check", "--sample").status == 1
    run("watch", "add", "big", BIG)
    assert run("watch", "check", "--sample", "--json").json["fired"] == ["big"]
