import asyncio
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from copilot import Copilot, privacy
from copilot.errors import UsageError
from copilot.frontends.batch import database
from copilot.frontends.batch.ledger import Ledger
from copilot.frontends.batch.worker import Worker
from copilot.frontends.http import create_app
from copilot.material.links import check_links
from copilot.material.web import web_search_tool
from copilot.models import Models
from copilot.runs.store import Store
from copilot.settings import Settings
from copilot.testing import SCRIPT, instant_model
from tests.batch.helpers import terms_of
from tests.support.command import QUESTION, run
from tests.support.model_server import ModelServer
from tests.support.search_server import search_server
from tools_index import ToolIndex
from tools_index.calls import Executor
from tools_index.spec import ToolError

PAGE = {"title": "Auditors", "url": "https://news.example/a", "snippet": "Tolliver Partners audits battery makers."}


@pytest.mark.parametrize("command", ["ask", "research", "report"])
@pytest.mark.parametrize("flag", ["--data", "--docs", "--private"])
def test_a_key_in_the_shell_does_not_send_private_material_to_openai(command, flag, openai, holdings, notes):
    given = {"--data": [holdings], "--docs": [notes], "--private": []}[flag]
    done = run(command, "ZPHM", "--sample", flag, *given, *(["--out", "out"] if command == "report" else []))
    assert done.status == 2 and not openai.keys_seen
    assert "--model local" in done.err and "--model openai:gpt-" in done.err


@pytest.mark.parametrize("flag", ["--data", "--docs", "--private"])
def test_nor_does_a_batch_send_it(flag, openai, holdings, notes, home):
    Path("questions.txt").write_text("Why?\n")
    done = run("batch", "questions.txt", flag, *{"--data": [holdings], "--docs": [notes], "--private": []}[flag])
    assert done.status == 2 and "--model local" in done.err and not openai.keys_seen


async def test_nor_does_a_worker_whose_submitter_named_no_model(openai, holdings):
    terms = terms_of(options={"data": [str(holdings)], "sample": True})
    with database.connected(database.parse_url("sqlite:///queue")) as engine:
        result = await Worker("worker-1", Ledger(engine), Settings(), print).answer(terms, QUESTION)
    assert "--model local" in result.record["error"] and not openai.keys_seen


def test_naming_only_the_planner_does_not_choose_the_other_model(openai, holdings):
    done = run("ask", QUESTION, "--sample", "--data", holdings, "--planner-model", "openai:gpt-6.2-sol")
    assert done.status == 2 and not openai.keys_seen


@pytest.mark.parametrize("way", ["flag", "config", "no material"])
def test_a_named_model_gets_the_material_and_other_questions_need_no_name(way, openai, holdings, indexed_home):
    (indexed_home / "config.toml").write_text('model = "openai:gpt-6-luna"' * (way == "config"))
    flags = ["--model", "openai:gpt-6-luna"] * (way == "flag") + ["--data", holdings] * (way != "no material")
    assert run("ask", "Why is that so?", "--sample", *flags).status != 2
    assert openai.bodies


def test_a_remote_address_that_was_set_for_other_programs_is_no_choice(holdings, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    with pytest.raises(UsageError, match=r"only because OPENAI_BASE_URL is set.*--base-url https://gateway"):
        privacy.check(Settings(data=[holdings]))


async def test_a_model_that_ollama_passes_on_to_its_cloud_is_used_only_by_name():
    with ModelServer({}, models=["big:120b-cloud", "own:8b"], listing={"owned_by": "library"}) as server:
        assert (await Models(Settings(base_url=server.url)).worker()).name == "own:8b"


@pytest.mark.parametrize(("name", "content"), [("held.csv", b"ticker,shares\nZPHM,1\n"), ("memo.md", b"We sell.")])
def test_a_file_attached_on_the_page_is_private(name, content, openai):
    with Copilot(sample=True) as copilot, TestClient(app := create_app(copilot), "http://localhost") as site:
        site.headers["Authorization"] = f"Bearer {app.state.token}"
        file = site.post("/api/v1/files", params={"name": name}, content=content).json()["id"]
        reply = site.post("/api/v1/runs", json={"question": QUESTION, "files": [file], "wait": True})
    assert (reply.status_code, "holds your own material" in reply.json()["detail"]) == (400, True)
    assert not openai.keys_seen


async def test_privacy_passes_down_a_whole_conversation(openai, holdings, indexed_home):
    with Copilot(model=instant_model(), sample=True) as copilot:
        first = Store(indexed_home).load((await copilot.aask(QUESTION, data=[holdings])).run_id)
    second = await privacy.admit(Settings(), None, follows=first.started.options)
    for followed in (first.started.options, second.model_dump(mode="json")):
        with pytest.raises(UsageError, match="your own material"):
            await privacy.admit(Settings(), Models(Settings()), follows=followed)
    assert not (await privacy.admit(Settings(), Models(Settings()), follows={"data": [], "docs": None})).private


def test_a_chat_stays_private_after_the_file_is_left_out(holdings, indexed_home):
    with Copilot(model=instant_model(), sample=True) as copilot:
        chat = copilot.chat()
        answers = [chat.ask(QUESTION, data=data) for data in (None, [holdings], None, None)]
    stored = [Store(indexed_home).load(answer.run_id).started.options for answer in answers]
    assert list(map(privacy.is_private, stored)) == [False, True, True, True]


@pytest.mark.parametrize("web", [None, True])
def test_research_over_notes_searches_the_web_only_when_asked(web, notes, indexed_home, recordings, monkeypatch):
    with search_server(monkeypatch, [PAGE]) as search, Copilot(model=instant_model(), recordings=recordings) as copilot:
        copilot.research("Who audits our battery supplier?", docs=[notes], web=web, max_questions=2, review=False)
    assert bool(search.requests) == bool(web)


async def test_runs_that_share_the_search_tool_each_keep_their_own_rule(holdings, indexed_home, monkeypatch):
    async def a_run(query, **options):
        await privacy.admit(Settings(**options), None)
        await asyncio.sleep(0)
        return await asyncio.create_task(executor.call("web_search", {"query": query}))

    with search_server(monkeypatch, [PAGE]) as search:
        executor = Executor(ToolIndex.load(home=indexed_home, extra_tools=[web_search_tool(None)]))
        runs = [a_run("private", data=[holdings]), a_run("public"), a_run("switched off", web=False)]
        private, _, off = await asyncio.gather(*runs, return_exceptions=True)
        executor.close()
    assert [request.query for request in search.requests] == ["public"]
    assert isinstance(private, ToolError) and "--web" in str(private) and isinstance(off, ToolError)


async def test_a_private_run_tries_no_link(holdings):
    async def look_up(host, port):
        looked_up.append(host)
        return []

    looked_up, link = [], "https://deals.example/project-falcon"
    for options, expected in (({"data": [holdings]}, []), ({}, ["deals.example"])):
        await privacy.admit(Settings(**options), None)
        await check_links([link], allowed={link}, online=True, resolver=look_up)
        assert looked_up == expected


def said(*flags):
    checks = run("doctor", "--json", *flags).json
    return " ".join(f"{c['state']}: {c['finding']}" for c in checks if c["subject"] in ("Privacy", "Web search"))


def test_doctor_says_what_would_leave_with_the_present_settings(openai, notes, monkeypatch):
    monkeypatch.setenv("PERPLEXITY_API_KEY", "pplx-unused")
    plain = said()
    assert "questions and market data go to openai:" in plain and "go to the data vendors" in plain
    assert "go to Perplexity" in plain and "wrong" not in plain
    assert "wrong: This run holds your own material" in said("--docs", notes)
    local = said("--docs", notes, "--model", "local", "--sample")
    assert "stay on this machine" in local and "no data vendor" in local and "nothing goes to Perplexity" in local
    assert "passages of --docs" in said("--embedder", "openai")
    with ModelServer(SCRIPT) as server:
        assert f"{server.url}, on this machine" in said("--base-url", server.url)
    assert not openai.bodies
