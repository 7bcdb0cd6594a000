"""The `fincopilot` command. Its modules import the rest of the product late, so that it starts at once."""

import atexit
import ctypes
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from copilot.errors import CopilotError, UsageError
from copilot.frontends.cli import output, stopping
from copilot.frontends.cli.app import app
from copilot.frontends.records import no_answer

__all__ = ["main"]

ANSWERING = (("ask",), ("calc",), ("report",), ("research",), ("runs", "resume"), ("sheets", "run"))

log = logging.getLogger(__name__)

M_ARENA_MAX = -8  # from glibc's malloc.h


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:
        tune_process()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    output.tolerate_any_encoding()
    with stopping.on_signals():
        try:
            status = typer.main.get_command(app).main(arguments or ["--help"], "fincopilot", standalone_mode=False)
            sys.stdout.flush()
        except KeyboardInterrupt:
            status = stopping.INTERRUPTED
        except BrokenPipeError:
            # The reader has gone, as after `| head`. Python would complain of it again on leaving.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 1
        except Exception as error:
            log.debug("the command broke off", exc_info=True)
            message, status = explained(error)
            output.complain(message)
            if _promises_an_answer(arguments):
                output.print_json(no_answer(message))
        if status == stopping.INTERRUPTED:
            stopping.leave()
    sys.exit(status or 0)


def tune_process() -> None:
    """Only for the command's own process; a program that imports us keeps its settings."""
    # What imports allocate lives to the end, so searching it for garbage, at the start or on leaving, is wasted time.
    # A server must still free old cycles, so each of the rare searches reaches further back than the last.
    gc.set_threshold(20_000, 0, 0)
    atexit.register(gc.freeze)
    # Arrow's own allocator keeps tens of megabytes in reserve, here and in each worker.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # glibc gives each thread a heap, which stays as large as that thread's largest work, so a server would grow.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_ARENA_MAX, 1)


def explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        remedy = f"\nSee `{context.command_path} --help`." if context else ""
        return error.format_message() + remedy, error.exit_code
    if isinstance(error, CopilotError):
        return str(error), 2 if isinstance(error, UsageError) else 1
    if isinstance(error, OSError):
        return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part), 1
    from tools_index.spec import ToolError

    if isinstance(error, ToolError):
        return str(error), 2 if error.kind == "invalid" else 1
    return f"Internal error ({type(error).__name__}: {error}). --verbose shows where.", 1


def _promises_an_answer(arguments: list[str]) -> bool:
    """Read from the bare words, since the fault may be that they cannot be parsed."""
    return "--json" in arguments and any(tuple(arguments[: len(words)]) == words for words in ANSWERING)
