"""The warm engine's process. A command starts it, and hands it a socket that is listening already."""

from __future__ import annotations

import asyncio
import copy
import gc
import json
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from copilot.api import Copilot
from copilot.frontends.cli import explained, stopping, tune_process
from copilot.frontends.warm.client import events_of
from copilot.frontends.warm.place import LONGEST_LINE, MODULE
from copilot.models import Models
from copilot.models.faults import redact
from copilot.runs.recorder import _as_json
from copilot.runtime.services import Services
from copilot.settings import PER_RUN
from tools_index import progress

LOOK_SECONDS = 0.25
CENSUS_SECONDS = 10.0
FIRST_SECONDS = 60.0  # for which a new engine waits for its first request
MOST_ENGINES = 2  # of one user that stay while idle, over all homes
MOST_DESKS = 2
DESK_SECONDS = 3600.0  # after which the list of companies is read anew


@dataclass
class _Desk:
    """The index and the providers' workers for one market."""

    services: Services
    made: float = field(default_factory=time.monotonic)
    runs: int = 0


class Engine(logging.Handler):
    def __init__(self, file: Path) -> None:
        super().__init__(logging.WARNING)
        self._file, self._inode = file, file.stat().st_ino
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        self._visitors: set[asyncio.Task[Any] | None] = set()
        self._running: set[asyncio.StreamWriter] = set()
        self._desks: dict[str, _Desk] = {}
        self._embedded: Models | None = None
        self._listeners: list[Any] = []
        self._served, self._model = 0, ""
        self._began = time.time()
        self._idle_at = time.monotonic() + FIRST_SECONDS

    async def serve(self, door: socket.socket) -> None:
        self._loop.add_signal_handler(signal.SIGTERM, self._stopped.set)
        progress.WATCHERS.append(lambda *news: self._tell_all({"progress": news}))
        for name in ("copilot", "tools_index"):
            logging.getLogger(name).addHandler(self)
        await asyncio.start_unix_server(self._visit, sock=door, limit=LONGEST_LINE)
        counted = time.monotonic()
        while not self._stopped.is_set():
            await asyncio.sleep(LOOK_SECONDS)
            if self._visitors:
                continue
            if time.monotonic() > self._idle_at or not self._has_its_socket:
                break
            if time.monotonic() - counted > CENSUS_SECONDS:
                counted = time.monotonic()
                if _younger_engines() >= MOST_ENGINES:
                    break
        if self._has_its_socket:
            self._file.unlink(missing_ok=True)
        for desk in self._desks.values():
            desk.services.close()
        stopping.end_children()
        os._exit(0)  # threads may be in the middle of something long

    @property
    def _has_its_socket(self) -> bool:
        """It is gone where another engine has taken our place, or the home has been deleted."""
        with suppress(OSError):
            return self._file.stat().st_ino == self._inode
        return False

    def emit(self, record: logging.LogRecord) -> None:
        self._tell_all({"warning": redact(record.getMessage())})

    def _tell_all(self, news: dict[str, Any]) -> None:
        for writer in list(self._running):
            self._loop.call_soon_threadsafe(_send, writer, json.dumps(news))

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._visitors.add(asyncio.current_task())
        try:
            _send(writer, json.dumps(self._about()))
            request = json.loads(await reader.readline() or "{}")
            if "stop" in request:
                self._stopped.set()
                await asyncio.Event().wait()  # our end tells the caller that all has ended
            elif request:
                # The command falls silent when it is stopped, however that happens, and then so does its run.
                work = asyncio.create_task(self._answer(request, writer))
                silence = asyncio.create_task(reader.read())
                await asyncio.wait([work, silence], return_when=asyncio.FIRST_COMPLETED)
                work.cancel()
                silence.cancel()
                await asyncio.gather(work, silence, return_exceptions=True)
                self._idle_at = time.monotonic() + request["keep_warm"]
        finally:
            writer.close()
            with suppress(OSError):
                await writer.wait_closed()
            self._visitors.discard(asyncio.current_task())

    async def _answer(self, request: dict[str, Any], writer: asyncio.StreamWriter) -> None:
        self._running.add(writer)
        self._served += 1
        try:
            with self._warmed(Copilot(**request["options"])) as copilot:
                async with aclosing(events_of(copilot, request["question"], request["arguments"])) as events:
                    async for event in events:
                        _send(writer, _as_json(event))
            _send(writer, '{"end": true}')
        except Exception as error:
            message, status = explained(error)
            _send(writer, json.dumps({"error": message, "usage": status == 2}))
        finally:
            self._running.discard(writer)

    @contextmanager
    def _warmed(self, copilot: Copilot) -> Iterator[Copilot]:
        """Its settings stay its own. So does a model on a server, which may since have been started with another."""
        settings, own = copilot._settings, copilot._services
        own.listeners, self._model = self._listeners, own.models.describe()
        if self._embedded is None and any(choice.kind == "embedded" for choice in own.models.choices):
            self._embedded = Models(settings, notice=own._notice)
        # Workers remember replies, which --refresh must not get; and we would not notice a change in another Python.
        keeps = not (settings.refresh or settings.record or settings.openbb_python)
        manifest = (
            [file.stat().st_mtime_ns for file in settings.recordings.glob("*.json*")] if settings.recordings else []
        )
        key = f"{settings.model_dump_json(exclude={*PER_RUN, 'keep_warm'})} {manifest}"
        desk = self._desks.pop(key, None) or _Desk(Services(settings))
        desk.services.listeners = self._listeners
        desk.runs += 1
        if keeps:
            self._desks[key] = desk  # as the newest
        copilot._services = copy.copy(desk.services)
        copilot._services.models = self._embedded or own.models
        try:
            yield copilot
        finally:
            desk.runs -= 1
            own.close()
            if not keeps:
                desk.services.close()
            self._clear_desks()

    def _clear_desks(self) -> None:
        for place, (key, desk) in enumerate(reversed(list(self._desks.items()))):
            if not desk.runs and (place >= MOST_DESKS or time.monotonic() - desk.made > DESK_SECONDS):
                self._desks.pop(key).services.close()

    def _about(self) -> dict[str, Any]:
        idle = 0 if self._running else max(0.0, self._idle_at - time.monotonic())
        counts = {"running": len(self._running), "served": self._served, "ends_in": round(idle)}
        return {"pid": os.getpid(), "started": self._began, "model": self._model, **counts}


def _send(writer: asyncio.StreamWriter, line: str) -> None:
    if not writer.is_closing():
        writer.write(line.encode() + b"\n")


def _younger_engines() -> int:
    me = psutil.Process()
    return sum(
        MODULE in (other.info["cmdline"] or ()) and other.info["uids"] == me.uids()
        for other in psutil.process_iter(["cmdline", "uids", "create_time"])
        if (other.info["create_time"] or 0) > me.create_time()
    )


async def main(number: str, file: str) -> None:
    await Engine(Path(file)).serve(socket.socket(fileno=int(number)))


if __name__ == "__main__":
    tune_process()
    gc.freeze()
    asyncio.run(main(*sys.argv[-2:]))
