"""The API's routes for runs."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.sse import EventSourceResponse

from copilot.answer import Answer
from copilot.events import Event, RunFinished
from copilot.evidence.findings import Figure
from copilot.frontends.http.desk import Desk, LiveRun, final_answer, is_unfinished
from copilot.frontends.http.schemas import RunRequest, RunState
from copilot.frontends.lines import Line, lines_of
from copilot.runs import export
from copilot.runs.store import RunSummary, SavedRun

PREFIX = "/api/v1"

router = APIRouter(tags=["Runs"])


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


TheDesk = Annotated[Desk, Depends(_desk)]


async def _run(run_id: str, desk: TheDesk) -> LiveRun | SavedRun:
    return await desk.find(run_id)


TheRun = Annotated[LiveRun | SavedRun, Depends(_run)]


async def _answer(run: TheRun) -> Answer:
    if not run.answer:
        raise HTTPException(409, "This run has no answer yet. Wait for it, or resume it if it was interrupted.")
    return run.answer


TheAnswer = Annotated[Answer, Depends(_answer)]


@router.post("/runs", status_code=201)
async def start_run(asked: RunRequest, desk: TheDesk) -> RunState:
    """Starts a question, a worksheet, a report or research. It goes on whether or not anybody listens."""
    run = await desk.start(**asked.model_dump(exclude={"wait"}))
    if asked.wait:
        await run.wait()
    return state_of(run, desk)


@router.get("/runs")
def list_runs(desk: TheDesk, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[RunSummary]:
    """Saved runs, from every front end, newest first."""
    return desk.store.list(limit)


@router.get("/runs/{run_id}")
async def get_run(run: TheRun, desk: TheDesk) -> RunState:
    return state_of(run, desk)


@router.get("/runs/{run_id}/events", response_class=EventSourceResponse)
async def run_events(run: TheRun, desk: TheDesk) -> AsyncIterable[Event]:
    """Every event from the first, then each as it happens. Ends with `run_finished`, unless the run is interrupted."""
    if isinstance(run, LiveRun):
        async for event in run.listen():
            if shown := desk.public(event):
                yield shown
    else:
        # A run that failed and was resumed has ended more than once.
        answer = final_answer(run)
        past = [event for event in run.events if not isinstance(event, RunFinished) or event.answer is answer]
        for shown in filter(None, map(desk.public, past)):
            yield shown


@router.post("/runs/{run_id}/stop")
async def stop_run(run: TheRun, desk: TheDesk) -> RunState:
    """What was finished stays saved. Stopping a run that has ended changes nothing."""
    await desk.stop(run.started.run_id)
    return state_of(run, desk)


@router.post("/runs/{run_id}/resume")
async def resume_run(run_id: str, desk: TheDesk, wait: bool = False) -> RunState:
    """Goes on with a run that was stopped, failed or cut short. No finished call or plan is paid for again."""
    run = await desk.resume(run_id)
    if wait:
        await run.wait()
    return state_of(run, desk)


@router.get("/runs/{run_id}/lines")
def get_lines(run: TheRun, desk: TheDesk) -> list[Line]:
    """The worksheet as far as it is worked out: each line's formula, meaning and first results."""
    lines = lines_of(list(run.events))
    return [line.model_copy(update={"gaps": list(map(desk.plain, line.gaps))}) for line in lines]


@router.get("/runs/{run_id}/lines/{line}/results/{number}")
async def explain_result(line: int, number: int, run_id: str, desk: TheDesk) -> export.Explanation:
    """The evidence for one result of one line, both counted from 0."""
    saved = await desk.saved(run_id)
    lines = lines_of(saved.events)
    if not (0 <= line < len(lines) and 0 <= number < len(lines[line].results)):
        raise HTTPException(404, "This worksheet has no such result.")
    result = lines[line].results[number]
    figure = Figure(text=result.value, traced=True, source=result.finding.source, finding=result.finding)
    return _plainly(await asyncio.to_thread(export.explain, figure, saved.tables), desk)


@router.get("/runs/{run_id}/figures/{number}")
def explain_figure(number: int, answer: TheAnswer, desk: TheDesk) -> export.Explanation:
    """The evidence for one of the answer's figures, counted from 0."""
    if not 0 <= number < len(answer.figures):
        raise HTTPException(404, f"This answer has {len(answer.figures)} figures, counted from 0.")
    return _plainly(export.explain(answer.figures[number], answer._tables), desk)


def _plainly(explanation: export.Explanation, desk: Desk) -> export.Explanation:
    return explanation.model_copy(update={"problem": explanation.problem and desk.plain(explanation.problem)})


@router.get("/runs/{run_id}/charts/{number}", response_class=Response)
def get_chart(number: int, answer: TheAnswer, desk: TheDesk, format: Literal["png", "json"] = "png") -> Response:
    """One of the answer's charts, counted from 0: as a picture, or its values."""
    picture = desk.pictures(answer).get(answer.charts[number].path) if 0 <= number < len(answer.charts) else None
    if not picture:
        raise HTTPException(404, f"There is no such chart. This answer lists {len(answer.charts)}, counted from 0.")
    if format == "png":
        return Response(picture, media_type="image/png")
    file = (desk.store.folder / answer.run_id / answer.charts[number].path).with_suffix(".json")
    if not file.is_file() or file.is_symlink():
        raise HTTPException(404, "This chart was saved only as a picture.")
    return Response(file.read_bytes(), media_type="application/json")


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


def state_of(run: LiveRun | SavedRun, desk: Desk) -> RunState:
    started = run.started
    running = not (isinstance(run, LiveRun) and run.answer) and desk.is_running(started.run_id)
    answer = None if running else final_answer(run)
    return RunState(
        run_id=started.run_id,
        workflow=started.workflow,
        question=started.question,
        started_at=started.started_at,
        status=answer.status if answer else "running" if running else "interrupted",
        follows=started.arguments.get("follows"),
        files=desk.uploads.kept(desk.files_of(run)),
        can_resume=not running and is_unfinished(run),
        can_follow=not running and desk.store.has(started.run_id),
        result=answer,
        html=_html(answer, desk) if answer else None,
        error=desk.plain(answer.error) if answer and answer.error else None,
        gaps=[desk.plain(gap) for gap in answer.gaps if gap != answer.error] if answer else [],
    )


def _html(answer: Answer, desk: Desk) -> str:
    if answer.status == "unanswered" and not answer.figures:  # its text is made of its gaps
        answer = answer.model_copy(update={"answer": desk.plain(answer.answer)})
    urls = {chart.path: f"{PREFIX}/runs/{answer.run_id}/charts/{number}" for number, chart in enumerate(answer.charts)}
    html = export.answer_html(answer, chart_url=lambda chart: urls[chart.path])
    # The page's security policy forbids the inline styles by which Markdown aligns a table's columns.
    return re.sub(r'(<t[hd]) style="text-align:(\w+)"', r'\1 class="\2"', html)
