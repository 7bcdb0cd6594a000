import json
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from tools_index import ToolIndex
from tools_index.agent_tools import function_name


@pytest.fixture(scope="module")
def market(shared_home):
    return ToolIndex.load(home=shared_home, sample=True)


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def call(tool, **arguments):
    return {"type": "tool_call", "id": "1", "name": tool, "args": arguments}


def test_anyones_agent_can_call_the_selected_tools(market):
    tools = market.langchain_tools(market.select("revenue"))
    asking = AIMessage("", tool_calls=[call("equity_fundamental_income", symbol="KSTW", period=None, limit=2)])
    agent = create_agent(Scripted(messages=iter([asking, "Done."])), tools)
    reply = agent.invoke({"messages": ["What is KSTW's revenue?"]})["messages"][2]
    shown = json.loads(reply.content)
    assert (shown["provider"], shown["row_count"]) == ("sample", 2)
    assert shown["rows"][0]["total_revenue"] == reply.artifact.rows["total_revenue"][0].as_py()


async def test_analytics_take_a_whole_table_by_its_name(market):
    (prices,) = market.langchain_tools(["equity.price.historical"], max_rows=3)
    reply = await prices.ainvoke(call(prices.name, symbol=["KSTW"]))
    shown, rows = json.loads(reply.content), reply.artifact.rows
    assert len(shown["rows"]) == 3 < shown["row_count"] == rows.num_rows
    assert shown["rows"][0]["date"] == str(max(rows["date"].to_pylist()))
    (average,) = market.langchain_tools(["quantitative.stats.mean"])
    found = average.invoke(call(average.name, data=shown["table"], target="close")).artifact.rows
    closes = rows["close"].to_pylist()
    assert pytest.approx(sum(closes) / len(closes)) in found.to_pylist()[0].values()


def test_a_failure_reaches_the_model_as_an_error_message(market):
    quote, rsi = market.langchain_tools(["equity.price.quote", "technical.rsi"])
    for tool, arguments, cause in ((quote, {}, "symbol"), (rsi, {"data": "t999"}, "no table named 't999'")):
        reply = tool.invoke(call(tool.name, **arguments))
        assert reply.status == "error" and cause in reply.content


def test_every_tool_has_a_name_of_its_own_that_openai_accepts(index):
    names = [function_name(name) for name in index]
    assert len(set(names)) == len(index)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    (tool,) = index.langchain_tools(["equity.fundamental.income"])
    assert "symbol" in convert_to_openai_tool(tool, strict=True)["function"]["parameters"]["required"]


def test_the_manuals_examples_run(indexed_home, capsys):
    page = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")
    for example in re.findall(r"(?s)```python\n(.*?)```", page):
        exec(example, {})
    printed = capsys.readouterr().out
    assert '"total_revenue"' in printed and printed.endswith("credit_limit\n")
