"""`chat`: questions that follow on from one another."""

from __future__ import annotations

import re
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from copilot.errors import UsageError
from copilot.frontends.cli import output, stopping
from copilot.frontends.cli.options import RUN, settings_from, with_options
from copilot.frontends.records import no_answer

if TYPE_CHECKING:
    from copilot import Copilot
    from copilot.answer import Answer
    from copilot.events import Event

HELP = (
    "Ask in plain words. /sheet shows the last worksheet, /set NAME=VALUE works it out anew with another value, and "
    "/new forgets the conversation. Ctrl-C stops an answer, and /exit or Ctrl-D leaves."
)
LEAVING = ("/exit", "/quit", "exit", "quit")


@with_options(*RUN)
def chat(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each answer.")] = False,
    **options: Any,
) -> int:
    """Talk: follow-ups reuse earlier findings and tables. Piped in, each line is a turn."""
    settings = settings_from(options)
    from copilot import Copilot
    from copilot.frontends.cli.answers import follow

    typed, status = sys.stdin.isatty(), 0
    with Copilot(**options) as copilot:
        conversation = _Conversation(copilot)
        for line in filter(None, map(str.strip, _typed(settings.home) if typed else _piped())):
            if line.lower() in LEAVING:
                break
            if line == "/new":
                conversation.last = None
                output.note("This is a new conversation.")
            elif line == "/sheet":
                (output.note if as_json else output.say)(conversation.worksheet or "There is no worksheet yet.")
            elif line.startswith("/") and not line.startswith("/set "):
                output.note(HELP)
            else:
                try:
                    status = follow(conversation.stream(line), settings, as_json)
                except UsageError as error:
                    status = 2
                    output.complain(error)
                    if as_json:
                        output.print_json(no_answer(str(error)))
                except KeyboardInterrupt:
                    if stopping.told_to_end() or not typed:
                        raise
                if not as_json:
                    output.say()
    return 0 if typed else status


class _Conversation:
    def __init__(self, copilot: Copilot) -> None:
        self._copilot = copilot
        self.last: Answer | None = None

    @property
    def worksheet(self) -> str:
        return self.last.worksheet if self.last else ""

    async def stream(self, line: str) -> AsyncGenerator[Event]:
        follows = self.last and self.last.run_id
        if line.startswith("/set "):
            values = dict(re.findall(r"(\w+) *= *(.+?)(?=,? +\w+ *=|$)", line))
            if not (values and self.worksheet):
                raise UsageError("/set takes NAME=VALUE, for a name in the last answer's worksheet. /sheet shows it.")
            events = self._copilot.stream(self.worksheet, workflow="calc", set=values, follows=follows)
        else:
            events = self._copilot.chat().stream(line, follows=follows)
        async with aclosing(events):
            async for event in events:
                if event.type == "run_finished" and not event.answer.error:
                    self.last = event.answer
                yield event


def _piped() -> Iterator[str]:
    return (line.decode("utf-8-sig", errors="replace") for line in sys.stdin.buffer)


def _typed(home: Path) -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import FileHistory
    from prompt_toolkit.output import create_output

    history = home / "chat_history"
    home.mkdir(parents=True, exist_ok=True)
    history.touch(mode=0o600)
    session: PromptSession[str] = PromptSession("> ", history=FileHistory(history), output=create_output(sys.stderr))
    output.note(HELP)
    while not stopping.told_to_end():
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
    raise KeyboardInterrupt
