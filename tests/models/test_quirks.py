"""Ollama and Gemini, as loopback servers that reply in their forms."""

import json
import time

import pytest

from copilot.errors import ModelError
from copilot.models import Budget, ContextOverflow, Models, Request, chat
from copilot.settings import Settings
from tests.support import model_server
from tests.support.model_server import Failure, ModelServer

GOOD = {"text": "Fine."}
LONG = "word " * 5000


async def ask(text="Write.", **options):
    model = await Models(Settings(**options)).worker()
    return await model.reply(Request("writer", [("user", text)], {"type": "object"}, 300), dict, budget=Budget())


class OllamaPages(dict):
    """A model shows in /api/ps only once it has been loaded."""

    def __getitem__(self, path):
        if path == "/api/generate" and self.context:
            self["/api/ps"] = {"models": [{"name": self.name, "context_length": self.context}]}
        return super().__getitem__(path)


def ollama(name="own:latest", context=4096, **options):
    server = ModelServer({"*": GOOD}, models=["nomic-embed-text", name], listing={"owned_by": "library"}, **options)
    shown = {"model_info": {"general.parameter_count": 8e9, "llama.context_length": 131072}}
    server.pages = OllamaPages({**server.pages, "/api/show": shown, "/api/ps": {"models": []}, "/api/generate": {}})
    server.pages.name, server.pages.context = name, context
    return server


@pytest.mark.parametrize(("name", "effort"), [("qwen3:8b", "none"), ("gpt-oss:20b", None)])
async def test_ollama_is_told_not_to_think_where_the_model_allows_it(name, effort):
    with ollama(name) as server:
        assert await ask(base_url=server.url) == GOOD
    assert [body.get("reasoning_effort") for body in server.bodies] == [effort]


async def test_an_ollama_that_refuses_the_switch_is_asked_without_it():
    with ollama(refuse=["reasoning_effort"]) as server:
        assert await ask(base_url=server.url) == GOOD
    assert "response_format" in server.bodies[-1]


@pytest.mark.parametrize(
    ("reported", "given", "used"),
    [(32768, None, 32768), (4096, 9000, 4096), (32768, 9000, 9000), (None, None, 4096), (None, 9000, 9000)],
)
async def test_no_prompt_is_sent_that_ollama_would_cut(reported, given, used):
    with ollama(context=reported) as server:
        options = {"base_url": server.url, "context_tokens": given}
        model = await Models(Settings(**options)).worker()
        assert (model.name, model.profile.name, model.profile.context_tokens) == ("own:latest", "medium", used)
        if used > 4096:
            assert await ask(LONG, **options) == GOOD
        else:
            with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
                await ask(LONG, **options)
            assert not server.bodies


async def test_through_its_own_api_ollama_is_asked_for_the_context_and_gets_no_key_of_its_cloud(monkeypatch):
    def reply(handler):
        posted.append(json.loads(handler.rfile.read(int(handler.headers["Content-Length"]))))
        keys.append(handler.headers["Authorization"])
        message = {"role": "assistant", "content": json.dumps(GOOD)}
        handler._send(200, json.dumps({"model": "own", "message": message, "done": True, "done_reason": "stop"}))

    posted, keys = [], []
    monkeypatch.setattr(model_server._Handler, "do_POST", reply)
    monkeypatch.setenv("OLLAMA_API_KEY", "for-the-cloud")
    with ModelServer({}) as server:
        options = {"model": "ollama:qwen3:8b", "base_url": server.url.removesuffix("/v1")}
        assert await ask(LONG, **options) == GOOD
        with pytest.raises(ContextOverflow):
            await ask(LONG, **options, context_tokens=4096)
    assert [(body["think"], body["options"]["num_ctx"]) for body in posted] == [(False, 16384)]
    assert keys == ["Bearer none"]


def gemini_limit(*quota_ids, limit=10):
    message = (
        "You exceeded your current quota, please check your plan and billing details.\n"
        f"* Quota exceeded for metric: generate_content_free_tier_requests, limit: {limit}\nPlease retry in 0.31s."
    )
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": i} for i in quota_ids]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0s"},
    ]
    error = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Failure(429, body=json.dumps([{"error": error}]))


MINUTE, DAY = (f"GenerateRequestsPer{span}PerProjectPerModel-FreeTier" for span in ("Minute", "Day"))


async def test_geminis_limit_for_a_minute_is_waited_out_for_as_long_as_it_says(monkeypatch):
    def reply(_):
        times.append(time.monotonic())
        return gemini_limit(MINUTE) if len(times) == 1 else GOOD

    times = []
    monkeypatch.setattr(chat, "BACKOFF_SECONDS", (0.001,) * 4)
    with ModelServer({"*": reply}) as server:
        assert await ask(base_url=server.url) == GOOD
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize("spent", [gemini_limit(DAY), gemini_limit(MINUTE, DAY), gemini_limit(MINUTE, limit=0)])
async def test_geminis_spent_quota_is_not_asked_again(spent):
    with ModelServer({"*": [spent, GOOD]}) as server, pytest.raises(ModelError, match="no quota left"):
        await ask(base_url=server.url)
