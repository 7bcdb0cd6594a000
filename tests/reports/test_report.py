import csv
import re

import pytest
from pytest import approx

from copilot import api
from copilot.errors import ModelError, UsageError
from copilot.testing import instant_model
from tests.support import books as own
from tests.support.reports import assert_sound, headings, section, stated
from tests.support.review import verdict

FIRST_PAGE = ["View", "Range of value", "What drives it", "Risks from the filing", "What would change the view"]


def assumed(answer, case=""):
    numbers = {each.name: each.value for each in answer.assumptions}
    return {name: numbers.get(f"{case}_{name}", number) for name, number in numbers.items() if "_" not in name}


def roles(model):
    return [request.role for request in model.requests]


def test_a_small_model_gives_a_whole_memo_whose_view_matches_an_independent_calculation(
    scripted, shared_home, tmp_path
):
    copilot, model = scripted("small", reviewer=verdict("revise", 2, ["Say more."]))
    answer = copilot.report("Quillstone Software", tmp_path)
    assert_sound(answer, shared_home)
    assert (answer.status, answer.gaps, roles(model)) == ("answered", [], ["master", "analyst", "reviewer"])
    assert headings(answer)[:5] == FIRST_PAGE
    assert {"Financial statements", "Share price", "Competitors", "News", "Notes"} < set(headings(answer))

    b = own.books("QLLS", period="ttm")
    for case in ("bear", "base", "bull"):
        assert stated(answer, f"{case}-case value per share") == approx(own.driver_value(b, **assumed(answer, case)))
    for name, words in (
        ("growth", "revenue growth a year"),
        ("margin", "operating margin"),
        ("discount", "discount rate"),
    ):
        implied = stated(answer, f"{words} implied by the price")
        assert own.driver_value(b, **assumed(answer) | {name: implied}) == approx(b.price)
    assert assumed(answer)["margin"] == round(b.operating / b.sales, 3)
    low, high = (stated(answer, f"{case}-case value per share") for case in ("bear", "bull"))
    assert ("within the range" in section(answer, "View")) == (low < b.price < high)

    page, text = ((tmp_path / f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "md"))
    assert "Range of value" in page and "Say more." in text and "not advice" in text
    assert len(answer.charts) == 5 and all(
        (tmp_path / link).is_file() for link in re.findall(r"\]\((charts/.+)\)", text)
    )
    assert 245 < len(list(csv.DictReader((tmp_path / "data" / "prices.csv").open()))) < 265
    assert answer.files[:2] == [str(tmp_path / "report.md"), str(tmp_path / "report.html")]


def test_a_capable_model_chooses_and_writes_within_twelve_calls_but_cannot_invent(scripted, shared_home):
    chosen = {"growth": 0.12, "bear_growth": 0.05, "bull_growth": 0.2, "discount": 0.1}
    turn = iter("abcdefghij")

    def analyst(request):
        name = re.search(r"(\{r\d+\}) .*base-case value per share", request.messages[-1][1])[1]
        view = f"It is worth {name}. Sales will reach $999 billion. See https://made-up.example/a. Take {next(turn)}."
        return {"view": view, "bull": "Volume grows.", "bear": "Prices fall.", "statements": "Revenue grew."}

    copilot, model = scripted(
        options={"sample": True, "review_rounds": 10},
        master=[
            {"assumptions": chosen | {"discount": 10}},
            {"assumptions": chosen, "competitors": ["KSTW", "BRMG", "Nonesuch"], "analyses": ["profit_bridge", "no"]},
        ],
        analyst=analyst,
        reviewer=verdict("more_data", 3, requests=["What is its inventory?"]),
        planner={"worksheet": 'inventory("ZPHM")'},
    )
    answer = copilot.report("ZPHM", set={"discount": "8%"})
    assert_sound(answer, shared_home)
    assert len(model.requests) <= 12 and answer.review.rounds > 2 and not answer.review.approved
    assert "share price" not in model.requests[0].messages[-1][1]
    assert (assumed(answer)["growth"], assumed(answer)["discount"]) == (0.12, 0.08)
    assert [each.name for each in answer.assumptions if each.origin == "user"] == ["discount"]
    value = own.driver_value(own.books("ZPHM", period="ttm"), **assumed(answer))
    assert f"It is worth ${value:.2f}. Take" in section(answer, "View")
    assert "999" not in answer.answer and "made-up" not in answer.answer
    assert "**Bull.** Volume grows." in section(answer, "Bull and bear cases")
    assert "inventory" in section(answer, "Ordered by the reviewer") and "What moved profit" in headings(answer)
    assert "Bramblegate Trucks is left out" in section(answer, "Notes")
    assert "“Nonesuch” matches no listed company" in section(answer, "Notes") and answer.answer.count("Nonesuch") == 1


def test_a_bank_is_valued_and_reviewed_as_one_with_the_users_options_and_specialists(scripted, shared_home, tmp_path):
    (tmp_path / "note.md").write_text("# Visit\nAldercrest Bancorp plans to close its branch at Narvane.")
    copilot, model = scripted(
        planner=[{"worksheet": 'growth = revenue("ALDQ") + eps("ALDQ")'}, {"worksheet": 'interest_expense("ALDQ")'}]
    )
    answer = copilot.report(
        "ALDQ",
        tmp_path / "out",
        period="6m",
        benchmark="QLLS",
        peers=["MSGF", "Nonesuch Widgets"],
        roles=[{"name": "Funding", "brief": "What does its funding cost?"}],
        docs=[tmp_path / "note.md"],
        review=False,
    )
    assert_sound(answer, shared_home)
    assert roles(model) == ["master", "planner", "planner", "analyst"]
    assert answer.gaps == ["“Nonesuch Widgets” matches no listed company, and is not compared."]
    value = own.earnings_value(own.books("ALDQ", period="ttm"), **assumed(answer))
    assert stated(answer, "base-case value per share") == approx(value)
    assert "Net interest income" in answer.answer and not re.search("EBITDA|cash flow", answer.answer)
    assert "Quillstone" in section(answer, "Share price") and "from 2025-08-27" in section(answer, "Share price")
    assert "interest expense" in section(answer, "Funding") and "Narvane" in section(answer, "From your files")
    assert not any("Narvane" in file.read_text() for file in (tmp_path / "out" / "data").iterdir())


def test_a_loss_maker_gets_no_value_but_the_margin_that_its_price_needs_even_with_no_model(scripted, shared_home):
    copilot, _ = scripted(master=ModelError("Down."), analyst=ModelError("Down."))
    answer = copilot.report("BRMG")
    assert (answer.status, answer.interrupted) == ("partial", True)
    assert any("cannot be valued" in gap for gap in answer.gaps) and "worth" not in section(answer, "View")
    b, margin = own.books("BRMG", period="ttm"), stated(answer, "operating margin implied by the price")
    assert own.driver_value(b, **assumed(answer) | {"margin": margin}) == approx(b.price)


async def test_a_report_that_broke_off_resumes_without_asking_its_master_again(scripted, shared_home, tmp_path):
    copilot, _ = scripted(analyst=ModelError("Down."), options={"sample": True, "as_of": "2025-06-02"})
    answer = await copilot.aask("MSGF", workflow="report", out=tmp_path)
    assert "no written view" in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert max(str(finding.period.end or "") for finding in answer.findings) == "2025-06-02"
    model = instant_model(profile="large")
    again = await api.answer_of(api.resume(answer.run_id, model=model, home=shared_home))
    assert again.review.approved and roles(model) == ["analyst", "reviewer"]
    assert "no written view" not in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_with_prices_alone_each_lack_is_a_gap_and_a_specialist_is_reassigned_once(scripted):
    answer = scripted()[0].report("MRDX", benchmark="ZPHM")
    assert answer.status == "partial" and "$412.56" in section(answer, "View")
    assert "Share price" in headings(answer) and "Range of value" not in headings(answer)
    again = [subtask.role for subtask in answer.subtasks if "reassigned" in subtask.reason]
    assert "Statements analyst" in again and len(again) == len(set(again))


def test_a_real_bank_with_annual_statements_only_is_valued(scripted, shared_home, recordings):
    copilot, model = scripted("small", options={"recordings": recordings, "as_of": "2026-03-20"})
    answer = copilot.report("JPM", peers=["XOM"])
    assert_sound(answer, shared_home)
    assert len(model.requests) <= 4 and "Net interest income" in section(answer, "Financial statements")
    assert stated(answer, "bear-case value per share") < stated(answer, "bull-case value per share")


@pytest.mark.parametrize(
    ("company", "options", "cause"),
    [
        ("Nonesuch Widgets", {}, "No listed company"),
        ("QQQQQ", {}, "No data on QQQQQ"),
        ("ZPHM and KSTW", {}, "--peers"),
        ("ZPHM", {"roles": [{"name": "A", "brief": "B", "tools": ["no.such"]}]}, "no.such"),
        ("ALDQ", {"set": {"margin": 0.2}}, "has no margin"),
    ],
)
def test_what_cannot_be_reported_on_says_why_and_writes_nothing(scripted, tmp_path, company, options, cause):
    # The model's guess counts for nothing unless that company's profile has the name.
    answer = scripted(ticker={"ticker": "ZPHM"})[0].report(company, tmp_path / "out", **options)
    assert answer.status == "unanswered" and cause in " ".join(answer.gaps)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"period": "soon"}, "--period"),
        ({"period": "0y"}, "out of range"),
        ({"benchmark": "the whole market"}, "--benchmark"),
        ({"out": __file__}, "not a folder"),
        ({"peers": list("ABCDEFGHIJK")}, "at most 10"),
        ({"roles": [{"name": "Debt"}]}, "brief"),
        ({"set": {"luck": 1}}, "no assumption luck"),
        ({"set": {"discount": "high"}}, "takes a number"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(scripted, options, cause):
    copilot, model = scripted()
    with pytest.raises(UsageError, match=cause):
        copilot.report("ZPHM", **options)
    assert model.requests == []
