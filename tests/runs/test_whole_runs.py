"""Runs of the real engine on the sample market, with a scripted model."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from copilot import Copilot, api
from copilot.errors import UsageError
from copilot.runs.export import FORMATS, export
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model

QUESTION = "Who is ZPHM's largest peer, and how much did that peer's revenue grow?"
PLAN = {
    "companies": [{"name": "Zephyrine Motors", "ticker": "ZPHM"}],
    "subtasks": [
        {"id": 1, "question": "Who is ZPHM's largest peer by market cap?", "depends_on": [], "keywords": ["peers"]},
        {"id": 2, "question": "How much did its revenue grow?", "depends_on": [1], "keywords": ["income statement"]},
    ],
}
KILLED = f"""
import asyncio, os, signal
from copilot import Copilot
from copilot.testing import instant_model

async def main():
    async for event in Copilot(model=instant_model(planner={PLAN}), sample=True).stream({QUESTION!r}):
        if event.type == "subtask_finished":
            os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


def finished_subtasks(saved):
    return [event.outcome.subtask for event in saved.events if event.type == "subtask_finished"]


async def test_a_killed_run_resumes_without_repeating_a_subtask(indexed_home):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -signal.SIGKILL
    store = Store(indexed_home)
    before = store.load("last")
    assert (store.list()[0].status, finished_subtasks(before)) == ("interrupted", [1])

    model = instant_model(planner=PLAN)
    with pytest.raises(UsageError, match="--as-of"):
        await api.answer_of(api.resume("last", model=model, as_of="2025-06-30"))
    answer = await api.answer_of(api.resume("last", model=model))

    after = store.load("last")
    assert (answer.run_id, answer.status) == (before.started.run_id, "answered")
    assert "Kestrelway" in answer.answer
    assert "planner" not in [request.role for request in model.requests]
    new = after.events[len(before.events) :]
    assert 1 not in [event.subtask for event in new if event.type in ("subtask_started", "tool_called")]
    assert finished_subtasks(after)[:2] == [1, 2]
    assert verify(after).problems == []


def test_an_answers_notebook_gives_its_figures_again(indexed_home, tmp_path):
    with Copilot(model=instant_model(), sample=True) as copilot:
        answer = copilot.ask("What were NMBW's free cash flow, net margin, revenue growth and volatility?")
    saved, names = Store(indexed_home).load(answer.run_id), {}
    assert verify(saved).problems == []
    export(saved, "ipynb", tmp_path / "a.ipynb")
    for cell in json.loads((tmp_path / "a.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    stated = {figure.finding.source.model_dump_json(): figure.finding.value for figure in answer.figures}
    assert len(stated) >= 4
    assert [result["here"] for result in names["RESULTS"].values()] == pytest.approx(list(stated.values()))


def test_a_run_stored_in_format_1_opens_verifies_and_exports_for_ever(home, tmp_path):
    """Never make this run anew: it stands for those on users' disks."""
    shutil.copytree(Path(__file__).parent / "format-1", home / "runs")
    saved = Store(home).load("last")
    result = verify(saved)
    assert result.problems == []
    assert result.checked >= 3
    for form in set(FORMATS) - {"ladybug"}:
        export(saved, form, tmp_path / f"a.{form}")
    assert saved.answer.figures[0].text in (tmp_path / "a.html").read_text()
