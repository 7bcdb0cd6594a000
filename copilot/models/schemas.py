"""Fit a plain JSON schema to what a server accepts, and a reply back to the plain schema."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

Schema = dict[str, Any]

WRAPPER = "reply"  # holds a choice between objects, since the root must be one object
_MAPS, _LISTS, _SINGLES = ("properties", "$defs"), ("anyOf", "oneOf", "allOf", "prefixItems"), ("items",)

# OpenAI's strict subset, and its documented limits.
STRICT_KEYWORDS = {
    *("type", "description", "enum", "anyOf", "$ref", "$defs", "properties", "required", "additionalProperties"),
    *("items", "minItems", "maxItems", "pattern", "format"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
STRICT_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
MAX_PROPERTIES, MAX_DEPTH, MAX_ENUM_VALUES, MAX_CHARACTERS = 5_000, 10, 1_000, 120_000
LONG_ENUM, LONG_ENUM_CHARACTERS = 250, 15_000

# Keywords that only narrow a value. One that a server refuses can go, as the reply is validated afterwards.
BOUNDS = (
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "pattern", "format", "default"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
# llama.cpp unrolls a bound into grammar rules, and refuses a grammar with too many.
MAX_REPETITIONS = 1_500


def schema_name(role: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", role)[:64] or "reply"


def plain(schema: Schema, without: frozenset[str] = frozenset()) -> Schema:
    """For servers that turn a schema into a grammar: order, bounds and optional properties stay."""

    def fit(node: Schema) -> Schema:
        node = {key: value for key, value in node.items() if key not in without and key != "title"}
        for bound in ("maxLength", "maxItems"):
            if node.get(bound, 0) > MAX_REPETITIONS:
                del node[bound]
        if "properties" in node:
            node.setdefault("additionalProperties", False)
        return node

    return _rewrite(schema, fit)


def one_line_grammar(schema: Schema) -> str:
    """In llguidance's notation. Small models indent their JSON where they may, which can double its tokens."""
    options = {"whitespace_pattern": " ?", "lenient": True}
    return "%llguidance {}\nstart: %json " + json.dumps({**schema, "x-guidance": options})


def as_object(schema: Schema) -> Schema:
    if "anyOf" not in schema and "oneOf" not in schema:
        return schema
    choice = {key: value for key, value in schema.items() if key != "$defs"}
    shared = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {"type": "object", "properties": {WRAPPER: choice}, "required": [WRAPPER], **shared}


def strict(schema: Schema, without: frozenset[str] = frozenset()) -> Schema | None:
    """The schema within OpenAI's strict subset, or None where that cannot express it."""
    fitted = _rewrite(as_object(schema), lambda node: _strict_node(node, without))
    nodes = list(_walk(fitted))
    enums = sorted((node for node in nodes if "enum" in node), key=lambda node: len(node["enum"]))
    while sum(len(node["enum"]) for node in enums) > MAX_ENUM_VALUES:
        del enums.pop()["enum"]
    for node in enums:
        if len(node["enum"]) > LONG_ENUM and sum(len(str(value)) for value in node["enum"]) > LONG_ENUM_CHARACTERS:
            del node["enum"]
    names = [str(name) for node in nodes for key in (*_MAPS, "enum") for name in node.get(key, ())]
    within_limits = (
        sum(len(node.get("properties", ())) for node in nodes) <= MAX_PROPERTIES
        and sum(map(len, names)) <= MAX_CHARACTERS
        and _depth(fitted) <= MAX_DEPTH
    )
    return fitted if within_limits and all(map(_is_closed, nodes)) else None


def restore(value: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Undo `strict` and `as_object` on a reply: no wrapper, and no null that stands for a property left out."""
    if as_object(schema) is not schema and set(value) == {WRAPPER} and isinstance(value[WRAPPER], dict):
        value = value[WRAPPER]
    return _without_nulls(value, [schema], schema)


def instruction(schema: Schema) -> str:
    text = json.dumps(plain(schema, frozenset({"additionalProperties"})), separators=(",", ":"), ensure_ascii=False)
    return f"Reply with one JSON object and nothing else. It must fit this JSON schema:\n{text}"


def _strict_node(node: Schema, without: frozenset[str]) -> Schema:
    if len(node.get("allOf", ())) == 1:
        node = {**node.pop("allOf")[0], **node}
    if "$ref" in node and "$defs" not in node:
        return {"$ref": node["$ref"]}
    if "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "enum" in node and "type" not in node:
        names = {str: "string", bool: "boolean", int: "integer", float: "number"}
        kinds = sorted({names.get(type(value), "null") for value in node["enum"]})
        node["type"] = kinds[0] if len(kinds) == 1 else kinds
    if node.get("format") not in STRICT_FORMATS:
        node.pop("format", None)
    if "maxLength" in node:
        node["description"] = f"{node.get('description', '')} At most {node['maxLength']} characters.".strip()
    if "properties" in node:
        required = node.get("required", ())
        node["properties"] = {
            name: part if name in required else _or_null(part) for name, part in node["properties"].items()
        }
        node |= {"type": "object", "required": list(node["properties"])}
        node.setdefault("additionalProperties", False)
    return {key: value for key, value in node.items() if key in STRICT_KEYWORDS and key not in without}


def _or_null(node: Schema) -> Schema:
    if _allows_null(node):
        return node
    return (
        {**node, "anyOf": [*node["anyOf"], {"type": "null"}]}
        if "anyOf" in node
        else {"anyOf": [node, {"type": "null"}]}
    )


def _allows_null(node: Schema) -> bool:
    return "null" in node.get("type", ()) or any(map(_allows_null, node.get("anyOf", ())))


def _is_closed(node: Schema) -> bool:
    kind = node.get("type", ())
    if "object" in kind:
        return "properties" in node and node["additionalProperties"] is False
    if "array" in kind:
        return isinstance(node.get("items"), dict)
    return bool(kind) or "anyOf" in node or "$ref" in node


def _children(node: Schema) -> list[Schema]:
    found = [part for key in _MAPS for part in node.get(key, {}).values()]
    found += [part for key in _LISTS for part in node.get(key, ())] + [node.get(key) for key in _SINGLES]
    return [part for part in found if isinstance(part, dict)]


def _walk(node: Schema) -> Iterator[Schema]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _depth(node: Schema) -> int:
    return ("properties" in node or "items" in node) + max(map(_depth, _children(node)), default=0)


def _rewrite(node: Any, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with every schema in it changed, innermost first. A property named like a keyword is left alone."""
    node = dict(node) if isinstance(node, dict) else {}
    for key in node:
        if key in _MAPS:
            node[key] = {name: _rewrite(part, change) for name, part in node[key].items()}
        elif key in _LISTS:
            node[key] = [_rewrite(part, change) for part in node[key]]
        elif key in _SINGLES:
            node[key] = _rewrite(node[key], change)
    return change(node)


def _branches(node: Any, root: Schema) -> list[Schema]:
    if not isinstance(node, dict):
        return []
    if "$ref" in node:
        return _branches(root.get("$defs", {}).get(node["$ref"].rpartition("/")[2]), root)
    choices = [part for key in ("anyOf", "oneOf", "allOf") for part in node.get(key, ())]
    return [branch for part in choices for branch in _branches(part, root)] or [node]


def _without_nulls(value: Any, candidates: list[Any], root: Schema) -> Any:
    nodes = [branch for node in candidates for branch in _branches(node, root)]
    if isinstance(value, list):
        return [_without_nulls(item, [node.get("items") for node in nodes], root) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        parts = [node["properties"][name] for node in nodes if isinstance(node.get("properties", {}).get(name), dict)]
        if item is not None or not parts or any(map(_allows_null, parts)):
            kept[name] = _without_nulls(item, parts, root)
    return kept
