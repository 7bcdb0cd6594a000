"""`serve`, `mcp` and `doctor`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from copilot.frontends.cli import output, stopping
from copilot.frontends.cli.options import CATALOGUE, OPTIONS, RUN, SERVER, Json, settings_from, with_options


@with_options(*RUN, *SERVER)
def serve(**options: Any) -> None:
    """Serve the web page, the HTTP API and the agent for OpenBB Workspace."""
    settings_from(options)
    from copilot.frontends import http

    http.serve(options)
    stopping.end_children()


@with_options(*RUN)
def mcp(**options: Any) -> None:
    """Serve OpenBB and the analyst to an MCP client, over stdin and stdout."""
    settings = settings_from(options)
    from copilot import Copilot
    from copilot.frontends.mcp import create_server

    with Copilot(**options) as copilot:
        level = "INFO" if settings.verbose else "CRITICAL"
        # Not on the main thread: the server cannot be cancelled while it waits for a line.
        stopping.in_thread(lambda: create_server(copilot).run("stdio", show_banner=False, log_level=level))
    stopping.end_children()


@with_options(*OPTIONS["Models"], *CATALOGUE, "data", "docs", "private", "web", "max_cost", "price")
def doctor(
    live: Annotated[bool, typer.Option("--live", help="Also make one small call to each provider.")] = False,
    as_json: Json = False,
    **options: Any,
) -> int:
    """Check the set-up, say what leaves this machine, and how to mend whatever is wrong."""
    from copilot.frontends.doctor import examine

    checks = examine(lambda: settings_from(options), live=live)
    if as_json:
        output.print_json([asdict(check) for check in checks])
    else:
        for check in checks:
            output.say(f"{check.state:<6}{check.subject:<12}{check.finding}")
            if check.remedy:
                output.say(f"{'':<18}{check.remedy}")
    return int(any(check.state == "wrong" for check in checks))
