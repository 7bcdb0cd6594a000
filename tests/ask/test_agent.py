"""The subtask agent's own loop, for needs that the vocabulary does not name."""

from pytest import approx

from copilot.testing import instant_model
from tests.support.answers import call, cell, plan, prompts, read, stated, turn

CASH = "equity.fundamental.cash"
QUESTION = "What was the swing in ZPHM's circulating funds?"
STEP = {
    "companies": [],
    "subtasks": [{"id": 1, "question": QUESTION, "depends_on": [], "keywords": ["cash flow statement"]}],
}


def scripted(*turns, profile="medium", **roles):
    return instant_model(profile=profile, **{"planner": STEP, "agent": list(turns), **roles})


def test_an_agent_sees_its_argument_error_and_corrects_it(analyst):
    model = scripted(
        turn(call(CASH, symbol="ZPHM", period="yearly-ish"), done=False),
        turn(call(CASH, symbol="ZPHM", period="annual"), done=False),
        turn(read("t1", "change_in_working_capital")),
    )
    answer = analyst(model=model, as_of="2026-03-02").ask(QUESTION)
    first, second, _ = prompts(model, "agent")
    assert QUESTION in first and "2026-03-02" in first and CASH in first
    assert "yearly-ish" in second and "quarter" in second
    assert cell("ZPHM", "cash", "change_in_working_capital", 2025) in stated(answer)


def test_an_agent_whose_tools_do_not_fit_searches_again(analyst):
    model = scripted(
        turn({"action": "search", "keywords": ["analyst price targets"]}, done=False),
        turn(call("equity.estimates.price_target", symbol="ZPHM"), done=False),
        turn(read("t1", "price_target", rows="largest")),
    )
    answer = analyst(model=model).ask(QUESTION)
    assert stated(answer)[0] == answer.tables["t1"]["price_target"].max()


def test_an_agent_has_code_work_out_a_named_measure(analyst):
    measure = {
        "action": "measure",
        "measures": ["revenue"],
        "symbols": ["zphm"],
        "operation": "value",
        "period": "FY2022",
    }
    answer = analyst(model=scripted(turn(measure))).ask(QUESTION)
    assert stated(answer) == [cell("ZPHM", "income", "total_revenue", 2022)]


def test_sql_counts_only_where_it_derives_from_stored_columns(analyst):
    model = scripted(
        turn(call(CASH, symbol="ZPHM"), done=False),
        turn({"action": "sql", "query": "SELECT 181.30 AS swing"}),
        turn({"action": "sql", "query": "SELECT max(issuance_of_debt) AS swing FROM t1"}),
    )
    answer = analyst(model=model).ask(QUESTION)
    assert "not from typed numbers" in prompts(model, "agent")[2]
    assert stated(answer) == [answer.tables["t1"]["issuance_of_debt"].max()]


def guided(question, *turns):
    step = {"id": 1, "question": question, "depends_on": [], "keywords": ["cash flow statement"]}
    return scripted(*({"actions": [action]} for action in turns), profile="small", planner=STEP | {"subtasks": [step]})


def test_a_statement_line_outside_the_vocabulary_needs_no_agent_call_from_a_small_model(analyst):
    question = "What was HSKZ's common stock in 2023?"
    model = guided(question)
    answer = analyst(model=model).ask(question)
    assert (answer.status, stated(answer)) == ("answered", [cell("HSKZ", "balance", "common_stock", 2023)])
    assert "¥" in answer.answer and "FY2023" in answer.answer and prompts(model, "agent") == []


def test_a_small_model_chooses_among_tools_and_columns_while_code_fills_in_company_and_period(analyst):
    question = "What was ZPHM's opening balance of funds in 2023?"
    model = guided(question, call(CASH), read("t1", "beginning_cash_position"))
    answer = analyst(model=model, tools=[CASH, "equity.screener"]).ask(question)
    assert stated(answer) == [cell("ZPHM", "cash", "beginning_cash_position", 2023)]
    assert answer.status == "partial" and "nearest" in answer.gaps[0]


def test_a_declined_subtask_is_a_named_gap_beside_the_rest_of_the_answer(analyst):
    steps = plan("What was ZPHM's revenue in 2024?", "How many robots does ZPHM operate?")
    model = scripted(turn({"action": "decline", "missing": "robot counts"}), planner=steps)
    answer = analyst(model=model).ask("What was ZPHM's revenue in 2024? How many robots does ZPHM operate?")
    assert (answer.status, [subtask.status for subtask in answer.subtasks]) == ("partial", ["done", "failed"])
    assert "robot counts" in answer.gaps[0]


def test_the_users_own_function_is_found_called_and_traced(analyst):
    def robot_fleet(symbol: str) -> list[dict]:
        """The number of factory robots that a company operates."""
        return [{"symbol": symbol, "robots": 4321}]

    question = "How many factory robots does ZPHM operate?"
    model = scripted(
        turn(call("robot_fleet", symbol="ZPHM"), done=False), turn(read("t1", "robots")), planner=plan(question)
    )
    answer = analyst(model=model, extra_tools=[robot_fleet]).ask(question)
    assert (stated(answer), answer.figures[0].source.tool) == ([4321], "robot_fleet")


def test_a_tool_that_lacks_its_key_is_not_offered_and_the_key_is_named(analyst, recordings):
    question = "What does the survey of senior loan officers say?"
    step = {"id": 1, "question": question, "depends_on": [], "keywords": ["FRED series observations by series id"]}
    model = scripted(turn({"action": "decline", "missing": "the survey"}), planner=STEP | {"subtasks": [step]})
    answer = analyst(model=model, recordings=recordings).ask(question)
    assert "set FRED_API_KEY" in answer.gaps[0]
    keyed = answer.gaps[0].split(" may have this data")[0].split()[-1]
    assert keyed not in answer.subtasks[0].tools and keyed not in prompts(model, "agent")[0]


async def test_code_fills_in_the_country_that_a_small_model_would_leave_out(analyst, recordings):
    question = "What is the unemployment rate in Portugal?"
    model = guided(question, call("economy.unemployment", country=None))
    copilot = analyst(model=model, recordings=recordings, tools=["economy.unemployment"], threshold=0)
    calls = [event.arguments async for event in copilot.stream(question) if event.type == "tool_called"]
    assert calls == [{"country": "portugal"}]


def test_a_filter_that_a_small_model_invents_is_refused(analyst, tmp_path):
    (tmp_path / "orders.csv").write_text("day,income,units\n2024-01-05,90,3\n2025-01-05,10,7\n")
    question, query = "What is the geometric mean of units in my file?", "SELECT geomean(units) AS typical FROM t1"
    model = guided(question, *({"action": "sql", "query": query + rest} for rest in (" WHERE day > '2025-01-01'", "")))
    answer = analyst(model=model).ask(question, data=[tmp_path / "orders.csv"])
    assert "which the question does not mention" in prompts(model, "agent")[1]
    assert stated(answer) == [approx(21**0.5)]


def test_a_column_that_the_question_does_not_name_is_no_full_answer_however_apt_the_tool(analyst):
    def robot_fleet(symbol: str) -> list[dict]:
        """The factory robots that a company operates."""
        return [{"welding": 40, "painting": 7}]

    model = guided("How many factory robots does ZPHM operate?", call("robot_fleet"), read("t1", "painting"))
    answer = analyst(model=model, extra_tools=[robot_fleet], threshold=0).ask(
        "How many factory robots does ZPHM operate?"
    )
    assert (answer.status, stated(answer)) == ("partial", [7])


def test_a_companys_measure_that_is_asked_of_a_country_goes_to_the_agent(analyst, recordings):
    question = "What is Portugal's government debt?"
    model = guided(question, call("economy.unemployment"))
    answer = analyst(model=model, recordings=recordings, tools=["economy.unemployment"], threshold=0).ask(question)
    assert prompts(model, "agent") and "names no company" not in answer.gaps[0]
