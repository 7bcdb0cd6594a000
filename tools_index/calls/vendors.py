"""Getting one reply from one provider: from the cache, from a call already under way, or from a worker."""

from __future__ import annotations

import asyncio
import random
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tools_index.calls import quirks
from tools_index.calls.cache import Cache, Reply, digest
from tools_index.calls.dates import last_day
from tools_index.calls.failures import RETRIED, explain
from tools_index.calls.pool import Pool
from tools_index.calls.process import Launch
from tools_index.calls.recorder import Recorder
from tools_index.calls.request import Request
from tools_index.calls.rows import decode
from tools_index.calls.worker.replay import read_manifest
from tools_index.keys import credentials
from tools_index.spec import Provider, ToolError

Gate = Callable[[str], AbstractAsyncContextManager[Any]]

BACKOFF = (0.5, 1.5, 4.0)  # seconds before each further try
LONGEST_PAUSE = 20.0  # a vendor that asks for more is not waited for
REFUSAL_REMEMBERED = 600.0
_CONTACT = re.compile(r"(?=[ -~]{5,200}$).*\S@[\w-]+\.\w.*")


class Vendors:
    def __init__(
        self,
        home: Path,
        python: str | Path | None,
        *,
        recordings: Path | None,
        sample: bool,
        refresh: bool,
        gate: Gate | None,
        record: Path | None = None,
        contact: str | None = None,
    ) -> None:
        if contact and not _CONTACT.fullmatch(contact):
            raise ToolError(
                f"The contact must be one line of plain letters with an email address, not {contact[:80]!r}."
            )
        self._contact, self._turns = contact, home.absolute() / "cache" / "turns"
        self._recorder = Recorder(record) if record else None
        refresh = refresh or bool(record)  # what a cache answers would be missing from the recording
        # Not resolved: a virtual environment's Python is a link, and only the link knows its packages.
        self._python = str(Path(python).expanduser().absolute()) if python else sys.executable
        self._recorded: dict[str, str] | None = None  # each provider's recorded addresses
        source = "sample" if sample else "live"
        if recordings and not sample:
            try:
                entries = read_manifest(recordings)
            except ValueError as error:
                raise ToolError(str(error)) from None
            if all("provider" in entry for entry in entries):
                self._recorded = {}
                for entry in entries:
                    address = _letters(f"{entry['path']} {entry.get('query')}")
                    self._recorded[entry["provider"]] = f"{self._recorded.get(entry['provider'], '')} {address}"
            source = "recorded-" + digest(recordings, entries)[:12]
        self._cache = Cache(home.absolute(), source)
        self._offline = source != "live"
        launch = Launch(self._python, self._cache.folder, recordings, self._offline, not (self._offline or refresh))
        self.pool = Pool(launch)
        self._refresh, self._gate = refresh, gate
        self._lock = threading.Lock()
        self._under_way: dict[str, Future[Reply | None]] = {}
        self._paused_until: dict[str, float] = {}
        self._refusals: dict[str, tuple[float, str]] = {}

    def has(self, provider: str) -> bool:
        """False for a provider of which the recordings hold nothing: there is no point in starting it."""
        return self._recorded is None or provider in self._recorded

    def may_have(self, request: Request) -> bool:
        provider, symbol = request.provider, request.arguments.get("symbol")
        if self._recorded is None or provider.name not in self._recorded:
            return self._recorded is None
        if isinstance(symbol, str) and quirks.quirk_of(request.tool.name, provider).symbol_in_address:
            return any(_letters(one) in self._recorded[provider.name] for one in symbol.split(","))
        return True

    async def fetch(self, request: Request) -> Reply:
        if request.tool.kind == "analytics":
            return await self._with_retries(request)
        key = digest(self._python, request.tool.name, request.provider.name, request.arguments)
        while True:
            if reply := self._cached(key, request.tool.name):
                return reply
            with self._lock:
                shared = self._under_way.get(key)
                if shared is None:
                    mine = self._under_way[key] = Future[Reply | None]()
                    mine.set_running_or_notify_cancel()  # so that one waiter's cancellation is not everyone's
            if shared is None:
                return await self._lead(key, request, mine)
            if reply := await asyncio.wrap_future(shared):
                return reply

    def _cached(self, key: str, tool: str) -> Reply | None:
        if self._refresh:
            return None
        lifetime = quirks.look_up(quirks.LIFETIMES, tool) or timedelta()
        # A recording's quote is as old tomorrow as it is today.
        return self._cache.get(key, datetime.now(UTC) - max(lifetime, timedelta(hours=6) * self._offline))

    async def _lead(self, key: str, request: Request, shared: Future[Reply | None]) -> Reply:
        """Fetch for all who want the same. If this caller is cancelled they get None, and one of them takes over."""
        reply, failure = None, None
        try:
            # Another thread may have fetched it since the caller looked.
            if reply := self._cached(key, request.tool.name):
                return reply
            reply = await self._with_retries(request)
            if not reply.incomplete:
                self._cache.put(key, reply)
            return reply
        except ToolError as error:
            failure = error
            raise
        finally:
            with self._lock:
                del self._under_way[key]
            if failure:
                shared.set_exception(failure)
            else:
                shared.set_result(reply)

    async def _with_retries(self, request: Request) -> Reply:
        name, keys = request.provider.name, _keys_for(request.provider)
        # A key that was refused is not offered again for the same call; a new key is.
        refusal = digest(name, request.tool.name, request.arguments, keys) if request.tool.kind != "analytics" else ""
        until, message = self._refusals.get(refusal, (0.0, ""))
        if time.monotonic() < until:
            raise ToolError(message, "unauthorised")
        retries: list[str] = []
        for backoff in (*BACKOFF, None):
            await asyncio.sleep(max(0.0, self._paused_until.get(name, 0.0) - time.monotonic()))
            header, lines = await self._ask(request, keys)
            trouble = header.get("trouble")
            if trouble not in RETRIED or backoff is None or header["retry_after"] > LONGEST_PAUSE:
                break
            if trouble == "outage" and retries:  # one more try tells a hiccup from an outage
                break
            pause = max(header["retry_after"], backoff * random.uniform(1, 1.25))
            self._paused_until[name] = time.monotonic() + pause  # for all calls: the vendor counts them together
            retries.append(f"{name} answered HTTP {header['status']}; tried again after {pause:.1f} s.")
        if not header.get("types"):
            error = explain(request, header, offline=self._offline)
            if error.kind == "unauthorised" and refusal:
                self._refusals[refusal] = (time.monotonic() + REFUSAL_REMEMBERED, str(error))
            raise error
        reply = Reply(decode(header["types"], lines), datetime.now(UTC), (*retries, *header["warnings"]))
        reply = replace(reply, recorded_on=last_day(header["recorded_on"]))
        if trouble:
            note = f"Some of {name}'s replies for {request.subject} failed, so its data may be incomplete."
            return replace(reply, notes=(note,), incomplete=True)
        return reply

    async def _ask(self, request: Request, keys: dict[str, str]) -> tuple[dict[str, Any], bytes]:
        provider = request.provider
        arguments = {k: v.to_pylist() if hasattr(v, "to_pylist") else v for k, v in request.arguments.items()}
        message: dict[str, Any] = {"route": provider.route, "arguments": arguments, "credentials": keys}
        message |= {"manners": self._manners(provider.name), "record": self._recorder and str(self._recorder.folder)}
        deadline = quirks.DEADLINES.get(provider.name, quirks.DEADLINE)
        async with self._gate(provider.name) if self._gate and request.tool.kind != "analytics" else nullcontext():
            try:
                header, lines = await self.pool.run(extension_of(provider), message, deadline)
            except TimeoutError:
                problem = f"{provider.name} did not answer {request.subject} within {deadline:g} s. Try again later."
                raise ToolError(problem, "timed_out") from None
            except EOFError:
                problem = f"The process that calls {provider.name} ended before it answered {request.subject}."
                raise ToolError(f"{problem} Try again; it may have run out of memory.", "unavailable") from None
            except OSError as error:
                raise ToolError(
                    f"Could not start {self._python} for {provider.name}: {error}.", "unavailable"
                ) from None
        if self._recorder:
            await asyncio.to_thread(self._recorder.add, provider.name, header["taped"])
        return header, lines

    def _manners(self, provider: str) -> dict[str, Any] | None:
        """How the worker must behave towards a vendor that has rules."""
        if self._offline or provider not in quirks.PACED:
            return None
        if not self._contact:
            raise ToolError(
                f"{provider} asks every program for its user's email address: set FINCOPILOT_CONTACT.", "missing_key"
            )
        return {
            "sites": quirks.OWN_SITES[provider],
            "agent": f"fincopilot {self._contact}",
            "per_second": quirks.PACED[provider],
            "folder": str(self._turns / provider),
        }


def extension_of(provider: Provider) -> str:
    """The OpenBB extension that a worker loads to serve this provider."""
    return str(provider.route.get("entry_point") or provider.route.get("router") or provider.name)


def _letters(text: str) -> str:
    return re.sub(r"[^A-Z0-9]", "", text.upper())


def _keys_for(provider: Provider) -> dict[str, str]:
    """This provider's credentials, optional ones too, and nobody else's."""
    own = (f"{provider.name}_", f"{extension_of(provider)}_")
    return {k: value for k, value in credentials().items() if k.upper() in provider.keys or k.startswith(own)}
