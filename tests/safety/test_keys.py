import subprocess
import sys

import pytest

from copilot.errors import ModelError, UsageError
from copilot.models import Budget, Models, Request, connect
from copilot.settings import Settings
from tests.support import model_server
from tests.support.model_server import ModelServer

REQUEST = Request("writer", [("user", "Hello.")], {"type": "object"}, 20)


@pytest.fixture
def headers(monkeypatch):
    """Every header that the loopback servers receive, as text."""
    seen, handle = [], model_server._Handler.do_GET

    def record(handler):
        seen.append(str(handler.headers))
        return handle(handler)

    for method in ("do_GET", "do_POST"):
        monkeypatch.setattr(model_server._Handler, method, record)
    return seen


async def talk(**options):
    return await (await Models(Settings(**options)).worker()).reply(REQUEST, dict, budget=Budget())


@pytest.mark.parametrize("model", [None, "openai:test-model"])
async def test_another_server_gets_nothing_of_the_openai_account(model, headers, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-1\nauthorization: Bearer secret-2")
    with ModelServer({"*": {}}) as server:
        await talk(base_url=server.url, model=model)
    assert server.bodies and "secret" not in "".join(headers)


async def test_a_server_that_wants_a_key_names_the_variable_for_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-once-sent")
    with ModelServer({}, key="sk-once-sent") as server, pytest.raises(ModelError, match="Set FINCOPILOT_API_KEY"):
        await talk(base_url=server.url)


async def test_the_openai_key_never_crosses_a_network_unencrypted(monkeypatch):
    monkeypatch.setattr(connect, "_openai_chat", lambda *_, **__: pytest.fail("it connected"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://proxy.example/v1")
    with pytest.raises(UsageError, match="unencrypted"):
        await talk()


@pytest.mark.parametrize(
    ("model", "url", "key"),
    [
        ("anthropic:big", "https://gateway.example", "for-the-server"),
        ("anthropic:big", "https://notanthropic.com", "for-the-server"),
        ("anthropic:big", "http://api.anthropic.com", "for-the-server"),
        ("anthropic:big", "https://api.anthropic.com", None),
        ("anthropic:big", None, None),
        ("azure_openai:big", None, "none"),  # its client would take OPENAI_API_KEY
    ],
)
async def test_a_providers_client_is_left_its_own_key_only_at_its_own_hosts(model, url, key, monkeypatch):
    given = {}

    def record(_, **options):
        given.update(options)
        raise ValueError("far enough")

    monkeypatch.setattr("langchain.chat_models.init_chat_model", record)
    monkeypatch.setenv("FINCOPILOT_API_KEY", "for-the-server")
    with pytest.raises(ModelError, match="far enough"):
        await talk(model=model, base_url=url)
    assert given.get("api_key") == key


def test_tracing_that_was_set_up_for_another_program_copies_no_prompt(monkeypatch):
    code = (
        "import asyncio, sys; from tests.safety.test_keys import talk; asyncio.run(talk(base_url=sys.argv[1]));"
        "from langchain_core.tracers.langchain import wait_for_all_tracers; wait_for_all_tracers()"
    )
    with ModelServer({"*": {}}) as server, ModelServer({}) as tracer:
        for name, value in {"TRACING": "true", "API_KEY": "ls-key", "ENDPOINT": tracer.url}.items():
            monkeypatch.setenv(f"LANGSMITH_{name}", value)
        subprocess.run([sys.executable, "-c", code, server.url], check=True, cwd=__file__.rpartition("tests")[0])
    assert server.bodies and not tracer.keys_seen
