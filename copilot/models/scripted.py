"""A model that says what it is told to, for tests and benchmarks: `Copilot(model=ScriptedModel({...}))`."""

import asyncio
import inspect
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from copilot.errors import ModelError
from copilot.models.exchange import Completion, OnText, Request
from copilot.models.model import Model
from copilot.models.prices import Price, free
from copilot.models.profiles import PROFILES, Profile, estimate_prompt, estimate_tokens


class Script:
    """For each role, or "*" for any: a reply, a list of replies whose last one repeats, or a function of the request.

    A reply is a dict, raw text, or an exception to raise.
    """

    def __init__(self, replies: Mapping[str, Any]) -> None:
        self._replies = replies
        self._turns: Counter[str] = Counter()

    def next(self, request: Request) -> Any:
        role = request.role if request.role in self._replies else "*"
        reply = self._replies.get(role, [])
        if isinstance(reply, list):
            if not reply:
                raise ModelError(f"The script has no reply for the role {request.role!r}. Add one, or one for '*'.")
            reply = reply[min(self._turns[role], len(reply) - 1)]
            self._turns[role] += 1
        return reply(request) if callable(reply) else reply


class ScriptedModel(Model):
    def __init__(
        self, script: Mapping[str, Any], latency: float = 0.0, profile: Profile | str = "medium", *, price: Price = free
    ) -> None:
        chosen = PROFILES[profile] if isinstance(profile, str) else profile
        super().__init__("scripted", chosen, self, local=True, price=price)
        self.requests: list[Request] = []
        self._script, self._latency = Script(script), latency

    def allowance(self, request: Request) -> tuple[int, int]:
        return estimate_prompt(request.messages), request.max_tokens

    async def complete(self, request: Request, limit: int, on_draft: OnText | None) -> Completion:
        self.requests.append(request)
        reply = self._script.next(request)
        await asyncio.sleep(self._latency)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, BaseException):
            raise reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        if on_draft:
            for start in range(0, len(text), 16):
                on_draft(text[: start + 16])
        return Completion(text, estimate_prompt(request.messages), min(limit, estimate_tokens(text)))
