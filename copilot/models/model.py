"""The one way to talk to a model: a typed reply, within a budget, with bounded repair."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from copilot.errors import BadReply
from copilot.models.budget import Budget
from copilot.models.exchange import Backend, Completion, Exchange, Message, OnText, Request
from copilot.models.faults import ContextOverflow
from copilot.models.mend import FirstString, read_object
from copilot.models.prices import Price, unknown
from copilot.models.profiles import Profile

T = TypeVar("T")
Gate = Callable[[str], AbstractAsyncContextManager[Any]]

ECHO_CHARACTERS = 1_500  # of a bad reply, shown to the model with its fault


class Model:
    def __init__(
        self, name: str, profile: Profile, backend: Backend, *, local: bool = False, price: Price = unknown
    ) -> None:
        self.name, self.profile, self.local = name, profile, local
        self.gate: Gate | None = None
        self._backend, self._price = backend, price

    async def reply(
        self,
        request: Request,
        parse: Callable[[dict[str, Any]], T],
        *,
        budget: Budget,
        on_exchange: Callable[[Exchange], None] | None = None,
        on_text: OnText | None = None,
    ) -> T:
        """Ask until `parse` accepts the reply. `on_text` previews the first try only: the result may differ."""
        # Undecodable bytes in a question or a file name arrive as lone surrogates, which no request can carry.
        messages = [(speaker, text.encode(errors="replace").decode()) for speaker, text in request.messages]
        asked = replace(request, messages=messages)
        fault, wanted = "", "text" if request.grammar else "JSON object"
        for attempt in range(1 if request.temperature else self.profile.repairs + 1):
            on_draft = FirstString(on_text) if on_text and attempt == 0 else None
            try:
                completion = await self._exchange(asked, budget, on_exchange, on_draft)
            except ContextOverflow:
                if not fault:
                    raise
                break  # only the repair does not fit
            # Mending loses the end of a reply, so a fast model first gets more room. A local one takes minutes.
            if completion.cut_off and attempt == 0 and not self.local:
                asked = replace(asked, max_tokens=2 * asked.max_tokens)
                continue
            try:
                if completion.cut_off and request.grammar:
                    raise ValueError  # a part of a program means something else than the whole
                return parse(read_object(completion.text, request.schema))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                fault = "the reply was too long and was cut off" if completion.cut_off else _describe(error)
            if completion.cut_off and request.grammar and self.local:
                break  # it is going round in circles, and would again
            repair: list[Message] = [
                ("assistant", completion.text.strip()[:ECHO_CHARACTERS] or "(nothing)"),
                ("user", f"That cannot be used: {fault}. Reply again, with only the corrected {wanted}."),
            ]
            asked = replace(asked, messages=messages + repair)
        raise BadReply(
            f"{self.name} gave no usable reply as {request.role}: {fault}. Try again, or choose another with --model."
        )

    async def _exchange(
        self, request: Request, budget: Budget, on_exchange: Callable[[Exchange], None] | None, on_draft: OnText | None
    ) -> Completion:
        prompt, most = self._backend.allowance(request)
        most = min(most, self.profile.context_tokens - prompt)
        try:
            async with (
                asyncio.timeout(budget.seconds_left) as clock,
                budget.reserve(prompt, request.max_tokens, most, self._price) as limit,
                self.gate(f"model:{self.name}") if self.gate else nullcontext(),
            ):
                started = time.monotonic()
                completion = await self._backend.complete(request, limit, on_draft)
                cost = self._price(completion.input_tokens, completion.output_tokens, completion.cached_tokens)
                budget.charge(completion.input_tokens, completion.output_tokens, cost)
        except TimeoutError:
            if clock.expired():
                raise budget.out_of_time() from None
            raise
        completion = replace(completion, text=completion.text.encode(errors="replace").decode())
        if on_exchange:
            on_exchange(
                Exchange(
                    role=request.role,
                    model=self.name,
                    messages=request.messages,
                    reply=completion.text,
                    input_tokens=completion.input_tokens,
                    output_tokens=completion.output_tokens,
                    cut_off=completion.cut_off,
                    cost_usd=cost,
                    seconds=round(time.monotonic() - started, 3),
                )
            )
        return completion


def _describe(error: Exception) -> str:
    if isinstance(error, ValidationError):
        faults = [(".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()[:3]]
        text = "; ".join(f"{place}: {message}" if place else message for place, message in faults)
    elif isinstance(error, KeyError):
        text = f"{error} is missing"
    else:
        text = str(error)
    return " ".join(text.replace("Value error, ", "").split())[:400].rstrip(".")
