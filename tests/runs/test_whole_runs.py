"""Runs of the real engine on the sample market, with a scripted model."""

import signal
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from copilot import Copilot, api, engine
from copilot.errors import UsageError
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model

QUESTION = "Who is ZPHM's largest peer, and how much did that peer's revenue grow?"
PLAN = {QUESTION: 'largest = who(max(market_cap(peers("ZPHM"))))\ngrowth(revenue(largest))'}
KILLED = f"""
import asyncio, os, signal
from copilot import Copilot
from copilot.testing import instant_model

async def main():
    async for event in Copilot(model=instant_model(worksheets={PLAN}), sample=True, max_cost=0.25).stream({QUESTION!r}):
        if event.type == "subtask_finished":
            os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


def calls(saved):
    return [event.key for event in saved.events if event.type == "tool_called"]


async def test_a_killed_run_resumes_under_its_own_cap_and_repeats_no_call(indexed_home, monkeypatch):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -signal.SIGKILL
    store, caps = Store(indexed_home), []
    before = store.load("last")
    assert store.list()[0].status == "interrupted"
    assert calls(before)

    model, budget = instant_model(worksheets=PLAN), engine.Budget
    monkeypatch.setattr(engine, "Budget", lambda cap, *rest, **more: caps.append(cap) or budget(cap, *rest, **more))
    with pytest.raises(UsageError, match="--as-of"):
        await api.answer_of(api.resume("last", model=model, as_of="2025-06-30"))
    async with aclosing(api.resume("last", model=model, max_cost=5)) as raised:
        await anext(raised)
    answer = await api.answer_of(api.resume("last", model=model))

    after = store.load("last")
    assert (answer.run_id, answer.status, caps) == (before.started.run_id, "answered", [5, 0.25])
    assert "Kestrelway" in answer.answer
    assert "planner" not in [request.role for request in model.requests]
    assert len(calls(after)) == len(set(calls(after))) > len(calls(before))
    assert verify(after).problems == []


async def test_a_run_resumes_from_another_folder_with_its_own_copy_of_the_data(indexed_home, tmp_path, monkeypatch):
    Path("mine.csv").write_text("item,amount\nrent,1200\n")
    with Copilot(model=instant_model(worksheets=PLAN), sample=True, data=["mine.csv"]) as copilot:
        async with aclosing(copilot.stream(QUESTION)) as events:
            await anext(event async for event in events if event.type == "table_kept")
    Path("mine.csv").write_text("item,amount\nrent,9999\n")
    monkeypatch.chdir(tmp_path)
    answer = await api.answer_of(api.resume("last", model=instant_model(worksheets=PLAN)))
    own = [table for table in Store(indexed_home).load("last").tables.values() if table.info.tool == "data"]
    assert (answer.status, [table.values("amount") for table in own]) == ("answered", [[1200]])
