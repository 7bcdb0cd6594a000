"""Recording a vendor, keeping its rules, and trying each provider: all against a vendor on loopback."""

import asyncio
import gzip
import json
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.vendor import Index, tool
from tools_index.calls import Executor, quirks
from tools_index.calls.probe import probe, probes
from tools_index.spec import Parameter, Provider, Tool, ToolError

CLIENTS = ("requests", "aiohttp", "curl", "httpx", "urllib")
KEY = "s3cret-key-123"


async def fetch(url, client, symbol, times=1):
    """Runs in the worker: a GET and a POST, each with a key and with a time from the clock."""
    import importlib
    import urllib.request

    params, headers = {"symbol": symbol, "apikey": KEY, "to": int(time.time())}, {"user-agent": "anonymous"}
    sent = {"symbol": symbol, "token": KEY}
    rows = []
    for _ in range(times):
        if client == "urllib":
            get = urllib.request.Request(f"{url}/get?{urllib.parse.urlencode(params)}", headers=headers)
            post = urllib.request.Request(f"{url}/post", json.dumps(sent).encode(), headers)
            rows += [json.load(urllib.request.urlopen(request)) for request in (get, post)]
        elif client == "aiohttp":
            async with importlib.import_module("aiohttp").ClientSession(headers=headers) as session:
                rows.append(await (await session.get(f"{url}/get", params=params)).json())
                rows.append(json.loads(await (await session.post(f"{url}/post", json=sent)).content.read()))
        else:
            module = importlib.import_module("curl_cffi.requests" if client == "curl" else client)
            rows.append(module.get(f"{url}/get", params=params, headers=headers).json())
            rows.append(module.post(f"{url}/post", json=sent, headers=headers).json())
    return rows


@pytest.fixture
def echo(home, monkeypatch, request):
    """An index whose one tool calls a server that echoes each request, and that server's log."""
    log = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            log.append((time.time(), self.headers.get_all("User-Agent")))
            sent = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"asked": self.path.partition("&to=")[0] + sent}).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ECHO_API_KEY", KEY)
    fixed = {"url": f"http://127.0.0.1:{server.server_port}"}
    route = {"module": "tests.calls.test_live", "function": "fetch", "router": "echo", "fixed": fixed}
    parameters = (Parameter("client", "string"), Parameter("symbol", "string"), Parameter("times", "integer"))
    yield Index(home, [Tool("echo", "", "function", (Provider("echo", parameters, route=route),))]), log
    server.shutdown()
    server.server_close()


async def test_what_was_recorded_replays_without_the_vendor_and_holds_no_key(echo, tmp_path):
    index, log = echo
    calls = [{"client": client, "symbol": f"{client}{n}"} for client in CLIENTS for n in (1, 2)]
    with Executor(index) as executor:
        await executor.call("echo", calls[0])  # what the cache holds must be recorded all the same
    with Executor(index, record=tmp_path) as executor:
        live = [(await executor.call("echo", call)).rows.to_pylist() for call in calls]
    bodies = [gzip.decompress(file.read_bytes()).decode() for file in tmp_path.glob("bodies/*")]
    assert len(bodies) == 20 and KEY not in "".join(bodies) + (tmp_path / "manifest.json").read_text()

    log.clear()
    with Executor(index, recordings=tmp_path) as executor:
        replayed = [(await executor.call("echo", call)).rows.to_pylist() for call in calls]
        with pytest.raises(ToolError, match="no data"):
            await executor.call("echo", {"client": "requests", "symbol": "other"})
    assert (json.dumps(replayed), log) == (json.dumps(live).replace(KEY, "***"), [])


async def test_real_providers_replay_their_own_recording(index, recordings, tmp_path):
    calls = [
        ("equity.fundamental.income", {"symbol": "MSFT"}, "yfinance"),
        ("equity.fundamental.balance", {"symbol": "MSFT"}, "yfinance"),
        ("equity.shorts.short_interest", {"symbol": "AAPL"}, "finra"),
        ("equity.fundamental.dividends", {"symbol": "AAPL"}, "nasdaq"),
    ]
    with Executor(index, recordings=recordings, record=tmp_path) as executor:
        first = [(await executor.call(*call)).rows for call in calls]
    with Executor(index, recordings=tmp_path) as executor:
        assert [(await executor.call(*call)).rows for call in calls] == first


def test_a_folder_with_another_manifest_is_not_written_over(echo, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "an app"}')
    with pytest.raises(ToolError, match="Cannot record in"):
        Executor(echo[0], record=tmp_path)
    assert (tmp_path / "manifest.json").read_text() == '{"name": "an app"}'


async def test_a_vendor_with_rules_gets_a_contact_and_one_pace_from_all_workers(echo, monkeypatch):
    index, log = echo
    monkeypatch.setitem(quirks.PACED, "echo", quirks.PACED["sec"])
    monkeypatch.setitem(quirks.OWN_SITES, "echo", ("127.0.0.1",))
    with Executor(index) as executor, pytest.raises(ToolError, match="set FINCOPILOT_CONTACT"):
        await executor.call("echo", {"client": "urllib", "symbol": "A"})
    with pytest.raises(ToolError, match="one line"):
        Executor(index, contact="jo@example.com\r\nX: 1")
    assert not log

    with ExitStack() as stack:
        executors = [stack.enter_context(Executor(index, contact="Jo jo@example.com")) for _ in CLIENTS]
        calls = ({"client": client, "symbol": "A", "times": 3} for client in CLIENTS)
        await asyncio.gather(*(one.call("echo", call) for one, call in zip(executors, calls, strict=True)))
    assert [agents for _, agents in log] == [["fincopilot Jo jo@example.com"]] * 30
    assert max(moment for moment, _ in log) - log[0][0] > 2  # thirty at ten a second fill three seconds


async def test_each_provider_is_tried_once_and_its_failure_named(home, vendor):
    index = Index(home, [replace(tool(name, "free", "down", "paid"), example={"symbol": "A"}) for name in "xy"])
    vendor.statuses["down/A"] = [403]
    with Executor(index) as executor:
        outcomes = await probe(executor, probes(index, "xy"))
    assert sorted(vendor.asked) == ["down/A", "free/A"]
    assert (outcomes["free"].rows.num_rows, outcomes["down"].kind) == (2, "unauthorised")
