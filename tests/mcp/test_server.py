"""A real client, over stdio."""

import json
import os
import re
from pathlib import Path

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from copilot import Copilot
from copilot.errors import ModelError
from copilot.frontends import mcp
from copilot.models import estimate_tokens
from copilot.testing import SCRIPT, instant_model
from tests.support.command import FIGURE, PROGRAM, QUESTION, run
from tests.support.model_server import ModelServer
from tests.support.questions import GROWN, planner

MANUAL = Path(__file__).parents[2] / "docs" / "mcp.md"
PRICES = {"name": "equity.price.historical", "arguments": {"symbol": "ZPHM", "start_date": "2021-01-01"}}


def over_stdio(log, *flags):
    arguments = [*PROGRAM[1:], "mcp", "--sample", *flags]
    return Client(StdioTransport(PROGRAM[0], arguments, dict(os.environ), keep_alive=False, log_file=log))


async def call(client, tool, /, **arguments):
    return json.loads((await client.call_tool(tool, arguments)).content[0].text)


async def refusal(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments, raise_on_error=False)
    assert result.is_error
    return result.content[0].text


async def test_the_tool_list_is_small_and_needs_no_index(home, tmp_path):
    async with over_stdio(tmp_path / "log") as client:
        tools = await client.list_tools()
    assert [tool.name for tool in tools] == re.findall(r"(?m)^\| `(\w+)` \|", MANUAL.read_text(encoding="utf-8"))
    listed = json.dumps([tool.model_dump(mode="json", exclude_none=True) for tool in tools])
    assert estimate_tokens(listed + mcp.INSTRUCTIONS) < 250 * len(tools)
    assert not (home / "index").exists()


async def test_a_client_finds_a_tool_calls_it_queries_its_rows_and_asks(indexed_home, tmp_path):
    steps = []

    async def on_progress(done, total, message):
        steps.append(message)

    with ModelServer(SCRIPT) as models:
        async with over_stdio(tmp_path / "log", "--base-url", models.url) as client:
            found = await call(client, "search_tools", keywords="daily stock price history")
            assert PRICES["name"] in [match["name"] for match in found]
            assert "close" in (await call(client, "show_tool", name=PRICES["name"]))["outputs"]

            prices = await call(client, "call_tool", **PRICES)
            assert prices["row_count"] > 1000 and len(prices["preview"]) == 5 and len(json.dumps(prices)) < 2000
            counted = await call(client, "query_table", sql=f"SELECT count(*) AS days FROM {prices['table']}")
            assert counted["rows"] == [{"days": prices["row_count"]}]
            averages = await call(client, "call_tool", name="technical.sma", arguments={"data": prices["table"]})
            assert any("sma" in column.lower() for column in averages["columns"])
            assert not models.requests

            asked = await client.call_tool("ask", {"question": QUESTION}, progress_handler=on_progress)
            answer = json.loads(asked.content[0].text)
            evidence = await call(client, "query_table", sql=f"SELECT market_cap FROM {answer['sources'][0]['table']}")
    assert FIGURE in answer["answer"] and answer["untraced"] == [] and "planning" in steps
    assert evidence["rows"][0]["market_cap"] == pytest.approx(240e9, rel=1e-3)
    assert run("runs", "verify", answer["run_id"]).status == 0
    assert "Traceback" not in (tmp_path / "log").read_text()


async def test_an_answers_worksheet_is_changed_without_a_model_and_followed_up(indexed_home):
    with Copilot(sample=True, model=(model := instant_model(planner=planner))) as copilot:
        async with Client(mcp.create_server(copilot)) as client:
            asked = await call(client, "ask", question=GROWN)
            assert asked["assumptions"] == [{"name": "rate", "value": 0.08, "from": "model"}]
            model.requests.clear()
            changed = await call(client, "calc", worksheet=asked["worksheet"], set={"rate": 1}, follows=asked["run_id"])
            assert "$193.9 billion" in changed["answer"] and not model.requests
            followed = await call(client, "ask", question="And Nimbuswick Cloud?", follows=changed["run_id"])
            assert "rate = 1" in followed["worksheet"] and "Nimbuswick" in followed["answer"]
            assert "revenue" in await refusal(client, "calc", worksheet='revenu("ZPHM")')
            assert (await call(client, "search_functions", keywords="net income"))[0].startswith("net_income(who")
            assert any(line.startswith("growth(") for line in await call(client, "search_functions"))


async def test_worksheets_are_saved_and_conditions_are_watched(indexed_home):
    with Copilot(sample=True) as copilot:
        async with Client(mcp.create_server(copilot)) as client:
            run_id = (await call(client, "calc", worksheet='market_cap("KSTW")'))["run_id"]
            assert (await call(client, "sheets", action="save", name="cap", run_id=run_id))[0]["name"] == "cap"
            assert FIGURE in (await call(client, "sheets", action="run", name="cap", companies=["ZPHM"]))["answer"]
            assert await call(client, "sheets", action="delete", name="cap") == []
            await call(client, "watches", action="add", name="dear", condition='close("ZPHM") > 1')
            assert [alert["name"] for alert in (await call(client, "watches", action="check"))["fired"]] == ["dear"]
            assert await call(client, "watches", action="remove", name="dear") == []


async def test_mistakes_come_back_as_errors_that_a_model_can_correct(indexed_home):
    with Copilot(sample=True, model=instant_model(planner=ModelError("The model is down."))) as copilot:
        async with Client(mcp.create_server(copilot)) as client:
            assert "equity.price.quote" in await refusal(client, "call_tool", name="equity.price.quot")
            assert "symbol is required" in await refusal(client, "call_tool", name="equity.price.quote")
            by_path = {"name": "technical.sma", "arguments": {"data": "prices.csv"}}
            assert "no table 'prices.csv'" in await refusal(client, "call_tool", **by_path)
            assert "empty" in await refusal(client, "ask", question=" ")
            assert "The model is down." in await refusal(client, "ask", question=QUESTION)


async def test_long_results_are_cut_with_a_note_and_old_tables_make_room(indexed_home, monkeypatch):
    with Copilot(sample=True, model=instant_model()) as copilot:
        async with Client(mcp.create_server(copilot)) as client:
            first = (await call(client, "call_tool", **PRICES))["table"]
            monkeypatch.setattr(mcp, "KEPT_BYTES", 1)
            page = await call(client, "query_table", sql=f"SELECT close FROM {first}")
            assert len(page["rows"]) == 200 < page["row_count"] and "OFFSET" in page["note"]
            assert page["table"] in await refusal(client, "query_table", sql=f"SELECT * FROM {first}")
