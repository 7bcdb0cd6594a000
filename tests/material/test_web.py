from datetime import date

import pytest

from copilot.material import web
from copilot.material.web import web_search_tool
from tests.support.search_server import search_server
from tools_index.spec import ToolError


def page(name, **dates):
    return {"title": name, "url": f"https://news.example/{name}", "snippet": f"About {name}.", **dates}


@pytest.fixture
def server(monkeypatch):
    pages = [page("old", date="2025-03-10"), page("new", date="2025-03-11"), page("undated")]
    with search_server(monkeypatch, [*pages, page("edited", date="2024-01-01", last_updated="2025-06-01")]) as server:
        yield server


async def failure(query="acme", as_of=None):
    with pytest.raises(ToolError) as caught:
        await web_search_tool(as_of)(query)
    return caught.value


def test_without_a_key_there_is_no_tool():
    assert web_search_tool(None) is None


async def test_a_search_gives_pages_to_cite(server):
    pages = await web_search_tool(None)(" acme\nrecall ")
    assert pages[0] == page("old", date=date(2025, 3, 10))
    assert len(pages) == 4
    assert (server.requests[0].query, server.requests[0].search_before_date_filter) == ("acme recall", None)


async def test_later_pages_never_come_back_even_if_the_service_ignores_the_date(server):
    assert [found["title"] for found in await web_search_tool(date(2025, 3, 10))("acme")] == ["old"]
    assert server.requests[0].search_before_date_filter == "03/11/2025"
    assert (await failure(as_of=date(2020, 1, 1))).kind == "empty"


async def test_throttling_twice_then_data_is_data(server):
    server.script = [(429, "{}")] * 2
    assert len(await web_search_tool(None)("acme")) == 4


@pytest.mark.parametrize(
    ("status", "body", "kind", "requests"),
    [
        (429, "{}", "throttled", 3),
        (502, "<html>", "unavailable", 3),
        (403, "{}", "unauthorised", 1),
        (400, "{}", "invalid", 1),
        (200, '{"id": "1", "results": []}', "empty", 1),
        (200, '{"results": [null, {"url": "javascript:x"}]}', "empty", 1),
        (200, '{"id": "1"}', "unavailable", 1),
        (200, "<html>", "unavailable", 1),
    ],
)
async def test_each_failure_has_its_kind(server, status, body, kind, requests):
    server.script = [(status, body)] * 9
    assert ((await failure()).kind, len(server.requests)) == (kind, requests)


@pytest.mark.parametrize("key", ["pplx-wrong", "pplx-wrong\u2026", "pplx-wrong\nx"])
async def test_a_wrong_key_is_named_but_never_shown(server, monkeypatch, key):
    monkeypatch.setenv("PERPLEXITY_API_KEY", key)
    error = await failure()
    assert error.kind == "unauthorised" and "PERPLEXITY_API_KEY" in str(error)
    assert "pplx" not in str(error) and error.__cause__ is None


async def test_a_hanging_service_times_out(server, monkeypatch):
    monkeypatch.setattr(web, "SECONDS", 0.2)
    server.answering.clear()
    assert (await failure()).kind == "timed_out"


async def test_an_empty_query_costs_no_request(server):
    assert ((await failure(" ")).kind, server.requests) == ("invalid", [])
