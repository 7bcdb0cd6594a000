"""What becomes of the planner's worksheet. The model is scripted, so this shows mechanics only."""

import asyncio
import json

import pytest

from copilot import Copilot
from copilot.models import ScriptedModel
from tools_index.calls import Executor

LOOK_UP = 'revenue("Zephyrine", "2024")'


def told(model, number=-1):
    return model.requests[number].messages[-1][1]


def test_a_look_up_takes_one_call_and_its_worksheet_runs_with_no_model(scripted, calc):
    answer = scripted(LOOK_UP)[0].ask("Umsatz von Zephyrine 2024?")
    assert (answer.status, answer.usage.model_calls, answer.worksheet) == ("answered", 1, LOOK_UP)
    assert calc(answer.worksheet).answer == answer.answer


def test_a_valid_plan_stands_whatever_the_question_says(scripted):
    answer = scripted(LOOK_UP)[0].ask("What was Quillstone's highest close in 2024?")
    assert answer.worksheet == LOOK_UP and "Zephyrine Motors' revenue" in answer.answer


def test_the_instructions_are_the_same_for_every_question(scripted):
    copilot, model = scripted(LOOK_UP)
    copilot.ask("Revenue in 2024?")
    copilot.ask("How volatile was the share price in 2024?")
    first, second = (request.messages for request in model.requests)
    assert first[0] == second[0] and "volatility(" in second[1][1] and "volatility(" not in first[1][1]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ('revenu("Zephyrine", "2024")', "the nearest are revenue"),
        (f'{LOOK_UP} + eps("Zephyrine", "2024")', "cannot be added"),
        ('revenue("Zephyrine")', "No line uses the question's 2024"),
    ],
)
def test_a_fault_goes_back_to_the_model(scripted, bad, words):
    copilot, model = scripted(bad, LOOK_UP)
    answer = copilot.ask("Zephyrine's revenue in 2024?")
    assert words in told(model) and (answer.status, answer.worksheet) == ("answered", LOOK_UP)


@pytest.mark.parametrize(("profile", "calls"), [("small", 2), ("large", 4)])
def test_repair_is_bounded(scripted, profile, calls):
    copilot, model = scripted("1 +", profile=profile)
    answer = copilot.ask("Zephyrine's revenue?")
    assert answer.status == "unanswered" and any("no valid worksheet" in gap for gap in answer.gaps)
    assert sum(request.role == "planner" for request in model.requests) == calls


def test_a_number_that_stays_unused_is_a_gap(scripted):
    answer = scripted('max(close("ZPHM", "all"))')[0].ask("Zephyrine's highest close before 2022?")
    assert answer.status == "partial" and "does not use the question's 2022" in answer.gaps[0]


def test_a_number_that_the_user_did_not_give_is_the_models_assumption(scripted):
    sheet = f"g = 0.05\nr = 0.09\n{LOOK_UP} * (1 + g) / (1 + r)"
    answer = scripted(sheet)[0].ask("Next year's value of Zephyrine's 2024 sales at 5% growth?")
    assert [(each.name, each.origin) for each in answer.assumptions] == [("g", "user"), ("r", "model")]
    assert "The model assumed r = 0.09" in answer.answer


def test_a_figure_from_the_models_memory_is_not_answered(scripted):
    assert scripted("sales = 97.7e9\nsales")[0].ask("Zephyrine's revenue?").status != "answered"


def test_another_company_cannot_stand_in_for_an_unknown_one(scripted):
    answer = scripted('price("Frobnitz Labs")', 'price("ZPHM")')[0].ask("What does Frobnitz Labs trade at?")
    assert answer.status != "answered" and "Frobnitz Labs" in " ".join(answer.gaps)


def test_a_company_that_is_spelt_nearly_so_is_offered_and_never_answered_for(scripted):
    copilot, model = scripted('price("Kestrelbay Automotive")', 'price("KSTW")')
    answer = copilot.ask("What does Kestrelbay Automotive trade at?")
    assert "misspelling of Kestrelway" in told(model, 1)
    assert answer.status == "partial" and "Kestrelbay" in answer.gaps[0]


@pytest.mark.parametrize(("profile", "offered"), [("small", False), ("large", True)])
def test_only_a_capable_planner_is_told_that_it_may_dismiss_a_number(scripted, profile, offered):
    copilot, model = scripted('max(close("ZPHM", "all"))', profile=profile)
    copilot.ask("Zephyrine's highest close before 2022?")
    assert "No line uses the question's 2022" in told(model, 1) and ("ignore(2022)" in told(model, 1)) == offered


def test_the_model_may_decline_explain_or_ask_back(scripted):
    declined = scripted('decline("Segments are not in the data.")')[0].ask("Zephyrine's sales of vans?")
    assert declined.status == "unanswered" and "Segments are not in the data." in declined.gaps[0]
    explained = scripted('explain("EBITDA")', explainer={"answer": "It is a profit."})[0].ask("What is EBITDA?")
    assert explained.status == "answered" and "It is a profit." in explained.answer
    assert "general knowledge" in explained.answer
    asked = scripted('ask("Which bank?")')[0].ask("How is the bank doing?")
    assert asked.clarification and asked.answer.startswith("Which bank?")


def test_a_strong_planner_may_look_at_results_and_add_lines(scripted):
    copilot, model = scripted('p = max(peers("ZPHM"))\nlook()', 'p = max(peers("ZPHM"))\nprice(p)', profile="large")
    answer = copilot.ask("Tell me about Zephyrine's main rival")
    assert "Kestrelway" in told(model, 1) and "$58.15" in answer.answer


def test_a_follow_up_edits_the_last_worksheet_also_in_a_new_copilot(scripted):
    first = scripted(LOOK_UP)[0].ask("Zephyrine's revenue in 2024?")
    copilot, model = scripted('revenue("Zephyrine", "2023")')
    answer = copilot.ask("and the year before?", follows=first.run_id)
    assert LOOK_UP in told(model) and told(model).endswith("Q: and the year before?")
    assert answer.status == "answered" and "FY2023" in answer.answer


def test_a_chat_asks_which_company_is_meant_and_ask_says_which_it_took(scripted):
    copilot, _ = scripted('price("Norrowind")')
    asked = copilot.chat().ask("What does Norrowind trade at?")
    assert asked.clarification and "NRWS" in asked.answer and "NRWE" in asked.answer
    taken = copilot.ask("What does Norrowind trade at?")
    assert not taken.clarification and "NRWS" in taken.answer and taken.figures


def test_a_line_is_fetched_while_the_planner_still_writes(indexed_home, monkeypatch):
    fetched, call = asyncio.Event(), Executor.call

    async def calling(self, name, *arguments, **options):
        if name == "equity.fundamental.income":
            fetched.set()
        return await call(self, name, *arguments, **options)

    class Slow(ScriptedModel):
        async def complete(self, request, limit, on_draft):
            on_draft(json.dumps({"worksheet": f"a = {LOOK_UP}\n"})[:-2])
            await asyncio.wait_for(fetched.wait(), 120)
            return await super().complete(request, limit, None)

    monkeypatch.setattr(Executor, "call", calling)
    with Copilot(sample=True, model=Slow({"planner": {"worksheet": 'price("KSTW")'}})) as copilot:
        answer = copilot.ask("The price?")
    assert (
        answer.status == "answered"
        and [table.columns for table in answer.tables.values() if "total_revenue" in table] == []
    )


def test_a_value_set_against_itself_goes_back_and_a_series_too_long_to_show_is_no_whole_answer(scripted):
    closes = 'close("ZPHM", "2024")'
    copilot, model = scripted(f"percent({closes} / {closes})", closes)
    answer = copilot.ask("How did Zephyrine do in 2024?")
    assert "both sides are the same" in told(model, 1)
    assert answer.status == "partial" and "Only the ends" in answer.gaps[0]
