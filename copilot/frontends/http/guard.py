"""Who may talk to the server, and how much they may send. Every request passes here first."""

import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from copilot.errors import UsageError

MEGABYTE = 2**20
BODY_MB = 1
# Workspace sends its whole conversation, with every table in it, each time.
LARGER_BODY_MB = {"/api/v1/files": 50, "/query": 10}
SHORTEST_TOKEN = 16
DEFAULT_PORTS = {"http": ":80", "https": ":443"}

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def checked_token(token: str | None) -> str | None:
    if token and not (len(token) >= SHORTEST_TOKEN and all("!" <= letter <= "~" for letter in token)):
        raise UsageError(
            f"The token must have at least {SHORTEST_TOKEN} ASCII characters and no spaces. "
            "`openssl rand -hex 16` makes one."
        )
    return token or None


def checked_origin(origin: str) -> str:
    """As a browser writes it: in lower case, without a default port or a closing slash."""
    scheme, _, host = origin.strip().lower().removesuffix("/").partition("://")
    if scheme not in DEFAULT_PORTS or not host or any(mark in host for mark in "/*?#@ "):
        raise UsageError(f"{origin!r} is not an origin. Name each site in full, like https://pro.openbb.co.")
    return f"{scheme}://{host.removesuffix(DEFAULT_PORTS[scheme])}"


class Guard:
    def __init__(self, app: ASGIApp, token: str, origins: Sequence[str], any_host: bool) -> None:
        self._app, self._token, self._origins, self._any_host = app, token, origins, any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        headers, path = Headers(scope=scope), scope["path"]
        try:
            self._check_host(headers)
            # The page's own files hold nothing private, and it is the page that asks for the token.
            if path != "/" and not path.startswith("/static/"):
                self._check_origin(headers)
                self._check_token(headers)
            limited = _limited(receive, headers, LARGER_BODY_MB.get(path, BODY_MB))
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, send_with_headers)
        return await self._app(scope, limited, send_with_headers)

    def _check_host(self, headers: Headers) -> None:
        """A site can point its own name at this machine, and is then its own origin.

        Other names are for proxies and tunnels, whose users set a token of their own.
        """
        try:
            name = urlsplit("//" + headers.get("host", "")).hostname or ""
        except ValueError:
            name = ""
        if not self._any_host and not is_loopback(name):
            raise HTTPException(
                403, "This server answers only as localhost. Use that name, or start it with FINCOPILOT_TOKEN set."
            )

    def _check_origin(self, headers: Headers) -> None:
        if origin := headers.get("origin"):
            allowed = origin in self._origins or origin.partition("://")[2] == headers.get("host")
        else:  # an image or a script on another site names no origin
            allowed = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not allowed:
            raise HTTPException(403, "Requests from other sites are refused. Allow one with FINCOPILOT_ORIGINS.")

    def _check_token(self, headers: Headers) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self._token.encode())):
            raise HTTPException(
                401,
                "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.",
                {"WWW-Authenticate": "Bearer"},
            )


def _limited(receive: Receive, headers: Headers, megabytes: int) -> Receive:
    """Starlette's own limit refuses in plain text, and without saying what the limit is."""
    too_large = HTTPException(413, f"The request is larger than {megabytes} MB, which is the limit. Send less at once.")
    declared, received = headers.get("content-length", ""), 0
    if declared.isdecimal() and int(declared) > megabytes * MEGABYTE:
        raise too_large

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > megabytes * MEGABYTE:
            raise too_large
        return message

    return counted
