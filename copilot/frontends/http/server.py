"""`fincopilot serve`: the app on a socket."""

import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI

from copilot.api import Copilot
from copilot.errors import CopilotError, UsageError
from copilot.frontends.http.app import create_app
from copilot.frontends.http.guard import is_loopback


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5))
        self._desk = app.state.desk

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Uvicorn waits for open streams, and a stream ends only with its run.
        await self._desk.stop_all()
        await super().shutdown(sockets)


def serve(
    options: dict[str, Any],
    *,
    host: str | None = None,
    port: int | None = None,
    token: str | None = None,
    origins: Sequence[str] | None = None,
    max_runs: int | None = None,
) -> None:
    """Serves until interrupted. `options` are Copilot's; what is not given comes from the settings."""
    given: dict[str, Any] = {"host": host, "port": port, "token": token, "max_runs": max_runs}
    given["origins"] = origins or None
    with Copilot(**options | {name: value for name, value in given.items() if value is not None}) as copilot:
        settings = copilot._settings
        if not settings.token and not is_loopback(settings.host):
            raise UsageError(
                f"A server that others can reach at {settings.host or 'this machine'} needs a token of your own. "
                "Set FINCOPILOT_TOKEN (`openssl rand -hex 16` makes one), or leave --host out."
            )
        app = create_app(copilot)
        with _listen(settings.host, settings.port) as listener, suppress(KeyboardInterrupt):
            # A token that the user set outlives this server, and so must not end up in a log.
            shown = not settings.token or sys.stderr.isatty()
            link = _address(listener) + (f"?{urlencode({'token': app.state.token})}" if shown else "")
            print(f"fincopilot is at {link} (Ctrl-C stops it)", file=sys.stderr, flush=True)
            Server(app).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise CopilotError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if host in ("0.0.0.0", "::") else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"
