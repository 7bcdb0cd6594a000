"""Puts the page, the API and the Workspace agent behind one guard."""

import logging
import mimetypes
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from copilot.api import Copilot
from copilot.errors import CopilotError, UsageError
from copilot.frontends.http import routes, saved, workbench, workspace
from copilot.frontends.http.desk import Desk
from copilot.frontends.http.guard import Guard, checked_origin, checked_token
from copilot.frontends.http.schemas import Refusal
from tools_index.progress import WATCHERS

STATIC = Path(__file__).parent / "static"

log = logging.getLogger(__name__)


def create_app(
    copilot: Copilot, *, token: str | None = None, origins: Sequence[str] | None = None, max_runs: int | None = None
) -> FastAPI:
    """An ASGI app for one process. What is not given comes from the copilot's settings. The caller closes it.

    Where no token is given, a new one is made. Either way it is `app.state.token`.
    """
    settings = copilot._settings
    chosen = checked_token(token or settings.token)
    token = chosen or secrets.token_hex(24)
    allowed = [checked_origin(origin) for origin in (settings.origins if origins is None else origins)]
    desk = Desk(copilot, settings.max_runs if max_runs is None else max_runs)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        WATCHERS.append(desk.note_progress)
        yield
        WATCHERS.remove(desk.note_progress)
        await desk.stop_all()

    app = FastAPI(
        title="fincopilot",
        summary="Financial questions answered from OpenBB data, every figure traced.",
        version="1",
        openapi_url=f"{routes.PREFIX}/openapi.json",
        docs_url=None,  # FastAPI's viewers load their scripts from another site
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={CopilotError: _explain_error, RequestValidationError: _explain_invalid},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.desk, app.state.token = desk, token
    bearer = Depends(HTTPBearer(auto_error=False))  # only for OpenAPI: the guard checks the token
    for router in (routes.router, workbench.router, saved.router):
        app.include_router(router, prefix=routes.PREFIX, responses={"4XX": {"model": Refusal}}, dependencies=[bearer])
    app.include_router(workspace.router)

    # Some Windows registries call scripts plain text, and a browser then refuses to run them.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=STATIC), name="static")

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    app.add_middleware(Guard, token=token, origins=allowed, any_host=bool(chosen))
    # Outside the guard: a preflight carries no token, and an allowed site must be able to read a refusal.
    app.add_middleware(
        CORSMiddleware,
        allow_origins=allowed,
        allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
        allow_headers=["*"],
        allow_credentials=True,
        allow_private_network=True,
        expose_headers=["Retry-After", "Content-Disposition"],
    )
    return app


async def _explain_error(request: Request, error: CopilotError) -> JSONResponse:
    if (detail := request.app.state.desk.plain(str(error))) != str(error):
        log.warning("A request was refused: %r", str(error))
    return JSONResponse({"detail": detail}, 400 if isinstance(error, UsageError) else 500)


async def _explain_invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    """One sentence, like every other refusal, and without the input, which may hold a key."""
    faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]]
    detail = f"{'; '.join(faults)}. {routes.PREFIX}/openapi.json describes each request; a body is application/json."
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 422)
