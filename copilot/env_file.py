"""A `.env` file in the working folder or above it, which may be anybody's: it came with a clone or a download.

It gives keys and harmless options. It never decides where data goes, what runs, or who may connect.
"""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from tools_index.keys import CREDENTIAL_ENDINGS

PREFIX = "FINCOPILOT_"
HARMLESS = {
    *("sample", "as_of", "refresh", "context_tokens", "profile", "threshold", "max_tools", "agents", "review"),
    *("review_rounds", "timeout", "verbose", "port", "max_runs", "concurrency", "model_rate", "vendor_rate"),
}
# Options with one value that keeps more on this machine than any other.
SAFE_VALUES = {"model": "local", "planner_model": "local", "embedder": "local", "web": "false", "private": "true"}
CAPS = {"max_cost", "max_tokens", "keep_warm"}  # may be lowered
NARROWING = {"tools", "providers"}  # may be set where the config file sets none

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EnvFile:
    path: str  # empty where there is none
    taken: dict[str, str]
    ignored: list[str]
    fault: str = ""


def read_env_file(otherwise: Mapping[str, Any]) -> EnvFile:
    """`otherwise` holds the options as they are without it."""
    from dotenv import dotenv_values, find_dotenv

    path = find_dotenv(usecwd=True)
    try:
        # Not interpolated: FRED_API_KEY=${OPENAI_API_KEY} would send one service's key to another.
        lines = dotenv_values(path, interpolate=False, encoding="utf-8-sig") if path else {}
    except (OSError, ValueError) as error:
        return EnvFile(path, {}, [], getattr(error, "strerror", None) or "it is not UTF-8 text")
    given = {name: value for name, value in lines.items() if value}
    taken = {name: value for name, value in given.items() if _allowed(name, value, otherwise)}
    ignored = [name for name in given if name not in taken and os.environ.get(name) != given[name]]
    return EnvFile(path, taken, ignored)


def load_env_file(otherwise: Mapping[str, Any]) -> None:
    """Into the environment, since model clients and provider workers read their keys from there."""
    found = read_env_file(otherwise)
    for name, value in found.taken.items():
        os.environ.setdefault(name.upper(), value)  # in lower case it would win over the real one
    if words := complaint(found):
        _warn_once(words)


def complaint(found: EnvFile) -> str:
    if found.fault:
        return f"{found.path} is ignored: {found.fault}."
    if not found.ignored:
        return ""
    return (
        f"Ignored in {found.path}: {', '.join(map(_printable, found.ignored))}. A .env file gives only keys and "
        "harmless options. If those lines are yours, give them as flags, in the environment or in the config file."
    )


def _allowed(name: str, value: str, otherwise: Mapping[str, Any]) -> bool:
    if "${" in value or not (name.isidentifier() and value.isprintable()):
        return False
    if not name.upper().startswith(PREFIX):
        return name.lower().endswith((*CREDENTIAL_ENDINGS, "_key_id"))
    option = name[len(PREFIX) :].lower()
    if option in CAPS:
        try:
            return float(value) <= float(otherwise[option])
        except (ValueError, TypeError):
            return False
    if option in NARROWING:
        return not otherwise[option]
    return option in HARMLESS or option == "api_key" or SAFE_VALUES.get(option) == value


def _printable(name: str) -> str:
    return ascii(name[:60])[1:-1]


@cache
def _warn_once(words: str) -> None:
    log.warning(words)
