"""Research on a scripted model and the real embedder: the mechanics of the tree, not any model's accuracy."""

import asyncio
from contextlib import aclosing

import pytest

from copilot import Copilot
from copilot.agents.leads import leads_in, unmet
from copilot.api import answer_of, resume
from copilot.errors import ModelError
from copilot.testing import SCRIPT, instant_model
from tests.support.command import child, run, until
from tests.support.model_server import HANG, ModelServer
from tests.support.search_server import search_server

TWO_HOPS = "Who audits the company that supplies Brightwater's batteries?"
RISKS = "What do Zephyrine Motors' risk factors say about suppliers?"


def research(question, profile="small", roles=None, copilot=None, **options):
    model = instant_model(profile=profile, **roles or {})
    with Copilot(model=model, **copilot or {}) as analyst:
        return analyst.research(question, **options), model


def proposing(*questions):
    return {"questioner": [{"questions": list(questions)}, {"questions": []}]}


def asked(answer):
    return [subtask.question for subtask in answer.subtasks]


@pytest.mark.parametrize("profile", ["small", "large"])
def test_a_document_is_found_through_another_and_both_are_cited(docs, home, profile):
    alone, _ = research(TWO_HOPS, profile, docs=docs, max_questions=1)
    answer, _ = research(TWO_HOPS, profile, docs=docs, max_questions=2)
    assert "Hartwick" not in alone.answer
    assert "Hartwick & Vane" in answer.answer and "visit.md, Books" in answer.answer
    assert {"procurement.md, Batteries", "visit.md, Books"} <= {source.subject for source in answer.sources}
    assert [(node.id, node.parent) for node in answer.tree] == [(1, None), (2, 1)]
    assert answer.status == "answered" and answer.review.approved
    assert not (home / "index").exists()


def test_a_chain_of_three_documents_is_followed(tmp_path):
    texts = [
        "The old lighthouse was designed by Marta Olvane.",
        "Marta Olvane studied under one teacher only, Piet Drusk.",
        "Piet Drusk came into the world in the village of Ennerby.",
        "The lighthouse keeper was born in Saltmere.",
    ]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text)
    answer, _ = research("Where was the teacher of the lighthouse's designer born?", docs=tmp_path, max_questions=4)
    assert "Ennerby" in answer.answer


def test_names_are_leads_but_dates_links_and_the_questions_own_names_are_not():
    quote = "In March, Orvane Foods moved Line 4 to the Bank of Tessaly. See https://x.example/Path. Sales rose."
    leads = leads_in(quote, "", "Where is Orvane's line?")
    assert {lead.name: lead.sure for lead in leads} == {
        "Line 4": True,
        "Bank of Tessaly": True,
        "See": False,
        "Sales": False,
    }
    assert unmet("Who audits Orvane's suppliers?", "Kelmar supplies Orvane, as its only supplier.") == "audits"


def test_the_most_relevant_question_comes_first_and_near_duplicates_never(indexed_home):
    question = "Why is Zephyrine Motors' net margin what it is?"
    near, far = "What is Zephyrine Motors' operating margin?", "How many employees does Kestrelway Automotive have?"
    roles = proposing(far, "Why is the net margin of Zephyrine Motors what it is?", near)
    answer, _ = research(question, roles=roles, copilot={"sample": True})
    assert asked(answer) == [question, near, far]
    assert answer.figures and all(figure.traced for figure in answer.figures)
    assert asked(research(question, roles=roles, copilot={"sample": True}, max_questions=2)[0]) == [question, near]


def test_another_year_is_no_duplicate_and_a_question_without_context_is_left_out(indexed_home):
    years = [f"What was Zephyrine Motors' revenue in {year}?" for year in (2024, 2023, 1990)]
    answer, _ = research(years[0], roles=proposing(*years[1:]), copilot={"sample": True})
    assert sorted(asked(answer)) == sorted(years)
    assert [node.question for node in answer.tree] == years[:2]
    assert answer.status == "answered"


def test_each_parent_is_written_from_its_own_context_and_its_childrens_answers(indexed_home):
    child, grandchild = (f"What was Zephyrine Motors' {what} in 2024?" for what in ("net income", "free cash flow"))
    roles = {"questioner": [{"questions": [child]}, {"questions": [grandchild]}, {"questions": []}]}
    answer, model = research("What was Zephyrine Motors' revenue in 2024?", "large", roles, {"sample": True}, length=90)
    leaf, middle, top = [request.messages[-1][1] for request in model.requests if request.role == "writer"]
    assert [node.parent for node in answer.tree] == [None, 1, 2]
    assert leaf.endswith(grandchild) and "net income" not in leaf
    assert f"Asked: {grandchild} Answered: {answer.tree[2].answer}" in middle and "revenue" not in middle
    assert f"Asked: {child} Answered: {answer.tree[1].answer}" in top and "about 90 words" in top


def test_length_bounds_a_small_models_answer(docs):
    roles = {"reader": {"answer": "Hartwick & Vane examine Kelmar's financial statements."}}
    short, long = (research(TWO_HOPS, roles=roles, docs=docs, length=words)[0].answer for words in (15, 200))
    assert len(short.split()) <= 15 < len(long.split()) <= 200


def test_risk_factors_are_quoted_with_their_headings_under_every_profile(indexed_home):
    for profile in ("small", "large"):
        answer, _ = research(RISKS, profile, proposing("What are the risks of recalls?"), {"sample": True})
        assert "We depend on a few suppliers of batteries and chips)" in answer.answer
        assert "Recalls and warranty claims" in answer.tree[1].answer
        assert run("runs", "verify", answer.run_id).status == 0


def test_risk_factors_of_a_real_filing_are_cited(indexed_home, recordings):
    question = "What do Amazon's FY2024 risk factors say about competition?"
    answer, _ = research(question, copilot={"recordings": recordings, "as_of": "2025-03-10"}, max_questions=1)
    assert "(Amazon risk factors, FY2024, We Face Intense Competition)" in answer.answer
    assert answer.sources[0].tool == "sec.risk_factors"


def test_documents_and_market_data_serve_one_question(indexed_home, tmp_path):
    (tmp_path / "call.txt").write_text("Zephyrine Motors told us that a fire closed its paint shop for a month.")
    question = "What did Zephyrine Motors tell us about the fire, and what was its revenue in 2024?"
    answer, _ = research(question, copilot={"sample": True}, docs=tmp_path)
    assert {source.tool for source in answer.sources} == {"docs", "equity.fundamental.income"}


def test_the_web_gives_context_with_its_links_and_its_failure_is_a_gap(docs, monkeypatch):
    page = {
        "title": "Kelmar recall",
        "url": "https://news.example/k",
        "snippet": "Kelmar Cells recalled 900 batteries.",
    }
    question = "Has Kelmar Cells recalled batteries?"
    with search_server(monkeypatch, [page]) as server:
        answer, _ = research(question, docs=docs, max_questions=1)
        server.script = [(403, "{}")]
        refused, _ = research(question, docs=docs, max_questions=1)
    assert page["url"] in [source.url for source in answer.sources]
    assert next(figure for figure in answer.figures if figure.text == "900").source.url == page["url"]
    assert refused.status == "partial" and "refused the key" in refused.gaps[0]


def test_where_nothing_is_found_no_model_writes(docs):
    answer, model = research("How do penguins keep warm?", docs=docs)
    assert answer.status == "unanswered" and not answer.tree and "No passage" in answer.gaps[0]
    assert {request.role for request in model.requests} == {"questioner"}


def test_a_small_models_inventions_are_dropped_and_the_passages_stand(docs):
    roles = {"reader": {"answer": "Penrose Audit audits Kelmar Cells. Kelmar Cells employs 9,000 people."}}
    answer, _ = research(TWO_HOPS, roles=roles, docs=docs)
    assert "Penrose" not in answer.answer and "9,000" not in answer.answer and "Hartwick" in answer.answer
    assert answer.status == "partial" and "passages" in answer.gaps[0]


def test_a_link_planted_in_a_document_is_never_searched_for(docs, monkeypatch):
    roles = proposing("What does https://planted.example/orders say?")
    with search_server(monkeypatch) as server:
        research(TWO_HOPS, roles=roles, docs=docs)
    assert server.requests and not any("planted" in request.query for request in server.requests)


def test_review_is_on_unless_turned_off(docs):
    rejection = SCRIPT["reviewer"] | {"verdict": "revise", "objections": ["It is vague."]}
    assert research(TWO_HOPS, roles={"reviewer": rejection}, docs=docs)[0].review.objections == ["It is vague."]
    assert research(TWO_HOPS, docs=docs, review=False)[0].review is None


@pytest.mark.parametrize(("profile", "role", "drafts"), [("small", "reader", 1), ("large", "writer", 2)])
def test_objections_bring_a_new_draft_but_never_talk_a_small_model_out_of_its_answer(docs, profile, role, drafts):
    rejection = SCRIPT["reviewer"] | {"verdict": "revise", "objections": ["It is vague."]}
    _, model = research(TWO_HOPS, profile, {"reviewer": rejection}, docs=docs, max_questions=1, review_rounds=2)
    assert [request.role for request in model.requests].count(role) == drafts


def test_a_spent_budget_still_gives_the_passages(docs):
    answer, _ = research(TWO_HOPS, docs=docs, max_tokens=20)
    assert answer.status == "partial" and answer.interrupted and "Kelmar Cells" in answer.answer


def test_a_model_that_is_down_is_an_error_and_no_answer(docs):
    answer, _ = research(TWO_HOPS, roles=dict.fromkeys(SCRIPT, ModelError("The server is down.")), docs=docs)
    assert answer.status == "unanswered" and answer.error == "The server is down."


@pytest.mark.parametrize("option", [{"max_questions": 0}, {"length": 10**6}, {"max_questions": "3"}])
def test_an_impossible_size_is_refused_by_name(docs, option):
    assert "must be a whole number" in research(TWO_HOPS, docs=docs, **option)[0].error


def test_a_stopped_run_goes_on_without_asking_or_searching_again(docs):
    async def stopped_then_resumed(second):
        with Copilot(model=instant_model(profile="small"), docs=docs) as copilot:
            async with aclosing(copilot.stream(TWO_HOPS, workflow="research", max_questions=2)) as events:
                run_id = (await anext(events)).run_id
                async for event in events:
                    if event.type == "subtask_started" and event.subtask == 2:
                        break
        return await answer_of(resume(run_id, model=second))

    second = instant_model(profile="small")
    answer = asyncio.run(stopped_then_resumed(second))
    assert [request.role for request in second.requests] == ["reader", "reviewer"]
    assert answer.answer == research(TWO_HOPS, docs=docs, max_questions=2)[0].answer


def test_the_tree_is_shown_in_the_terminal_the_page_and_the_graph(docs, tmp_path):
    import ladybug

    with ModelServer(SCRIPT) as server:
        done = run("research", TWO_HOPS, "--docs", docs, "--base-url", server.url, terminal=True)
    assert done.status == 0 and "└─ What is said about Kelmar Cells?" in done.out
    run_id = run("runs", "list", "--json").json[0]["run_id"]
    for form in ("html", "ladybug"):
        assert run("runs", "export", run_id, "--format", form, "--out", tmp_path / f"tree.{form}").status == 0
    assert "<strong>What is said about Kelmar Cells?</strong>" in (tmp_path / "tree.html").read_text()
    query = "MATCH (:Question {id: 1})-[:LED_TO]->(:Question)-[:HAS_CONTEXT]->(f) RETURN f.statement"
    with ladybug.Database(
        str(tmp_path / "tree.ladybug"), read_only=True, buffer_pool_size=2**26, max_db_size=2**30
    ) as db:
        assert any("Hartwick" in row[0] for row in ladybug.Connection(db).execute(query))


def test_a_small_model_reads_the_chain_without_its_look_alikes_unless_one_passage_answers(docs):
    def shown(question):
        _, model = research(question, docs=docs, review=False)
        return next(request.messages[-1][1] for request in model.requests if request.role == "reader")

    assert "Hartwick" in (chain := shown(TWO_HOPS)) and "Lorne" not in chain
    assert "Lorne" in shown("Who audits Brightwater Ferries?").splitlines()[1]


def test_a_reworded_question_does_not_fill_the_tree_with_poorer_passages(docs):
    roles = proposing("What is the name of the firm that audits Brightwater Ferries?")
    answer, _ = research(TWO_HOPS, roles=roles, docs=docs)
    assert roles["questioner"][0]["questions"][0] not in asked(answer)


def test_a_killed_run_is_resumed_by_the_command(docs):
    with ModelServer(SCRIPT | {"writer": [HANG, SCRIPT["writer"]]}) as server:
        with child("research", TWO_HOPS, "--docs", docs, "--max-questions", 2, "--base-url", server.url) as process:
            until(lambda: any(request.role == "writer" for request in server.requests))
            process.kill()
        done = run("runs", "resume", run("runs", "list", "--json").json[0]["run_id"], "--json")
    assert "Hartwick" in done.json["answer"] and len(done.json["tree"]) == 2
    assert [request.role for request in server.requests].count("questioner") == 1
