"""Prompts are files, one a role. A line such as `=== user` starts a message."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from copilot.models import estimate_tokens

_TURN = re.compile(r"^=== (system|user|assistant)\n", re.MULTILINE)


@cache
def _environment() -> Environment:
    loader = PackageLoader("copilot.agents", "prompts")
    # Indented, a marker inside a question or a vendor's text cannot start a message of its own.
    return Environment(
        loader=loader,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: re.sub(r"(?m)^===", " ===", str(value)),
    )


def render(role: str, **variables: Any) -> list[tuple[Any, str]]:
    """The messages of `<role>.jinja`. A missing variable is an error."""
    parts = _TURN.split(_environment().get_template(f"{role}.jinja").render(**variables))
    return [(speaker, text.strip()) for speaker, text in zip(parts[1::2], parts[2::2], strict=True)]


def fitting(lines: Iterable[str], tokens: int) -> list[str]:
    """As many of the lines, from the first, as the tokens allow."""
    kept = []
    for line in lines:
        tokens -= estimate_tokens(line) + 2
        if tokens < 0:
            break
        kept.append(line)
    return kept
