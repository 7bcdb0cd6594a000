import asyncio
import json
import socket
import threading
import time
from contextlib import ExitStack

import httpx
import pytest

from copilot import Copilot
from copilot.frontends.http import create_app
from copilot.frontends.http.server import Server
from copilot.models import ScriptedModel
from copilot.testing import SCRIPT
from tests.support.questions import CAP, planner


class PausingModel(ScriptedModel):
    """While `paused` is set, the writer streams its draft and then does not finish."""

    def __init__(self, script):
        super().__init__(SCRIPT | {"planner": planner} | script)
        self.paused = threading.Event()

    async def complete(self, request, limit, on_chunk):
        completion = await super().complete(request, limit, on_chunk)
        while request.role == "writer" and self.paused.is_set():
            await asyncio.sleep(0.01)
        return completion


class Site(httpx.Client):
    """A client of a real server on loopback."""

    def start(self, question=CAP, **fields):
        response = self.post("/api/v1/runs", json={"question": question, **fields})
        assert response.status_code == 201, response.text
        return response.json()

    def ask(self, *question, **fields):
        return self.start(*question, wait=True, **fields)

    def attach(self, name, content):
        return self.post("/api/v1/files", params={"name": name}, content=content)

    def events(self, run):
        with self.stream("GET", f"/api/v1/runs/{run['run_id']}/events") as response:
            yield from (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture
def serve(indexed_home):
    """`serve(script={...}, **options)` starts a server on the sample market, and gives its client."""
    with ExitStack() as stack:

        def start(script=None, **options):
            model = PausingModel(script or {})
            copilot = stack.enter_context(Copilot(model=model, sample=True, **options))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = Server(app := create_app(copilot))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()

            def stop():
                server.should_exit = True
                thread.join()

            stack.callback(stop)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            site = stack.enter_context(Site(base_url=address, timeout=120, trust_env=False))
            site.link = address
            if "token" not in options:  # as someone who has what the server printed
                site.link += f"/?token={app.state.token}"
                site.headers["Authorization"] = f"Bearer {app.state.token}"
            site.model, site.copilot, site.shut_down = model, copilot, stop
            return site

        yield start


@pytest.fixture
def site(serve):
    return serve()
