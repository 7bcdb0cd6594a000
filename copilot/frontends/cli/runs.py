"""`runs …`: what was saved of earlier questions."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from copilot.errors import UsageError
from copilot.frontends.cli import output
from copilot.frontends.cli.options import GENERAL, RUN, Json, settings_from, with_options
from copilot.frontends.cli.output import counted, one_line

if TYPE_CHECKING:
    from copilot.runs.store import Store

app = typer.Typer(help="List, show, verify, resume, export and prune saved runs.")

RunId = Annotated[str, typer.Argument(metavar="ID", help="A run's id, the beginning of one, or `last`.")]
Format = Literal["md", "html", "ipynb", "xlsx", "json", "ladybug"]


@app.command("list")
@with_options(*GENERAL)
def list_runs(
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="How many; 0 lists them all.")] = 20,
    as_json: Json = False,
    **options: Any,
) -> None:
    """List saved runs, the newest first."""
    runs = _store(options).list(limit or None)
    if as_json:
        output.print_json([run.model_dump(mode="json") for run in runs])
    elif runs:
        rows = [(run.run_id, run.workflow, run.status, one_line(run.question, 120)) for run in runs]
        output.print_table(["id", "kind", "status", "question"], rows, wrapped=["question"])
    else:
        output.note("There is no saved run yet.")


@app.command()
@with_options(*GENERAL)
def show(run_id: RunId, as_json: Json = False, **options: Any) -> None:
    """Show a run's question, plan and answer; with --verbose, its whole log."""
    settings = settings_from(options)
    from copilot.frontends.cli.answers import Followed, print_answer
    from copilot.frontends.cli.progress import plain_line
    from copilot.runs.store import Store, describe

    saved = Store(settings.home).load(run_id)
    run, lines = Followed(settings), []
    for event in saved.events:
        run.take(event)
        if settings.verbose or event.type not in ("stage", "notice"):
            lines.append(describe(event) if settings.verbose else plain_line(run.plan, event))
    if not as_json:
        output.say("\n".join([one_line(saved.started.question), "", *filter(None, lines), ""]))
    if saved.answer:
        print_answer(saved.answer, settings.home, as_json)
    elif as_json:
        output.print_json(run.unfinished_json("This run has not finished."))
    else:
        output.say(run.unfinished("This run has not finished."))


@app.command()
@with_options(*GENERAL)
def verify(run_id: RunId, as_json: Json = False, **options: Any) -> int:
    """Work out every figure again from the stored tables, with no model and no network."""
    saved = _store(options).load(run_id)
    from copilot.runs.verify import verify

    found = verify(saved)
    if as_json:
        output.print_json(found.model_dump())
    elif found.ok:
        marked = f" The answer marks {found.untraced:,} more as untraced." if found.untraced else ""
        output.say(f"Verified: {counted(found.checked, 'figure')} worked out again from the stored tables.{marked}")
    else:
        output.say("\n".join(["Not verified:", *(f"- {one_line(problem)}" for problem in found.problems)]))
    return int(not found.ok)


@app.command()
@with_options(*RUN)
def resume(run_id: RunId, as_json: Json = False, **options: Any) -> int:
    """Go on with an interrupted run, under the options that it began with. Its budget may be raised."""
    settings = settings_from(options)
    from copilot import api
    from copilot.frontends.cli.answers import follow

    return follow(api.resume(run_id, **options), settings, as_json)


@app.command()
@with_options("force", *GENERAL)
def export(
    run_id: RunId,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    format: Annotated[
        Format | None,
        typer.Option(metavar="KIND", help="md, html, ipynb, xlsx, json or ladybug. Default: the ending of --out."),
    ] = None,
    **options: Any,
) -> None:
    """Write a run to a file."""
    settings = settings_from(options)
    from copilot.runs.export import FORMATS, export
    from copilot.runs.store import Store

    saved = Store(settings.home).load(run_id)
    chosen = format or out.suffix.lower().lstrip(".")
    if chosen not in FORMATS:
        raise UsageError(f"The name {out.name} does not tell the format. Give --format: {', '.join(FORMATS)}.")
    export(saved, chosen, out.expanduser(), force=settings.force)
    output.note(f"Wrote {out}")


@app.command()
@with_options(*GENERAL)
def prune(
    older_than: Annotated[float | None, typer.Option(metavar="DAYS", min=0, help="Only runs older than this.")] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", min=0, help="Spare the newest N runs.")] = None,
    **options: Any,
) -> None:
    """Delete old runs. One that is running stays."""
    if older_than is None and keep is None:
        raise UsageError("Say which runs to delete: --older-than DAYS, --keep N, or both.")
    output.say(f"Deleted {counted(len(_store(options).prune(older_than_days=older_than, keep=keep)), 'run')}.")


def _store(options: dict[str, Any]) -> Store:
    from copilot.runs.store import Store

    return Store(settings_from(options).home)
