"""Which models a run uses, started when they are first needed."""

import asyncio
import copy
import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from copilot.errors import ModelError, UsageError
from copilot.models import connect, prices, weights
from copilot.models.discover import check_url, is_loopback
from copilot.models.embedded import Embedded
from copilot.models.faults import redact
from copilot.models.model import Gate, Model
from copilot.models.profiles import PROFILES
from copilot.settings import Settings

OPENAI_PLANNER, OPENAI_WORKER = "gpt-6.2-sol", "gpt-6-luna"
HOSTED_TIMEOUT_SECONDS = 900.0


@dataclass(frozen=True, eq=False)
class Choice:
    kind: Literal["embedded", "openai", "server", "provider", "object"]
    name: str = ""
    url: str | None = None
    given: Any = None
    chosen_by: str = ""  # the variable, meant for other programs too, that alone led to this model

    @property
    def key(self) -> tuple[Any, ...]:
        return self.kind, self.name, self.url, id(self.given)

    @property
    def local(self) -> bool:
        if isinstance(self.given, Model):
            return self.given.local
        return is_loopback(self.url) if self.url else self.kind == "embedded" or self.name.startswith("ollama:")

    @property
    def flag(self) -> str:
        """How the user would choose it."""
        return f"--model openai:{self.name}" if self.kind == "openai" else f"--base-url {redact(self.url or '')}"

    def __str__(self) -> str:
        if self.kind == "embedded":
            file = weights.on_disk(self.name)
            return f"embedded, {file}" if file else f"embedded, {self.name or weights.DEFAULT} (not on disk yet)"
        name = f"openai:{self.name}" if self.kind == "openai" else self.name or "the server's model"
        lacks_key = self.kind == "openai" and not _variable("OPENAI_API_KEY")
        return redact(name + (f" at {self.url}" if self.url else "") + (" (OPENAI_API_KEY is not set)" * lacks_key))


def choose(spec: Any, base_url: str | None, openai_default: str) -> Choice:
    if isinstance(spec, Model):
        return Choice("object", spec.name, given=spec)
    if spec is not None and not isinstance(spec, str):
        return Choice("object", connect.object_name(spec), connect.object_url(spec), spec)
    spec = (spec or "").strip()
    prefix, colon, rest = spec.partition(":")
    if colon and not rest:
        raise UsageError(f"--model {redact(spec)} lacks a name after the colon.")
    if prefix == "local":
        return Choice("embedded", rest)

    has_key, stand_in = _variable("OPENAI_API_KEY"), _variable("OPENAI_BASE_URL") or _variable("OPENAI_API_BASE")
    url = check_url(base_url) if base_url else None
    if colon and prefix != "openai" and (prefix in connect.PROVIDER_HOSTS or not url):
        return Choice("provider", spec, url)
    name = rest if prefix == "openai" else spec
    if url:
        if urlsplit(url).hostname == urlsplit(connect.OPENAI_URL).hostname:
            return Choice("openai", name or openai_default)
        return Choice("server", name, url)
    if stand_in and not has_key:
        return Choice("server", name, check_url(stand_in), chosen_by="" if spec else "OPENAI_BASE_URL")
    if stand_in or prefix == "openai" or re.match(r"gpt-|o\d", name) or (has_key and not spec):
        url = check_url(stand_in) if stand_in else None
        return Choice("openai", name or openai_default, url, chosen_by="" if spec else "OPENAI_API_KEY")
    return Choice("provider", spec) if spec else Choice("embedded")


class Models:
    """The planner, which also reviews, and the worker. A model is a name as in `--model`, or an object."""

    def __init__(
        self,
        settings: Settings,
        *,
        model: Any = None,
        planner_model: Any = None,
        notice: Callable[[str], None] | None = None,
        gate: Gate | None = None,
    ) -> None:
        worker = settings.model if model is None else model
        planner = (settings.planner_model or worker) if planner_model is None else planner_model
        self._worker = choose(worker, settings.base_url, OPENAI_WORKER)
        self._planner = choose(planner, settings.base_url, OPENAI_PLANNER)
        self._settings, self._gate = settings, gate
        self._notice = notice or (lambda text: print(text, file=sys.stderr))
        self._lock = threading.Lock()
        self._needs_price = False
        self._started: dict[tuple[Any, ...], Future[Model]] = {}
        self._processes: dict[tuple[Any, ...], Embedded] = {}

    async def planner(self) -> Model:
        return await self._get(self._planner)

    async def worker(self) -> Model:
        return await self._get(self._worker)

    @property
    def default_timeout(self) -> float | None:
        return None if self._planner.local or self._worker.local else HOSTED_TIMEOUT_SECONDS

    @property
    def choices(self) -> list[Choice]:
        return list({choice.key: choice for choice in (self._planner, self._worker)}.values())

    @property
    def unchosen_host(self) -> Choice | None:
        """A hosted model that the user has not named. What takes OpenAI's key is hosted, wherever it listens."""
        return next((c for c in self.choices if c.chosen_by and (c.kind == "openai" or not c.local)), None)

    async def require_prices(self) -> None:
        """Raises UsageError where a cap on dollars could not be held. Sends no prompt."""
        for choice in self.choices:
            try:
                if choice.kind != "embedded" and (model := await self._get(choice))._price is prices.unknown:
                    raise _no_price(model)
            except ModelError:  # the run reports that; should the model start after all, it is checked then
                self._needs_price = True

    def describe(self) -> str:
        """One line on what would be used. Starts nothing and asks no server."""
        if self._planner.key == self._worker.key:
            return str(self._worker)
        return f"{self._planner} plans and reviews; {self._worker} works"

    def close(self) -> None:
        with self._lock:
            processes, self._processes, self._started = self._processes, {}, {}
        for process in processes.values():
            process.close()

    async def _get(self, choice: Choice) -> Model:
        with self._lock:
            start, process = self._started.get(choice.key), self._processes.get(choice.key)
            if start is None or (start.done() and (start.exception() or (process and not process.alive))):
                start = self._started[choice.key] = self._start(choice)
        return start.result() if start.done() else await asyncio.wrap_future(start)

    def _start(self, choice: Choice) -> Future[Model]:
        """In a thread of its own, which belongs to no event loop and never delays the end of the program."""
        start: Future[Model] = Future()
        start.set_running_or_notify_cancel()  # a waiter that is cancelled must not cancel it for the others
        loop = asyncio.get_running_loop()
        if choice.kind == "embedded":
            if dead := self._processes.get(choice.key):
                dead.close()
            self._processes[choice.key] = Embedded(choice.name, self._settings.context_tokens)
        process = self._processes.get(choice.key)

        def notice(text: str) -> None:
            if loop.is_running():
                loop.call_soon_threadsafe(self._notice, text)

        def run() -> None:
            try:
                model = self._connect(choice, process, notice)
                if model._price is prices.unknown:
                    if self._settings.price:
                        model._price = prices.stated(*self._settings.price)
                    elif self._needs_price:
                        raise _no_price(model)
                    elif not model.local:
                        notice(f"The price of {model.name} is unknown, so only --max-tokens caps it. See --price.")
                model.gate = self._gate or model.gate
                start.set_result(model)
            except Exception as error:
                start.set_exception(error)

        if isinstance(choice.given, Model):
            run()
        else:
            threading.Thread(target=run, name="model-start", daemon=True).start()
        return start

    def _connect(self, choice: Choice, process: Embedded | None, notice: Callable[[str], None]) -> Model:
        settings = self._settings
        if process:
            try:
                return connect.embedded_model(process, settings, notice)
            except ModelError:
                process.close()
                raise
        if choice.kind == "openai":
            return connect.openai_model(choice.name, choice.url, settings)
        if choice.kind == "server":
            return connect.server_model(choice.name or None, choice.url or "", settings)
        if choice.kind == "provider":
            return connect.provider_model(choice.name, choice.url, settings)
        if not isinstance(choice.given, Model):
            return connect.object_model(choice.given, settings)
        model = copy.copy(choice.given)
        profile = PROFILES[settings.profile] if settings.profile else model.profile
        model.profile = replace(profile, context_tokens=settings.context_tokens or profile.context_tokens)
        return model


def _no_price(model: Model) -> UsageError:
    return UsageError(
        f"The price of {redact(model.name)} is unknown, so --max-cost cannot be held. Give the dollars for a million "
        "tokens read and written, as in --price 0.5,2 (0,0 if it is free), or cap the run with --max-tokens instead."
    )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
