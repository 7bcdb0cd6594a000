import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from copilot.errors import CopilotError, UsageError
from copilot.frontends import http

TOKEN = "0123456789abcdef0123"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
QUESTION = {"question": "What is the market cap of ZPHM?"}


def test_another_site_can_neither_start_a_run_nor_read_one(site):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "[bad"},
    ):
        for path in ("/api/v1/runs", "/query"):
            assert site.post(path, json=QUESTION, headers=headers).status_code in (400, 403), headers
        assert site.get("/api/v1/runs", headers=headers).status_code in (400, 403), headers
    assert site.get("/api/v1/runs").json() == []


def test_the_page_may_be_linked_to_and_may_call_its_own_server(site):
    page = site.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        assert site.get("/api/v1/runs", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_token_guards_all_but_the_page_and_is_never_stored(serve, home):
    site = serve(token=TOKEN)
    for path in [*site.get("/api/v1/openapi.json", headers=BEARER).json()["paths"], "/api/v1/openapi.json"]:
        for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer é".encode()}):
            assert site.get(path, headers=headers).status_code == 401, path
    assert site.get("/").status_code == site.get("/static/main.js").status_code == 200
    assert site.get("/api/v1/runs", headers=BEARER | {"Origin": "https://other.example"}).status_code == 403
    site.headers.update(BEARER | {"Host": "research.example"})
    assert site.ask()["status"] == "answered"
    assert not [file for file in (home / "runs").rglob("*.*") if TOKEN.encode() in file.read_bytes()]


def test_an_allowed_origin_passes_its_preflight_and_can_read_refusals(serve, monkeypatch):
    monkeypatch.setenv("FINCOPILOT_ORIGINS", "HTTPS://Desk.example:443/, http://localhost:3000")
    site, origin = serve(token=TOKEN), {"Origin": "https://desk.example"}
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type",
        "Access-Control-Request-Private-Network": "true",
    }
    assert site.options("/query", headers=origin | asking).status_code == 200
    assert site.options("/query", headers={"Origin": "https://other.example"} | asking).status_code == 400
    for headers, status in ((origin, 401), (origin | BEARER, 200)):
        reply = site.get("/agents.json", headers=headers)
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (status, origin["Origin"])


def test_a_large_body_is_refused_whether_or_not_its_size_is_declared(site):
    body = b" " * (2**20 + 1)
    for content in (body, iter([body])):
        reply = site.post("/api/v1/runs", content=content, headers={"Content-Type": "application/json"})
        assert (reply.status_code, "1 MB" in reply.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"host": "0.0.0.0"}, "FINCOPILOT_TOKEN"),
        ({"host": ""}, "FINCOPILOT_TOKEN"),
        ({"token": "short"}, "16"),
        ({"origins": ["*"]}, "not an origin"),
        ({"origins": ["https://desk.example/app"]}, "not an origin"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(options, words, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(UsageError, match=words):
        http.serve({"sample": True}, **options)


def test_a_port_in_use_is_named_with_the_remedy():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CopilotError, match="another --port"):
        http.serve({"sample": True}, port=taken.getsockname()[1])


def test_the_command_says_where_it_listens_and_ends_quietly_on_ctrl_c():
    command = [sys.executable, "-m", "copilot", "serve", "--sample", "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"FINCOPILOT_MAX_RUNS": "3"}
    ) as child:
        try:
            address, token = re.search(r"(http://127\.0\.0\.1:\d+/)\?token=(\w+)", child.stderr.readline()).groups()
            bearer = {"Authorization": f"Bearer {token}"}
            about = httpx.get(f"{address}api/v1/about", headers=bearer, timeout=60, trust_env=False).json()
            assert (about["market"], about["max_runs"]) == ("sample", 3)
            child.send_signal(signal.SIGINT)
            assert (child.wait(60), child.stderr.read()) == (0, "")
        finally:
            child.kill()
