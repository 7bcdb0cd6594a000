"""Research on a scripted model: the mechanics of the tree and the argument, not any model's accuracy."""

import asyncio
import shutil
from contextlib import aclosing

import pytest

from copilot import Copilot
from copilot.api import answer_of, resume
from copilot.errors import ModelError
from copilot.runs.store import Store
from copilot.runs.verify import verify
from copilot.testing import SCRIPT, instant_model
from tests.support.search_server import search_server

TWO_HOPS = "Who audits the company that supplies Brightwater's batteries?"
SECOND, FAR = "Who examines the books of Kelmar Cells?", "How do penguins keep warm?"
SHEETS = {
    TWO_HOPS: 'documents("buys batteries", n=1)',
    SECOND: 'documents("Kelmar financial statements examined", n=1)',
    FAR: 'documents("penguins")',
}
ARGUMENT = {
    "conclusion": "Hartwick & Vane examine the financial statements of Kelmar.",
    "supporting": ["Brightwater Ferries buys its batteries from Kelmar Cells.", "Everyone praises such careful work."],
    "opposing": [],
    "unknown": ["Whether the examination is a full audit."],
}


@pytest.fixture
def research(indexed_home):
    def research(question=TWO_HOPS, proposed=(SECOND,), profile="small", sheets=SHEETS, roles=None, **options):
        script = {"questioner": [{"questions": list(proposed)}, {"questions": []}]} | (roles or {})
        model = instant_model(profile=profile, worksheets=sheets, **script)
        with Copilot(model=model, sample=options.pop("sample", False)) as copilot:
            return copilot.research(question, **options), model

    return research


def roles_of(model):
    return [request.role for request in model.requests]


@pytest.mark.parametrize("profile", ["small", "large"])
def test_one_document_leads_to_another_and_the_answer_is_argued_from_both(research, docs, home, profile):
    answer, _ = research(profile=profile, roles={"arguer": ARGUMENT}, docs=docs)
    assert answer.answer == (
        "Hartwick & Vane examine the financial statements of Kelmar (visit.md, Books).\n\n"
        "**For**\n\n- Brightwater Ferries buys its batteries from Kelmar Cells (procurement.md, Batteries).\n\n"
        "**Still unknown**\n\n- Whether the examination is a full audit."
    )
    assert {source.subject for source in answer.sources} == {"procurement.md, Batteries", "visit.md, Books"}
    assert [(node.id, node.parent, node.question) for node in answer.tree] == [(1, None, TWO_HOPS), (2, 1, SECOND)]
    assert "Hartwick" in answer.tree[1].answer and answer.status == "answered" and answer.review
    assert verify(Store(home).load(answer.run_id)).ok


def test_documents_alone_build_no_tool_index(docs, home, built_index):
    shutil.copytree(built_index, home / "index", ignore=shutil.ignore_patterns("tools*"))
    with Copilot(model=instant_model()) as copilot:
        answer = copilot.research("Who welds the hulls?", docs=docs)
    assert "Osk Yard" in answer.answer and not list(home.glob("index/tools*"))


def test_a_branch_calculates_and_one_worksheet_gives_the_whole_tree(research):
    question, branch = "Is Zephyrine Motors safe?", "Did its sales grow?"
    sheets = {question: 'risks("ZPHM", "suppliers", n=1)', branch: 'r = revenue("ZPHM", "2024")\ngrowth(r)'}
    argument = ARGUMENT | {
        "conclusion": "Its revenue changed by {r3}.",
        "supporting": [],
        "opposing": ["Several parts come from a single supplier {r1}."],
    }
    answer, _ = research(question, [branch], "large", sheets, {"arguer": argument}, sample=True)
    growth = answer.figures[0]
    assert growth.source.kind == "formula" and "**Against**\n\n- Several parts" in answer.answer
    assert [(subtask.parent, subtask.depends_on) for subtask in answer.subtasks] == [(None, []), (1, []), (1, [2])]
    with Copilot(sample=True) as copilot:
        assert growth.text.lstrip("+-") in copilot.calc(answer.worksheet).answer


def test_the_most_relevant_question_comes_first_and_one_without_evidence_adds_nothing(research, docs):
    proposed = [FAR, "Who audits the company which supplies Brightwater's batteries", SECOND]
    short, _ = research(proposed=proposed, docs=docs, max_questions=2)
    answer, model = research(proposed=proposed, docs=docs)
    assert [node.question for node in short.tree] == [node.question for node in answer.tree] == [TWO_HOPS, SECOND]
    assert roles_of(model).count("planner") == 3 and answer.subtasks[-1].status == "failed"
    assert answer.status == "answered" and answer.answer.endswith(f"**Still unknown**\n\n- {FAR}")


def test_a_branch_is_mended_and_its_refusal_is_no_gap(research, docs):
    plans = [SHEETS[TWO_HOPS], 'cell("Staff")', 'cell("640")', 'decline("No data on birds.")']
    answer, _ = research(proposed=[SECOND, FAR], roles={"planner": [{"worksheet": p} for p in plans]}, docs=docs)
    assert [finding.value for finding in answer.tree[1].context] == [640] and not answer.gaps


@pytest.mark.parametrize(
    ("question", "status", "words"),
    [(SECOND, "partial", "cannot be answered in full."), (FAR, "unanswered", "cannot be answered.")],
)
def test_a_refusal_allows_for_what_the_search_then_finds(research, docs, question, status, words):
    answer, _ = research(question, [], sheets={question: 'decline("No data on that.")'}, docs=docs)
    assert answer.status == status and f"“{question}” {words} No data on that." in answer.gaps


def test_length_bounds_the_argument(research, docs):
    answer, _ = research(roles={"arguer": ARGUMENT}, docs=docs, length=15)
    assert answer.answer == "Hartwick & Vane examine the financial statements of Kelmar (visit.md, Books)."


def test_a_small_models_inventions_are_dropped_and_the_passages_stand(research, docs):
    invented = ARGUMENT | {"conclusion": "Penrose audits Kelmar Cells. Kelmar Cells is worth $9 million a year."}
    answer, _ = research(roles={"arguer": invented}, docs=docs)
    assert "Penrose" not in answer.answer and "$9" not in answer.answer and "Hartwick" in answer.answer
    assert answer.status == "partial" and "only listed" in answer.gaps[0]


def test_where_nothing_is_found_no_model_writes(research, docs):
    answer, model = research(FAR, [], docs=docs)
    assert answer.status == "unanswered" and not answer.tree and "No passage" in answer.gaps[0]
    assert roles_of(model) == ["planner", "questioner"]


def test_the_web_gives_links_its_failure_is_a_gap_and_a_planted_link_is_never_searched(research, docs, monkeypatch):
    page = {"title": "Recall", "url": "https://news.example/k", "snippet": "Kelmar Cells recalled 900 batteries."}
    with search_server(monkeypatch, [page]) as server:
        answer, _ = research(proposed=["What does https://planted.example/orders say?"], docs=docs, web=True)
        server.script = [(403, "{}")]
        refused, _ = research(SECOND, [], docs=docs, web=True)
    assert {request.query for request in server.requests} == {TWO_HOPS, SECOND}
    assert next(figure for figure in answer.figures if figure.text == "900").source.url == page["url"]
    assert refused.status == "partial" and "refused the key" in refused.gaps[0]


@pytest.mark.parametrize(("profile", "drafts"), [("small", 1), ("large", 2)])
def test_objections_bring_a_new_draft_but_never_talk_a_small_model_out_of_its_answer(research, docs, profile, drafts):
    roles = {"reviewer": SCRIPT["reviewer"] | {"verdict": "revise", "objections": ["It is vague."]}}
    answer, model = research(profile=profile, roles=roles, docs=docs, review_rounds=2)
    assert roles_of(model).count("arguer") == drafts and answer.review.objections == ["It is vague."]


def test_the_reviewer_can_order_a_question_unless_review_is_off(research, docs):
    roles = {"reviewer": [SCRIPT["reviewer"] | {"verdict": "more_data", "data_requests": [SECOND]}, SCRIPT["reviewer"]]}
    assert "Hartwick" in research(proposed=[], roles=roles, docs=docs)[0].answer
    unreviewed, _ = research(proposed=[], roles=roles, docs=docs, review=False)
    assert unreviewed.review is None and "Hartwick" not in unreviewed.answer


def test_a_model_that_fails_late_still_leaves_the_passages(research, docs):
    answer, _ = research(roles={"arguer": ModelError("The server is down.")}, docs=docs)
    assert answer.status == "partial" and answer.interrupted and "Kelmar Cells" in answer.answer


@pytest.mark.parametrize("option", [{"max_questions": 0}, {"length": 10**6}, {"max_questions": "3"}])
def test_an_impossible_size_is_refused_by_name(research, docs, option):
    assert "must be a whole number" in research(docs=docs, **option)[0].error


def test_a_stopped_run_goes_on_without_asking_again(research, docs):
    def model():
        return instant_model(profile="small", worksheets=SHEETS, questioner={"questions": [SECOND]})

    async def stopped_then_resumed(second):
        with Copilot(model=model(), docs=docs) as copilot:
            async with aclosing(copilot.stream(TWO_HOPS, workflow="research", max_questions=2)) as events:
                run_id = (await anext(events)).run_id
                async for event in events:
                    if event.type == "subtask_started" and event.subtask == 2:
                        break
        return await answer_of(resume(run_id, model=second))

    answer = asyncio.run(stopped_then_resumed(second := model()))
    assert roles_of(second) == ["arguer", "reviewer"]
    assert answer.answer == research(docs=docs, max_questions=2)[0].answer
