import copy
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from copilot.models import schemas
from tests.support.strict_schema import strict_faults


class Call(BaseModel):
    kind: Literal["call"]
    title: str = Field("x", max_length=20, description="A property named like a keyword.")
    day: date | None = None
    file: Path = Path()


class Done(BaseModel):
    kind: Literal["done"]
    rows: set[int] = Field(set(), max_length=3)


class Turn(BaseModel):
    steps: list[Annotated[Call | Done, Field(discriminator="kind")]]
    last: Done = Field(Done(kind="done"), description="A reference with siblings.")


def record(**properties):
    return {"type": "object", "properties": properties}


def test_a_pydantic_schema_becomes_strict_and_its_replies_come_back():
    schema = Turn.model_json_schema()
    before, fitted = copy.deepcopy(schema), schemas.strict(schema)
    assert strict_faults(schema)
    assert (strict_faults(fitted), schema) == ([], before)

    reply = {"steps": [{"kind": "call", "title": None, "day": None, "file": None}], "last": None}
    jsonschema.validate(reply, fitted)
    assert Turn.model_validate(schemas.restore(reply, schema)) == Turn(steps=[Call(kind="call")])


def test_a_choice_at_the_root_is_wrapped_and_unwrapped():
    schema = {"anyOf": [record(a={"const": 1}), record(b={"enum": ["x", None]})]}
    assert strict_faults(schemas.strict(schema)) == []
    assert schemas.restore({"reply": {"a": 1}}, schema) == {"a": 1}


def test_only_the_enums_that_pass_the_limits_are_given_up():
    many, long = [f"v{n}" for n in range(1200)], [f"{n:070}" for n in range(300)]
    fitted = schemas.strict(record(many={"enum": many}, long={"enum": long}, few={"enum": ["kept"]}))
    assert strict_faults(fitted) == []
    assert "kept" in str(fitted)


@pytest.mark.parametrize("kind", [dict[str, int], dict, Any, tuple[int, str], list])
def test_what_strict_mode_cannot_express_is_not_forced_into_it(kind):
    class Open(BaseModel):
        value: kind

    assert schemas.strict(Open.model_json_schema()) is None


def test_a_grammar_keeps_order_bounds_and_optional_properties():
    fitted = schemas.plain(Call.model_json_schema())
    assert (list(fitted["properties"]), fitted["required"]) == (["kind", "title", "day", "file"], ["kind"])
    assert fitted["properties"]["title"]["maxLength"] == 20


LEAVES = st.sampled_from(
    [
        {"type": "string", "maxLength": 5, "default": ""},
        {"type": ["integer", "null"], "minimum": 0},
        {"enum": ["a", 1]},
        {"const": True},
    ]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        inner.map(lambda items: {"type": "array", "items": items, "uniqueItems": True}),
        st.lists(inner, min_size=1, max_size=3).map(lambda parts: {"oneOf": parts}),
        st.dictionaries(st.sampled_from(["type", "enum", "items", "a"]), inner).map(lambda parts: record(**parts)),
    ),
    max_leaves=6,
)


@given(SCHEMAS)
def test_any_closed_schema_fits_the_strict_subset(schema):
    fitted = schemas.strict(record(value=schema))
    jsonschema.Draft202012Validator.check_schema(fitted)
    assert strict_faults(fitted) == []
