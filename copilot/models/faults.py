"""What a model's error means: wait, ask another way, or stop and tell the user what to do."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from copilot.errors import ModelError

Kind = Literal["quota", "key", "denied", "overflow", "model", "busy", "timeout", "unreachable", "refused", "broken"]


class ContextOverflow(ModelError):
    """The prompt is longer than the model can read."""


# The first row that matches decides: by HTTP status, or by words in the error's classes and text.
KINDS: list[tuple[Kind, tuple[int, ...], str]] = [
    # Gemini words every limit as a spent quota. Only the limit's id, or a wait with no daily limit, tells them apart.
    ("busy", (), r"(?s)\A(?!.*(PerDay|per_day|limit: 0\b))(?=.*quota).*(PerMinute|per.minute|retry in [\d.]+m?s)"),
    ("quota", (402,), r"insufficient_quota|exceeded your current quota|credit balance|billing_hard_limit"),
    ("key", (401,), r"AuthenticationError|invalid.api.key|api.key not valid|incorrect api key"),
    ("busy", (429,), r"RateLimitError"),
    ("overflow", (413,), r"ContextOverflow|context.(length|size|window)|prompt is too long|exceed_context"),
    ("model", (), r"model_not_found|model [^ ]+ (does not exist|not found)|(unknown|invalid) model|not a valid model"),
    ("denied", (403,), r"PermissionDenied"),
    # llama.cpp reports a schema that it cannot use as a server error.
    ("refused", (400, 404, 405, 415, 422, 501), r"NotImplementedError|InvalidRequestError|grammar|schema conversion"),
    ("unreachable", (), r"ConnectTimeout"),
    ("busy", (408, 409, *range(500, 600)), r"ModelAPIError|server_error|IncompleteStream|overloaded"),
    ("timeout", (), r"Timeout"),
    ("unreachable", (), r"ConnectionError|ConnectError|ReadError|RemoteProtocolError"),
]
MESSAGES: dict[Kind, str] = {
    "quota": "The account at {server} has no quota left. Add credit there, or use --model local.",
    "key": "The key for {server} is missing or wrong. Set {key} to a valid one, or use --model local.",
    "denied": "{server} denies access to {model}: {detail}. Check the rights of {key}, or choose another --model.",
    "overflow": "The prompt is too long for {model}: {detail}. Give its real context with --context-tokens.",
    "model": "{server} has no model named {model}. Choose one that it has with --model.",
    "busy": "{server} is busy or failing, also after retries: {detail}. Try again later.",
    "timeout": "{server} did not answer in time. Check that it works, or choose another --model.",
    "unreachable": "The model server {server} cannot be reached. {advice}",
    "refused": "{server} refused the request: {detail}. Check --model and --base-url.",
    "broken": "{server} did not answer as a chat model: {detail}. Check --model and --base-url.",
}


@dataclass(frozen=True)
class Place:
    """How messages refer to where a model runs."""

    server: str
    key: str = "the provider's API key"
    advice: str = "Check the network and --base-url, or use --model local."


@dataclass(frozen=True)
class Fault:
    kind: Kind
    detail: str = ""
    status: int | None = None
    retry_after: float | None = None

    def error(self, model: str, place: Place) -> ModelError:
        message = MESSAGES[self.kind].format(model=model, detail=self.detail[:300].rstrip("."), **vars(place))
        return ContextOverflow(message) if self.kind == "overflow" else ModelError(message)


def diagnose(error: Exception) -> Fault:
    """Works from what the errors of all providers' clients have in common, so that none needs importing."""
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    causes: list[BaseException] = [error]
    while causes[-1].__cause__ and len(causes) < 5:
        causes.append(causes[-1].__cause__)
    body = getattr(error, "body", None)
    if isinstance(body, list) and body and isinstance(body[0], dict):  # as Gemini wraps its errors
        body = body[0].get("error")
    # A limit's id is in the details, which the error's text may leave out.
    text = f"{error} {body.get('message', '')} {body.get('details', '')}" if isinstance(body, dict) else str(error)
    evidence = " ".join([*(kind.__name__ for cause in causes for kind in type(cause).__mro__), text[:20_000]])
    matches = (kind for kind, codes, words in KINDS if status in codes or re.search(words, evidence, re.IGNORECASE))

    detail = str(error) or type(error).__name__
    if isinstance(body, dict) and body.get("message"):
        detail, parameter = str(body["message"]), str(body.get("param") or "")
        detail += "" if parameter in detail else f" ({parameter})"
    return Fault(next(matches, "broken"), redact(detail), status, _retry_after(response, text))


def redact(text: str) -> str:
    """One printable line with no key in it: servers quote the key that they reject."""
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN")) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "[key]")
    text = re.sub(r"\bsk-[\w*-]{6,}|(?<=Bearer )\S+|(?<=://)[^/\s]+(?=@)", "[key]", text[:4000])
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _retry_after(response: object, text: str) -> float | None:
    headers = getattr(response, "headers", None) or {}
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    # Gemini sends no header. It names the wait in its message, and in whole seconds in the error's details.
    return max(map(float, re.findall(r"(?:retry in |retryDelay\W+)(\d+(?:\.\d+)?)s", text)), default=None)
