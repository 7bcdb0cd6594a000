"""Every address here is only data: the resolver is a table, and the transport a mock or this test's own server."""

import asyncio

import httpx
import pytest

from copilot.material import links
from copilot.material.links import NOT_PUBLIC, check_links, links_in

PUBLIC = "93.184.216.34"
PAGE = "https://news.example/a"


class Web:
    def __init__(self, pages=(), **hosts):
        self.pages = dict(pages)
        self.hosts = {"news": [[PUBLIC]], **hosts}  # a host's answers in turn; the last one stays
        self.requests, self.looked_up = [], []

    async def resolve(self, host, port):
        self.looked_up.append(host)
        answers = self.hosts.get(host.partition(".")[0], [[]])
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def answer(self, request):
        self.requests.append(request)
        found = self.pages.get(request.url.path, 200)
        return httpx.Response(found) if isinstance(found, int) else httpx.Response(302, headers={"location": found})

    async def check(self, url=PAGE, allowed=None, online=True, transport=None):
        options = {"resolver": self.resolve, "transport": transport or httpx.MockTransport(self.answer)}
        return (await check_links([url], allowed=allowed or {url}, online=online, **options)).get(url)


def test_links_are_found_in_prose_and_markdown():
    text = (
        "See https://a.example/x. And [this](https://b.example/Acme_(firm)), (http://c.example/?q=1&r[]=2), "
        "<https://a.example/x>, **www.d.example**, ![i](//e.example/p.png) [j](javascript:go()) at 3:1, P/E: 5."
    )
    assert links_in(text) == [
        *("https://a.example/x", "https://b.example/Acme_(firm)", "http://c.example/?q=1&r[]=2"),
        *("www.d.example", "//e.example/p.png", "javascript:go()"),
    ]


async def test_a_link_that_no_tool_returned_is_never_looked_up_or_fetched():
    web = Web()
    assert "not returned" in await web.check(f"{PAGE}?more=1", allowed={PAGE})
    assert web.looked_up == web.requests == []


async def test_only_the_tools_own_spelling_is_fetched():
    web = Web()
    assert await web.check(f"{PAGE}/#part", allowed={PAGE}) is None
    assert web.requests[0].url.raw_path == b"/a"


async def test_offline_nothing_is_fetched():
    web = Web({"/a": 404})
    assert await web.check(online=False) is None
    assert web.looked_up == web.requests == []


@pytest.mark.parametrize(
    ("pages", "reason"),
    [
        ({"/a": "/b"}, None),
        ({"/a": 403}, None),
        ({"/a": "/b", "/b": 404}, "answers with HTTP 404"),
        ({"/a": 503}, "answers with HTTP 503"),
        ({"/a": "/a"}, "redirects too often"),
        ({"/a": "https://gone.example/"}, "names a host that cannot be found"),
    ],
)
async def test_a_link_must_answer(pages, reason):
    assert await Web(pages).check() == reason


@pytest.mark.parametrize(
    "url",
    [
        *("http://127.0.0.1/", "http://localhost/", "http://[::1]/", "http://[::ffff:127.0.0.1]/", "http://127.1/"),
        *("http://2130706433/", "http://10.0.0.7/", "ftp://news.example/", "file:///notes.txt"),
        *("http://me:word@news.example/", "http://inside.example/", "http://mixed.example/", "http://mapped.example/"),
    ],
)
async def test_only_public_addresses_are_fetched_also_after_a_redirect(url):
    hosts = {"inside": [["127.0.0.1"]], "mixed": [[PUBLIC, "10.0.0.7"]], "mapped": [["64:ff9b::7f00:1"]]}
    web = Web({"/a": url}, **hosts)
    assert await web.check(url) == NOT_PUBLIC
    assert web.requests == []
    assert await web.check() == NOT_PUBLIC
    assert len(web.requests) == 1


async def test_the_address_that_was_checked_is_the_one_connected_to():
    web = Web({"/a": "/b"}, news=[[PUBLIC], ["127.0.0.1"]])
    assert await web.check() == NOT_PUBLIC
    [request] = web.requests
    assert request.url.host == PUBLIC
    assert request.headers["host"] == request.extensions["sni_hostname"] == "news.example"


async def test_over_a_real_socket_no_body_is_awaited_and_silence_times_out(monkeypatch):
    async def serve(reader, writer):
        if b"/silent" not in await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n")
        await reader.read()
        writer.close()

    class ToOwnServer(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            request.url = request.url.copy_with(host="127.0.0.1", port=port)
            return await super().handle_async_request(request)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        assert await Web().check("http://news.example/big", transport=ToOwnServer()) is None
        monkeypatch.setattr(links, "SECONDS", 0.5)
        assert await Web().check("http://news.example/silent", transport=ToOwnServer()) == "did not answer in time"
