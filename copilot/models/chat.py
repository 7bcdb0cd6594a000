"""Requests through a LangChain chat model: the one layer that retries, and that finds another way when refused."""

import asyncio
import json
import logging
import random
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from copilot.models import schemas
from copilot.models.dialect import Dialect, alternatives
from copilot.models.exchange import Completion, Message, OnText, Request
from copilot.models.faults import ContextOverflow, Fault, Place, diagnose
from copilot.models.mend import is_json
from copilot.models.profiles import estimate_prompt, estimate_tokens

log = logging.getLogger(__name__)

BACKOFF_SECONDS = (0.5, 1.5, 4.0, 10.0)
RETRIES = {"busy": 4, "unreachable": 2}
LONGEST_WAIT_SECONDS = 60
MAX_WAYS = 12
LEAST_REPLY_TOKENS = 200
REASONING_TOKENS = 16_000
DELIBERATE_ROLES = {"planner", "reviewer"}  # the others reason at low effort
# What providers' chat models call the limit on a reply's length, and how they say that it was reached.
LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
CUT_OFF = {"length", "max_tokens", "incomplete"}


class Chat:
    """`build` makes the LangChain model, once for each event loop, since clients hold connections that belong to one.

    With `wire`, it is a ChatOpenAI and the request's parameters are set here; otherwise LangChain sets them.
    """

    def __init__(
        self, name: str, build: Callable[[], Any], dialect: Dialect, place: Place, *, wire: bool, patience: float
    ) -> None:
        self.dialect = dialect
        self._name, self._build, self._place, self._wire, self._patience = name, build, place, wire, patience
        self._current = threading.local()
        # llama.cpp silently ignores a grammar that it cannot compile; such schemas go back to response_format.
        self._no_grammar: deque[schemas.Schema] = deque(maxlen=50)

    def allowance(self, request: Request) -> tuple[int, int]:
        # Servers that build a grammar from the schema do not count it as input; others do.
        counted = self.dialect.strict or self.dialect.shows_schema or self.dialect.way == "tool"
        schema = estimate_tokens(json.dumps(request.schema)) if counted else 0
        headroom = REASONING_TOKENS if self.dialect.reasons else 0
        return estimate_prompt(request.messages) + schema, request.max_tokens + headroom

    async def complete(self, request: Request, limit: int, on_draft: OnText | None) -> Completion:
        dialect = self.dialect
        if request.schema in self._no_grammar:
            dialect = replace(dialect, one_line=False)
        if dialect.cuts_at:
            limit = min(limit, self._room(request, dialect.cuts_at))
        tried, refusals, waits = [dialect], [], 0
        while isinstance(outcome := await self._send(request, limit, dialect, on_draft), Fault):
            log.info("%s: %s: %s", self._name, outcome.kind, outcome.detail)
            if outcome.kind == "refused":
                refusals.append(outcome)
                untried = [other for other in alternatives(dialect, outcome) if other not in tried]
                if not untried or len(tried) >= MAX_WAYS:
                    raise refusals[-1].error(self._name, self._place)
                dialect = untried[0]
                tried.append(dialect)
            elif waits < RETRIES.get(outcome.kind, 0) and (outcome.retry_after or 0) <= LONGEST_WAIT_SECONDS:
                backoff = BACKOFF_SECONDS[waits] * random.uniform(0.75, 1.25)
                await asyncio.sleep(backoff if outcome.retry_after is None else outcome.retry_after)
                waits += 1
            else:
                raise outcome.error(self._name, self._place)

        if (whole := _as_object(outcome.text, request, dialect)) != outcome.text:
            return replace(outcome, text=whole)
        # Only a way that worked is remembered, so that one bad request does not spoil the later ones.
        if outcome.cut_off and (not outcome.text.strip() or outcome.text.lstrip().startswith("<think>")):
            dialect = replace(dialect, reasons=True)
        elif dialect.enforces is None and not outcome.cut_off and not _has_shape(outcome.text, request.schema):
            dialect = replace(dialect, enforces=False)
        if dialect.one_line and not (
            outcome.text.startswith("{") if outcome.cut_off else _has_shape(outcome.text, request.schema)
        ):
            self._no_grammar.append(request.schema)
        if dialect != tried[0]:
            self.dialect = dialect
        return outcome

    def _room(self, request: Request, context: int) -> int:
        """For the reply. Without the start of its prompt a model would answer all the same, and wrongly."""
        prompt = estimate_prompt(_messages(request, self.dialect))
        if prompt + min(request.max_tokens, LEAST_REPLY_TOKENS) > context:
            raise ContextOverflow(
                f"A prompt of about {prompt:,} tokens does not fit the {context:,} that Ollama gives {self._name}, and "
                "would be cut without a word. Start Ollama with OLLAMA_CONTEXT_LENGTH=16384, or use "
                "--model ollama:NAME --context-tokens 16384."
            )
        return context - prompt

    async def _send(
        self, request: Request, limit: int, dialect: Dialect, on_draft: OnText | None
    ) -> Completion | Fault:
        from langsmith import tracing_context

        messages = _messages(request, dialect)
        limit = min(limit, dialect.max_output or limit)
        shown, draft = None, ""
        try:
            async with asyncio.timeout(self._patience), AsyncExitStack() as stack:
                # LANGSMITH_TRACING, set for some other program, would copy every prompt to that service.
                stack.enter_context(tracing_context(enabled=False))
                model = (self._bind_wire if self._wire else self._bind_any)(request, limit, dialect)
                if not (on_draft and dialect.stream):
                    shown = await model.ainvoke(messages)
                else:
                    async for chunk in model.astream(messages, **self._stream_options(dialect)):
                        shown = chunk if shown is None else shown + chunk
                        calls = getattr(chunk, "tool_call_chunks", ())
                        draft += chunk.text + "".join(call["args"] or "" for call in calls)
                        on_draft(_as_object(draft, request, dialect))
        except Exception as error:  # each provider's client has errors of its own
            return diagnose(error)
        if shown is None:
            return Fault("busy", "the stream was empty")
        completion = _completion(shown, messages)
        if self._wire and draft and not (is_json(draft) or _finished(shown)):
            return Fault("busy", "the stream broke off")
        if on_draft and not dialect.stream:
            on_draft(completion.text)
        return completion

    def _chat(self) -> Any:
        if getattr(self._current, "loop", None) is not asyncio.get_running_loop():
            self._current.chat, self._current.loop = self._build(), asyncio.get_running_loop()
        return self._current.chat

    def _stream_options(self, dialect: Dialect) -> dict[str, Any]:
        return {"stream_usage": dialect.stream_usage} if self._wire and not dialect.responses else {}

    def _bind_wire(self, request: Request, limit: int, dialect: Dialect) -> Any:
        chat = self._chat().model_copy(update={"use_responses_api": dialect.responses})
        name = schemas.schema_name(request.role)
        strict = schemas.strict(request.schema, dialect.without) if dialect.strict else None
        whole = schemas.as_object(request.schema) if dialect.strict or dialect.way == "tool" else request.schema
        schema = strict or schemas.plain(whole, dialect.without)
        form = {"type": "json_schema", "json_schema": {"name": name, "schema": schema, "strict": bool(strict)}}

        options: dict[str, Any] = {}
        if dialect.temperature:
            options |= {"temperature": request.temperature} | ({"seed": 1} if request.temperature else {})
        if dialect.effort and request.role not in DELIBERATE_ROLES:
            options["reasoning_effort"] = "low"
        if dialect.way == "tool":
            function = {"name": name, "description": "Give your reply.", "parameters": schema}
            options["tools"] = [{"type": "function", "function": function | ({"strict": True} if strict else {})}]
            if dialect.tool_choice:
                options["tool_choice"] = {"type": "function", "function": {"name": name}}
        if dialect.responses:
            if dialect.way == "schema":
                options["response_format"] = form
            return chat.bind(**options, max_tokens=max(limit, 16), store=False)  # 16 is the least that it accepts

        # Straight into the body: LangChain would rename max_tokens, which some servers then ignore, and given a
        # response_format it uses the SDK's parser, which throws a cut-off reply away.
        body = {**(chat.extra_body or {}), dialect.limit_name: limit}
        if request.grammar and dialect.grammars:
            body["grammar"] = request.grammar
        elif dialect.way == "schema" and dialect.one_line:
            body["grammar"] = schemas.one_line_grammar(schema)
        elif dialect.way == "schema":
            body["response_format"] = form
        if dialect.no_effort:
            body["reasoning_effort"] = "none"
        if dialect.thinking_switch:
            body["chat_template_kwargs"] = {"enable_thinking": False}
        return chat.bind(**options, extra_body=body)

    def _bind_any(self, request: Request, limit: int, dialect: Dialect) -> Any:
        chat = self._chat()
        fields = type(chat).model_fields
        changes: dict[str, Any] = {field: limit for field in LIMIT_FIELDS if field in fields}
        if "temperature" in fields:
            changes["temperature"] = request.temperature if dialect.temperature else None
        chat = chat.model_copy(update=changes) if changes else chat
        name = schemas.schema_name(request.role)
        schema = {**schemas.plain(schemas.as_object(request.schema), dialect.without), "title": name}
        schema.setdefault("description", "Give your reply.")
        try:
            if dialect.way == "schema":
                # The chain's first step is the model, bound as its provider needs; the rest only parses.
                return chat.with_structured_output(schema, method="json_schema").first
            if dialect.way == "tool":
                return chat.bind_tools([schema], **({"tool_choice": name} if dialect.tool_choice else {}))
        except (ValueError, TypeError, AttributeError) as error:
            raise NotImplementedError(str(error)) from error
        return chat


def _as_object(text: str, request: Request, dialect: Dialect) -> str:
    """Under the request's own grammar the reply is bare text, which stands for the schema's one field."""
    if request.grammar and dialect.grammars and not text.startswith("{"):
        return json.dumps(dict.fromkeys(request.schema["properties"], text))
    return text


def _messages(request: Request, dialect: Dialect) -> list[Message]:
    messages = list(request.messages)
    if dialect.shows_schema:
        # After the system text, so that its cached prefix still serves.
        system = messages.pop(0)[1] + "\n\n" if messages and messages[0][0] == "system" else ""
        messages.insert(0, ("system", system + schemas.instruction(request.schema)))
    if not dialect.system and len(messages) > 1 and messages[0][0] == "system":
        messages[:2] = [("user", f"{messages[0][1]}\n\n{messages[1][1]}")]
    return messages


def _completion(message: Any, messages: list[Message]) -> Completion:
    # Raw arguments first: LangChain closes cut-off ones without a word.
    raw = [*getattr(message, "tool_call_chunks", ()), *message.invalid_tool_calls]
    calls = [call["args"] for call in raw if call["args"]] + [json.dumps(call["args"]) for call in message.tool_calls]
    blocks = [block for block in message.content if isinstance(block, dict)]
    refusals = [message.additional_kwargs.get("refusal"), *(block.get("refusal") for block in blocks)]
    text = calls[0] if calls else str(message.text) or "".join(filter(None, refusals))
    usage = message.usage_metadata or {}
    return Completion(
        text,
        input_tokens=usage.get("input_tokens") or estimate_prompt(messages),
        output_tokens=usage.get("output_tokens") or estimate_tokens(text),
        cached_tokens=usage.get("input_token_details", {}).get("cache_read") or 0,
        cut_off=any(str(message.response_metadata.get(field)).lower() in CUT_OFF for field in STOP_FIELDS),
    )


def _finished(message: Any) -> bool:
    return any(message.response_metadata.get(field) not in (None, "in_progress") for field in STOP_FIELDS)


def _has_shape(text: str, schema: schemas.Schema) -> bool:
    return is_json(text) and set(schema.get("required", ())) <= json.loads(text).keys()
