import io
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from copilot.errors import ModelError
from tests.support.questions import CAP, CHART, MARGIN, MARGINS


def drafting(site, run):
    next(event for event in site.events(run) if event["type"] == "draft_text")


def test_a_question_gives_a_traced_answer_and_its_evidence(site):
    run = site.ask()
    assert run["status"] == "answered"
    assert [figure["text"] for figure in run["result"]["figures"]] == ["$240.0 billion", "2026-02-27"]
    assert 'data-figure="0"' in run["html"]
    excerpt = site.get(f"/api/v1/runs/{run['run_id']}/figures/0").json()["origin"]["excerpts"][0]
    marked = next(row for row in excerpt["rows"] if row["marked"])
    assert float(marked["cells"][excerpt["columns"].index("market_cap")].replace(",", "")) == pytest.approx(240e9, 1e-4)


def test_a_listener_may_leave_and_a_later_one_hears_every_event(site):
    site.model.paused.set()
    run = site.start()
    drafting(site, run)
    assert site.get(f"/api/v1/runs/{run['run_id']}").json()["status"] == "running"
    site.model.paused.clear()
    events = list(site.events(run))
    types = [event["type"] for event in events]
    assert (types[0], types[-1]) == ("run_started", "run_finished")
    assert {"subtasks_added", "tool_called", "subtask_finished", "draft_text"} <= set(types)
    assert "model_replied" not in types
    assert events[0]["options"] == {}


def test_a_follow_up_knows_its_own_conversation_and_no_other(site):
    cars, software = site.ask(), site.ask(MARGIN)
    assert "$61.0 billion" in site.ask("And Kestrelway Automotive?", follows=cars["run_id"])["result"]["answer"]
    answer = site.ask("And Nimbuswick Cloud?", follows=software["run_id"])["result"]["answer"]
    assert "operating margin" in answer
    assert "Zephyrine" not in answer


def test_a_full_server_refuses_clearly_and_stopping_a_run_makes_room(serve):
    site = serve(max_runs=2)
    site.model.paused.set()
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: site.post("/api/v1/runs", json={"question": CAP}), range(6)))
    replies.sort(key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [201, 201, 429, 429, 429, 429]
    assert "limit of runs at once (2)" in replies[-1].json()["detail"]
    assert replies[-1].headers["Retry-After"]
    run = replies[0].json()
    drafting(site, run)
    assert site.post(f"/api/v1/runs/{run['run_id']}/stop").json()["status"] == "interrupted"
    assert "subtask_finished" in [event["type"] for event in site.events(run)]
    assert site.get(f"/api/v1/runs/{run['run_id']}/export?format=md").status_code == 409
    assert site.start()["status"] == "running"


def test_shutting_down_leaves_runs_fit_to_resume(serve):
    site = serve()
    site.model.paused.set()
    run = site.start()
    events = site.events(run)
    next(event for event in events if event["type"] == "draft_text")
    site.shut_down()
    assert {event["type"] for event in events} <= {"draft_text"}
    assert [each["status"] for each in serve().get("/api/v1/runs").json()] == ["interrupted"]


def test_a_run_of_another_process_is_shown_but_not_stopped(serve):
    other, site = serve(), serve()
    other.model.paused.set()
    path = f"/api/v1/runs/{other.start()['run_id']}"
    assert site.get(path).json()["status"] == "running"
    assert site.post(f"{path}/stop").status_code == 409


def test_concurrent_questions_each_get_their_own_answer(site):
    caps = {"ZPHM": "$240.0", "KSTW": "$61.0", "QLLS": "$820.0", "NMBW": "$505.0", "TRNH": "$265.0", "MSGF": "$36.0"}
    with ThreadPoolExecutor(6) as pool:
        runs = pool.map(lambda symbol: site.ask(f"market_cap({symbol!r})"), caps)
    assert [run["result"]["figures"][0]["text"] for run in runs] == [f"{cap} billion" for cap in caps.values()]


def test_a_failing_model_gives_an_unanswered_run_with_the_cause(serve):
    run = serve({"planner": ModelError("The key was refused."), "writer": ModelError("The key was refused.")}).ask()
    assert run["status"] == "unanswered"
    assert "The key was refused." in run["result"]["error"]


def test_an_answer_that_cannot_be_saved_still_arrives(site, home):
    (home / "runs").write_text("in the way")
    run = site.ask()
    assert site.get(f"/api/v1/runs/{run['run_id']}/figures/0").json()["traced"]


def test_bad_requests_are_refused_in_a_sentence_and_take_no_place(serve):
    site = serve(max_runs=1)
    for body, status, words in [
        ({"question": " ?"}, 400, "empty"),
        ({"question": "x" * 3000}, 400, "limit"),
        ({"question": "x", "workflow": "report", "follows": "a"}, 400, "follow"),
        ({"question": "x", "workflow": "trade"}, 422, "workflow"),
        ({}, 422, "question"),
        *(({"question": "x", name: "y"}, 422, name) for name in ("model", "base_url", "data", "docs", "out")),
    ]:
        reply = site.post("/api/v1/runs", json=body)
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), body
    for content in (b"{", b'{"question": "\\ud800"}', b'{"question": "x", "\\ud800": 1}', b"\xff"):
        reply = site.post("/api/v1/runs", content=content, headers={"Content-Type": "application/json"})
        assert reply.status_code in (400, 422), content
    path = f"/api/v1/runs/{site.ask()['run_id']}"
    for missing in ("/api/v1/runs/none", "/api/v1/runs/%2e%2e/events", f"{path}/figures/-1", f"{path}/charts/0"):
        assert site.get(missing).status_code == 404, missing


def test_every_format_can_be_downloaded(site):
    run_id = site.ask()["run_id"]
    for format, inside in {
        "md": b"$240.0",
        "html": b"$240.0",
        "json": b"$240.0",
        "ipynb": b"cells",
        "xlsx": b"xl/",
    }.items():
        reply = site.get(f"/api/v1/runs/{run_id}/export", params={"format": format})
        assert inside in reply.content
        assert reply.headers["Content-Disposition"] == f'attachment; filename="{run_id}.{format}"'


def test_a_chart_is_served_and_goes_with_the_markdown(site):
    run = site.ask(CHART)
    path = f"/api/v1/runs/{run['run_id']}"
    assert f'src="{path}/charts/0"' in run["html"]
    picture = site.get(f"{path}/charts/0").content
    assert picture.startswith(b"\x89PNG")
    [panel] = site.get(f"{path}/charts/0?format=json").json()["panels"]
    assert [trace["name"] for trace in panel["traces"]] == ["Quillstone Software", "Nimbuswick Cloud"]
    assert panel["traces"][0]["values"][-1] == ["2026-02-27", pytest.approx(331.08)]
    archive = zipfile.ZipFile(io.BytesIO(site.get(f"{path}/export?format=md").content))
    name = f"{run['run_id']}-charts/1.png"
    assert archive.read(name) == picture
    assert name in archive.read(f"{run['run_id']}.md").decode()


@pytest.mark.parametrize("workflow, question", [("report", "TRNH"), ("research", MARGINS)])
def test_reports_and_research_run_like_questions(site, workflow, question):
    run = site.ask(question, workflow=workflow)
    assert (run["workflow"], run["can_follow"], run["result"]["error"]) == (workflow, True, None)
    assert run["result"]["figures"]


def test_openapi_describes_the_manuals_routes_and_no_others(site):
    document = site.get("/api/v1/openapi.json").json()
    manual = (Path(__file__).parents[2] / "docs" / "serve.md").read_text(encoding="utf-8")
    documented = re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) /[^`?]*)", manual)
    routes = [f"{verb.upper()} {path}" for path, verbs in document["paths"].items() for verb in verbs]
    assert {re.sub(r"/[A-Z]+", "/*", route) for route in documented} - {"GET /openapi.json"} == {
        re.sub(r"/\{\w+\}", "/*", route.replace("/api/v1", "")) for route in routes
    }
    assert "SubtaskFinished" in document["components"]["schemas"]
