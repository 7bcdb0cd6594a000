"""What providers' HTTP clients send and get.

Providers report a 429 as "no data" and a 401 as a KeyError, so the statuses are noted here, below them. Offline, this
is also where requests are turned to the recordings; live, where they keep a vendor's rules and are recorded.
"""

from __future__ import annotations

import asyncio
import copy
import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from .imports import after_import
from .manners import Manners
from .replay import SECRET_NAME
from .tape import Tape

_LOOPBACK = ("127.0.0.1", "::1", "localhost", None)
# Requests for a cookie or a consent form carry no data, and some fail as a matter of course.
_HANDSHAKES = ("fc.yahoo.com", "guce.yahoo.com", "consent.yahoo.com", "/getcrumb")
_TROUBLES: list[tuple[str, Callable[[Any], bool]]] = [
    ("throttled", lambda status: status == 429),
    ("refused", lambda status: status in (401, 402, 403, 407, 451)),
    ("outage", lambda status: isinstance(status, int) and status >= 500),
    ("slow", lambda status: status == "slow"),
    ("unreachable", lambda status: status == "unreachable"),
]


@dataclass
class Exchange:
    """One request, as a client is about to send it."""

    url: str  # where to send it
    headers: dict[str, str]  # to add
    waits: Iterator[float]
    answered: Callable[[int, Any], None]  # takes the status and the headers
    keep: Callable[[int, Any, bytes], None] | None  # takes those and the body, while recording

    def wait(self) -> None:
        for seconds in self.waits:
            time.sleep(seconds)

    async def wait_async(self) -> None:
        for seconds in self.waits:
            await asyncio.sleep(seconds)

    def with_headers(self, options: dict[str, Any]) -> dict[str, Any]:
        if not self.headers:
            return options
        theirs = {k: v for k, v in dict(options.get("headers") or {}).items() if k.title() not in self.headers}
        return {**options, "headers": theirs | self.headers}

    def got(self, status: int, headers: Any, body: Callable[[], bytes]) -> None:
        self.answered(status, headers)
        if self.keep:
            self.keep(status, headers, body())


class Wire:
    def __init__(self, replay: str | None) -> None:
        """`replay` is the address of the server that stands in for every vendor, if one does."""
        self._replay = replay
        self._statuses: dict[str, int | str] = {}
        self._retry_after = 0.0
        self._manners: Manners | None = None
        self._tape: Tape | None = None
        after_import("requests.adapters", self._requests)
        after_import("aiohttp.client", self._aiohttp)
        after_import("curl_cffi.requests.session", self._curl)
        after_import("httpx", self._httpx)
        after_import("urllib.request", self._urllib)
        if replay:
            sys.addaudithook(_stay_on_this_machine)

    def begin(self, manners: Manners | None, tape: Tape | None) -> None:
        self._statuses, self._retry_after = {}, 0.0
        self._manners, self._tape = manners, tape

    def report(self) -> dict[str, Any]:
        """What went wrong on the wire since `begin`, judged by the last answer from each address."""
        for_data = [status for at, status in self._statuses.items() if not any(part in at for part in _HANDSHAKES)]
        statuses = for_data or list(self._statuses.values())
        # Live, a provider may pass over a 404 and fail later for another reason.
        missed = 404 in (statuses if self._replay else statuses[-1:])
        report = {"missed": missed, "retry_after": self._retry_after}
        for trouble, is_it in _TROUBLES:
            if found := [status for status in statuses if is_it(status)]:
                return {**report, "trouble": trouble, "status": found[0] if isinstance(found[0], int) else None}
        return report

    @contextmanager
    def _exchange(self, method: str, url: Any, sent: Any = None, params: Any = None) -> Iterator[Exchange]:
        url, tape = str(url), self._tape
        parts = urlsplit(url)
        address = parts.netloc + parts.path
        more = params if isinstance(params, str) else urlencode(params or {}, doseq=True)
        query = "&".join(filter(None, (parts.query, more)))
        # One address serves many requests, and the success of one must not hide another's failure.
        asked = f"{address}?{[pair for pair in parse_qsl(query) if not SECRET_NAME.search(pair[0])]}"

        def answered(status: int, headers: Any) -> None:
            self._statuses[asked] = status
            if status in (429, 503) and str(wait := headers.get("Retry-After")).isdigit():
                self._retry_after = max(self._retry_after, float(wait))

        def keep(status: int, headers: Any, body: bytes) -> None:
            if tape and not any(part in address for part in _HANDSHAKES):
                tape.add(method, parts._replace(query=query).geturl(), sent, status, headers, body)

        if self._replay and not url.startswith(self._replay):
            url = f"{self._replay}/{address}" + (f"?{parts.query}" if parts.query else "")
        manners = self._manners if self._manners and self._manners.apply_to(parts.hostname or "") else None
        headers, waits = ({"User-Agent": manners.agent}, manners.waits()) if manners else ({}, iter(()))
        exchange = Exchange(url, headers, waits, answered, keep if tape else None)
        try:
            yield exchange
        except Exception as error:
            # Some clients raise for a status.
            status = getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)
            if status and status >= 400:
                exchange.got(status, getattr(error, "headers", None) or {}, bytes)
                raise
            waited = "timeout" in type(error).__name__.lower() and "connect" not in type(error).__name__.lower()
            self._statuses[asked] = "slow" if waited else "unreachable"
            raise

    def _requests(self, module: Any) -> None:
        send = module.HTTPAdapter.send

        def watched(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            with self._exchange(request.method, request.url, request.body) as exchange:
                turned = request.copy()
                turned.url = exchange.url
                turned.headers.update(exchange.headers)
                exchange.wait()
                response = send(adapter, turned, *args, **kwargs)
                response.url, response.request = request.url, request
                exchange.got(response.status_code, response.headers, lambda: response.content)
                if exchange.keep and kwargs.get("stream"):  # for a provider that reads it as a stream
                    response.raw = io.BytesIO(response.content)
                return response

        module.HTTPAdapter.send = watched

    def _aiohttp(self, module: Any) -> None:
        send = module.ClientSession._request

        async def watched(session: Any, method: str, str_or_url: Any, **kwargs: Any) -> Any:
            with self._exchange(method, str_or_url, _body(kwargs), kwargs.get("params")) as exchange:
                await exchange.wait_async()
                url = exchange.url if self._replay else str_or_url
                response = await send(session, method, url, **exchange.with_headers(kwargs))
                body = await response.read() if exchange.keep else b""
                if body:  # for a provider that reads it as a stream
                    response.content = sys.modules["aiohttp"].StreamReader(_Unpaused(), len(body), loop=session._loop)
                    response.content.feed_data(body)
                    response.content.feed_eof()
                exchange.got(response.status, response.headers, lambda: body)
                return response

        module.ClientSession._request = watched

    def _curl(self, module: Any) -> None:
        send, send_async = module.Session.request, module.AsyncSession.request

        def watched(session: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
            with self._exchange(method, url, _body(kwargs), kwargs.get("params")) as exchange:
                exchange.wait()
                response = send(session, method, exchange.url, *args, **exchange.with_headers(kwargs))
                exchange.got(response.status_code, response.headers, lambda: response.content)
                return response

        async def watched_async(session: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
            with self._exchange(method, url, _body(kwargs), kwargs.get("params")) as exchange:
                await exchange.wait_async()
                response = await send_async(session, method, exchange.url, *args, **exchange.with_headers(kwargs))
                exchange.got(response.status_code, response.headers, lambda: response.content)
                return response

        module.Session.request, module.AsyncSession.request = watched, watched_async

    def _httpx(self, module: Any) -> None:
        send, send_async = module.HTTPTransport.handle_request, module.AsyncHTTPTransport.handle_async_request

        def watched(transport: Any, request: Any) -> Any:
            with self._exchange(request.method, request.url, getattr(request, "_content", None)) as exchange:
                request.url = module.URL(exchange.url)
                request.headers.update(exchange.headers)
                exchange.wait()
                response = send(transport, request)
                exchange.got(response.status_code, response.headers, response.read)
                return response

        async def watched_async(transport: Any, request: Any) -> Any:
            with self._exchange(request.method, request.url, getattr(request, "_content", None)) as exchange:
                request.url = module.URL(exchange.url)
                request.headers.update(exchange.headers)
                await exchange.wait_async()
                response = await send_async(transport, request)
                body = await response.aread() if exchange.keep else b""
                exchange.got(response.status_code, response.headers, lambda: body)
                return response

        module.HTTPTransport.handle_request, module.AsyncHTTPTransport.handle_async_request = watched, watched_async

    def _urllib(self, module: Any) -> None:
        send = module.OpenerDirector.open

        def watched(opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
            request = module.Request(fullurl) if isinstance(fullurl, str) else copy.copy(fullurl)
            request.data = data or request.data
            with self._exchange(request.get_method(), request.full_url, request.data) as exchange:
                request.full_url = exchange.url
                request.headers = {**request.headers, **{k.capitalize(): v for k, v in exchange.headers.items()}}
                exchange.wait()
                response = send(opener, request, None, *args, **kwargs)
                body = response.read() if exchange.keep else b""
                exchange.got(response.status, response.headers, lambda: body)
                if exchange.keep:
                    return module.addinfourl(io.BytesIO(body), response.headers, response.url, response.status)
                return response

        module.OpenerDirector.open = watched


class _Unpaused:
    """The connection of a stream that is already whole."""

    _reading_paused = False

    def pause_reading(self) -> None: ...
    def resume_reading(self, resume_parser: bool = True) -> None: ...


def _body(options: dict[str, Any]) -> Any:
    return options.get("json") or options.get("data")


def _stay_on_this_machine(event: str, details: tuple[Any, ...]) -> None:
    """Stops whatever takes another way out than the clients above, such as a web socket."""
    if event == "socket.getaddrinfo":
        host = details[0]
    elif event == "socket.connect" and isinstance(details[1], tuple):
        host = details[1][0]
    else:
        return
    if host not in _LOOPBACK:
        raise OSError(f"{host} is not contacted offline")
