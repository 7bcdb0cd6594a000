"""The agent that OpenBB Workspace talks to: the same events, in its types."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent
from openbb_ai import message_chunk, reasoning_step
from openbb_ai.models import BaseSSE, LlmClientMessage, QueryRequest, RoleEnum

from copilot import events
from copilot.errors import UsageError
from copilot.frontends.http.desk import Desk
from copilot.frontends.http.routes import TheDesk
from copilot.frontends.http.workspace_answer import RUN_LINE, answer_events
from copilot.frontends.records import waiting_words

STAGES = {"planning": "Planning", "solving": "Gathering data", "writing": "Writing", "reviewing": "Reviewing"}

router = APIRouter(tags=["OpenBB Workspace"])


@router.get("/agents.json")
async def workspace_agents(request: Request) -> dict[str, Any]:
    """What Workspace reads when the agent is added."""
    return {
        "fincopilot": {
            "name": "fincopilot",
            "description": "An analyst you can audit: answers from OpenBB data, with every figure traced.",
            "image": str(request.url_for("static", path="icon.svg")),
            "endpoints": {"query": str(request.url_for("workspace_query"))},
            "features": {"streaming": True, "widget-dashboard-select": False, "widget-dashboard-search": False},
        }
    }


async def _conversation(query: QueryRequest) -> tuple[str, str | None]:
    """The question, and the run before it. Workspace keeps no state for us, so each answer ends with its run's id."""
    said = [message for message in query.messages if isinstance(message, LlmClientMessage)]
    if not said or said[-1].role != RoleEnum.human or not isinstance(said[-1].content, str):
        raise UsageError("The last message must be a question, with the role `human`.")
    replies = "\n".join(str(message.content) for message in said if message.role == RoleEnum.ai)
    earlier = re.findall(RUN_LINE.format(r"([\w-]+)"), replies)
    return said[-1].content, earlier[-1] if earlier else None


@router.post("/query", response_class=EventSourceResponse)
async def workspace_query(
    asked: Annotated[tuple[str, str | None], Depends(_conversation)], desk: TheDesk
) -> AsyncIterable[ServerSentEvent]:
    """Answers the last message. Keys, links and tools in the request are ignored."""
    replies = _replies(desk, *asked)
    async with aclosing(replies):
        async for reply in replies:
            sent = reply.model_dump()
            yield ServerSentEvent(event=sent["event"], raw_data=sent["data"])


async def _replies(desk: Desk, question: str, follows: str | None) -> AsyncGenerator[BaseSSE]:
    if follows and not desk.store.has(follows):
        follows = None
        yield reasoning_step("The earlier conversation is no longer kept: this question stands alone.", "WARNING")
    try:
        run = await desk.start(question, follows=follows)
    except (UsageError, HTTPException) as error:
        # In the stream, since that is what Workspace shows to its user.
        cause = error.detail if isinstance(error, HTTPException) else desk.plain(str(error))
        yield reasoning_step(cause, "ERROR")
        yield message_chunk(cause)
        return
    try:
        questions: dict[int, str] = {}
        async for event in run.listen():
            if isinstance(event, events.SubtasksAdded):
                questions |= {subtask.id: subtask.question for subtask in event.subtasks}
            if step := _step(event, questions, desk):
                yield step
        if run.answer:
            for reply in await asyncio.to_thread(answer_events, run.answer, desk):
                yield reply
        else:
            yield message_chunk("The run was stopped before it had an answer.")
    finally:
        # Workspace's stop button only closes the connection.
        run.cancel()


def _step(event: events.Event, questions: dict[int, str], desk: Desk) -> BaseSSE | None:
    """The draft is left out: Workspace cannot take back text, and the figure check may change it."""
    match event:
        case events.Stage(name=name):
            return reasoning_step(STAGES.get(name, name))
        case events.Notice(text=text):
            return reasoning_step(desk.plain(text))
        case events.Waiting():
            return reasoning_step(waiting_words(event), "WARNING")
        case events.WorksheetWritten(worksheet=worksheet):
            return reasoning_step("Wrote the worksheet", details=worksheet)
        case events.SubtaskStarted(subtask=number):
            return reasoning_step(f"{number}. {questions.get(number, '')}")
        case events.ToolCalled(tool=tool, error=None):
            return reasoning_step(f"Called {tool}", details=dict(event.arguments))
        case events.ToolCalled(tool=tool, error=error):
            return reasoning_step(f"{tool} failed: {desk.plain(error or '')}", "WARNING", dict(event.arguments))
        case events.RunFinished(answer=answer) if answer.error:
            return reasoning_step(desk.plain(answer.error), "ERROR")
    return None
