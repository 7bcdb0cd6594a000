"""The one table in which models differ. No other code decides anything by a model's name."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Profile:
    name: str
    context_tokens: int
    agent_steps: int
    max_subtasks: int
    free_sql: bool
    preview_rows: int
    worked_examples: bool
    tools_shown: int
    answer_tokens: int
    findings_shown: int
    concurrency: int
    loose_reading: bool  # code's reading of a subtask is used even when some of its words are unexplained
    drop_untraced: bool  # a sentence with an untraced figure is left out rather than marked
    replans: int
    repairs: int  # further tries after a reply in the wrong form


# fmt: off
_TABLE = {
    "name":            ("small", "medium", "large"),
    "context_tokens":  (8_192,   16_384,   128_000),
    "agent_steps":     (3,       6,        10),
    "max_subtasks":    (6,       12,       30),
    "free_sql":        (False,   True,     True),
    "preview_rows":    (2,       5,        10),
    "worked_examples": (True,    True,     False),
    "tools_shown":     (3,       5,        8),
    "answer_tokens":   (300,     900,      2_000),
    "findings_shown":  (12,      50,       150),
    "concurrency":     (4,       12,       16),
    "loose_reading":   (True,    False,    False),
    "drop_untraced":   (True,    False,    False),
    "replans":         (0,       2,        2),
    "repairs":         (1,       2,        2),
}
# fmt: on
SMALL, MEDIUM, LARGE = (
    Profile(**dict(zip(_TABLE, column, strict=True))) for column in zip(*_TABLE.values(), strict=True)
)
PROFILES = {profile.name: profile for profile in (SMALL, MEDIUM, LARGE)}

SMALL_UP_TO = 3.5e9  # parameters; models sold as "3B" have up to this many
LARGE_FROM = 60e9
# For names that state no size. The first match counts.
FAMILIES = {
    r"smollm|tinyllama": SMALL,
    r"gpt-3|nano": MEDIUM,
    r"gpt-[4-9]|^o\d|claude|gemini|grok|deepseek-(chat|reasoner|v\d)|mistral-large|kimi": LARGE,
}
# These think before they answer, which takes tokens, and they refuse a temperature.
REASONING = r"(^|/)(gpt-[5-9](?!.*chat)|o\d)|gpt-oss|deepseek-r|thinking"


def choose_profile(
    name: str, *, chosen: str | None = None, parameters: float | None = None, context_tokens: int | None = None
) -> Profile:
    if chosen:
        profile = PROFILES[chosen]
    elif size := parameters or _size_in(name):
        profile = SMALL if size <= SMALL_UP_TO else LARGE if size >= LARGE_FROM else MEDIUM
    else:
        profile = next((found for family, found in FAMILIES.items() if re.search(family, name.lower())), MEDIUM)
    return replace(profile, context_tokens=context_tokens) if context_tokens else profile


def reasons(name: str) -> bool:
    return bool(re.search(REASONING, name.lower()))


def _size_in(name: str) -> float | None:
    size = re.search(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z\d])", name.lower())
    return int(size[1] or 1) * float(size[2]) * {"b": 1e9, "m": 1e6}[size[3]] if size else None


_PIECE = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,2}| (?=\d)| {2,8}|[^ ]")


def estimate_tokens(text: str) -> int:
    """Errs on the high side: small tokenizers spend a token on each digit and mark, and more on other scripts."""
    return len(_PIECE.findall(text)) + len(text.encode(errors="replace")) - len(text)


def estimate_prompt(messages: list) -> int:
    """With what a chat template adds around each message and before the reply."""
    return sum(estimate_tokens(text) + 5 for _, text in messages) + 5
