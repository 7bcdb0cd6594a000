"""How a build shows itself where the caller has no wishes: on stderr."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int | None], None]
Notice = Callable[[str], None]

# Who else hears of this process's builds and downloads, such as a server whose users see no stderr.
WATCHERS: list[Progress] = []


def report(label: str, done: int, total: int | None) -> None:
    for watcher in list(WATCHERS):
        watcher(label, done, total)


def print_notice(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def progress_bars(chosen: Progress | None) -> Iterator[Progress]:
    """The caller's own callback, or else a bar for each label; in a log, a line for each."""
    if chosen:
        yield chosen
        return
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    bars = Bars(console=console, transient=True, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}

    def show(label: str, done: int, total: int | None) -> None:
        report(label, done, total)
        if label not in tasks:
            tasks[label] = bars.add_task(label)
            if live:
                bars.start()
            else:
                print_notice(f"{label}…")
        bars.update(tasks[label], completed=done, total=total)

    try:
        yield show
    finally:
        if live:
            bars.stop()
