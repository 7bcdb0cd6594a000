"""Python signatures and pydantic models, described as plain data.

This file also runs in the user's own OpenBB environment, so it imports nothing of ours.
"""

from __future__ import annotations

import collections.abc
import datetime
import decimal
import enum
import inspect
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

# In order: a bool is also an int.
_SCALARS = [
    (bool, "boolean"),
    (int, "integer"),
    ((float, decimal.Decimal), "number"),
    (datetime.date, "date"),
    (str, "string"),
]
# Of a union's members, the one to ask a model for.
_PREFERRED = ["table", "date", "string", "number", "integer", "boolean"]
_LISTS = (list, set, tuple, frozenset, collections.abc.Sequence, collections.abc.Iterable)
_INJECTED_TYPES = {"CommandContext", "Request", "Response", "BackgroundTasks", "WebSocket"}


def describe_model(model: Any) -> list[dict[str, Any]]:
    """The fields of a pydantic model, with the choices and multi-item flags that OpenBB keeps beside them."""
    extras = getattr(model, "__json_schema_extra__", None) or {}
    return [describe_field(name, field, extras.get(name)) for name, field in model.model_fields.items()]


def describe_field(name: str, field: FieldInfo, extra: Any = None) -> dict[str, Any]:
    members = list(_members(field.annotation))
    kinds = {kind for kind, _, _ in members}
    hints = {**_hints(field.json_schema_extra), **_hints(extra)}
    choices = hints.get("choices") or [choice for _, _, choices in members for choice in choices]
    listed = any(many and kind != "table" for kind, many, _ in members)
    described = {
        "name": name,
        "type": next((kind for kind in _PREFERRED if kind in kinds), "object"),
        "description": " ".join((field.description or "").split()),
        "required": field.is_required(),
        "default": None if field.is_required() or field.default_factory else _plain(field.default),
        "choices": [c for c in _plain(list(choices)) or [] if isinstance(c, str | int | float)],
        "multiple": listed or bool(hints.get("multiple_items_allowed")),
        "joined": bool(hints.get("multiple_items_allowed")) and not (listed and all(many for _, many, _ in members)),
        "unit": hints.get("x-unit_measurement"),
        "multiplier": times if isinstance(times := hints.get("x-frontend_multiply"), int | float) else 1,
    }
    for limit in field.metadata:
        for bound, inclusive, exclusive, step in (("minimum", "ge", "gt", 1), ("maximum", "le", "lt", -1)):
            if isinstance(value := getattr(limit, inclusive, None), int | float):
                described[bound] = value
            elif isinstance(value := getattr(limit, exclusive, None), int | float):
                described[bound] = value + step if described["type"] == "integer" else value
    return described


def describe_function(function: Callable[..., Any]) -> dict[str, Any]:
    """A function's parameters and outputs. An argument that is one pydantic model counts as that model's fields."""
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):
        hints = getattr(function, "__annotations__", {})
    parameters, models, injected = [], {}, []
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
            continue
        annotation = hints.get(name, str)
        bare, *marks = (
            typing.get_args(annotation) if typing.get_origin(annotation) is typing.Annotated else [annotation]
        )
        depends = any(type(mark).__name__ == "Depends" for mark in (*marks, argument.default))
        if depends or getattr(bare, "__name__", "") in _INJECTED_TYPES:
            injected.append(name)
        elif _is_model(bare) and bare.model_fields:
            models[name] = list(bare.model_fields)
            parameters += describe_model(bare)
        elif argument.default is argument.empty:
            parameters.append(describe_field(name, FieldInfo.from_annotation(annotation)))
        else:
            parameters.append(describe_field(name, FieldInfo.from_annotated_attribute(annotation, argument.default)))
    for parameter in parameters:
        parameter["description"] = parameter["description"] or _documented(function, parameter["name"])
    return {"parameters": parameters, "outputs": outputs(hints.get("return")), "models": models, "injected": injected}


def outputs(annotation: Any) -> list[dict[str, Any]]:
    """The columns of the first row model inside a type such as `OBBject[list[Row]]`."""
    if _is_model(annotation):
        inner = annotation.__pydantic_generic_metadata__["args"]
        if not inner and annotation.__name__.startswith("OBBject"):
            return []
        if not inner:
            return [
                {key: field[key] for key in ("name", "type", "description", "unit", "multiplier")}
                for field in describe_model(annotation)
            ]
    else:
        inner = typing.get_args(annotation)
    return next((found for member in inner if (found := outputs(member))), [])


def _members(annotation: Any, many: bool = False) -> collections.abc.Iterator[tuple[str, bool, list[Any]]]:
    """For each alternative of a type: its kind, whether it is a list of them, and its choices."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        yield from _members(arguments[0], many)
    elif origin in (typing.Union, types.UnionType) or origin in _LISTS:
        for argument in arguments:
            yield from _members(argument, many or origin in _LISTS)
    elif origin is typing.Literal or (inspect.isclass(annotation) and issubclass(annotation, enum.Enum)):
        values = [value for value in arguments or [member.value for member in annotation] if value is not None]
        if values:
            yield next(_members(type(values[0])), ("string",))[0], many, values
    elif annotation is list:
        yield "string", True, []
    elif annotation is Any:
        yield "string", many, []
    elif getattr(annotation, "__name__", "") == "DataFrame" or (
        many and (dict in (origin, annotation) or _is_model(annotation))
    ):
        yield "table", many, []
    elif origin is None and inspect.isclass(annotation):
        yield from [(kind, many, []) for scalar, kind in _SCALARS if issubclass(annotation, scalar)][:1]  # type: ignore[arg-type]


def _is_model(annotation: Any) -> bool:
    return typing.get_origin(annotation) is None and inspect.isclass(annotation) and issubclass(annotation, BaseModel)


def _hints(extra: Any) -> dict[str, Any]:
    if isinstance(extra, list):  # the older spelling: ["multiple_items_allowed"]
        return dict.fromkeys(extra, True)
    return extra if isinstance(extra, dict) else {}


def _plain(value: Any) -> Any:
    try:
        return to_jsonable_python(value)
    except ValueError:
        return None


def _documented(function: Callable[..., Any], name: str) -> str:
    """A parameter's first line in a NumPy, Google or Sphinx docstring."""
    text = inspect.getdoc(function) or ""
    for pattern in (rf"^{name} ?:.*\n +(.+)", rf"^ +{name}(?: \(.*?\))?: (.+)", rf"^:param {name}: (.+)"):
        if found := re.search(pattern, text, re.MULTILINE):
            return found[1].strip()
    return ""
