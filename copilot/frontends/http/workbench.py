"""The API's routes for all that stands around the runs: conversations, attached files and the worksheet's editor."""

import asyncio
from functools import partial
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from starlette.requests import ClientDisconnect

from copilot.frontends.http.conversations import Conversation
from copilot.frontends.http.editing import Draft, draft_of
from copilot.frontends.http.guard import LARGER_BODY_MB, MEGABYTE
from copilot.frontends.http.readings import Reading, correct, reading_of
from copilot.frontends.http.routes import PREFIX, TheDesk
from copilot.frontends.http.schemas import About, Corrections, Edit, FunctionHelp, Progress, Readiness, Title
from copilot.frontends.http.uploads import Upload, kinds
from copilot.worksheet.manual import entry
from copilot.worksheet.own_measures import own_measures
from copilot.worksheet.registry import functions

FILE_BODY = {"required": True, "content": {"application/octet-stream": {}}}

router = APIRouter(tags=["Workbench"])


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


@router.post("/prepare")
async def prepare(desk: TheDesk) -> Readiness:
    """Has the tool index loaded or built ahead of the first question, and says how far that and any download are."""
    loading = asyncio.wrap_future(desk.copilot._services.index.start())
    await asyncio.wait([loading], timeout=0.5)
    if loading.done() and (error := loading.exception()):
        raise HTTPException(500, f"The data tools could not be prepared. {desk.plain(str(error))}")
    going_on = [Progress(label=label, done=done, total=total) for label, (done, total) in list(desk.progress.items())]
    return Readiness(ready=loading.done(), progress=going_on)


@router.get("/conversations")
def list_conversations(
    desk: TheDesk, search: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> list[Conversation]:
    """From every front end, the one with the newest turn first. `search` looks in titles and in all questions."""
    return desk.conversations.search(search, limit)


@router.get("/conversations/{run_id}")
def get_conversation(run_id: str, desk: TheDesk) -> Conversation:
    """The id of any of its turns finds it."""
    return desk.conversations.holding(run_id)


@router.patch("/conversations/{run_id}")
def rename_conversation(run_id: str, asked: Title, desk: TheDesk) -> Conversation:
    return desk.conversations.rename(run_id, asked.title)


@router.delete("/conversations/{run_id}", status_code=204)
async def delete_conversation(run_id: str, desk: TheDesk) -> None:
    """Stops and deletes all its runs, and the attached files that nothing else uses."""
    await desk.delete(run_id)


@router.post("/files", status_code=201, openapi_extra={"requestBody": FILE_BODY})
async def attach_file(name: str, request: Request, desk: TheDesk) -> Upload:
    """The body is the file's bytes, and the extension of `name` says what it is."""
    try:
        return await desk.uploads.add(name, request.stream())
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short. Send it again.") from None


@router.get("/files/{file_id}")
async def read_file(file_id: str, desk: TheDesk) -> Reading:
    """How a run will read it: the rows that are used, those that are left out and why, and each column's role."""
    with desk.uploads.lent([file_id]):
        reading = await asyncio.to_thread(reading_of, desk.uploads.file(file_id), desk.settings.home)
    return reading.model_copy(update={"problem": desk.plain(reading.problem)})


@router.post("/files/{file_id}/columns", status_code=201)
async def correct_columns(file_id: str, asked: Corrections, desk: TheDesk) -> Upload:
    """Gives a copy of the file that is read with these roles. Runs that have the original keep their reading."""
    return await desk.uploads.copy(file_id, partial(correct, roles=asked.tables))


@router.get("/functions")
def list_functions() -> list[FunctionHelp]:
    """All that a formula can call."""
    return [
        FunctionHelp(name=name, usage=entry(each).removesuffix(f": {each.doc}"), doc=each.doc)
        for name, each in functions().items()
    ]


@router.post("/worksheet")
def check_worksheet(edit: Edit, desk: TheDesk) -> Draft:
    """Checks a worksheet without running it, lists its inputs, and writes new values for them into its formulas."""
    return draft_of(edit.worksheet, edit.changes, own_measures(desk.settings.home))
