import subprocess
import sys

import pytest

from copilot.errors import ModelError, UsageError
from copilot.models import Models, ScriptedModel, estimate_tokens
from copilot.models.profiles import choose_profile
from copilot.settings import Settings
from tests.support.model_server import ModelServer

URL = "http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("key", "options", "expected"),
    [
        ("", {}, "embedded"),
        (" ", {}, "embedded"),
        ("sk-1", {"model": "local"}, "embedded"),
        ("sk-1", {}, "openai:gpt-6.2-sol plans and reviews; openai:gpt-6-luna works"),
        ("sk-1", {"model": "openai:gpt-x"}, "openai:gpt-x"),
        ("sk-1", {"planner_model": "anthropic:big"}, "anthropic:big plans and reviews; openai:gpt-6-luna works"),
        ("", {"planner_model": "anthropic:big"}, "anthropic:big plans and reviews; embedded"),
        ("sk-1", {"base_url": URL}, f"the server's model at {URL}"),
        ("", {"base_url": URL, "model": "qwen3:8b"}, f"qwen3:8b at {URL}"),
        ("", {"base_url": URL, "model": "openai:own"}, f"own at {URL}"),
        ("", {"model": "gpt-x"}, "openai:gpt-x (OPENAI_API_KEY is not set)"),
    ],
)
def test_the_model_follows_the_options_and_then_the_key(monkeypatch, key, options, expected):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    described = Models(Settings(**options)).describe()
    assert described.partition(", ")[0] == expected


def test_only_hosted_models_have_a_time_limit_by_default():
    for local in ({}, {"base_url": URL}, {"model": "ollama:any"}):
        assert Models(Settings(**local)).default_timeout is None
    assert Models(Settings(model="openai:gpt-x")).default_timeout > 0


async def test_a_server_gets_its_own_key_rather_than_the_one_for_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    monkeypatch.setenv("FINCOPILOT_API_KEY", "for-the-server\n")
    with ModelServer({}) as server:
        models = Models(Settings(base_url=server.url))
        assert await models.planner() is await models.worker()
    assert server.keys_seen == {"for-the-server"}


async def test_a_server_with_many_models_asks_for_a_name():
    with ModelServer({}, models=[f"m{n}" for n in range(40)]) as server, pytest.raises(UsageError, match="40 models"):
        await Models(Settings(base_url=server.url)).worker()


async def test_a_start_that_failed_is_tried_again():
    with ModelServer({}, key="late") as server:
        models = Models(Settings(base_url=server.url))
        with pytest.raises(ModelError, match="missing or wrong"):
            await models.worker()
        server.key = None
        assert (await models.worker()).name == "test-model"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"model": "openai:gpt-x"}, ModelError, "Set OPENAI_API_KEY"),
        ({"model": "openai:"}, UsageError, "lacks a name"),
        ({"model": "nonsense"}, UsageError, "names no provider"),
        ({"model": "nonsense:big"}, UsageError, "names no provider"),
        ({"model": "cohere:big"}, ModelError, "langchain-cohere"),
        ({"base_url": "localhost:8080"}, UsageError, "not a web address"),
        ({"base_url": "http://localhost:port"}, UsageError, "not a web address"),
    ],
)
async def test_a_model_that_cannot_be_used_says_why(options, error, words):
    with pytest.raises(error, match=words):
        await Models(Settings(**options)).worker()


async def test_a_key_pasted_with_stray_characters_is_named(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-123”")
    with pytest.raises(ModelError, match="OPENAI_API_KEY holds characters"):
        await Models(Settings()).worker()


async def test_options_override_a_models_own_profile():
    model = await Models(Settings(profile="small", context_tokens=2000), model=ScriptedModel({})).planner()
    assert (model.profile.name, model.profile.context_tokens) == ("small", 2000)


@pytest.mark.parametrize(
    ("profile", "names"),
    [
        ("small", ["SmolLM2-1.7B-Instruct", "llama3.2:3b", "gemma-3-270m", "smollm2"]),
        ("medium", ["Qwen3.5-4B-Q4_K_M", "Qwen3-30B-A3B", "mixtral:8x7b", "in-house"]),
        ("large", ["llama-3.3-70b", "gpt-6.2-sol", "claude-anything"]),
    ],
)
def test_a_name_gives_the_profile(profile, names):
    assert {choose_profile(name).name for name in names} == {profile}


def test_digits_and_other_scripts_are_not_underestimated():
    assert estimate_tokens("716,924,000,000") >= 15
    assert estimate_tokens("売上高") >= 6
    assert estimate_tokens("What was the latest price target?") <= 10


def test_choosing_a_model_imports_nothing_heavy():
    code = (
        "import sys; from copilot.models import Models; from copilot.settings import Settings; Models(Settings());"
        "print({'langchain_core', 'openai', 'xllamacpp', 'huggingface_hub', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
