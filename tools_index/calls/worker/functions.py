"""Arguments in JSON types, made into what a Python function's signature asks for."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any


def bind(
    function: Callable[..., Any],
    given: Mapping[str, Any],
    models: Mapping[str, list[str]] | None = None,
    injected: Collection[str] = (),
) -> dict[str, Any]:
    """`models` names the arguments that are each one pydantic model, and the fields that go into them."""
    from pydantic.fields import FieldInfo

    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):
        hints = {}
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        inside_models = {field for fields in (models or {}).values() for field in fields}
        bound = {name: value for name, value in given.items() if name not in inside_models}
    else:
        bound = {}
    for name, parameter in parameters.items():
        if name in injected:
            continue
        if models and name in models:
            bound[name] = _converted(hints.get(name), {field: given[field] for field in models[name] if field in given})
        elif name in given:
            bound[name] = _converted(hints.get(name), given[name])
        elif isinstance(parameter.default, FieldInfo):  # FastAPI's `Query(…)`, which only FastAPI would unwrap
            bound[name] = parameter.default.get_default(call_default_factory=True)
    return bound


def _converted(annotation: Any, value: Any) -> Any:
    from pydantic import PydanticUserError, TypeAdapter

    if getattr(annotation, "__name__", "") == "DataFrame":
        return annotation(value)
    try:
        return value if annotation is None else TypeAdapter(annotation).validate_python(value)
    except PydanticUserError:  # a type that pydantic doesn't know
        return value
