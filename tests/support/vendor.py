"""A vendor on loopback, and tools that call it from a real worker without loading OpenBB."""

import json
import os
import threading
import time
import urllib.request
import warnings
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tools_index.spec import Parameter, Provider, Tool

ROWS = [{"date": "2025-01-02", "close": 10.5}, {"date": "2025-01-03", "close": 11.0}]


def fetch(provider, symbol):
    """Runs in the worker."""
    address = f"{os.environ['TEST_VENDOR']}/{provider}/{symbol}?apikey={os.environ.get('PAID_API_KEY', '')}"
    if symbol == "CRASH":
        os._exit(1)
    if symbol == "LEAK":
        warnings.warn(f"retrying {address}", stacklevel=1)
        raise RuntimeError(f"could not parse {address}")
    print("Providers print, and that must not reach the parent as a reply.")
    with urllib.request.urlopen(address) as response:
        return json.load(response)


class Vendor:
    """`statuses["provider/SYMBOL"]` are answered in turn, the last for ever; "hang" never answers."""

    def __init__(self):
        self.statuses, self.rows, self.headers, self.asked = {}, {}, {}, []
        self.delay = self.at_once = self.most_at_once = 0
        self._closed, self._lock = threading.Event(), threading.Lock()
        vendor = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                vendor._answer(self)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _answer(self, handler):
        what = handler.path[1:].partition("?")[0]
        with self._lock:
            self.asked.append(what)
            statuses = self.statuses.get(what, [200])
            status = statuses[min(self.asked.count(what), len(statuses)) - 1]
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        self._closed.wait(None if status == "hang" else self.delay)
        with self._lock:
            self.at_once -= 1
        if status != "hang":
            handler.send_response(status)
            for name, value in self.headers.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(json.dumps(self.rows.get(what, ROWS)).encode())

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()


def tool(name, *providers):
    """A provider named "paid" needs PAID_API_KEY."""
    return Tool(name, "A tool for tests.", "function", tuple(map(_provider, providers)))


def _provider(name):
    route = {"module": "tests.support.vendor", "function": "fetch", "router": name, "fixed": {"provider": name}}
    keys = ("PAID_API_KEY",) if name == "paid" else ()
    return Provider(name, (Parameter("symbol", "string", required=True),), keys=keys, route=route)


@dataclass
class Index:
    """As much of a ToolIndex as an Executor uses."""

    home: Path
    tools: list = field(default_factory=list)
    sample: bool = False
    openbb_python: str | None = None

    def get(self, name):
        return {tool.name: tool for tool in self.tools}[name]

    catalogued = get

    def usable(self, tool):
        return [provider for provider in tool.providers if all(key in os.environ for key in provider.keys)]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
