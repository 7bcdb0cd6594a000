"""Results go to stdout and all else to stderr. Whatever a text holds, it reaches the terminal as text."""

from __future__ import annotations

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import Console

# Control characters but for tab and newline, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object, most: int = 10_000) -> str:
    line = printable(" ".join(str(text).split()))
    return line if len(line) <= most else line[: most - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tolerate_any_encoding() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def console(stream: TextIO) -> Console:
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def say(text: object = "") -> None:
    print(printable(text), flush=True)


def note(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: object) -> None:
    note(f"Error: {text}")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None, default=str), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], wrapped: Sequence[str] = ()) -> None:
    """Aligned on a terminal, where only the `wrapped` columns may take several lines; with tabs when piped."""
    cells = [["" if value is None else one_line(value) for value in row] for row in rows]
    if not sys.stdout.isatty():
        say("\n".join("\t".join(row) for row in [[one_line(name) for name in header], *cells]))
        return
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in header:
        table.add_column(one_line(name), no_wrap=name not in wrapped, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console(sys.stdout).print(table)
