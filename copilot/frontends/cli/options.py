"""Every setting as a flag, declared once. A flag that is not given is None, so that the environment decides."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from copilot.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Under each heading of the help: a setting's type, the word for its value, and what it does.
OPTIONS: dict[str, dict[str, tuple[Any, str | None, str]]] = {
    "Models": {
        "model": (str, "MODEL", "openai:NAME, any LangChain provider:NAME, local, local:FILE.gguf or local:HUB/REPO."),
        "planner_model": (str, "MODEL", "The model that plans and reviews. Follows --model."),
        "base_url": (str, "URL", "An OpenAI-compatible server."),
        "context_tokens": (int, "N", "The model's context, where it cannot be discovered."),
        "profile": (str, "SIZE", "How much is asked of the model: small, medium or large."),
    },
    "Market data": {
        "sample": (bool, None, "Use the bundled fictional market, and nothing else."),
        "recordings": (Path, "DIR", "Serve vendor requests from recorded responses."),
        "record": (Path, "DIR", "Save vendors' replies, without keys, for --recordings to replay."),
        "as_of": (str, "DATE", "The run's today, as YYYY-MM-DD. Later rows are left out."),
        "refresh": (bool, None, "Fetch anew, whatever is cached."),
    },
    "Your own material": {
        "data": (list[Path], "FILE", "A table: CSV, TSV, xlsx, xls or Parquet. Repeatable."),
        "docs": (list[Path], "PATH", "A PDF, HTML, Markdown, text or Word file, or a folder of them. Repeatable."),
        "private": (bool, None, "Guard the run as if it had such material: for a question that is itself private."),
        "web": (bool, None, "Search the web, given a key. Default: only in runs without your own material."),
        "force": (bool, None, "Replace output files that fincopilot did not write. An input is never replaced."),
    },
    "Tools": {
        "tools": (list[str], "NAMES", "Only these tools: names, prefixes or patterns, with commas between."),
        "providers": (list[str], "NAMES", "Only these data providers, with commas between."),
        "threshold": (float, "SCORE", "The search score at which a tool is offered. Default: 0.65."),
        "max_tools": (int, "N", "The most tools offered for one subtask. Default: 8."),
        "cross_check": (bool, None, "Fetch each figure from a second provider too, and report differences."),
        "agents": (str, "WHEN", "auto, the default, or always: a subtask agent chooses the tool of every subtask."),
        "embedder": (str, "NAME", "The embedding model: a local one, or openai."),
        "openbb_python": (Path, "FILE", "The Python of another environment, whose OpenBB is used."),
    },
    "Review and budget": {
        "review": (bool, None, "Have the draft reviewed. Default: only for reports and research."),
        "review_rounds": (int, "N", "The most rounds of review, up to 10. Default: 3."),
        "max_cost": (float, "DOLLARS", "The most that model calls may cost. Default: 2."),
        "price": (str, "IN,OUT", "Dollars for a million tokens read and written, where the model's price is unknown."),
        "max_tokens": (int, "N", "The most tokens, read and written. Default: 500,000."),
        "timeout": (float, "SECONDS", "The most time. Default: 900 with a hosted model, no limit with a local one."),
    },
    "Speed": {
        "keep_warm": (float, "SECONDS", "How long the engine stays after a command. Default: 600; 0 is off."),
    },
    "Batch": {
        "database_url": (str, "URL", "A PostgreSQL database, to share the work between machines. Default: SQLite."),
        "concurrency": (int, "N", "How many rows each worker takes at once. Default: 4."),
        "model_rate": (float, "N", "The most model requests a minute, of all workers together. Default: no limit."),
        "vendor_rate": (float, "N", "The most calls a minute to each live vendor, likewise. Default: 120."),
    },
    "Server": {
        "host": (str, "ADDRESS", "Where to listen. Any but loopback, the default, needs a token of your own."),
        "port": (int, "N", "The port; 0 takes any free one."),
        "token": (str, "TEXT", "What clients must present; better set as FINCOPILOT_TOKEN. Default: a new one."),
        "origins": (list[str], "URLS", "Other sites whose pages may call the API, with commas between."),
        "max_runs": (int, "N", "The most runs at once."),
    },
    "General": {
        "home": (Path, "DIR", "Where runs, the index and the cache are kept."),
        "verbose": (bool, None, "Log each step to stderr, and show tracebacks."),
    },
}
GENERAL = tuple(OPTIONS["General"])
INDEX = ("embedder", "openbb_python", *GENERAL)
CATALOGUE = ("sample", "recordings", "tools", "providers", *INDEX)
CALLS = ("as_of", "refresh", "record", *CATALOGUE)
BATCH, SERVER = tuple(OPTIONS["Batch"]), tuple(OPTIONS["Server"])
RUN = tuple(name for group in OPTIONS.values() for name in group if name not in BATCH + SERVER)


def with_options(*names: str) -> Callable[[Command], Command]:
    """Gives a command these flags, which it receives as `**options`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        shared = [_flag(heading, name) for heading, group in OPTIONS.items() for name in group if name in names]
        command.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return command

    return add


def _flag(heading: str, name: str) -> inspect.Parameter:
    kind, word, text = OPTIONS[heading][name]
    flag = name.replace("_", "-")
    spelling = f"--{flag}/--no-{flag}" if name in ("sample", "review", "web") else f"--{flag}"
    option = typer.Option(None, spelling, metavar=word, help=text, rich_help_panel=heading, show_default=False)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)


def settings_from(options: dict[str, Any]) -> Settings:
    """Also reads `.env` and sets up logging, so every command begins with it."""
    from copilot.settings import load_settings

    _log(bool(options.get("verbose")))
    settings = load_settings(**options)
    _log(settings.verbose)
    return settings


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from copilot.frontends.cli.output import note
        from copilot.models.faults import redact

        note("\n".join(map(redact, self.format(record).splitlines())))


def _log(verbose: bool) -> None:
    # Only our own loggers: those of HTTP clients would print addresses that hold keys.
    for name in ("copilot", "tools_index"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.DEBUG if verbose else logging.WARNING)
        if not any(isinstance(handler, _ToStderr) for handler in logger.handlers):
            logger.addHandler(_ToStderr())
