"""Find the JSON object in whatever a model wrote."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from copilot.models.exchange import OnText
from copilot.models.schemas import WRAPPER, Schema, restore

_THOUGHT = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_OPENING = re.compile(r"""\{\s*(["'}]|\w+\s*:)""")
_SENTENCES = re.compile(r".*(?:[.!?](?=\s)|\n)", re.DOTALL)
_MAX_OBJECTS = 20
_MAX_MENDED = 50_000  # characters; repairing is slow on long rubbish


def read_object(text: str, schema: Schema) -> dict[str, Any]:
    """The reply as the schema's object. Raises ValueError, with words for the model, if there is none."""
    text = _THOUGHT.sub("", text)
    if not text.strip():
        raise ValueError("the reply was empty")
    try:
        found = [_unwrap_call(value, schema) for value in _objects(text)]
        if not found:
            raise ValueError("the reply held no JSON object")
        # Chatter may quote other objects: take the one that has most of the wanted properties.
        best = max(found, key=lambda value: len(value.keys() & schema.get("properties", {}).keys()))
        return restore(_clean(best), schema)
    except RecursionError:
        raise ValueError("the reply was nested too deeply") from None


def is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(from_json(text.encode(errors="replace")), dict)
    return False


def _objects(text: str) -> list[dict[str, Any]]:
    found: list[Any] = []
    decoder, position = json.JSONDecoder(strict=False), 0
    while len(found) < _MAX_OBJECTS and (opening := _OPENING.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, opening.start())
            found.append(value)
        except json.JSONDecodeError as error:
            rest = text[opening.start() :][:_MAX_MENDED]
            ends_early = error.msg.startswith("Unterminated") or not re.search(r"[\]}]", text[error.pos :])
            found.append(_close(rest) if ends_early else _repair(rest))
            break
    return [value for value in found if isinstance(value, dict)]


def _repair(text: str) -> Any:
    import json_repair

    value = json_repair.loads(text[: text.rfind("}") + 1] or text)
    return value[0] if isinstance(value, list) and value else value


def _close(text: str) -> Any:
    """What is whole in cut-off JSON. A number or a word that was cut would be a wrong one, so it goes."""
    text = re.sub(r"[-+.\d]{0,30}\d[.eE+-]{0,2}\Z", "", text)
    try:
        whole = from_json(text, allow_partial=True)
        longer = from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return None
    if whole != longer:
        holder = longer
        while isinstance(last := holder[key := _last_key(holder)], dict | list):
            holder = last
        if sentences := _SENTENCES.match(last + " "):
            holder[key] = sentences[0].rstrip()
            return longer
    return whole or None


def _last_key(holder: Any) -> Any:
    return next(reversed(holder), None) if isinstance(holder, dict) else -1


def _unwrap_call(value: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """A tool call printed as text holds the reply as its arguments."""
    wanted = schema.get("properties", {})
    if not wanted or value.keys() & wanted.keys() - {"name", "type"}:
        return value
    call = value["function"] if isinstance(value.get("function"), dict) else value
    arguments = call.get("arguments", call.get("parameters")) if "name" in call else None
    if isinstance(arguments, str):
        arguments = next(iter(_objects(arguments)), None)
    return arguments if isinstance(arguments, dict) else value


def _clean(value: dict[str, Any]) -> dict[str, Any]:
    """Half a surrogate pair, NaN and infinity pass Python's JSON reader, but cannot be stored or shown."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"), parse_constant=lambda _: None)


class FirstString:
    """Takes a reply as it streams in, and passes on what is new in its first string field."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self._shown = ""

    def __call__(self, draft: str) -> None:
        _, brace, rest = _THOUGHT.sub("", draft).partition("{")
        try:
            value = from_json((brace + rest).encode(errors="replace"), allow_partial="trailing-strings")
        except ValueError:
            return
        fields = value[WRAPPER] if isinstance(value.get(WRAPPER), dict) else value
        text = next((field for field in fields.values() if isinstance(field, str)), "")
        if len(text) > len(self._shown) and text.startswith(self._shown):
            new, self._shown = text[len(self._shown) :], text
            self._on_text(new)
