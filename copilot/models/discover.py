"""Ask an OpenAI-compatible server what it is, which models it has, and how large they are."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from copilot.errors import ModelError, UsageError
from copilot.models.embedded import TAG
from copilot.models.faults import Fault, Place, redact

TIMEOUT_SECONDS, LOADING_SECONDS = 15, 300
# By `owned_by` in the list of models: servers that hold a reply to any JSON schema with a grammar.
ENGINES = {"llamacpp": "llama.cpp", "vllm": "vLLM", "library": "Ollama"}
CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
NOT_FOR_CHAT = r"embed|rerank|whisper|tts|dall-e|moderation"
HOSTED_ELSEWHERE = r"[:-]cloud$"  # Ollama lists these beside its own, and passes their prompts on
MAX_TO_CHOOSE_FROM = 10


@dataclass(frozen=True)
class Served:
    url: str
    name: str
    engine: str | None = None
    parameters: float | None = None
    context_tokens: int | None = None
    ours: bool = False


def check_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.strip().isprintable():
            return url.strip().rstrip("/").removesuffix("/chat/completions")
    raise UsageError(f"--base-url {redact(url)} is not a web address. It should look like http://localhost:8080/v1.")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost"


def client_options(url: str) -> dict[str, Any]:
    """For an HTTP client of this server. Each would otherwise read all certificates anew, which takes 50 ms."""
    plain = is_loopback(url) and url.startswith("http://")
    return {"trust_env": not is_loopback(url), "verify": _certificates(none=plain)}


@cache
def _certificates(*, none: bool) -> Any:
    import ssl

    import httpx2

    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if none else httpx2.create_ssl_context()


def discover(url: str, name: str | None, key: str | None, place: Place) -> Served:
    import httpx2

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS, **client_options(url)) as client:

        def ask(address: str, body: dict[str, str] | None = None, seconds: float = TIMEOUT_SECONDS) -> dict[str, Any]:
            with suppress(httpx2.HTTPError, ValueError):
                reply = client.request("POST" if body else "GET", address, json=body, timeout=seconds)
                return _mapping(reply.raise_for_status().json())
            return {}

        # People often leave out the /v1.
        for address in [url] if urlsplit(url).path else [f"{url}/v1", url]:
            try:
                response = client.get(f"{address}/models")
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                kind: Any = "timeout" if isinstance(error, httpx2.ReadTimeout) else "unreachable"
                raise Fault(kind).error(name or "", place) from None
            if response.status_code != 404:
                url = address
                break
        if response.status_code == 401 and not name:
            raise Fault("key").error("", place)
        if response.is_server_error and not name:  # as llama.cpp answers while it loads the weights
            raise ModelError(
                f"{place.server} is not ready (HTTP {response.status_code}). Try again once it has started."
            )
        models = _listed(response)
        name = name or _choose(list(models), place)
        entry = models.get(name) or models.get(f"{name}:latest") or {}
        first = next(iter(models.values()), {})
        engine = ENGINES.get(str(first.get("owned_by")))
        root = url.removesuffix("/v1")
        parameters, context = None, next(filter(None, map(entry.get, CONTEXT_FIELDS)), None)
        if engine == "llama.cpp":  # serves its one model under any name
            parameters = _mapping((entry or first).get("meta")).get("n_params")
            context = _mapping(ask(f"{root}/props").get("default_generation_settings")).get("n_ctx")
        elif engine == "Ollama":
            shown = ask(f"{root}/api/show", {"model": name})
            parameters = _mapping(shown.get("model_info")).get("general.parameter_count")
            configured = re.search(r"num_ctx\s+(\d+)", str(shown.get("parameters")))
            # The context depends on the server's settings and memory, and shows only once the model is loaded.
            if not (context := _running_context(ask(f"{root}/api/ps"), entry)):
                ask(f"{root}/api/generate", {"model": name}, LOADING_SECONDS)  # with no prompt, this only loads it
                context = _running_context(ask(f"{root}/api/ps"), entry) or (configured and int(configured[1]))
    return Served(url, name, engine, _count(parameters), _count(context), ours=first.get("tags") == [TAG])


def _running_context(processes: dict[str, Any], entry: dict[str, Any]) -> Any:
    running = map(_mapping, processes.get("models") or ())
    return next((model.get("context_length") for model in running if model.get("name") == entry.get("id")), None)


def _listed(response: Any) -> dict[str, dict[str, Any]]:
    with suppress(ValueError, TypeError, KeyError):
        return {str(entry["id"]): entry for entry in response.json()["data"]}
    return {}


def _choose(names: list[str], place: Place) -> str:
    names = [name for name in names if not re.search(f"{NOT_FOR_CHAT}|{HOSTED_ELSEWHERE}", name.lower())]
    if not names:
        raise ModelError(f"{place.server} lists no chat model. Check --base-url, or name one with --model.")
    if len(names) > MAX_TO_CHOOSE_FROM:  # a marketplace, where the first may be the dearest
        examples = redact(", ".join(names[:3]))
        raise UsageError(f"{place.server} has {len(names)} models, such as {examples}. Name one with --model.")
    return names[0]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and value > 0 else None
