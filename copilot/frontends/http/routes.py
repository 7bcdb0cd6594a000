"""Version 1 of the API."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from fastapi.sse import EventSourceResponse
from starlette.requests import ClientDisconnect

from copilot.answer import Answer
from copilot.events import Event
from copilot.frontends.http.desk import Desk, LiveRun, public
from copilot.frontends.http.guard import LARGER_BODY_MB, MEGABYTE
from copilot.frontends.http.schemas import About, Refusal, RunRequest, RunState
from copilot.frontends.http.uploads import Upload, kinds
from copilot.runs import export
from copilot.runs.store import RunSummary, SavedRun

PREFIX = "/api/v1"
FILE_BODY = {"required": True, "content": {"application/octet-stream": {}}}

router = APIRouter(
    prefix=PREFIX,
    responses={"4XX": {"model": Refusal}},
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # only for OpenAPI: the guard checks the token
)


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


TheDesk = Annotated[Desk, Depends(_desk)]


async def _run(run_id: str, desk: TheDesk) -> LiveRun | SavedRun:
    live = desk.live(run_id)
    # An interrupted run may have been resumed in a terminal since.
    return live if live and (live.answer or not live.task.done()) else await desk.saved(run_id)


TheRun = Annotated[LiveRun | SavedRun, Depends(_run)]


async def _answer(run: TheRun) -> Answer:
    if not run.answer:
        raise HTTPException(409, "This run has no answer yet. Wait for it, or resume it if it was interrupted.")
    return run.answer


TheAnswer = Annotated[Answer, Depends(_answer)]


@router.get("/about")
def about(desk: TheDesk) -> About:
    """What this server is set to."""
    return About(
        version=version("fincopilot"),
        market="sample" if desk.settings.sample else "recordings" if desk.settings.recordings else "live",
        file_types=sorted(kinds()),
        max_file_bytes=LARGER_BODY_MB[f"{PREFIX}/files"] * MEGABYTE,
        max_runs=desk.max_runs,
    )


@router.post("/files", status_code=201, openapi_extra={"requestBody": FILE_BODY})
async def attach_file(name: str, request: Request, desk: TheDesk) -> Upload:
    """The body is the file's bytes, and the extension of `name` says what it is."""
    try:
        return await desk.uploads.add(name, request.stream())
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short. Send it again.") from None


@router.post("/runs", status_code=201)
async def start_run(asked: RunRequest, desk: TheDesk) -> RunState:
    """Starts a question, a report or research. It goes on whether or not anybody listens."""
    run = await desk.start(**asked.model_dump(exclude={"wait"}))
    if asked.wait:
        await run.wait()
    return await _state(run, desk)


@router.get("/runs")
def list_runs(desk: TheDesk, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[RunSummary]:
    """Saved runs, from every front end, newest first."""
    return desk.store.list(limit)


@router.get("/runs/{run_id}")
async def get_run(run: TheRun, desk: TheDesk) -> RunState:
    return await _state(run, desk)


@router.get("/runs/{run_id}/events", response_class=EventSourceResponse)
async def run_events(run: TheRun) -> AsyncIterable[Event]:
    """Every event from the first, then each as it happens. Ends with `run_finished`, unless the run is interrupted."""
    if isinstance(run, LiveRun):
        async for event in run.events():
            yield event
    else:
        for event in filter(None, map(public, run.events)):
            yield event


@router.post("/runs/{run_id}/stop")
async def stop_run(run: TheRun, desk: TheDesk) -> RunState:
    """What was finished stays saved. Stopping a run that has ended changes nothing."""
    if live := desk.live(run.started.run_id):
        await live.stop()
    state = await _state(run, desk)
    if state.status == "running":
        raise HTTPException(409, "Another process is working on this run. Stop it where it was started.")
    return state


@router.get("/runs/{run_id}/figures/{number}")
def explain_figure(number: int, answer: TheAnswer) -> export.Explanation:
    """The evidence for one of the answer's figures, counted from 0."""
    if not 0 <= number < len(answer.figures):
        raise HTTPException(404, f"This answer has {len(answer.figures)} figures, counted from 0.")
    return export.explain(answer.figures[number], answer._tables)


@router.get("/runs/{run_id}/charts/{number}", response_class=Response)
def get_chart(number: int, answer: TheAnswer, desk: TheDesk) -> Response:
    """One of the answer's charts as a PNG, counted from 0."""
    picture = desk.pictures(answer).get(answer.charts[number].path) if 0 <= number < len(answer.charts) else None
    if not picture:
        raise HTTPException(404, f"There is no such chart. This answer lists {len(answer.charts)}, counted from 0.")
    return Response(picture, media_type="image/png")


@router.get("/runs/{run_id}/export", response_class=Response)
async def export_run(
    format: Literal["md", "html", "ipynb", "xlsx", "json"], answer: TheAnswer, desk: TheDesk
) -> Response:
    """The file that `fincopilot runs export` writes. Markdown with charts comes as a zip archive."""
    name, content = await asyncio.to_thread(_exported, await desk.saved(answer.run_id), format)
    disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type="application/octet-stream", headers=disposition)


def _exported(saved: SavedRun, format: str) -> tuple[str, bytes]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, saved.started.run_id)
        file = folder / f"{folder.name}.{format}"
        export.export(saved, format, file)
        if len(list(folder.iterdir())) > 1:
            file = Path(shutil.make_archive(str(folder), "zip", folder))
        return file.name, file.read_bytes()


async def _state(run: LiveRun | SavedRun, desk: Desk) -> RunState:
    started, answer = run.started, run.answer
    return RunState(
        run_id=started.run_id,
        workflow=started.workflow,
        question=started.question,
        started_at=started.started_at,
        status=answer.status if answer else "running" if await desk.is_running(started.run_id) else "interrupted",
        can_follow=desk.can_follow(started.run_id),
        result=answer,
        html=_html(answer) if answer else None,
    )


def _html(answer: Answer) -> str:
    urls = {chart.path: f"{PREFIX}/runs/{answer.run_id}/charts/{number}" for number, chart in enumerate(answer.charts)}
    html = export.answer_html(answer, chart_url=lambda chart: urls[chart.path])
    # The page's security policy forbids the inline styles by which Markdown aligns a table's columns.
    return re.sub(r'(<t[hd]) style="text-align:(\w+)"', r'\1 class="\2"', html)
