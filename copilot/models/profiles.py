"""The one table in which models differ. No other code decides anything by a model's name."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Profile:
    name: str
    context_tokens: int
    max_lines: int  # of a worksheet
    examples: int  # retrieved for the planner
    plan_repairs: int  # times that a worksheet's fault goes back
    dismisses: bool  # the planner is told that it may dismiss a number of the question; a small one dismisses any
    writes_twice: bool  # a worksheet that calculates is `answered` only if a second try gives the same figures
    replans: int  # times that the planner may look at results
    agent_steps: int
    tools_shown: int
    preview_rows: int
    refers: bool  # the writer refers to results, and words every answer that has several; else only open ones
    drop_untraced: bool  # a sentence with an untraced figure is left out rather than marked
    findings_shown: int
    answer_tokens: int
    worked_examples: bool  # for the reviewer
    repairs: int  # further tries after a reply in the wrong form


# fmt: off
_TABLE = {
    "name":            ("small", "medium", "large"),
    "context_tokens":  (8_192,   16_384,   128_000),
    "max_lines":       (8,       20,       60),
    "examples":        (4,       6,        8),
    "plan_repairs":    (1,       2,        3),
    "dismisses":       (False,   True,     True),
    "writes_twice":    (True,    False,    False),
    "replans":         (0,       1,        2),
    "agent_steps":     (4,       6,        10),
    "tools_shown":     (3,       5,        8),
    "preview_rows":    (2,       5,        10),
    "refers":          (False,   True,     True),
    "drop_untraced":   (True,    False,    False),
    "findings_shown":  (22,      60,       150),
    "answer_tokens":   (300,     900,      2_000),
    "worked_examples": (True,    True,     False),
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
