import pytest

from copilot import Copilot, CopilotError
from copilot.api import answer_of, resume
from copilot.errors import ModelError
from copilot.testing import SCRIPT, instant_model
from tests.support.answers import call, cell, read, stated, turn
from tests.support.model_server import OPENAI_MODELS, ModelServer

QUESTION = "What was ZPHM's revenue in 2024?"
REVENUE = cell("ZPHM", "income", "total_revenue", 2024)


async def test_ask_works_inside_a_running_event_loop_as_in_jupyter(analyst):
    answer = analyst().ask(QUESTION)
    assert stated(answer) == [REVENUE]
    assert answer.figures[0].text in answer._repr_html_()


async def test_the_stream_shows_the_plan_and_the_draft_before_the_answer(analyst):
    kinds = [event.type async for event in analyst().stream(QUESTION)]
    order = ["run_started", "subtasks_added", "subtask_started", "tools_retrieved", "tool_called", "draft_text"]
    assert [kind for kind in dict.fromkeys(kinds) if kind in order] == order
    assert kinds[-1] == "run_finished"


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        (" ? ", {}, "empty"),
        ("revenue " * 300, {}, "the limit is 2,000"),
        (QUESTION, {"colour": "red"}, "no option colour"),
        (QUESTION, {"review_rounds": 11}, "--review-rounds"),
    ],
)
def test_wrong_usage_names_its_cause(analyst, question, options, cause):
    with pytest.raises(CopilotError, match=cause):
        analyst().ask(question, **options)


def test_a_date_that_does_not_exist_is_named_before_any_model_is_paid(analyst):
    answer = analyst().ask("Where did ZPHM close on 2024-02-31?")
    assert (answer.status, answer.usage.model_calls) == ("unanswered", 0)
    assert "“2024-02-31” is not a date" in answer.error


def test_a_model_that_fails_at_the_end_costs_no_finding(analyst):
    answer = analyst(roles={"writer": ModelError("The server went away.")}).ask(QUESTION)
    assert (answer.status, stated(answer)) == ("partial", [REVENUE])
    assert "The server went away." in answer.gaps[0]


async def test_a_run_that_its_budget_ended_goes_on_with_a_larger_one_and_then_stays_finished(analyst):
    cut = await analyst().aask(QUESTION, max_tokens=50)
    assert (cut.status, cut.interrupted) == ("unanswered", True)
    whole = await answer_of(resume(cut.run_id, model=instant_model(profile="small")))
    assert (whole.run_id, stated(whole)) == (cut.run_id, [REVENUE])
    unused = instant_model()
    assert (await answer_of(resume(cut.run_id, model=unused))).answer == whole.answer
    assert unused.requests == []


def test_with_an_openai_key_every_role_passes_the_documented_limits(indexed_home, monkeypatch):
    question = "What was the swing in ZPHM's circulating funds?"
    step = {"id": 1, "question": question, "depends_on": [], "keywords": ["cash flow statement"]}
    fetch = call("equity.fundamental.cash", symbol="ZPHM", period=None, limit=None)
    script = SCRIPT | {
        "planner": {"companies": [], "subtasks": [step]},
        "agent": [turn(fetch, done=False), turn(read("t1", "change_in_working_capital", where=None, period=None))],
    }
    with ModelServer(script, key="sk-test", models=OPENAI_MODELS) as server:
        server.stand_in_for_openai(monkeypatch)
        with Copilot(sample=True, review=True) as copilot:
            answer = copilot.ask(question)
    assert cell("ZPHM", "cash", "change_in_working_capital", 2025) in stated(answer)
    assert server.rejected == [] and answer.usage.cost_usd > 0
    forms = {
        body["text"]["format"]["name"]: (body["model"], body["text"]["format"]["strict"]) for body in server.bodies
    }
    reasoning, cheap = ((name, True) for name in OPENAI_MODELS)
    assert forms.items() >= {"planner": reasoning, "agent": cheap, "writer": cheap, "reviewer": reasoning}.items()
