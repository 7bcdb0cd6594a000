"""A command's side of the warm engine. Where none can be had, the command does the work itself."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copilot.errors import CopilotError, UsageError
from copilot.frontends.warm.place import LONGEST_LINE, MODULE, folder_of, opened, socket_name
from copilot.settings import Settings
from tools_index.home import private_folder

if TYPE_CHECKING:
    from copilot import Copilot
    from copilot.events import Event

GREETING_SECONDS = 120.0  # a new engine first imports what it needs
FAREWELL_SECONDS = 5.0

log = logging.getLogger(__name__)


def events_of(copilot: Copilot, question: str, arguments: dict[str, Any]) -> AsyncGenerator[Event]:
    """With `sheet` among the arguments, `question` is the name of a saved worksheet."""
    rest = dict(arguments)
    return (copilot.sheets if rest.pop("sheet", False) else copilot).stream(question, **rest)


async def stream(settings: Settings, options: dict[str, Any], question: str, **arguments: Any) -> AsyncGenerator[Event]:
    """As `Copilot(**options).stream`. --verbose logs what its own process does, and so uses no engine."""
    request = {"options": options, "question": question, "arguments": arguments, "keep_warm": settings.keep_warm}
    line = None
    if settings.keep_warm and not settings.verbose and os.name == "posix":
        try:
            line = await _greeted(_reach(folder_of(settings) / socket_name(settings)))
        except (OSError, ValueError) as error:
            log.debug("no warm engine: %s", error)
    with ExitStack() as stack:
        if line:
            events = _served(*line, request)
        else:
            from copilot import Copilot

            events = events_of(stack.enter_context(Copilot(**options)), question, arguments)
        async with aclosing(events):
            async for event in events:
                yield event


def _reach(file: Path) -> socket.socket:
    """We listen before the engine has started, so whoever comes next already finds it."""
    with _alone(file.parent):
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return opened(file)
        for other in file.parent.glob("*.sock"):  # an engine that has lost its socket finishes its runs, and ends
            other.unlink(missing_ok=True)
        with opened(file, listening=True) as door:
            number = door.fileno()
            command = [
                sys.executable,
                "-P",
                "-c",
                _START,
                str(Path(__file__).parents[3]),
                MODULE,
                str(number),
                str(file),
            ]
            quiet: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            subprocess.run(command, pass_fds=[number], start_new_session=True, check=False, **quiet)
            return opened(file)


# It forks, so as to be no child of the command, and runs the code that the command does, installed or not.
_START = """import os, runpy, sys
os.fork() and os._exit(0)
root, module = sys.argv[1:3]
root in sys.path or sys.path.insert(0, root)
runpy.run_module(module, run_name="__main__")"""


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    import fcntl

    with (private_folder(folder) / "starting").open("a") as lock:
        if folder.stat().st_uid != os.geteuid():
            raise PermissionError(f"{folder} is another user's")
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


async def _greeted(end: socket.socket) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Nothing is sent before the engine has spoken, so a request that it never took can safely be run here."""
    reader, writer = await asyncio.open_unix_connection(sock=end, limit=LONGEST_LINE)
    try:
        json.loads(await asyncio.wait_for(reader.readline(), GREETING_SECONDS))
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def _served(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: dict[str, Any]
) -> AsyncGenerator[Event]:
    from copilot import events
    from tools_index.progress import progress_bars

    kinds = {kind.model_fields["type"].default: kind for kind in events.Event.__origin__.__args__}  # type: ignore[attr-defined]
    writer.write(json.dumps(request, default=str).encode() + b"\n")
    remedy, show = "Run the command again.", None
    try:
        with ExitStack() as bars, suppress(ConnectionError):
            while (line := await reader.readline()).endswith(b"\n"):
                match json.loads(line):
                    case {"progress": [label, done, total]}:
                        show = show or bars.enter_context(progress_bars(None))
                        show(label, done, total)
                    case {"warning": text}:
                        log.warning(text)
                    case {"error": text, "usage": usage}:
                        raise (UsageError if usage else CopilotError)(text)
                    case {"end": _}:
                        return
                    case news:
                        bars.close()
                        show = None
                        if isinstance(event := kinds[news["type"]].model_validate(news), events.RunStarted):
                            remedy = f"`fincopilot runs resume {event.run_id}` goes on."
                        yield event
        raise CopilotError(f"The warm engine ended during this run: it was stopped, or ran out of memory. {remedy}")
    finally:
        # The engine stops the run when we fall silent. Once it has hung up, the run can be resumed.
        with suppress(OSError):
            writer.write_eof()
            await asyncio.wait_for(reader.read(), FAREWELL_SECONDS)
        writer.close()


def engines(settings: Settings, *, stop: bool = False) -> list[dict[str, Any]]:
    """What the engine of this home says of itself, if there is one. With `stop`, it has ended on return."""
    found = []
    for file in folder_of(settings).glob("*.sock"):
        with suppress(OSError, ValueError), opened(file) as end, end.makefile("rb") as replies:
            end.settimeout(GREETING_SECONDS)
            found.append(json.loads(replies.readline()))
            if stop:
                end.sendall(b'{"stop": true}\n')
                replies.read()
    return found
