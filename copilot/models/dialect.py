"""How a server wants to be asked, and what to change when it refuses."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from copilot.models.faults import Fault
from copilot.models.schemas import BOUNDS

Way = Literal["schema", "tool", "text"]


@dataclass(frozen=True)
class Dialect:
    way: Way = "schema"
    responses: bool = False  # OpenAI's Responses API, rather than Chat Completions
    strict: bool = True  # OpenAI's strict subset, rather than the plain schema
    without: frozenset[str] = frozenset()  # schema keywords
    enforces: bool | None = None  # whether replies are held to the schema; None until one shows that they are not
    one_line: bool = False  # the schema goes as a grammar that allows no indentation
    grammars: bool = False  # it takes llama.cpp's GBNF
    reasons: bool = False
    effort: bool = False  # reasoning effort can be set
    thinking_switch: bool = False  # the chat template can turn thinking off
    no_effort: bool = False  # thinking is turned off by a reasoning effort of "none"
    cuts_at: int | None = None  # the context of a server that would drop part of a longer prompt without a word
    temperature: bool = True
    limit_name: str = "max_tokens"
    max_output: int | None = None
    tool_choice: bool = True
    system: bool = True
    stream: bool = True
    stream_usage: bool = True

    @property
    def shows_schema(self) -> bool:
        return self.way == "text" or self.enforces is False or (self.way == "tool" and not self.tool_choice)


# Words in a refusal, and the change that they call for. The first that changes anything is tried.
REMEDIES: list[tuple[str, dict[str, Any]]] = [
    (r"temperature", {"temperature": False}),
    (r"(unsupported|unknown|unrecognized|not supported|extra).*max_tokens|max_tokens.{0,20}not (supp|allow|perm)",
     {"limit_name": "max_completion_tokens"}),
    (r"max_completion_tokens", {"limit_name": "max_tokens"}),
    (r"reasoning.effort", {"effort": False}),
    (r"reasoning|\bthink", {"no_effort": False}),
    (r"chat_template_kwargs", {"thinking_switch": False}),
    (r"stream_options", {"stream_usage": False}),
    (r"\bstream(ing)?\b", {"stream": False}),
    (r"tool.choice", {"tool_choice": False}),
    (r"\bsystem\b.*(role|message|support)|role.*\bsystem\b|developer instruction", {"system": False}),
]  # fmt: skip
NEXT_WAY: dict[Way, Way] = {"schema": "tool", "tool": "text"}


def alternatives(dialect: Dialect, fault: Fault) -> list[Dialect]:
    """Other ways to ask after a refusal, the most promising first."""
    if fault.status in (404, 405, 501) and dialect.responses:
        return [replace(dialect, responses=False)]
    if fault.status in (404, 405) and "support" not in fault.detail:
        return []
    found = []
    if most := re.search(r"(?:at most|less than or equal to|maximum value.{0,30}is) `?(\d{3,})", fault.detail):
        found.append(replace(dialect, max_output=int(most[1])))
    found += [replace(dialect, **change) for words, change in REMEDIES if re.search(words, fault.detail, re.IGNORECASE)]
    # "response_format" and "text.format" name the parameter, not the keyword "format".
    if keywords := {word for word in BOUNDS if re.search(rf"(?<![\w.]){word}\b", fault.detail)}:
        found.append(replace(dialect, without=dialect.without | keywords))
    if "grammar" in fault.detail.lower():
        found.append(replace(dialect, grammars=False))
        found.append(replace(dialect, without=frozenset(BOUNDS)))
    if dialect.way in NEXT_WAY:
        found.append(replace(dialect, way=NEXT_WAY[dialect.way]))
    return found
