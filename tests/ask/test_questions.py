"""Whole questions on the sample market. The model is scripted, so these show mechanics and not accuracy."""

import pytest
from pytest import approx

from benchmarks.accuracy import fault
from benchmarks.sample_questions import Case, cases
from copilot.testing import instant_model
from tests.support.answers import cell, plan, stated
from tools_index.sample.serve import FICTIONAL


def test_a_look_up_leads_to_its_cell_and_says_that_the_data_is_fictional(analyst):
    answer = analyst().ask("What was Zephyrine's revenue in 2024?")
    [figure] = answer.figures
    table = answer.tables[figure.source.table]
    assert table[figure.source.column][figure.source.row] == cell("ZPHM", "income", "total_revenue", 2024)
    assert (answer.status, len(answer.subtasks), answer.usage.model_calls) == ("answered", 1, 2)
    assert FICTIONAL in answer.answer
    assert [(source.tool, source.provider, str(source.data_date)) for source in answer.sources] == [
        ("equity.fundamental.income", "sample", "2024-12-31")
    ]


def test_a_calculated_figure_holds_its_formula_and_inputs(analyst):
    [figure] = analyst().ask("KSTW's operating margin in 2023").figures
    assert figure.source.formula == "operating_income / revenue"
    assert [source.column for source in figure.source.inputs.values()] == ["operating_income", "total_revenue"]
    margin = cell("KSTW", "income", "operating_income", 2023) / cell("KSTW", "income", "total_revenue", 2023)
    assert figure.finding.value == approx(margin)


@pytest.mark.parametrize("profile", ["small", "medium", "large"])
def test_a_chain_hands_each_steps_company_to_the_next(analyst, profile):
    question = (
        "Find the peers of Bramblegate Trucks. Which has the highest market cap? What was its net income in 2024?"
    )
    steps = plan("Find BRMG's peers", ("Which is the largest?", [1]), ("What was its net income in 2024?", [2]))
    answer = analyst(profile, {"planner": steps}).ask(question)
    assert [subtask.depends_on for subtask in answer.subtasks] == [[], [1], [2]]
    assert answer.answer.startswith(
        "The peers of Bramblegate Trucks (BRMG) are ZPHM, KSTW. Zephyrine Motors (ZPHM) has"
    )
    assert cell("ZPHM", "income", "net_income", 2024) in stated(answer)
    assert "same industry" in answer.answer
    assert answer.usage.model_calls == 2


def test_a_later_place_and_a_whole_ranking_are_decided_by_code(analyst):
    copilot = analyst()
    second = copilot.ask("What was the 2024 revenue of Bramblegate's second largest peer?")
    assert cell("KSTW", "income", "total_revenue", 2024) in stated(second)
    ranked = copilot.ask("Rank NRWE, TRNH and CNDF by revenue in 2024")
    assert stated(ranked) == [cell(symbol, "income", "total_revenue", 2024) for symbol in ("TRNH", "CNDF", "NRWE")]


def test_one_firms_price_target_is_that_firms(analyst):
    answer = analyst().ask("What is Pellinore Capital's latest price target on ZPHM?")
    assert answer.status == "answered"
    assert {finding.details["analyst firm"] for finding in answer.findings} == {"Pellinore Capital"}


def test_an_analysis_finds_the_unusual_change_and_its_cause(analyst):
    answer = analyst().ask("Analyse the fundamentals of Nimbuswick. What stands out?")
    assert cell("NMBW", "cash", "free_cash_flow", 2025) in stated(answer)
    sentence = next(line for line in answer.answer.split(". ") if "free cash flow fell" in line)
    assert "as capital expenditure rose" in sentence
    assert {"current_ratio", "debt_to_equity", "roe", "gross_margin"} <= {f.measure for f in answer.findings}


def test_a_number_that_the_user_gave_is_a_source_of_its_own(analyst):
    answer = analyst().ask("What are my 250 shares of Kestrelway worth?")
    worth = next(finding for finding in answer.findings if finding.value == approx(250 * 58.15))
    assert {source.kind for source in worth.source.inputs.values()} == {"given", "cell"}
    assert worth.value in stated(answer)


def test_a_concept_is_explained_without_data_and_labelled_so(analyst):
    reply = {"answer": "It is price over earnings. See https://example.com/pe"}
    answer = analyst(roles={"explainer": reply}).ask("What is a P/E ratio?")
    assert (answer.status, answer.subtasks, answer.sources) == ("answered", [], [])
    assert "general knowledge" in answer.answer and "example.com" not in answer.answer


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("What was the revenue of Vexmoor Industries in 2024?", "Vexmoor"),
        ("What was ZPHM's revenue in 2040?", "2040"),
        ("What was ZPHM's revenue in 2001?", "FY2020 to FY2025"),
    ],
)
def test_what_cannot_be_known_is_declined_by_name_and_no_writer_is_asked(analyst, question, named):
    model = instant_model(profile="small")
    answer = analyst(model=model).ask(question)
    assert (answer.status, answer.figures) == ("unanswered", [])
    assert named in answer.gaps[0]
    assert [request.role for request in model.requests] == ["planner"]


def test_an_ambiguous_name_gets_a_stated_assumption(analyst):
    answer = analyst().ask("What was Norrowind's revenue in 2024?")
    assert "“Norrowind” is taken to mean Norrowind Energy (NRWE), not Norrowind Systems (NRWS)." in answer.answer


def test_a_plan_that_drops_part_of_the_question_gives_way_to_the_questions_own_clauses(analyst):
    wrong = plan("What was KSTW's revenue?", "What is ZPHM's beta?")
    answer = analyst(roles={"planner": wrong}).ask("What was KSTW's revenue in 2022? What was ZPHM's capex in 2023?")
    capex = -cell("ZPHM", "cash", "capital_expenditure", 2023)
    assert stated(answer) == [cell("KSTW", "income", "total_revenue", 2022), capex]


def test_a_sharp_fall_adds_a_subtask_on_its_drivers_and_the_plan_says_why(analyst):
    answer = analyst().ask("How did NMBW's free cash flow change in 2025?")
    assert answer.subtasks[1].reason == "free cash flow fell: look at operating cash flow and capital expenditure"
    assert -cell("NMBW", "cash", "capital_expenditure", 2025) in stated(answer)


def test_the_planner_finds_another_route_around_a_failure(analyst, break_tools):
    break_tools("equity.estimates.price_target")
    other = {"question": "What is ZPHM's consensus price target?", "keywords": [], "reason": "no single targets"}
    roles = {"replanner": {"subtasks": [other | {"replaces": 1}]}}
    answer = analyst("medium", roles).ask("What is ZPHM's latest price target?")
    assert [(s.status, s.reason) for s in answer.subtasks] == [("failed", ""), ("done", "no single targets")]
    assert (answer.status, answer.gaps) == ("answered", [])


def test_the_accuracy_benchmark_tells_right_from_wrong(analyst):
    assert cases(16, seed=3) == cases(16, seed=3) != cases(16, seed=4)
    revenue = cell("ZPHM", "income", "total_revenue", 2024)
    answer = analyst().ask("ZPHM revenue 2024")
    assert fault(Case("look-up", "", [revenue]), answer) is None
    assert all(fault(Case("look-up", "", [revenue * factor]), answer) for factor in (1.02, -1, 1000))
    assert fault(Case("unanswerable", "", words=["2024"]), answer)


def test_the_largest_fall_of_a_day_is_found_among_all_days(analyst):
    answer = analyst().ask("What was the largest one-day drop in ZPHM in 2024?")
    prices = answer.tables["t1"]
    changes = prices["close"].pct_change()[[day.year == 2024 for day in prices["date"]]]
    assert stated(answer)[0] == approx(changes.min())


def test_words_that_a_small_models_answer_passes_over_are_named(analyst):
    copilot = analyst()
    assert "not taken into account: “podcast”" in copilot.ask("For a podcast: what was ZPHM's 2024 revenue?").answer
    assert "inflation" in copilot.ask("Net of inflation, what was ZPHM's 2024 revenue?").gaps[0]
