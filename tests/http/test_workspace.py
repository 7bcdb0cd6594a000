import json
import re
from collections import defaultdict

from openbb_ai.models import SSE
from pydantic import TypeAdapter

from tests.support.questions import CAP, GROWN


def messages(*texts):
    return [{"role": "ai" if turn % 2 else "human", "content": text} for turn, text in enumerate(texts)]


def query(site, *texts, **more):
    """The events by name, each checked against Workspace's own types."""
    reply = site.post("/query", json={"messages": messages(*texts), **more})
    assert reply.headers["Content-Type"].startswith("text/event-stream")
    found = defaultdict(list)
    for name, data in re.findall(r"event: (\w+)\ndata: (.*)", reply.text):
        found[name].append(TypeAdapter(SSE).validate_python({"event": name, "data": json.loads(data)}).data)
    return found


def text(events):
    return "".join(chunk.delta for chunk in events["copilotMessageChunk"])


def test_workspace_finds_the_agent_and_its_endpoint(site):
    agent = site.get("/agents.json").json()["fincopilot"]
    assert agent["endpoints"]["query"] == str(site.base_url.join("/query"))
    assert agent["features"]["streaming"]
    assert site.get(agent["image"]).status_code == 200


def test_an_answer_comes_with_steps_tables_a_chart_and_citations(site):
    events = query(site, 'revenue("Quillstone Software", "2021..2025")')
    assert "$97.0 billion" in text(events)
    assert any(step.message.startswith("Called ") for step in events["copilotStatusUpdate"])
    findings, statement, chart, _ = events["copilotMessageArtifact"]
    assert "$97.0 billion" in [row["Value"] for row in findings.content]
    assert statement.type == "table"
    heights = [row[chart.chart_params.yKey[0]] for row in chart.content]
    assert (len(heights), round(heights[-1] / 1e9)) == (5, 97)
    assert events["copilotCitationCollection"][0].citations[0].source_info.origin == "sample"


def test_a_drawn_chart_arrives_with_the_newest_rows_of_its_table(site):
    events = query(site, 'chart(close("Quillstone Software", after="2022"))')
    *_, prices, picture, _ = events["copilotMessageArtifact"]
    assert "data:image/png;base64,iVBOR" in picture.content
    assert (len(prices.content), max(row["date"] for row in prices.content)[:10]) == (200, "2026-02-27")
    assert ".png" not in text(events)


def test_the_finished_text_is_sent_and_it_loads_nothing(serve):
    draft = "Zephyrine Motors's market cap is {r1}. <img src=x> ![a][b]"
    said = text(query(serve({"writer": {"answer": draft}}), CAP))
    assert "$240.0 billion" in said and "&lt;img" in said
    assert not re.search(r"<img|!\[", said)


def test_an_answer_comes_with_its_worksheet_and_assumptions(site):
    *_, worksheet, assumptions = query(site, GROWN)["copilotMessageArtifact"]
    assert [row["Formula"] for row in worksheet.content][::2] == ["rate = 0.08", "sales * (1 + rate)"]
    assert assumptions.content == [{"Name": "rate", "Value": 0.08, "From": "model"}]


def test_a_follow_up_finds_its_conversation_or_says_that_it_is_gone(serve):
    site = serve()
    history = [CAP, text(query(site, CAP)), "And Kestrelway Automotive?"]
    assert "$61.0 billion" in text(query(serve(), *history))
    site.delete(f"/api/v1/conversations/{site.get('/api/v1/conversations').json()[0]['id']}")
    first = query(site, *history)["copilotStatusUpdate"][0]
    assert (first.eventType, "no longer kept" in first.message) == ("WARNING", True)


def test_closing_the_connection_stops_the_run_and_a_refusal_reaches_the_user(serve):
    site = serve(max_runs=1)
    site.model.paused.set()
    with site.stream("POST", "/query", json={"messages": messages(CAP)}) as reply:
        lines = reply.iter_lines()
        next(line for line in lines if "Writing" in line)
        assert "limit of runs" in text(query(site, CAP))
    site.until(lambda: site.get("/api/v1/runs").json()[0]["status"] == "interrupted")


def test_a_request_without_a_question_is_refused_without_echoing_its_key(site):
    for said in ([], messages(CAP, "An answer.")):
        reply = site.post("/query", json={"messages": said, "api_keys": {"openai_api_key": "sk-private"}})
        assert (reply.status_code in (400, 422), "sk-private" in reply.text) == (True, False)
