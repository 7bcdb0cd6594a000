"""Retrieval, the subtask agent and pins. The agents are scripted, so these show mechanics and not accuracy."""

from datetime import date

import pytest

from copilot import Copilot
from copilot.market.measures import first_dataset, measures
from copilot.models.profiles import estimate_prompt
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import instant_model
from tests.support.market import call, finds, read, tools_in
from tools_index import ToolIndex

CALLS = []


def berth_occupancy(country: str, start_date: date | None = None, end_date: date | None = None) -> list[dict]:
    """Get the monthly berth occupancy of a country's harbours."""
    CALLS.append((country, start_date, end_date))
    kinds = {"ferry": 1, "cargo": 2}
    return [
        {"date": date(year, month, 1), "kind": kind, "berths": float(len(country) * size + year - 2023)}
        for year in (2023, 2024)
        for month in range(1, 13)
        for kind, size in kinds.items()
    ]


def board_seats(ticker: str) -> list[dict]:
    """Get the years that each chair and director has sat on a company's board."""
    return [{"role": f"Chair of {ticker}", "tenure": len(ticker)}, {"role": "Director", "tenure": 1}]


def company_revenue(symbol: str) -> list[dict]:
    """Get a company's revenue, from our own corrected income statement."""
    return [{"year": year, "revenue": 1000.0 * (year - 2020)} for year in (2023, 2024)]


@pytest.fixture(scope="module")
def harbours(shared_home):
    """One copilot for all tests; each gives it its own agent."""
    script = {}
    model = instant_model(profile="small", agent=lambda request: script["agent"](request))
    with Copilot(model=model, sample=True, home=shared_home, extra_tools=[berth_occupancy, board_seats]) as copilot:

        def calc(worksheet, *replies, **options):
            turns = iter(replies)
            script["agent"] = replies[0] if replies and callable(replies[0]) else lambda request: next(turns)
            model.requests.clear()
            return copilot.calc(worksheet, **options)

        calc.requests = model.requests
        yield calc


FERRIES = finds("berth_occupancy", "berths", {"kind": "ferry"})


def test_one_agent_serves_every_country_and_its_pin_asks_no_model_again(harbours, shared_home):
    answer = harbours('find("berth occupancy of ferries", ["Spain", "the UK"], "2024-03")', FERRIES)
    assert [finding.value for finding in answer.findings] == [6, 15] and answer.usage.model_calls == 2
    assert ("united_kingdom", date(2023, 2, 23), date(2024, 3, 31)) in CALLS
    assert (
        answer.subtasks[0].keywords == ["berth occupancy of ferries"] and "berth_occupancy" in answer.subtasks[0].tools
    )
    assert "is berths from berth_occupancy where kind is ferry" in answer.answer
    assert verify(Store(shared_home).load(answer.run_id)).ok

    again = harbours(answer.worksheet.replace("Spain", "Peru").replace("2024-03", "2023-05"))
    assert [finding.value for finding in again.findings] == [4, 14] and again.usage.model_calls == 0


def test_the_agent_sees_real_choices_in_a_short_prompt_that_only_grows(harbours):
    harbours('find("berth occupancy of ferries", "Spain", "2024-03")', FERRIES)
    first, second = harbours.requests
    assert second.messages[:2] == first.messages and estimate_prompt(second.messages) < 600
    assert "berth_occupancy()" in first.messages[1][1] and "kind: ferry | cargo" in second.messages[-1][1]
    assert second.schema["anyOf"][0]["properties"]["where"]["properties"]["kind"]["enum"] == ["ferry", "cargo"]


def test_a_small_agents_call_that_leaves_out_whom_it_is_for_is_a_gap(harbours):
    agent = finds("berth_occupancy", "berths", {"kind": "ferry"}, country="spain")
    answer = harbours('find("berth occupancy of ferries", "Port Elsewhere", "2024-03")', agent)
    assert answer.status == "partial" and "names “Port Elsewhere”" in answer.gaps[0]


def test_a_small_agent_thinks_again_about_rows_that_nobody_named_and_then_they_are_a_gap(harbours):
    answer = harbours('find("berth occupancy of tankers", "Spain", "2024-03")', FERRIES)
    assert answer.status == "partial" and "Only rows whose kind is ferry" in answer.gaps[0]
    assert "Read it otherwise" in harbours.requests[-1].messages[-1][1]


def test_a_small_agents_column_that_has_nothing_of_the_need_is_a_gap(shared_home):
    def harbour_report(symbol: str) -> list[dict]:
        """Get a harbour's dredging cost and depth."""
        return [{"depth": 12.0, "cranes": 4.0}]

    model = instant_model(profile="small", agent=finds("harbour_report", "cranes", symbol="ZPHM"))
    with Copilot(model=model, sample=True, home=shared_home, extra_tools=[harbour_report]) as copilot:
        answer = copilot.calc('find("ZPHM dredging cost")')
    assert answer.status == "partial" and "Nothing says that the column cranes" in answer.gaps[0]


@pytest.mark.parametrize(
    ("question", "profile", "led"),
    [
        ("What was the berth occupancy of Spain's harbours?", "small", True),
        ("What was the berth occupancy of Spain's harbours?", "large", False),
        ("What was Zephyrine's revenue?", "small", False),
        ("Any news on Zephyrine?", "small", False),
    ],
)
def test_a_small_planner_is_told_of_a_tool_that_fits_better_than_any_measure(shared_home, question, profile, led):
    model = instant_model(profile=profile, worksheets={question: 'decline("No.")'})
    with Copilot(model=model, sample=True, home=shared_home, extra_tools=[berth_occupancy]) as copilot:
        copilot.ask(question)
    assert ("find can use: Get the monthly berth occupancy" in model.requests[0].messages[-1][1]) == led
    assert ("find can use" in str(model.requests[0].messages)) == led


def test_a_failed_call_and_a_wrong_column_are_corrected(harbours):
    replies = [
        call("berth_occupancy", port="Vigo"),
        call("berth_occupancy"),
        read("ships"),
        read("berths", kind="cargo"),
    ]
    answer = harbours('find("berth occupancy of cargo", "Spain", "2024-03")', *replies)
    assert answer.status == "answered" and answer.findings[0].value == 11
    assert "no such parameter" in harbours.requests[1].messages[-1][1]


def test_rows_of_several_kinds_are_pointed_out_once(harbours):
    answer = harbours('find("berth occupancy", "Spain", "2024-03")', finds("berth_occupancy", "berths"))
    assert "The rows differ in kind" in harbours.requests[-1].messages[-1][1]
    assert [finding.details["kind"] for finding in answer.findings] == ["ferry", "cargo"]


@pytest.mark.parametrize(
    "reply", [{"action": "decline"}, call("berth_occupancy"), call("berth_occupancy", port="Vigo")]
)
def test_an_agent_that_gives_up_or_goes_round_in_circles_leaves_a_gap(harbours, reply):
    answer = harbours('find("berth occupancy", "Spain")', lambda request: reply)
    assert answer.status == "unanswered" and answer.gaps[0].startswith("No data was found for berth occupancy, Spain")
    assert answer.usage.model_calls <= 3 and not answer.figures


def test_code_writes_the_ticker_and_a_pin_that_fits_only_one_company_is_found_anew(harbours):
    def agent(request):
        ticker = "KSTW" if "Kestrelway" in request.messages[1][1].rpartition("Fetch:")[2] else "ZPHM"
        return finds("board_seats", "tenure", {"role": f"Chair of {ticker}"}, ticker="WRONG")(request)

    answer = harbours('find("board chair tenure", ["Kestrelway", "Zephyrine"])', agent)
    assert [finding.entity.symbol for finding in answer.findings] == ["KSTW", "ZPHM"]
    assert answer.status == "answered" and "WRONG" not in answer.worksheet
    assert harbours(answer.worksheet).answer == answer.answer


def test_a_pinned_worksheet_asks_no_model_even_where_its_pin_does_not_serve(harbours):
    pinned = harbours('find("board tenure", "KSTW")', finds("board_seats", "tenure", {"role": "Director"})).worksheet
    answer = harbours(pinned.replace('"KSTW")', '"KSTW", "2019")'))
    assert answer.usage.model_calls == 0 and "Remove its pins" in answer.gaps[0]


def test_a_subtask_in_plain_words_goes_to_retrieval_and_the_agent(harbours):
    first = call("equity.fundamental.income", symbol="Kestrelway") | {"period": "2023"}
    answer = harbours('"the revenue in the income statement of Kestrelway for 2023"', first, read("total_revenue"))
    assert answer.findings[0].value == harbours('revenue("KSTW", "2023")').findings[0].value
    assert answer.status == "answered" and "KSTW's total revenue" in answer.answer
    assert harbours(answer.worksheet).answer == answer.answer


def test_an_analytics_tool_is_given_the_prices(harbours):
    answer = harbours(
        'find("simple moving average SMA", "KSTW", "2025-06-02")', finds("technical.sma", "sma", length=5)
    )
    mean = harbours('rolling(close("KSTW", "2025-06-02"), 5)')
    assert answer.findings[0].value == pytest.approx(mean.findings[0].value)


def test_a_users_own_tool_that_ranks_first_wins_over_the_tool_on_file(shared_home):
    model = instant_model(agent=finds("company_revenue", "revenue"))
    with Copilot(model=model, sample=True, home=shared_home, extra_tools=[company_revenue]) as copilot:
        answer = copilot.ask('growth(revenue("KSTW", "2024"))')
        assert tools_in(model.requests[1])[0] == "company_revenue"
        assert answer.findings[0].value == pytest.approx(1 / 3) and answer.sources[0].tool == "company_revenue"
        again = copilot.calc(answer.worksheet)
    assert again.findings[0].value == pytest.approx(1 / 3) and again.usage.model_calls == 0


def test_agents_always_sends_each_line_that_needs_data_to_an_agent(shared_home):
    worksheet = 'p = max(peers("ZPHM"))\nm = gross_margin(p, "2024")\nm * 2'
    with Copilot(model=(model := instant_model(profile="small")), sample=True, home=shared_home) as copilot:
        usual = copilot.ask(worksheet)
        assert [request.role for request in model.requests] == ["planner", "planner"]  # with its second try
        always = copilot.ask(worksheet, agents="always")
    assert [request.role for request in model.requests[2:]] == ["planner", "agent", "agent", "planner"]
    assert always.answer == usual.answer and always.status == "answered"
    assert [bool(subtask.tools) for subtask in always.subtasks] == [True, True, False]


@pytest.mark.parametrize("sample", [False, True])
def test_every_measures_keywords_confirm_its_tool_so_that_a_look_up_asks_no_agent(shared_home, sample):
    index = ToolIndex.load(home=shared_home, sample=sample)
    wanted = [(measure.label.replace("{} ", ""), first_dataset(measure)) for measure in measures().values()]
    wanted += [(label, table.of(kind)) for label, table in wanted for kind in table.kinds]
    unconfirmed = [
        label
        for label, table in wanted
        if index.usable(index.get(table.tool))
        and table.tool not in [match.name for match in index.select([label, table.keywords])]
    ]
    assert not unconfirmed


def test_real_tools_give_values_with_units_that_join_with_any_other(shared_home, recordings):
    def agent(request):
        rate = "SOFR" in request.messages[1][1].rpartition("Fetch:")[2]
        return (finds("fixedincome.rate.sofr", "rate") if rate else finds("jodi.gas.production", "norway"))(request)

    with Copilot(model=instant_model(agent=agent), recordings=recordings, home=shared_home) as copilot:
        answer = copilot.calc('find("natural gas production", ["Norway", "Qatar"], "2024-02")')
        assert [finding.entity.name for finding in answer.findings] == ["Norway", "Qatar"]
        assert "(cubic metres)" in answer.answer and "billion in February 2024" in answer.answer
        answer = copilot.calc('find("SOFR rate", "Japan", "2026-08-04") - fed_funds_rate("2026-08-04")')
    assert answer.findings[0].unit == "fraction" and abs(answer.findings[0].value) < 0.002
    assert "nothing in its call names Japan" in answer.gaps[0]
