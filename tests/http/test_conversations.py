import shutil
from pathlib import Path

import pytest

from copilot import engine
from copilot.errors import ModelError
from copilot.runs.store import Store
from tests.support.questions import CAP, MARGIN, planner

OLD_RUNS = Path(__file__).parents[1] / "runs" / "format-1"


def listed(site, **parameters):
    found = site.get("/api/v1/conversations", params=parameters).json()
    return [(each["title"], len(each["turns"])) for each in found]


def test_a_conversation_outlives_the_server_and_a_follow_up_is_about_the_turn_that_it_names(serve):
    first = serve()
    opening = first.ask(CAP)
    first.ask(MARGIN, follows=opening["run_id"])
    first.shut_down()
    site = serve()
    assert site.get(f"/api/v1/runs/{opening['run_id']}").json() == opening
    assert list(site.events(opening))[-1]["answer"] == opening["result"]
    branch = site.ask("And Kestrelway Automotive?", follows=opening["run_id"])
    assert ("$61.0 billion" in branch["result"]["answer"], branch["follows"]) == (True, opening["run_id"])
    turns = site.get(f"/api/v1/conversations/{branch['run_id']}").json()["turns"]
    assert [turn["question"] for turn in turns] == [CAP, MARGIN, "And Kestrelway Automotive?"]


def test_conversations_are_searched_renamed_and_deleted(site, home):
    cars, software = site.ask(CAP), site.ask(MARGIN)
    site.ask("And Kestrelway Automotive?", follows=cars["run_id"])
    assert listed(site) == [(CAP, 2), (MARGIN, 1)]
    assert listed(site, search="KESTRELWAY market") == listed(site, limit=1) == [(CAP, 2)]
    path = f"/api/v1/conversations/{cars['run_id']}"
    assert site.patch(path, json={"title": " Cars\n<b>é "}).json()["title"] == "Cars <b>é"
    assert listed(site, search="cars") == [("Cars <b>é", 2)]
    assert site.patch(path, json={"title": ""}).json()["title"] == CAP
    assert site.delete(path).status_code == 204
    assert [folder.name for folder in (home / "runs").iterdir()] == [software["run_id"]]
    assert site.delete(path).status_code == site.get(f"/api/v1/runs/{cars['run_id']}").status_code == 404
    assert site.post("/api/v1/runs", json={"question": "And?", "follows": cars["run_id"]}).status_code == 410


def test_turns_stay_together_when_their_beginning_is_pruned(site, home):
    opening = site.ask(CAP)["run_id"]
    for _ in range(2):
        site.ask(MARGIN, follows=opening)
    assert Store(home).prune(keep=2) == [opening]
    assert listed(site) == [(MARGIN, 2)]


def test_each_run_of_the_first_release_is_a_conversation_of_one_turn(site, home):
    shutil.copytree(OLD_RUNS, home / "runs", dirs_exist_ok=True)
    conversations = site.get("/api/v1/conversations").json()
    assert [len(each["turns"]) for each in conversations] == [1] * len(list(OLD_RUNS.iterdir()))
    old = next(each["id"] for each in conversations if each["turns"][0]["status"] == "answered")
    assert site.get(f"/api/v1/runs/{old}/figures/0").json()["origin"]
    assert not any(line["is_formula"] for line in site.get(f"/api/v1/runs/{old}/lines").json())
    assert site.ask(MARGIN, follows=old)["status"] == "answered"


def test_a_running_turn_cannot_be_followed_and_is_stopped_by_deleting_it(site):
    site.model.paused.set()
    run_id = site.start()["run_id"]
    assert site.post("/api/v1/runs", json={"question": MARGIN, "follows": run_id}).status_code == 409
    assert site.delete(f"/api/v1/conversations/{run_id}").status_code == 204
    assert listed(site) == []


def test_a_stopped_run_is_resumed_after_a_restart_and_repeats_no_finished_work(serve):
    first = serve()
    first.model.paused.set()
    run = first.start()
    next(event for event in first.events(run) if event["type"] == "draft_text")
    first.shut_down()
    path = f"/api/v1/runs/{run['run_id']}"
    assert "another model, market or day" in serve(as_of="2025-01-02").post(f"{path}/resume").json()["detail"]
    site = serve()
    assert site.get(path).json()["can_resume"]
    resumed = site.post(f"{path}/resume?wait=true").json()
    assert (resumed["status"], resumed["can_resume"]) == ("answered", False)
    assert [request.role for request in site.model.requests] == ["writer"]
    assert "tool_called" not in [event["type"] for event in site.events(run)]
    assert site.post(f"{path}/resume").status_code == 409


def test_a_failed_run_says_why_without_flags_and_is_resumed(serve, caplog):
    faults = [ModelError("The server is away. Start it, or check --base-url.")]
    site = serve({"planner": lambda request: faults.pop() if faults else planner(request)})
    run = site.ask(MARGIN)
    assert run["error"] == "The server is away. Start it. Whoever runs this server can change that."
    assert "--base-url" not in run["html"] and "--base-url" in run["result"]["error"]
    site.until(lambda: "--base-url" in caplog.text)
    assert [each["status"] for each in site.get("/api/v1/runs").json()] == ["unanswered"]
    assert site.post(f"/api/v1/runs/{run['run_id']}/resume?wait=true").json()["status"] == "answered"
    assert [each["status"] for each in site.get("/api/v1/runs").json()] == ["answered"]
    assert [event["type"] for event in serve().events(run)].count("run_finished") == 1


@pytest.mark.timeout(120)
def test_a_silent_model_is_named_while_the_run_waits(site, monkeypatch):
    assert engine.SILENCE <= 20
    monkeypatch.setattr(engine, "SILENCE", 0.05)
    site.model.paused.set()
    assert any(event.get("what") == ["the language model"] for event in site.events(site.start()))
