"""The user's own functions and LangChain tools, as tools."""

from __future__ import annotations

import inspect
import re
from typing import Any

from tools_index.catalogue import fields
from tools_index.catalogue.records import parse_tool
from tools_index.catalogue.rules import output_record, parameter_record
from tools_index.spec import Tool, ToolError

_JSON_TYPES = ("string", "number", "integer", "boolean")


def user_tool(source: Any) -> Tool:
    if isinstance(source, Tool):
        return source
    if hasattr(source, "ainvoke") and hasattr(source, "tool_call_schema"):
        return _from_langchain(source)
    if callable(source):
        return _from_function(source)
    raise ToolError(f"extra_tools takes functions and LangChain tools, not {type(source).__name__}.")


def _from_function(function: Any) -> Tool:
    original = getattr(function, "func", function)  # of a functools.partial
    name = getattr(original, "__name__", type(original).__name__)
    if name == "<lambda>":
        raise ToolError("A lambda cannot be a tool. Write a function with a name, type hints and a docstring.")
    described = fields.describe_function(function)
    models = {
        argument: inspect.signature(function, eval_str=True).parameters[argument].annotation
        for argument in described["models"]
    }

    def with_models(**arguments: Any) -> Any:
        for argument, model in models.items():
            given = {field: arguments.pop(field) for field in model.model_fields if field in arguments}
            arguments[argument] = model(**given)
        return function(**arguments)

    async def with_models_async(**arguments: Any) -> Any:
        return await with_models(**arguments)

    wrapper = with_models_async if inspect.iscoroutinefunction(function) else with_models
    text = inspect.getdoc(original) or ""
    return _tool(name, text, described["parameters"], described["outputs"], wrapper if models else function)


def _from_langchain(tool: Any) -> Tool:
    async def call(**arguments: Any) -> Any:
        return await tool.ainvoke(arguments)

    schema = tool.tool_call_schema
    if isinstance(schema, dict):
        required = schema.get("required", ())
        parameters = [_json_field(name, item, name in required) for name, item in schema.get("properties", {}).items()]
    elif tool.args_schema is None and not hasattr(schema, "model_fields"):
        parameters = [_json_field(name, item, True) for name, item in tool.args.items()]
    else:
        parameters = fields.describe_model(schema)
    return _tool(tool.name, tool.description, parameters, [], call)


def _json_field(name: str, schema: dict[str, Any], required: bool) -> dict[str, Any]:
    options = schema.get("anyOf", [schema])
    outer = next((option for option in options if option.get("type") != "null"), schema)
    item = outer.get("items", outer)
    kinds = item.get("type", "string")
    return {
        "name": name,
        "type": next((kind for kind in _JSON_TYPES if kind in kinds), "object"),
        "description": schema.get("description", ""),
        "required": required,
        "default": schema.get("default"),
        "choices": item.get("enum", []),
        "multiple": "array" in outer.get("type", ""),
    }


def _tool(name: str, text: str, parameters: list[dict[str, Any]], outputs: list[dict[str, Any]], call: Any) -> Tool:
    description = " ".join(re.split(r"\n\s*(?:Args:|Returns:|:param|\w+\n\s*-{3,})", text)[0].split())
    if not description:
        raise ToolError(f"The tool {name} has no description, so no search could find it. Give it a docstring.")
    for parameter in parameters:
        if parameter["required"] and parameter["type"] == "object":
            raise ToolError(
                f"The tool {name} cannot be offered: a model could not write its argument {parameter['name']}. "
                "Use text, numbers, booleans, dates, lists of those, or list[dict] for a table."
            )
    provider = {
        "name": "user",
        "keys": [],
        "route": {"callable": call},
        "parameters": [parameter_record(p) for p in parameters if p["type"] != "object"],
        "outputs": [output_record(output) for output in outputs],
    }
    return parse_tool(
        {"name": name, "description": description, "kind": "user", "providers": [provider], "example": {}}
    )
