"""Talking to servers, through LangChain and the OpenAI SDK, against a loopback server that enforces the limits."""

import asyncio
import json
import socket
from contextlib import ExitStack, asynccontextmanager

import pytest
from pydantic import BaseModel, Field

from copilot.errors import BadReply, BudgetSpent, ModelError
from copilot.models import Budget, ContextOverflow, Models, Request, chat, connect
from copilot.settings import Settings
from tests.support.model_server import (
    HANG,
    NO_QUOTA,
    OPENAI_MODELS,
    THROTTLED,
    CutOff,
    Dropped,
    Failure,
    ModelServer,
    Refusal,
)

KEY = "sk-test-0123456789"
GOOD = {"text": 'Sales rose.\nA "fine" year – é.', "tags": ["a"]}
LLAMA_CPP = {
    "listing": {"owned_by": "llamacpp", "meta": {"n_params": 1.7e9}},
    "pages": {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
}


class Note(BaseModel):
    text: str = Field(max_length=200)
    tags: list[str] = Field([], max_length=3)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(chat, "BACKOFF_SECONDS", (0.001,) * 4)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda reply=GOOD, **options: stack.enter_context(ModelServer({"*": reply}, **options))


@pytest.fixture(params=["openai", "compatible"])
def either(request, serve, monkeypatch):
    """A server and the models that use it, once through the Responses API and once through Chat Completions."""

    def start(reply=GOOD, **options):
        server = serve(reply, key=KEY, models=OPENAI_MODELS if request.param == "openai" else ["any"], **options)
        if request.param == "openai":
            server.stand_in_for_openai(monkeypatch)
            return server, Models(Settings())
        monkeypatch.setenv("FINCOPILOT_API_KEY", KEY)
        return server, at(server)

    return start


def at(server, **options):
    return Models(Settings(base_url=server.url, **options))


async def ask(models, role="writer", text="Write a note.", budget=None, **options):
    model = await (models.planner() if role == "planner" else models.worker())
    request = Request(role, [("system", "Be brief."), ("user", text)], Note.model_json_schema(), 100)
    return await model.reply(request, Note.model_validate, budget=budget or Budget(), **options)


async def test_with_an_openai_key_a_reasoning_model_plans_and_a_cheap_one_works(serve, monkeypatch):
    server = serve({"text": "ok", "tags": None}, key=KEY, models=OPENAI_MODELS)
    server.stand_in_for_openai(monkeypatch)
    models, budget, exchanges = Models(Settings()), Budget(), []

    for role in ("planner", "agent"):
        assert await ask(models, role, budget=budget, on_exchange=exchanges.append) == Note(text="ok")

    assert server.rejected == []
    assert [body["model"] for body in server.bodies] == list(OPENAI_MODELS)
    for body in server.bodies:
        assert body["text"]["format"]["strict"] is True
        assert body["max_output_tokens"] > 10_000
        assert body["store"] is False
    assert exchanges[0].cost_usd > exchanges[1].cost_usd > 0
    assert budget.usage.cost_usd == pytest.approx(sum(exchange.cost_usd for exchange in exchanges), abs=1e-8)
    assert KEY not in exchanges[0].model_dump_json()


async def test_llama_cpp_gets_the_bounds_and_no_schema_in_the_prompt(serve):
    server = serve(**LLAMA_CPP)
    models, budget = at(server), Budget()
    await ask(models, budget=budget)

    (request,) = server.requests
    assert request.schema["required"] == ["text"]
    assert request.schema["properties"]["text"]["maxLength"] == 200
    assert request.messages == [("system", "Be brief."), ("user", "Write a note.")]
    assert (server.bodies[0]["temperature"], server.bodies[0]["max_tokens"]) == (0, 100)
    assert "grammar" not in server.bodies[0]  # a build without llguidance would abort
    profile = (await models.worker()).profile
    assert (profile.name, profile.context_tokens, budget.usage.cost_usd) == ("small", 4096, 0.0)


async def test_a_server_needs_no_key_no_model_name_and_no_v1(serve):
    server, budget = serve(), Budget()
    assert await ask(Models(Settings(base_url=server.url.removesuffix("v1"))), budget=budget) == Note(**GOOD)
    assert budget.usage.cost_usd is None


@pytest.mark.parametrize("refuse", [(), ["response_format", "text"], ["stream"], ["stream_options"]])
async def test_the_first_text_field_streams(either, refuse):
    _, models = either(refuse=refuse)
    pieces, budget = [], Budget()
    assert await ask(models, on_text=pieces.append, budget=budget) == Note(**GOOD)
    assert "".join(pieces) == GOOD["text"]
    assert len(pieces) > 2 or refuse == ["stream"]
    assert budget.usage.output_tokens > 0


async def test_a_stream_that_breaks_off_is_asked_again_and_shows_nothing_twice(either):
    server, models = either([Dropped('{"text": "Sales rose. A'), {"text": "Sales rose. And more."}])
    pieces = []
    assert (await ask(models, on_text=pieces.append)).text == "".join(pieces) == "Sales rose. And more."
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "refuse",
    [
        ["temperature"],
        ["maxItems"],
        ["max_tokens"],
        ["system"],
        ["response_format"],
        ["response_format", "tool_choice"],
        ["response_format", "tools", "temperature", "max_tokens"],
    ],
    ids="+".join,
)
async def test_a_refused_request_is_made_another_way_which_is_remembered(serve, refuse):
    server = serve(refuse=refuse)
    models = at(server)
    assert await ask(models) == Note(**GOOD)
    refusals = len(server.rejected)
    assert await ask(models) == Note(**GOOD)
    assert 0 < refusals == len(server.rejected)
    assert server.requests[-1].max_tokens == 100
    assert ("JSON schema" in server.requests[-1].messages[0][1]) == bool({"tools", "tool_choice"} & set(refuse))


async def test_a_stand_in_for_openai_without_the_responses_api_works(serve, monkeypatch):
    server = serve(key=KEY, models=OPENAI_MODELS, refuse=["responses"])
    server.stand_in_for_openai(monkeypatch)
    assert await ask(Models(Settings())) == Note(**GOOD)
    assert server.rejected == []


async def test_a_refusal_that_nothing_mends_is_shown_and_spoils_no_later_request(serve):
    server = serve(lambda request: Failure(400, "Flagged prompt") if "bad" in request.messages[-1][1] else GOOD)
    models = at(server)
    with pytest.raises(ModelError, match="refused the request: Flagged prompt"):
        await ask(models, text="bad")
    await ask(models)
    assert "response_format" in server.bodies[-1]


async def test_a_server_that_ignores_the_schema_gets_it_in_the_prompt(serve):
    server = serve(lambda request: GOOD if "JSON schema" in request.messages[0][1] else "Happy to help!")
    models = at(server)
    assert await ask(models) == await ask(models)
    assert len(server.requests) == 3


async def test_a_model_that_thinks_its_tokens_away_gets_more(serve):
    server = serve(lambda request: GOOD if request.max_tokens > 2000 else CutOff(""))
    assert await ask(at(server)) == Note(**GOOD)


async def test_throttling_is_waited_out(either):
    server, models = either([THROTTLED, Failure(503), GOOD])
    budget = Budget()
    assert await ask(models, budget=budget) == Note(**GOOD)
    assert (len(server.requests), budget.usage.model_calls) == (3, 1)


@pytest.mark.parametrize("on_text", [None, str], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("failure", "words", "tries"),
    [
        (NO_QUOTA, "no quota left", 1),
        (Failure(403, f"No access for {KEY}\x1b[2J"), "denies access", 1),
        (THROTTLED, "Try again later", 5),
        (Failure(429, "Too many tokens for this context window of time", headers={"retry-after": 3600}), "later", 1),
        (Failure(502, body="<html>Bad gateway</html>"), "502", 5),
    ],
)
async def test_a_failure_names_its_cause_and_is_retried_only_if_that_can_help(either, failure, words, tries, on_text):
    server, models = either(failure)
    with pytest.raises(ModelError, match=words) as caught:
        await ask(models, on_text=on_text)
    assert len(server.requests) == tries
    assert KEY not in str(caught.value)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("body", ["<html>Welcome</html>", "", "{}", "[]", '{"choices": []}', '{"error": "boom"}'])
@pytest.mark.parametrize("on_text", [None, str], ids=["whole", "streamed"])
async def test_a_server_that_is_no_chat_model_gives_a_clear_error(either, body, on_text):
    _, models = either(Failure(200, body=body))
    with pytest.raises(ModelError, match=r"--base-url|Try again"):
        await ask(models, on_text=on_text)


@pytest.mark.parametrize("reply", ["", Refusal("I cannot help with that."), CutOff('{"te')])
async def test_empty_and_declined_replies_end_as_a_bad_reply(either, reply):
    server, models = either(reply)
    with pytest.raises(BadReply, match="--model"):
        await ask(models)
    assert len(server.requests) == 3


async def test_a_hosted_model_that_was_cut_off_gets_more_room(serve, monkeypatch):
    server = serve([CutOff('{"text": "One. Tw'), {"text": "One. Two."}], key=KEY, models=OPENAI_MODELS)
    server.stand_in_for_openai(monkeypatch)
    assert (await ask(Models(Settings()))).text == "One. Two."
    assert server.requests[1].max_tokens > server.requests[0].max_tokens


async def test_a_local_model_that_was_cut_off_keeps_its_whole_sentences(serve):
    server = serve(CutOff('{"text": "Sales rose. They were $71'), **LLAMA_CPP)
    assert (await ask(at(server))).text == "Sales rose."
    assert len(server.requests) == 1


async def test_a_wrong_key_is_named_but_not_shown(either):
    server, models = either()
    server.key = "another"
    with pytest.raises(ModelError, match=r"missing or wrong\. Set (OPENAI|FINCOPILOT)_API_KEY") as caught:
        await ask(models)
    assert KEY not in str(caught.value)


async def test_an_unknown_model_is_named(serve):
    with pytest.raises(ModelError, match=r"no model named nope:7b.*--model"):
        await ask(at(serve(), model="nope:7b"))


async def test_a_prompt_that_is_too_long_points_to_the_option(either):
    server, models = either(context=50)
    with pytest.raises(ContextOverflow, match="--context-tokens"):
        await ask(models, text="word " * 100)
    assert len(server.bodies) == 1


async def test_a_repair_that_does_not_fit_is_a_bad_reply(serve):
    with pytest.raises(BadReply, match="text: Field required"):
        await ask(at(serve({"other": "word " * 100}, context=50)))


async def test_an_unreachable_server_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=r"127\.0\.0\.1.* cannot be reached\. Start it") as caught:
            await ask(Models(Settings(base_url=url)))
    assert "secret" not in str(caught.value)


async def test_a_server_that_is_still_loading_is_not_said_to_have_no_model(serve):
    with pytest.raises(ModelError, match=r"not ready \(HTTP 503\)"):
        await ask(at(serve({}, pages={"/v1/models": Failure(503, "Loading model")})))


async def test_a_server_that_goes_away_is_named():
    with ModelServer({"*": GOOD}) as server:
        models = at(server)
        await ask(models)
    with pytest.raises(ModelError, match="cannot be reached"):
        await ask(models)


async def test_a_server_that_never_answers_does_not_hang_the_run(serve, monkeypatch):
    monkeypatch.setattr(connect, "LOCAL_PATIENCE", 1.0)
    models = at(serve(HANG))
    await models.worker()
    with pytest.raises(BudgetSpent, match="--timeout"):
        await ask(models, budget=Budget(timeout=0.05))
    with pytest.raises(ModelError, match="did not answer in time"):
        await ask(models)


def test_models_outlive_an_event_loop(either):
    _, models = either()
    assert asyncio.run(ask(models)) == asyncio.run(ask(models)) == Note(**GOOD)


async def test_the_gate_is_entered_around_each_request(serve):
    server, seen = serve(["rubbish", GOOD]), []

    @asynccontextmanager
    async def gate(name):
        before = len(server.requests)
        yield
        seen.append((name, len(server.requests) - before))

    await ask(Models(Settings(base_url=server.url), gate=gate))
    assert seen == [("model:test-model", 1)] * 2


async def test_cached_replies_cost_no_request_and_count_their_tokens(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("FINCOPILOT_REPLY_CACHE", str(tmp_path))
    server, first, second, pieces = serve(), Budget(), Budget(), []
    await ask(at(server), budget=first)
    await ask(at(server), budget=second, on_text=pieces.append)
    assert (len(server.requests), pieces) == (1, [GOOD["text"]])
    assert second.usage.input_tokens == first.usage.input_tokens > 0
    await ask(at(server), text="Another note.")
    assert len(server.requests) == 2


async def test_a_users_own_chat_openai_object_works(serve):
    from langchain_openai import ChatOpenAI

    server = serve()
    own = ChatOpenAI(model="test-model", base_url=server.url, api_key="x", extra_body={"top_k": 3}, max_tokens=5)
    assert await ask(Models(Settings(), model=own)) == Note(**GOOD)
    assert (server.bodies[0]["top_k"], server.requests[0].max_tokens) == (3, 100)


async def test_any_providers_own_structured_output_is_used(serve):
    from langchain_openai import ChatOpenAI

    server = serve()
    own = ChatOpenAI(model="test-model", base_url=server.url, api_key="x")
    backend = chat.Chat("own", lambda: own, chat.Dialect(), chat.Place("there"), wire=False, patience=60)
    request = Request("planner", [("user", "Plan.")], Note.model_json_schema(), 100)
    assert json.loads((await backend.complete(request, 100, None)).text) == GOOD
    server.refuse = {"response_format"}
    assert json.loads((await backend.complete(request, 100, None)).text) == GOOD
    assert [(seen.role, seen.max_tokens) for seen in server.requests] == [("planner", 100)] * 2


async def test_a_langchain_model_without_schemas_or_tools_works():
    from langchain_core.language_models import FakeListChatModel

    own, pieces = FakeListChatModel(responses=[f"Here you are:\n```json\n{json.dumps(GOOD)}\n```"]), []
    assert await ask(Models(Settings(), model=own), on_text=pieces.append) == Note(**GOOD)
    assert "".join(pieces) == GOOD["text"]
