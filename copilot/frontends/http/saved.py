"""The API's routes for saved worksheets and watches."""

import asyncio
from typing import Any, TypeVar

from fastapi import APIRouter
from pydantic import BaseModel, Field

from copilot.frontends.http.desk import Desk
from copilot.frontends.http.routes import TheDesk, state_of
from copilot.frontends.http.schemas import RunState
from copilot.saved.shelf import SavedSheet
from copilot.saved.watches import Check, Watch

S = TypeVar("S", bound=SavedSheet)

router = APIRouter(tags=["Saved worksheets and watches"])


class Saving(BaseModel, extra="forbid"):
    run_id: str = ""
    worksheet: str = Field("", description="In the place of `run_id`.")
    force: bool = Field(False, description="Replace one of that name.")


class Running(BaseModel, extra="forbid"):
    companies: str | list[str] | None = Field(None, description="They take the place of its first company.")
    set: dict[str, float | str] | None = None
    wait: bool = False


class Watching(BaseModel, extra="forbid"):
    condition: str = Field(description="A formula, or words that are planned once.")
    follows: str | None = Field(None, description="The run that the words are about.")
    force: bool = False


@router.get("/sheets")
def list_sheets(desk: TheDesk) -> list[SavedSheet]:
    return [_public(sheet, desk) for sheet in desk.copilot.sheets.list()]


@router.get("/sheets/{name}")
def get_sheet(name: str, desk: TheDesk) -> SavedSheet:
    return _public(desk.copilot.sheets.show(name), desk)


@router.put("/sheets/{name}")
def save_sheet(name: str, asked: Saving, desk: TheDesk) -> SavedSheet:
    return _public(desk.copilot.sheets.save(name, **asked.model_dump()), desk)


@router.delete("/sheets/{name}", status_code=204)
def delete_sheet(name: str, desk: TheDesk) -> None:
    desk.copilot.sheets.delete(name)


@router.post("/sheets/{name}/run", status_code=201)
async def run_sheet(name: str, asked: Running, desk: TheDesk) -> RunState:
    """Starts a run, as `POST /runs` does. Several companies give a table."""
    run = await desk.begin(desk.copilot.sheets.stream(name, asked.companies, asked.set))
    if asked.wait:
        await run.wait()
    return state_of(run, desk)


@router.get("/watches")
def list_watches(desk: TheDesk) -> list[Watch]:
    return [_public(watch, desk) for watch in desk.copilot.watches.list()]


@router.put("/watches/{name}")
async def add_watch(name: str, asked: Watching, desk: TheDesk) -> Watch:
    with desk.place():
        return _public(await desk.copilot.watches.aadd(name, **asked.model_dump()), desk)


@router.delete("/watches/{name}", status_code=204)
async def remove_watch(name: str, desk: TheDesk) -> None:
    await asyncio.to_thread(desk.copilot.watches.remove, name)


@router.post("/watches/check")
async def check_watches(desk: TheDesk) -> Check:
    """On fresh data and with no model. An alert is given once, to whoever checks first."""
    with desk.place():
        check = await desk.copilot.watches.acheck()
    return Check(
        fired=check.fired, failed=[each.model_copy(update={"text": desk.plain(each.text)}) for each in check.failed]
    )


def _public(sheet: S, desk: Desk) -> S:
    """Without the server's folders."""
    plain: dict[str, Any] = {name: [*map(desk.plain, getattr(sheet, name))] for name in ("data", "docs")}
    plain |= {name: desk.plain(getattr(sheet, name)) for name in ("fault", "reason") if hasattr(sheet, name)}
    return sheet.model_copy(update=plain)
