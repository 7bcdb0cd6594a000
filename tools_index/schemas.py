"""A tool's arguments as a model sees them: a strict JSON schema, or two lines of text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tools_index.spec import Parameter, Provider, Tool

# They change how a provider works, not what it answers.
_PLUMBING = {"use_cache", "cache", "timeout", "max_workers", "offset", "page", "page_size", "raw_html"}
# What nearly every question turns on, so kept before the rest.
_MAIN = ("symbol", "query", "start_date", "end_date", "date", "period", "country", "interval", "frequency")
_JSON_TYPES: dict[str, dict[str, Any]] = {
    "string": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "table": {"type": "string"},
}


def main_parameters(tool: Tool, providers: Sequence[Provider], limit: int | None = None) -> list[Parameter]:
    """What the providers accept between them, the most important first. A required one is never cut."""
    providers = providers or tool.providers
    versions: dict[str, list[Parameter]] = {}
    for provider in providers:
        for parameter in provider.parameters:
            versions.setdefault(parameter.name, []).append(parameter)
    needed = {parameter.name for parameter in providers[0].parameters if parameter.required}
    merged = [_merge(found, len(providers)) for name, found in versions.items() if name not in _PLUMBING - needed]
    merged.sort(key=lambda p: (p.name not in needed, p.name not in _MAIN, p.name not in tool.example))
    return merged if limit is None else merged[: max(limit, len(needed))]


def strict_schema(
    tool: Tool,
    providers: Sequence[Provider],
    *,
    max_parameters: int = 10,
    max_choices: int = 24,
    max_description: int = 100,
) -> dict[str, Any]:
    """A schema that OpenAI's strict mode and llama.cpp's grammars accept. `null` stands for an argument left out.

    A parameter with over `max_choices` choices is free text with examples; a wrong value is corrected at the call.
    """
    properties = {
        parameter.name: _property(parameter, max_choices, max_description)
        for parameter in main_parameters(tool, providers, max_parameters)
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def signature(tool: Tool, providers: Sequence[Provider], max_chars: int = 320) -> str:
    """`name(symbol, period?: annual|quarter)` and, on a second line, what the tool does. `?` marks the optional."""
    summary = first_sentence(tool.description, max_chars // 2)
    parameters = main_parameters(tool, providers)
    parts = [_brief(parameter) for parameter in parameters if parameter.required]
    for part in (_brief(parameter) for parameter in parameters if not parameter.required):
        if len(tool.name) + len(", ".join([*parts, part])) + len(summary) + 5 <= max_chars:
            parts.append(part)
    head = f"{tool.name}({', '.join(parts)})"
    return f"{head}\n  {first_sentence(summary, max_chars - len(head) - 3)}".rstrip()


def first_sentence(text: str, max_chars: int) -> str:
    sentence = re.split(r"(?<=[a-z0-9)\"'`]{2}[.!?])\s+(?=[A-Z])", text, maxsplit=1)[0]
    if len(sentence) <= max_chars:
        return sentence
    return sentence[: max_chars - 1].rsplit(" ", 1)[0].rstrip(",;:") + "…" if max_chars > 1 else ""


def _merge(versions: list[Parameter], providers: int) -> Parameter:
    first = versions[0]
    alike = [version for version in versions if version.type == first.type]
    choices = dict.fromkeys(choice for version in alike for choice in version.choices) if first.choices else {}
    return replace(
        first,
        required=len(versions) == providers and all(version.required for version in versions),
        multiple=any(version.multiple for version in alike),
        choices=tuple(choices),
    )


def _property(parameter: Parameter, max_choices: int, max_description: int) -> dict[str, Any]:
    schema = dict(_JSON_TYPES[parameter.type])
    notes = [first_sentence(parameter.description, max_description)]
    if parameter.type == "table":
        notes.append("The name of a table.")
    elif 0 < len(parameter.choices) <= max_choices:
        as_text = schema["type"] == "string"
        schema = {
            "type": schema["type"],
            "enum": list(dict.fromkeys(str(c) if as_text else c for c in parameter.choices)),
        }
    elif parameter.choices:
        notes.append(f"One of {len(parameter.choices)}, such as {', '.join(map(str, parameter.choices[:3]))}.")
    if parameter.multiple:
        schema = {"type": "array", "items": schema}
    if not parameter.required:
        schema = {"anyOf": [schema, {"type": "null"}]}
    description = " ".join(filter(None, notes)) if max_description else ""
    return schema | {"description": description} if description else schema


def _brief(parameter: Parameter) -> str:
    name = parameter.name + ("" if parameter.required else "?")
    if parameter.choices:
        shown = [str(choice) for choice in parameter.choices[:6]]
        while len(shown) > 1 and len("|".join(shown)) > 50:
            shown.pop()
        kind = "|".join(shown + ["…"] * (len(shown) < len(parameter.choices)))
    else:
        kind = {"string": "", "date": "YYYY-MM-DD"}.get(parameter.type, parameter.type)
    if parameter.multiple:
        kind = f"[{kind or '…'}]"
    return f"{name}: {kind}" if kind else name
