"""What is asked of a model, what comes back, and the record of both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel

Message = tuple[Literal["system", "user", "assistant"], str]
OnText = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    role: str
    messages: list[Message]
    schema: dict[str, Any]
    max_tokens: int  # of the visible reply; room for hidden reasoning is added to it
    # GBNF for the text of the schema's one property. A server that takes it is asked for that text alone.
    grammar: str = ""
    temperature: float = 0  # above 0 for a second opinion, which is asked once and not repaired


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0  # the part of the input that the server had read before
    cut_off: bool = False


class Exchange(BaseModel):
    role: str
    model: str
    messages: list[Message]
    reply: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    seconds: float
    cut_off: bool = False


class Backend(Protocol):
    """Delivers one request. It raises only `ModelError`, and does its own retrying."""

    def allowance(self, request: Request) -> tuple[int, int]:
        """The most input and output tokens that the request may take."""

    async def complete(self, request: Request, limit: int, on_draft: OnText | None) -> Completion:
        """`on_draft` is given the whole reply so far, as it grows. After a retry it starts again."""
