"""`tools search`, `tools show` and `tools call`."""

from __future__ import annotations

import io
import shlex
import sys
import textwrap
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from copilot.errors import UsageError
from copilot.frontends.cli import output, stopping
from copilot.frontends.cli.options import CALLS, CATALOGUE, Json, settings_from, with_options
from copilot.frontends.cli.output import counted, one_line

if TYPE_CHECKING:
    from copilot.runtime.services import Services
    from tools_index import Result, Tool

app = typer.Typer(help="Find, read about and call the data tools. Needs no language model.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A dotted path, such as equity.price.quote.")]
ROWS_SHOWN = 30
CHOICES_SHOWN = 40


@app.command()
@with_options("threshold", *CATALOGUE)
def search(
    keywords: Annotated[list[str], typer.Argument(metavar="KEYWORDS", help="What you need, such as market cap.")],
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many tools to list.")] = 8,
    as_json: Json = False,
    **options: Any,
) -> None:
    """List the tools that fit some keywords best, each with its score and why it matched."""
    from tools_index.schemas import first_sentence

    # Quotes mark phrases. Bare words are one phrase, as they would be in a search box.
    phrases = keywords if any(" " in keyword for keyword in keywords) else [" ".join(keywords)]
    with _services(options) as services:
        found: list[dict[str, Any]] = [
            {
                "name": match.name,
                "score": round(match.score, 4),
                "weak": match.score < services.settings.threshold,
                "description": first_sentence(match.tool.description, 160),
                "reasons": list(match.reasons),
                "missing_keys": list(match.missing_keys),
            }
            for match in services.index.start().result().rank(phrases, limit)
        ]
    if as_json:
        output.print_json(found)
        return
    for match in found:
        needs = match["missing_keys"] and f"needs {' or '.join(match['missing_keys'])}"
        remarks = "".join(f"  ({remark})" for remark in (match["weak"] and "weak match", needs) if remark)
        output.say(f"{match['score']:.2f}  {match['name']}{remarks}")
        for line in filter(None, [match["description"], match["reasons"] and "why: " + "; ".join(match["reasons"])]):
            _indented(line, 6)
    if all(match["weak"] for match in found):
        output.note("No tool fits well. Try other words for the same thing.")


@app.command()
@with_options(*CATALOGUE)
def show(name: Name, as_json: Json = False, **options: Any) -> None:
    """Show a tool's parameters, outputs, providers, missing keys and an example."""
    from copilot.frontends.records import tool_record

    with _services(options) as services:
        index = services.index.start().result()
        tool = index.get(name)
        record = tool_record(index, tool)
    if as_json:
        output.print_json(record)
        return
    output.say(f"{tool.name}\n")
    _indented(tool.description, 0)
    output.say("\nProviders")
    for provider in record["providers"]:
        state = "ready" if provider["usable"] else f"needs {' and '.join(provider['keys']) or 'to be allowed'}"
        output.say(f"  {provider['name']}: {state}")
    for kind in ("parameters", "outputs"):
        output.say(f"\n{kind.title()}" + ("" if record[kind] else "\n  none declared"))
        for field in record[kind]:
            _indented(_field_line(field, len(record["providers"])), 2, hanging=4)
    output.say(f"\nExample\n  {_example(tool)}{' --sample' * services.settings.sample}")


@app.command()
@with_options(*CALLS)
def call(
    name: Name,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="Commas go between several values. For a table, name its file."),
    ] = None,
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="Ask only this provider.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Call a tool and print its rows: as a table on a terminal, and as CSV when piped."""
    from copilot.frontends.records import json_rows

    with _services(options) as services:
        given = _arguments(services.index.start().result().get(name), arguments or [])
        executor = services.executor.start().result()
        executor.trust_links(" ".join(arguments or []))
        result = stopping.run(executor.call(name, given, provider))
    rows, warnings = json_rows(result.rows), [*result.warnings, *result.notes]
    if as_json:
        output.print_json({"rows": rows, "provider": result.provider, "warnings": warnings})
        return
    _print_rows(rows, result)
    for warning in warnings:
        output.note(warning)


@contextmanager
def _services(options: dict[str, Any]) -> Iterator[Services]:
    settings = settings_from(options)
    from copilot.runtime.services import Services

    with closing(Services(settings)) as services:
        services.listeners.append(output.note)
        yield services


def _arguments(tool: Tool, pairs: list[str]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or not name:
            raise UsageError(f"Write each argument as key=value, not {pair!r}. For example: {_example(tool)}")
        if name in arguments:
            raise UsageError(f"{name} is given twice. Put commas between several values: {name}=A,B")
        is_table = name in tool.parameters and tool.parameters[name].type == "table"
        arguments[name] = _table(name, Path(value).expanduser()) if is_table else value
    return arguments


def _table(name: str, file: Path) -> Any:
    from copilot.material.tables import read_tables

    if not file.is_file():
        raise UsageError(f"{name} takes a CSV, xlsx or Parquet file, and there is no file {file}.")
    first, *others = read_tables(file)
    for remark in [*first.notes, *([f"Only the first table of {file.name} is used."] if others else [])]:
        output.note(remark)
    return first.rows


def _example(tool: Tool) -> str:
    words = ["fincopilot", "tools", "call", tool.name]
    for name, value in tool.example.items():
        is_table = name in tool.parameters and tool.parameters[name].type == "table"
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        words.append(f"{name}={text}{'.csv' * is_table}")
    return shlex.join(words)


def _field_line(field: dict[str, Any], providers: int) -> str:
    facts: list[Any] = [
        field["type"],
        field.get("required") and "required",
        field.get("multiple") and "one or several",
        field.get("default") is not None and f"default {field['default']}",
        len(field["providers"]) < providers and f"only {', '.join(field['providers'])}",
    ]
    choices = [str(choice) for choice in field.get("choices", [])]
    more = f", and {len(choices) - CHOICES_SHOWN} more (see --json)" if len(choices) > CHOICES_SHOWN else ""
    listed = f"One of: {', '.join(choices[:CHOICES_SHOWN])}{more}." if choices else ""
    return f"{field['name']} ({', '.join(filter(None, facts))})  {one_line(field['description'], 300)} {listed}".strip()


def _indented(text: str, indent: int, hanging: int = 0) -> None:
    width = typer.get_terminal_size().columns if sys.stdout.isatty() else 100_000
    margins = {"initial_indent": " " * indent, "subsequent_indent": " " * (indent + hanging)}
    output.say(textwrap.TextWrapper(max(width, 20), **margins).fill(output.printable(text)))  # type: ignore[arg-type]


def _print_rows(rows: list[dict[str, Any]], result: Result) -> None:
    from copilot.frontends.records import write_csv

    columns, cut = result.rows.column_names, False
    if not sys.stdout.isatty():
        text = io.StringIO()
        write_csv(text, [columns, *(list(row.values()) for row in rows)], "\n")
        output.say(text.getvalue().removesuffix("\n"))
    elif len(rows) == 1:
        output.print_table(["field", "value"], rows[0].items(), wrapped=["value"])
    else:
        half = ROWS_SHOWN // 2
        shown = rows if len(rows) <= ROWS_SHOWN else [*rows[:half], dict.fromkeys(columns, "…"), *rows[-half:]]
        cells = {name: [_brief(row[name]) for row in shown] for name in columns}
        room = typer.get_terminal_size().columns + 2
        fitting: list[str] = []
        for name in columns:
            room -= max(map(len, [name, *cells[name]])) + 2
            if room >= 0 or not fitting:
                fitting.append(name)
        output.print_table(fitting, zip(*(cells[name] for name in fitting), strict=True))
        cut = len(rows) > ROWS_SHOWN or len(fitting) < len(columns)
    size = f"{counted(len(rows), 'row')} of {counted(len(columns), 'column')}"
    rest = " Pipe it, or add --json, to get them all." * cut
    output.note(f"{size} from {result.provider}, fetched {result.fetched_at:%Y-%m-%d %H:%M} UTC.{rest}")


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e7 else f"{value:.8g}"
    return "" if value is None else one_line(value, 40)
