"""The tables of wording.toml, compiled."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from copilot.evidence.periods import COUNT
from copilot.evidence.vocabulary import phrase_pattern


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files("copilot.agents").joinpath("wording.toml").read_text(encoding="utf-8"))


def table(name: str) -> dict[str, str]:
    return dict(_tables()[name])


@cache
def phrases(table: str) -> dict[str, re.Pattern[str]]:
    return {name: phrase_pattern(entries) for name, entries in _tables()[table].items()}


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(_tables()["patterns"][name], 0 if name == "clause_break" else re.IGNORECASE)


def reworded(text: str) -> str:
    for turn, plain in _tables()["rewordings"].items():
        text = re.sub(turn, plain, text, flags=re.IGNORECASE)
    return text


@cache
def words(name: str) -> frozenset[str]:
    return frozenset(_tables()["words"][name].split())


def is_idle(word: str) -> bool:
    """Whether it adds nothing to what is asked for. With a capital, a chatty word may be a name."""
    adverb = re.fullmatch(r"[a-z]{3,}(?:ive|al|ate|ent|ous|ful|ct|ed)ly", word)
    return bool(
        word.lower() in words("filler") or word in words("chatter") or adverb or re.fullmatch(rf"(?i){COUNT}", word)
    )


def strange_words(text: str) -> Iterator[re.Match[str]]:
    for found in re.finditer(r"(?<![\w'’])[^\W_](?:[\w&\-]*\w)?", text):
        opens = re.search(r"(?:^|[.?!:,]\s)$", text[: found.start()][-3:])
        if not is_idle(found[0].lower() if opens and found[0].istitle() else found[0]):
            yield found


def runs_on(text: str, position: int) -> bool:
    """Whether a telling word follows, so that the one before it may be part of another term."""
    following = re.match(r" ([a-z]+)", text[position:])
    return bool(following and not is_idle(following[1]))
