"""What providers' HTTP clients send and get.

Providers report a 429 as "no data" and a 401 as a KeyError, so the statuses are noted here, below them. Offline, this
is also where requests are turned to the recordings.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from .imports import after_import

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


class Wire:
    def __init__(self, replay: str | None) -> None:
        """`replay` is the address of the server that stands in for every vendor, if one does."""
        self._replay = replay
        self._statuses: dict[str, int | str] = {}
        self._retry_after = 0.0
        after_import("requests.adapters", self._requests)
        after_import("aiohttp.client", self._aiohttp)
        after_import("curl_cffi.requests.session", self._curl)
        after_import("httpx", self._httpx)
        after_import("urllib.request", self._urllib)
        if replay:
            sys.addaudithook(_stay_on_this_machine)

    def forget(self) -> None:
        self._statuses, self._retry_after = {}, 0.0

    def report(self) -> dict[str, Any]:
        """What went wrong on the wire since `forget`, judged by the last answer from each address."""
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
    def _exchange(self, url: Any) -> Iterator[tuple[str, Callable[[int, Any], None]]]:
        """Gives the address to use, and a function to tell the answer's status and headers."""
        parts = urlsplit(str(url))
        address = parts.netloc + parts.path

        def answered(status: int, headers: Any) -> None:
            self._statuses[address] = status
            if status in (429, 503) and str(wait := headers.get("Retry-After")).isdigit():
                self._retry_after = max(self._retry_after, float(wait))

        if self._replay and not str(url).startswith(self._replay):
            url = f"{self._replay}/{address}" + (f"?{parts.query}" if parts.query else "")
        try:
            yield str(url), answered
        except Exception as error:
            # Some clients raise for a status.
            status = getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)
            if status and status >= 400:
                answered(status, getattr(error, "headers", None) or {})
                raise
            waited = "timeout" in type(error).__name__.lower() and "connect" not in type(error).__name__.lower()
            self._statuses[address] = "slow" if waited else "unreachable"
            raise

    def _requests(self, module: Any) -> None:
        send = module.HTTPAdapter.send

        def watched(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            with self._exchange(request.url) as (url, answered):
                turned = copy.copy(request)
                turned.url = url
                response = send(adapter, turned, *args, **kwargs)
                response.url, response.request = request.url, request
                answered(response.status_code, response.headers)
                return response

        module.HTTPAdapter.send = watched

    def _aiohttp(self, module: Any) -> None:
        send = module.ClientSession._request

        async def watched(session: Any, method: str, str_or_url: Any, **kwargs: Any) -> Any:
            with self._exchange(str_or_url) as (url, answered):
                response = await send(session, method, url if self._replay else str_or_url, **kwargs)
                answered(response.status, response.headers)
                return response

        module.ClientSession._request = watched

    def _curl(self, module: Any) -> None:
        send, send_async = module.Session.request, module.AsyncSession.request

        def watched(session: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
            with self._exchange(url) as (url, answered):
                response = send(session, method, url, *args, **kwargs)
                answered(response.status_code, response.headers)
                return response

        async def watched_async(session: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
            with self._exchange(url) as (url, answered):
                response = await send_async(session, method, url, *args, **kwargs)
                answered(response.status_code, response.headers)
                return response

        module.Session.request, module.AsyncSession.request = watched, watched_async

    def _httpx(self, module: Any) -> None:
        send, send_async = module.HTTPTransport.handle_request, module.AsyncHTTPTransport.handle_async_request

        def watched(transport: Any, request: Any) -> Any:
            with self._exchange(request.url) as (url, answered):
                request.url = module.URL(url)
                response = send(transport, request)
                answered(response.status_code, response.headers)
                return response

        async def watched_async(transport: Any, request: Any) -> Any:
            with self._exchange(request.url) as (url, answered):
                request.url = module.URL(url)
                response = await send_async(transport, request)
                answered(response.status_code, response.headers)
                return response

        module.HTTPTransport.handle_request, module.AsyncHTTPTransport.handle_async_request = watched, watched_async

    def _urllib(self, module: Any) -> None:
        send = module.OpenerDirector.open

        def watched(opener: Any, fullurl: Any, *args: Any, **kwargs: Any) -> Any:
            request = module.Request(fullurl) if isinstance(fullurl, str) else copy.copy(fullurl)
            with self._exchange(request.full_url) as (url, answered):
                request.full_url = url
                response = send(opener, request, *args, **kwargs)
                answered(response.status, response.headers)
                return response

        module.OpenerDirector.open = watched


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
