"""`batch`: a file of questions, or one question or report for each company of a watchlist."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from copilot.errors import UsageError
from copilot.frontends.cli import output
from copilot.frontends.cli.options import BATCH, RUN, settings_from, with_options
from copilot.frontends.cli.output import counted, one_line
from copilot.frontends.cli.questions import Benchmark, Period, Roles, RolesFile, Values, read_roles, read_values

if TYPE_CHECKING:
    from copilot import Copilot
    from copilot.frontends.batch.submit import Batch
    from copilot.settings import Settings

Record = dict[str, Any]


@with_options(*RUN, *BATCH)
def batch(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Questions or a watchlist: text, CSV, xlsx, JSONL or Parquet.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .jsonl, .csv or .xlsx. Default: stdout.")] = None,
    format: Annotated[
        Literal["jsonl", "csv", "xlsx"] | None,
        typer.Option(metavar="KIND", help="jsonl, csv or xlsx. Default: the ending of --out, or else jsonl."),
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Ask this for each company, which takes the place of {company}.")
    ] = None,
    reports: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report on each company here.")] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run this saved worksheet for each company.")
    ] = None,
    values: Values = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column to read from FILE.")] = None,
    period: Period = None,
    benchmark: Benchmark = None,
    role: Roles = None,
    roles: RolesFile = None,
    worker: Annotated[bool, typer.Option("--worker", help="Take rows from --database-url until stopped.")] = False,
    submit_only: Annotated[bool, typer.Option("--submit-only", help="Leave every row to the workers.")] = False,
    **options: Any,
) -> int:
    """Answer a file of questions, or go over a watchlist with a question, a report or a worksheet."""
    settings = settings_from(options)
    arguments: dict[str, Any] = {"period": period, "benchmark": benchmark, "roles": read_roles(role, roles)}
    misuses = {
        "Give a FILE of questions or companies, or --worker, but not both.": worker == bool(file),
        "--worker and --submit-only need --database-url.": (worker or submit_only) and not settings.database_url,
        "Give only one of --question, --reports and --sheet.": sum(map(bool, (question, reports, sheet))) > 1,
        "--set needs --sheet.": values and not sheet,
        "--period, --benchmark, --role and --roles need --reports.": any(arguments.values()) and not reports,
    }
    if misuse := next((text for text, applies in misuses.items() if applies), None):
        raise UsageError(misuse)
    if not file:
        from copilot.frontends.batch.worker import work

        work(settings, lambda text: output.note(one_line(text, 300)))
        return 0

    from copilot.frontends.batch.orders import PLACEHOLDER, rows_of
    from copilot.frontends.batch.rows import read_entries

    if question is not None and not PLACEHOLDER.search(question):
        raise UsageError('--question needs {company} where the name goes, as in "What is the revenue of {company}?"')
    template = "{company}" if reports or sheet else question
    rows = rows_of(read_entries(file, companies=bool(template), column=column), template)
    kind = _kind(out, format)
    from copilot import Copilot, privacy
    from copilot.frontends.batch.delivery import Delivery
    from copilot.frontends.batch.submit import Batch

    with Copilot(**options) as copilot:  # a model that is misnamed is said once, not in every row
        if sheet:
            arguments, settings = _of_sheet(copilot, sheet, read_values(values))
    delivery = Delivery(settings, [file, *filter(None, [roles]), *_files_in_use(settings)], out, reports)
    delivery.check(rows)
    if not (submit_only or sheet):  # otherwise each row that needs a model is checked where it runs
        privacy.check(settings)
    return _run(
        Batch(rows, settings, delivery, output.note, arguments if reports or sheet else {}), kind, not submit_only
    )


def _of_sheet(copilot: Copilot, name: str, values: dict[str, str]) -> tuple[dict[str, Any], Settings]:
    """Its text goes to the workers, and into the batch's id, so that a changed worksheet begins a new batch."""
    copilot.sheets.prepared(name, ["A"], values)  # one that names no company is refused here, and not in every row
    text, options = copilot.sheets.prepared(name, set=values)
    return {"worksheet": text, "assumed": options.pop("assumed", [])}, copilot._settings.changed(**options)


def _run(batch: Batch, kind: str, works: bool) -> int:
    from copilot.frontends.batch.sheets import FORMATS

    began, out = time.monotonic(), batch.delivery.out
    written: list[Path | None] = []

    def deliver() -> None:
        records = [record for _, record in sorted(batch.records.items())]
        content = FORMATS[kind](records)
        if not out:
            output.say(content.decode("utf-8-sig").rstrip())
            written.append(None)
            return
        whole = len(records) == len(batch.rows) and not batch.unsettled and _any_answer(records)
        written.append(batch.delivery.write(content, whole=whole))
        if written != [out]:
            output.note(f"{out} stays as it was, and holds none of these results. They are in {written[0]}.")

    try:
        with _progress(len(batch.rows)) as advance:
            batch.run(advance, deliver, works=works)
    except KeyboardInterrupt:
        if batch.records and not written:
            deliver()
        output.note(f"Stopped after {len(batch.records):,} of {len(batch.rows):,} rows. The same command goes on.")
        raise
    records = list(batch.records.values())
    output.note(_summary(records, time.monotonic() - began))
    if batch.unsettled:
        cut = f"An error or the budget cut {counted(batch.unsettled, 'row')} short."
        output.note(f"{cut} Mend the cause and run the command again: only those are asked anew.")
    # A script that goes on to read --out must not take an earlier result for this one.
    return int(not _any_answer(records) or written != [out])


def _any_answer(records: list[Record]) -> bool:
    return any(record["status"] != "unanswered" for record in records)


def _kind(out: Path | None, chosen: str | None) -> str:
    from copilot.frontends.batch.sheets import FORMATS

    kind = chosen or (out.suffix.lower().lstrip(".") if out else "jsonl")
    if kind not in FORMATS:
        raise UsageError(f"The name {out} does not tell the format. End it in .jsonl, .csv or .xlsx, or give --format.")
    if not out and kind == "xlsx":
        raise UsageError("--format xlsx needs --out FILE.")
    return kind


def _files_in_use(settings: Settings) -> Iterator[Path]:
    """What the batch reads besides its rows and the user's material. Not even --force replaces one of these."""
    from copilot.frontends.batch.database import parse_url
    from copilot.settings import config_file

    yield from filter(None, [config_file(), settings.recordings, settings.openbb_python])
    for model in filter(None, [settings.model, settings.planner_model]):
        if model.startswith("local:"):
            yield Path(model.removeprefix("local:"))
    if settings.database_url and (url := parse_url(settings.database_url)).drivername == "sqlite":
        yield Path(str(url.database))


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Record], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    console = output.console(sys.stderr)
    columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not sys.stderr.isatty())
    task = bar.add_task("Rows", total=total)

    def advance(record: Record) -> None:
        bar.advance(task)
        trouble = f" ({one_line(record['gaps'][0], 200)})" if record["gaps"] else ""
        line = f"row {record['row']} {record['status']}: {one_line(record['question'], 80)}{trouble}"
        if bar.disable:
            output.note(f"[{bar.tasks[0].completed:.0f}/{total}] {line}")
        elif trouble:
            console.print(line)
        if bar.finished:
            bar.stop()  # before the results, which may go to the same terminal

    with bar:
        yield advance


def _summary(records: list[Record], seconds: float) -> str:
    from copilot.frontends.cli.answers import spending
    from copilot.models import Usage

    usages = [record["usage"] for record in records]
    costs = [usage["cost_usd"] for usage in usages]
    counts = {name: sum(usage[name] for usage in usages) for name in ("model_calls", "input_tokens", "output_tokens")}
    usage = Usage(**counts, cost_usd=None if None in costs else sum(costs), seconds=seconds)
    tally = ", ".join(f"{count:,} {status}" for status, count in sorted(Counter(r["status"] for r in records).items()))
    return f"{counted(len(records), 'row')}: {tally} · {spending(usage)}"
