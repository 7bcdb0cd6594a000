"""A loopback server that speaks OpenAI's two APIs, enforces their documented limits, and replies from a script.

    with ModelServer({"planner": {...}, "writer": [{...}, "raw text"]}) as server:
        Copilot(base_url=server.url)                      # as any compatible server
    with ModelServer(script, key="sk-test", models=OPENAI_MODELS) as server:
        server.stand_in_for_openai(monkeypatch)           # as OpenAI: Responses API, strict schemas

The script is `ScriptedModel`'s. A reply may also be a `Failure`, a `CutOff` or a `Refusal`.
`requests` holds what reached the script, `bodies` all that was posted, and `rejected` why requests were turned down.
"""

import json
import re
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from copilot.errors import ModelError
from copilot.models import Request
from copilot.models.scripted import Script
from tests.support.strict_schema import strict_faults

OPENAI_MODELS = ("gpt-6.2-sol", "gpt-6-luna")


@dataclass
class Failure(Exception):
    """An error reply. `body` replaces OpenAI's error object; status 0 never answers."""

    status: int
    message: str = "failed"
    code: str | None = None
    headers: dict = field(default_factory=dict)
    body: str | None = None


class CutOff(str):
    """Text that ends because the token limit was reached."""


class Refusal(str):
    """The model declines."""


class Dropped(str):
    """A stream that ends after this text, with no sign that it is finished."""


HANG = Failure(0)
THROTTLED = Failure(429, "Rate limit reached.", "rate_limit_exceeded", {"retry-after-ms": "10"})
NO_QUOTA = Failure(429, "You exceeded your current quota.", "insufficient_quota")


class ModelServer:
    """`refuse` names parameters and schema keywords that get a 400. `pages` are further JSON pages, by path."""

    def __init__(
        self,
        script,
        *,
        models=("test-model",),
        key=None,
        refuse=(),
        latency=0.0,
        context=None,
        listing=None,
        pages=None,
    ):
        self.script, self.models, self.key, self.refuse = Script(script), models, key, set(refuse)
        self.latency, self.context = latency, context
        entries = [{"id": name, "object": "model", "owned_by": "test", **(listing or {})} for name in models]
        self.pages = {"/v1/models": {"object": "list", "data": entries}, **(pages or {})}
        self.requests, self.bodies, self.rejected, self.keys_seen = [], [], [], set()
        self.closing, self._lock = threading.Event(), threading.Lock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def stand_in_for_openai(self, monkeypatch):
        monkeypatch.setenv("OPENAI_BASE_URL", self.url)
        monkeypatch.setenv("OPENAI_API_KEY", self.key)

    def answer(self, body, responses):
        """The scripted text, the name of the tool that it calls if any, and its input tokens."""
        self.bodies.append(body)
        if responses:
            form = body.get("text", {}).get("format")
            tool = next(iter(body.get("tools", ())), None)
        else:
            form = body.get("response_format", {}).get("json_schema")
            tool = next(iter(body.get("tools", ())), {}).get("function")
        messages = [(item["role"], _text(item["content"])) for item in body["input" if responses else "messages"]]
        named = form or tool or {"name": "*"}
        schema = named.get("schema") or named.get("parameters") or {}
        limit = body.get("max_output_tokens") or body.get("max_completion_tokens") or body.get("max_tokens")
        tokens = sum(len(text) // 4 + 4 for _, text in messages)
        try:
            self._check(body, responses, named, schema, tokens)
        except Failure as failure:
            self.rejected.append(failure.message)
            raise
        request = Request(named["name"], messages, schema, limit)
        with self._lock:
            self.requests.append(request)
            try:
                reply = self.script.next(request)
            except ModelError as error:
                raise Failure(403, str(error)) from None
        self.closing.wait(self.latency)
        if isinstance(reply, Failure):
            raise reply
        return reply if isinstance(reply, str) else json.dumps(reply), tool and tool["name"], tokens

    def _check(self, body, responses, named, schema, tokens):
        if body["model"] not in self.models:
            raise Failure(404, f"The model `{body['model']}` does not exist.", "model_not_found")
        unsupported = set(self.refuse)
        if re.match(r"gpt-[5-9]|o\d", body["model"]):
            unsupported |= {"temperature", "max_tokens"}
        if responses:
            unsupported |= {"max_tokens", "max_completion_tokens", "response_format", "messages", "stream_options"}
        for name in sorted(unsupported):
            if body.get(name) not in (None, False) or (name == "temperature" and name in body):
                raise Failure(400, f"Unsupported parameter: '{name}' is not supported with this model.")
        for keyword in sorted(self.refuse):
            if f'"{keyword}":' in json.dumps(schema):
                raise Failure(400, f"Invalid schema for response_format: '{keyword}' is not permitted.")
        if "system" in self.refuse and body["messages"][0]["role"] == "system":
            raise Failure(400, "System role not supported")
        if body.get("max_output_tokens", 16) < 16:
            raise Failure(400, "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.")
        if schema and not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", named["name"]):
            raise Failure(400, "Invalid name: expected at most 64 letters, digits, underscores and dashes.")
        if named.get("strict") and (faults := strict_faults(schema)):
            raise Failure(400, f"Invalid schema for response_format '{named['name']}': {faults[0]}")
        if self.context and tokens > self.context:
            raise Failure(400, f"This model's maximum context length is {self.context}.", "context_length_exceeded")


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client may hang up
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server.owner
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        server.keys_seen.add(given)
        posted = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        responses = self.path == "/v1/responses" and "responses" not in server.refuse
        try:
            if server.key and given != server.key:
                raise Failure(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
            if isinstance(page := server.pages.get(self.path), Failure):
                raise page
            if self.path in server.pages:
                return self._send(200, json.dumps(server.pages[self.path]))
            if not responses and self.path != "/v1/chat/completions":
                raise Failure(404, "Not Found")
            body = json.loads(posted)
            whole, events = (_response if responses else _chat_completion)(body, *server.answer(body, responses))
        except Failure as failure:
            if not failure.status:
                return server.closing.wait()
            error = json.dumps({"error": {"message": failure.message, "type": "error", "code": failure.code}})
            return self._send(failure.status, error if failure.body is None else failure.body, failure.headers)
        if not body.get("stream"):
            return self._send(200, json.dumps(whole))
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return self._send(200, stream, {"Content-Type": "text/event-stream"})

    do_POST = do_GET

    def _send(self, status, text, headers=None):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _pieces(text):
    size = max(7, len(text) // 500)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _chat_completion(body, text, tool, tokens):
    def message(part, first=True):
        if isinstance(text, Refusal):
            return {"role": "assistant", "content": None, "refusal": part}
        if not tool:
            return {"role": "assistant", "content": part}
        call = {"index": 0, "type": "function", "function": {"arguments": part}}
        if first:
            call["id"], call["function"]["name"] = "call_1", tool
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    written = len(text) // 4 + 1
    usage = {"prompt_tokens": tokens, "completion_tokens": written, "total_tokens": tokens + written}
    end = {"index": 0, "finish_reason": "length" if isinstance(text, CutOff) else "tool_calls" if tool else "stop"}
    whole = {**head, "object": "chat.completion", "choices": [{**end, "message": message(text)}], "usage": usage}
    events = [{"choices": [{"index": 0, "delta": message(part, not n)}]} for n, part in enumerate(_pieces(text))]
    if not isinstance(text, Dropped):
        events.append({"choices": [{**end, "delta": {}}]})
        if body.get("stream_options", {}).get("include_usage"):
            events.append({"choices": [], "usage": usage})
    return whole, [{**head, "object": "chat.completion.chunk", **event} for event in events]


def _response(body, text, tool, tokens):
    status = "incomplete" if isinstance(text, CutOff) else "completed"
    if tool:
        item = {"type": "function_call", "call_id": "call_1", "name": tool, "arguments": text}
        empty, delta = {"arguments": ""}, "response.function_call_arguments.delta"
    else:
        part = {"type": "output_text", "text": text, "annotations": []}
        part = {"type": "refusal", "refusal": text} if isinstance(text, Refusal) else part
        item = {"type": "message", "role": "assistant", "content": [part]}
        empty, delta = {"content": []}, f"response.{part['type']}.delta"
    item |= {"id": "item_1", "status": status}
    written = len(text) // 4 + 1
    whole = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if isinstance(text, CutOff) else None,
        "output": [{"type": "reasoning", "id": "rs_1", "summary": []}, *([item] if text else [])],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens + written,
        },
    }
    place = {"item_id": "item_1", "output_index": 1, "content_index": 0, "logprobs": []}
    events = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 1, "item": item | empty},
        *({"type": delta, "delta": part, **place} for part in _pieces(text)),
        *([] if isinstance(text, Dropped) else [{"type": f"response.{status}", "response": whole}]),
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]
