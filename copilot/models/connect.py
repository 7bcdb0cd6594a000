"""Make a `Model` for each kind of place where one can run. These functions block: they import and they ask servers."""

import os
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from copilot.errors import ModelError, UsageError
from copilot.models import prices
from copilot.models.cache import cached
from copilot.models.chat import Chat
from copilot.models.dialect import Dialect
from copilot.models.discover import Served, client_options, discover, is_loopback
from copilot.models.embedded import SERVER_KEY, Embedded
from copilot.models.exchange import Backend
from copilot.models.faults import Place, redact
from copilot.models.model import Model
from copilot.models.prefixes import KeptPrefixes
from copilot.models.profiles import LARGE, Profile, choose_profile, reasons
from copilot.settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
# With --base-url, a name such as "qwen3:8b" is the server's own; only these prefixes name a LangChain provider.
# A provider's own key goes to its own hosts, and to no other.
PROVIDER_HOSTS = {
    "anthropic": ("anthropic.com",),
    "azure_openai": ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
    "deepseek": ("deepseek.com",),
    "google_genai": ("generativelanguage.googleapis.com",),
    "groq": ("groq.com",),
    "mistralai": ("mistral.ai",),
    "nvidia": ("nvidia.com",),
    "ollama": ("ollama.com",),
}
# All that another server gets. OpenAI's client would add the account's ids and OPENAI_CUSTOM_HEADERS.
PLAIN_HEADERS = re.compile(r"host|authorization|connection|user-agent|accept.*|content-.*|x-stainless-.*", re.I)
# The longest wait for one reply. A model on a few cores takes minutes to read a long prompt.
HOSTED_PATIENCE, LOCAL_PATIENCE, ENGINE_PATIENCE = 300.0, 600.0, 1_800.0
OLLAMA_CONTEXT = 4_096  # its smallest default
GRAMMAR = Dialect(strict=False, enforces=True, thinking_switch=True)


def read_key(variable: str) -> str | None:
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise ModelError(f"{variable} holds characters that no key has. Copy the key again.")
    return key or None


def openai_model(name: str, url: str | None, settings: Settings) -> Model:
    """OpenAI itself, or what stands in for it at OPENAI_BASE_URL."""
    key = read_key("OPENAI_API_KEY")
    if not key:
        raise ModelError(f"openai:{name} needs a key. Set OPENAI_API_KEY, or use --model local or --base-url.")
    address = url or OPENAI_URL
    if address.startswith("http://") and not is_loopback(address):
        raise UsageError(
            f"OPENAI_BASE_URL would send OPENAI_API_KEY to {redact(address)} unencrypted. Use https, or, for a server "
            f"of your own, --base-url with its key in {SERVER_KEY}."
        )
    known = _openai_chat(name, address, key).profile or {}
    thinks = bool(known.get("reasoning_output", reasons(name)))
    dialect = Dialect(
        responses=True,
        enforces=None if url else True,
        reasons=thinks,
        effort="low" in known.get("reasoning_effort_levels", ()),
        temperature=not thinks,
        limit_name="max_completion_tokens",
        max_output=known.get("max_output_tokens"),
    )
    place = Place(redact(url or "OpenAI"), "OPENAI_API_KEY", "Check the network, or use --model local.")
    chat = Chat(name, lambda: _openai_chat(name, address, key), dialect, place, wire=True, patience=HOSTED_PATIENCE)
    profile = _profile(name, settings, None, known.get("max_input_tokens"))
    return Model(name, profile, cached(chat, name), price=prices.find_price(name, provider="openai"))


def server_model(name: str | None, url: str, settings: Settings) -> Model:
    key = read_key(SERVER_KEY)
    place = Place(redact(url), SERVER_KEY, "Start it, or check --base-url.")
    served = discover(url, name, key, place)
    local = is_loopback(url)
    if served.engine:
        price: prices.Price = prices.free if local else prices.unknown
    elif local:  # perhaps a gateway to a paid model, which then keeps its name
        price = prices.find_price(served.name) if choose_profile(served.name) is LARGE else prices.unknown
    else:
        price = prices.find_price(served.name, url=served.url)
    if served.engine == "Ollama":  # through this API its context cannot be set, so what it reports is the most
        known = filter(None, (served.context_tokens, settings.context_tokens))
        served = replace(served, context_tokens=min(known, default=OLLAMA_CONTEXT))
        settings = settings.model_copy(update={"context_tokens": None})
    profile = _profile(served.name, settings, served.parameters, served.context_tokens)
    backend = cached(_server_chat(served, key, place), served.name)
    return Model(served.name, profile, backend, local=local, price=price)


def embedded_model(process: Embedded, settings: Settings, notice: Callable[[str], None]) -> Model:
    import langchain_openai  # noqa: F401  (takes seconds, and so does the child's start)

    place = Place("of the embedded model", advice="It may have run out of memory. Ask again to restart it.")
    served = discover(process.wait(notice), None, process.key, place)
    profile = _profile(served.name, settings, served.parameters, served.context_tokens)
    chat: Backend = _server_chat(served, process.key, place)
    if process.states:
        chat = KeptPrefixes(chat, served.url.removesuffix("/v1"), process.key, process.states)
    return Model(served.name, profile, cached(chat, served.name), local=True, price=prices.free)


def provider_model(spec: str, url: str | None, settings: Settings) -> Model:
    from langchain.chat_models import init_chat_model

    options = _provider_options(spec.partition(":")[0], url)

    def build() -> Any:
        return init_chat_model(spec, max_retries=0, **options)

    try:
        chat = build()
    except ImportError as error:
        raise ModelError(f"--model {redact(spec)} needs another package: {redact(str(error))}") from None
    except Exception as error:  # each provider checks its settings in its own way
        if "Unable to infer" in str(error) or "Unsupported" in str(error):
            raise UsageError(
                f"--model {redact(spec)} names no provider. Use openai:NAME, another LangChain provider:NAME, "
                "local, local:FILE.gguf, or give --base-url."
            ) from None
        raise ModelError(f"{redact(spec)} cannot be set up: {redact(str(error))[:300]}. Check its API key.") from None
    return object_model(chat, settings, build=build, provider=spec.partition(":")[0] if ":" in spec else None)


def _provider_options(provider: str, url: str | None) -> dict[str, Any]:
    """Left to itself, a provider's client sends its key to any address, and Azure's falls back on OpenAI's key."""
    options: dict[str, Any] = {"base_url": url} if url else {}
    address = urlsplit(url or "")
    hosts = tuple(f".{host}" for host in PROVIDER_HOSTS.get(provider, ()))
    if url and not (address.scheme == "https" and f".{address.hostname}".endswith(hosts)):
        key = read_key(SERVER_KEY) or "none"
        own: dict[str, dict[str, Any]] = {
            "ollama": {"client_kwargs": {"headers": {"authorization": f"Bearer {key}"}}},
            "azure_openai": {"api_key": key, "azure_ad_token": None},
        }
        return options | own.get(provider, {"api_key": key})
    if provider == "azure_openai":
        options["api_key"] = read_key("AZURE_OPENAI_API_KEY") or "none"
    return options


def object_model(chat: Any, settings: Settings, *, build: Any = None, provider: str | None = None) -> Model:
    from langchain_core.language_models import BaseChatModel

    if not isinstance(chat, BaseChatModel):
        raise UsageError(f"A model is a name or a LangChain chat model, not a {type(chat).__name__}.")
    name, url = object_name(chat), object_url(chat)
    local = provider == "ollama" if url is None else is_loopback(url)
    known = chat.profile or {}
    thinks = bool(known.get("reasoning_output", reasons(name)))
    wire = any(kind.__name__ == "BaseChatOpenAI" for kind in type(chat).__mro__)
    dialect = Dialect(
        responses=wire and bool(getattr(chat, "use_responses_api", False)),
        reasons=thinks,
        temperature=not thinks,
        limit_name="max_tokens" if url else "max_completion_tokens",
        max_output=known.get("max_output_tokens"),
    )
    if wire:  # these are set for each request
        chat = chat.model_copy(update={"max_tokens": None, "temperature": None})
    patience = LOCAL_PATIENCE if local else HOSTED_PATIENCE
    place = Place(redact(url or provider or type(chat).__name__))
    profile = _profile(name, settings, None, getattr(chat, "num_ctx", None) or known.get("max_input_tokens"))
    changes: dict[str, Any] = {}
    if "num_ctx" in type(chat).model_fields:  # Ollama's own API, where each request says how much context it wants
        reasoning = getattr(chat, "reasoning", None)
        changes = {"num_ctx": profile.context_tokens, "reasoning": thinks if reasoning is None else reasoning}
        dialect = replace(dialect, cuts_at=profile.context_tokens, reasons=thinks or bool(reasoning))

    def make() -> Any:
        made = build() if build else chat
        return made.model_copy(update=changes) if changes else made

    backend = Chat(name, make, dialect, place, wire=wire, patience=patience)
    price = prices.free if provider == "ollama" and local else prices.find_price(name, provider=provider)
    return Model(name, profile, cached(backend, name), local=local, price=price)


def object_name(chat: Any) -> str:
    return _text_field(chat, "model_name", "model", "model_id") or type(chat).__name__


def object_url(chat: Any) -> str | None:
    return _text_field(chat, "openai_api_base", "base_url")


def _text_field(chat: Any, *names: str) -> str | None:
    return next((value for name in names if isinstance(value := getattr(chat, name, None), str) and value), None)


def _profile(name: str, settings: Settings, parameters: float | None, context: int | None) -> Profile:
    # A million tokens of context is no reason to pay for prompts that long.
    context = settings.context_tokens or (context and min(context, LARGE.context_tokens))
    return choose_profile(name, chosen=settings.profile, parameters=parameters, context_tokens=context)


def _server_chat(served: Served, key: str | None, place: Place) -> Chat:
    dialect = replace(GRAMMAR, one_line=served.ours) if served.engine else Dialect()
    if served.engine == "llama.cpp":
        dialect = replace(dialect, grammars=True)
    if served.engine == "Ollama":
        off = not reasons(served.name)  # a model that is made to reason cannot be stopped
        dialect = replace(dialect, thinking_switch=False, no_effort=off, cuts_at=served.context_tokens)
    if reasons(served.name):
        dialect = replace(dialect, reasons=True, temperature=bool(served.engine))
    patience = ENGINE_PATIENCE if served.engine else LOCAL_PATIENCE if is_loopback(served.url) else HOSTED_PATIENCE

    def build() -> Any:
        return _openai_chat(served.name, served.url, key, foreign=True)

    build()  # the first one loads much of the SDK, which must not happen in the event loop
    return Chat(served.name, build, dialect, place, wire=True, patience=patience)


def _openai_chat(name: str, url: str, key: str | None, *, foreign: bool = False) -> Any:
    import openai
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    async def keep_plain(request: Any) -> None:
        for header in [header for header in request.headers if not PLAIN_HEADERS.fullmatch(header)]:
            del request.headers[header]

    hooks = {"request": [keep_plain] if foreign else []}
    own_key = {"Authorization": f"Bearer {key or 'none'}"} if foreign else {}
    # LangChain's advice on a refused schema is what `Chat` then does by itself.
    warnings.filterwarnings("ignore", ".*OpenAI's structured output feature", module="langchain_openai")
    return ChatOpenAI(
        model=name,
        base_url=url,
        api_key=SecretStr(key or "none"),  # the SDK insists on one
        max_retries=0,
        timeout=openai.Timeout(None, connect=10),
        stream_chunk_timeout=None,
        # No idle connection may outlive the event loop that opened it.
        default_headers={"Connection": "close", **own_key},
        http_client=openai.DefaultHttpxClient(**client_options(url)),
        http_async_client=openai.DefaultAsyncHttpxClient(**client_options(url), event_hooks=hooks),
        http_socket_options=(),
    )
