import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from copilot.errors import BadReply
from copilot.models import Budget, Request, ScriptedModel
from copilot.models.mend import FirstString, read_object


class Step(BaseModel):
    text: str
    sizes: list[float] = []


SCHEMA = Step.model_json_schema()
REQUEST = Request("agent", [("user", "Go.")], SCHEMA, 100)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "sizes", "name", "arguments"]), inner),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "reply",
    [
        'Sure! ```json\n{"text": "hi"}\n``` Anything {else}?',
        '<think>Perhaps {"text": "no"}?</think>{"text": "hi"}',
        'Given {"ticker": "X"}, I say {"text": "hi"}',
        "{'text': 'hi',}",
        '{text: "hi"} is my reply',
        '[{"text": "hi"}]',
        '{"text": "hi", "sizes": null}',
        'Here it is: {"text": "hi", "siz',
        '```json\n{"text": "hi"\n```',
        '<tool_call>{"name": "agent", "arguments": {"text": "hi"}}</tool_call>',
        '{"type": "function", "function": {"name": "agent", "arguments": "{\\"text\\": \\"hi\\"}"}}',
    ],
)
def test_the_object_is_found_in_an_untidy_reply(reply):
    assert read_object(reply, SCHEMA) == {"text": "hi"}


def test_cutting_a_reply_anywhere_never_makes_a_new_number():
    whole = json.dumps({"sizes": [181.35, -20.5, 1e21], "text": "It rose 12.4% to $716.9B. Then it fell 3.25%."})
    texts = set()
    for end in range(len(whole)):
        with suppress(ValueError):
            mended = read_object(whole[:end], SCHEMA)
            assert set(mended.get("sizes", ())) <= {181.35, -20.5, 1e21}
            texts.add(mended.get("text"))
    assert texts == {None, "It rose 12.4% to $716.9B.", "It rose 12.4% to $716.9B. Then it fell 3.25%."}


async def test_a_wrong_reply_is_repaired_with_its_fault_shown():
    model, exchanges = ScriptedModel({"agent": [{"sizes": ["x"]}, {"text": "hi"}]}), []
    assert await model.reply(REQUEST, Step.model_validate, budget=Budget(), on_exchange=exchanges.append) == Step(
        text="hi"
    )
    assert "text: Field required; sizes.0" in model.requests[1].messages[-1][1]
    assert [exchange.reply for exchange in exchanges] == ['{"sizes": ["x"]}', '{"text": "hi"}']


@pytest.mark.parametrize(("profile", "tries"), [("small", 2), ("large", 3)])
async def test_repair_is_bounded_and_its_prompts_do_not_grow(profile, tries):
    model = ScriptedModel({"agent": "I would rather chat. " * 1000}, profile=profile)
    with pytest.raises(BadReply, match="no JSON object") as caught:
        await model.reply(REQUEST, Step.model_validate, budget=Budget())
    assert len(model.requests) == tries
    assert len(str(model.requests[-1].messages)) < 2000
    assert "rather chat" not in str(caught.value)


async def result_or_clear_error(reply):
    model = ScriptedModel({"agent": reply})
    try:
        found = await model.reply(
            REQUEST, dict, budget=Budget(), on_text=str.encode, on_exchange=lambda exchange: exchange.model_dump_json()
        )
    except BadReply as error:
        assert "--model" in str(error)
    else:
        assert json.loads(json.dumps(found, allow_nan=False, ensure_ascii=False).encode()) == found


@given(st.text(), VALUES, st.integers(0, 80), st.text("{}[]\"':,\\ue1-.\n`"))
async def test_any_reply_gives_a_result_or_a_clear_error(chatter, value, cut, rubbish):
    text = json.dumps({"text": value})
    for reply in (text, json.dumps(value), chatter + text[:cut], text[:cut] + rubbish + text[cut:], '{"' + rubbish):
        await result_or_clear_error(reply)


@pytest.mark.parametrize(
    "reply",
    [
        '{"a":' * 3000,
        '{"a":' * 900 + "1" + "}" * 900,
        '{"a": ' + "9" * 5000 + "}",
        '{"text": "\\ud83d"}',
        '{"a":"\ud83d',
    ],
    ids=["open", "deep", "huge number", "escaped surrogate", "raw surrogate"],
)
async def test_a_runaway_reply_gives_a_result_or_a_clear_error(reply):
    await result_or_clear_error(reply)


@given(st.text(), st.booleans())
def test_streamed_pieces_add_up_to_the_first_string(text, escaped):
    whole, pieces = json.dumps({"n": 1, "text": text, "later": "not shown"}, ensure_ascii=escaped), []
    follow = FirstString(pieces.append)
    for end in range(len(whole) + 1):
        follow(whole[:end])
    assert "".join(pieces) == text
