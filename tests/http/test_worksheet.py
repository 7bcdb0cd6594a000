from pathlib import Path

import pytest

from copilot.frontends.http.editing import draft_of
from copilot.frontends.http.wording import IN_THE_LOG, for_the_page
from tests.support.questions import GROWN

SHEET = 'rate = 0.08\nsales = revenue("Škoda", 2021)\nsales * (1 + rate) - 2.5 * net_income(["Škoda", "Acme"], "2021")'


def test_each_line_has_its_formula_meaning_result_and_evidence(site):
    path = f"/api/v1/runs/{site.ask(GROWN)['run_id']}"
    rate, sales, grown = site.get(f"{path}/lines").json()
    assert (rate["text"], sales["status"], sales["results"][0]["value"]) == ("rate = 0.08", "done", "$97.0 billion")
    assert "revenue of Quillstone Software" in sales["meaning"] and "income" in sales["calls"][0]
    evidence = site.get(f"{path}/lines/2/results/0").json()
    assert (evidence["text"], evidence["origin"]["kind"]) == (grown["results"][0]["value"], "formula")
    assert site.get(f"{path}/lines/2/results/1").status_code == 404


def test_a_changed_worksheet_is_a_new_turn_that_asks_no_model(site):
    asked = site.ask(GROWN)
    assert asked["result"]["assumptions"] == [{"name": "rate", "value": 0.08, "from": "model"}]
    site.model.requests.clear()
    changed = site.ask(asked["result"]["worksheet"], workflow="calc", set={"rate": "100%"}, follows=asked["run_id"])
    assert "$193.9 billion" in changed["result"]["answer"] and not site.model.requests
    assert len(site.get(f"/api/v1/conversations/{asked['run_id']}").json()["turns"]) == 2
    assert "rate = 1" in site.ask("And Nimbuswick Cloud?", follows=changed["run_id"])["result"]["worksheet"]
    refused = site.post("/api/v1/runs", json={"question": 'revenu("ZPHM")', "workflow": "calc"})
    assert (refused.status_code, "revenue" in refused.json()["detail"]) == (400, True)


def test_an_input_is_changed_wherever_it_stands_and_nothing_else_is():
    inputs = [(each.name, each.value) for each in draft_of(SHEET, {}).inputs]
    named = [("rate", "0.08"), ("company", "Škoda"), ("period", "2021"), ("number in line 3", "2.5")]
    assert inputs == [*named, ("company", "Acme")]
    assert draft_of(SHEET, {0: "11 %", 1: 'A") + ("B', 2: "2020-Q1", 3: "-1,500"}).lines == [
        "rate = 0.11",
        r'sales = revenue("A\") + (\"B", "2020-Q1")',
        r'sales * (1 + rate) - (-1500) * net_income(["A\") + (\"B", "Acme"], "2020-Q1")',
    ]


@pytest.mark.parametrize("typed", ["0,09", "0,090", "nine", "", "1e999", "nan", "1 + 1"])
def test_what_is_no_number_is_refused_at_its_field(typed):
    draft = draft_of(SHEET, {0: typed})
    assert (draft.problem.input, draft.lines) == (0, [])


def test_a_fault_is_placed_at_its_line(site):
    for worksheet, changes, words in [("a = 1\nrevenu('X')", {}, "revenue"), (SHEET, {2: "soon"}, "soon")]:
        problem = site.post("/api/v1/worksheet", json={"worksheet": worksheet, "changes": changes}).json()["problem"]
        assert (problem["line"], words in problem["text"]) == (2, True)
    assert draft_of("a = 1\nb = (", {}).problem.line == 2
    assert "revenue(who, when)" in [each["usage"] for each in site.get("/api/v1/functions").json()]


@pytest.mark.parametrize(
    "message, shown",
    [
        (
            "It did not answer. Check that it works, or choose another --model.",
            "It did not answer. Check that it works. +",
        ),
        ("The key is wrong. Set OPENAI_API_KEY to a valid one, or use --model local.", "The key is wrong. +"),
        ("The tool x is left out by --tools.", "The server's settings do not allow this. +"),
        ("It has no answer yet. Finish it with `fincopilot runs resume 1`.", "It has no answer yet. +"),
        ("The run reached its time limit (--timeout).", "The run reached its time limit."),
        ("Internal error (KeyError: 'x'). --verbose shows where.", "Something went wrong inside fincopilot. +"),
        ("/Users/a/App Support/fc/uploads/0a1b/my file.csv is empty.", "my file.csv is empty."),
        (r"Cannot write C:\data\runs\t1.parquet or /var/lib/t2.parquet.", "Cannot write t1.parquet or t2.parquet."),
        ("No P/E -- see https://example.com/a/b, or a / b.", "No P/E -- see https://example.com/a/b, or a / b."),
    ],
)
def test_messages_lose_what_only_the_operator_can_act_on(message, shown):
    assert for_the_page(message, Path("/Users/a/App Support/fc")) == shown.replace("+", IN_THE_LOG)
