"""Ctrl-C and SIGTERM: the work is cancelled, and no child process outlives the command."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

INTERRUPTED = 128 + signal.SIGINT
_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_received: list[int] = []


@contextmanager
def on_signals() -> Iterator[None]:
    """Treats a request to end as Ctrl-C, unless it is ignored on purpose, as under nohup."""
    handled = [number for number in _ENDING if signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _interrupt(number: int, frame: FrameType | None) -> None:
    _received.append(number)
    # While asyncio runs, this is its handler, which cancels the work in good order.
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def told_to_end() -> bool:
    """Unlike Ctrl-C, which in a chat stops only the turn."""
    return bool(_received)


def run(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, but Ctrl-C does not wait for threads that are in the middle of something long."""
    import asyncio

    runner = asyncio.Runner()
    with _woken_by_signals(runner.get_loop()):
        result = runner.run(work)
    runner.close()
    return result


@contextmanager
def _woken_by_signals(loop: AbstractEventLoop) -> Iterator[None]:
    """Otherwise a signal that comes just as the loop begins to wait is not handled until the model replies."""
    if sys.platform == "win32":  # its loop is woken already
        yield
        return
    # A loop that handles any signal wakes for all of them. This one has no other use.
    loop.add_signal_handler(signal.SIGURG, lambda: None)
    try:
        yield
    finally:
        loop.remove_signal_handler(signal.SIGURG)


def in_thread(work: Callable[[], T]) -> T:
    """Waits for work that Ctrl-C cannot reach, in a way that it can."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1).submit(work).result()


def end_children() -> None:
    import psutil

    children = psutil.Process().children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    psutil.wait_procs(children, timeout=2)


def leave() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_children()
    with suppress(OSError):
        if sys.stderr.isatty():
            sys.stderr.write("\x1b[?25h")  # a progress bar in another thread may have hidden the cursor
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(128 + _received[0] if _received else INTERRUPTED)
