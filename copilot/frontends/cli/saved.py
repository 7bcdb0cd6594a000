"""`sheets …` and `watch …`: worksheets that are kept, and conditions that are watched."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from copilot.frontends.cli import output, stopping
from copilot.frontends.cli.options import GENERAL, RUN, Json, settings_from, with_options
from copilot.frontends.cli.output import one_line
from copilot.frontends.cli.questions import Values, read_values

if TYPE_CHECKING:
    from copilot import Copilot
    from copilot.saved import Check, Watches

sheets = typer.Typer(help="Save a run's worksheet, and run it again: later, or for other companies.")
watch = typer.Typer(help="Watch conditions, and report those that turn true.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Up to 64 letters, digits, dots and dashes.")]


@sheets.command()
@with_options("force", *GENERAL)
def save(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="A run's id, the beginning of one, or `last`.")],
    name: Name,
    **options: Any,
) -> None:
    """Keep a run's worksheet under a name."""
    with _copilot(options) as copilot:
        copilot.sheets.save(name, run_id)
    output.note(f"Saved {name}. `fincopilot sheets run` runs it.")


@sheets.command("list")
@with_options(*GENERAL)
def list_sheets(as_json: Json = False, **options: Any) -> None:
    """List the saved worksheets."""
    with _copilot(options) as copilot:
        saved = copilot.sheets.list()
    if as_json:
        output.print_json([sheet.model_dump() for sheet in saved])
    elif saved:
        rows = [(sheet.name, one_line(sheet.fault or sheet.question or sheet.worksheet, 160)) for sheet in saved]
        output.print_table(["name", "about"], rows, wrapped=["about"])
    else:
        output.note("There is no saved worksheet yet. `fincopilot sheets save last NAME` saves that of the last run.")


@sheets.command()
@with_options(*GENERAL)
def show(name: Name, as_json: Json = False, **options: Any) -> None:
    """Print a saved worksheet, as `calc --file` reads it."""
    with _copilot(options) as copilot:
        sheet = copilot.sheets.show(name)
    output.print_json(sheet.model_dump()) if as_json else output.say(sheet.text.rstrip())


@sheets.command()
@with_options(*RUN)
def run(
    name: Name,
    companies: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="TICKERS", help="In place of its first company; up to 200, with commas between."),
    ] = None,
    values: Values = None,
    as_json: Json = False,
    **options: Any,
) -> int:
    """Run a saved worksheet. For several companies it gives a table."""
    settings = settings_from(options)
    from copilot.frontends.cli.answers import follow
    from copilot.frontends.warm.client import stream

    changes = {"companies": ",".join(companies) if companies else None, "set": read_values(values)}
    return follow(stream(settings, options, name, sheet=True, **changes), settings, as_json)


@sheets.command()
@with_options(*GENERAL)
def delete(name: Name, **options: Any) -> None:
    """Delete a saved worksheet. Its runs stay."""
    with _copilot(options) as copilot:
        copilot.sheets.delete(name)
    output.note(f"Deleted {name}.")


@watch.command()
@with_options(*RUN)
def add(
    name: Name,
    condition: Annotated[list[str], typer.Argument(metavar="CONDITION", help="A formula, or plain words.")],
    follows: Annotated[
        str | None, typer.Option(metavar="RUN_ID", help="The run that the words refer to; `last` for the newest.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Watch a condition. Words are planned once, and their formula is shown."""
    with _copilot(options) as copilot:
        added = stopping.run(copilot.watches.aadd(name, " ".join(condition), follows=follows))
    output.note(f"Watching {name}. `fincopilot watch check` reports when this turns true:")
    output.print_json(added.model_dump(mode="json")) if as_json else output.say(added.worksheet)


@watch.command("list")
@with_options(*RUN)
def list_watches(as_json: Json = False, **options: Any) -> None:
    """List the watches, each as it was at its last check."""
    with _copilot(options) as copilot:
        watches = copilot.watches.list()
    if as_json:
        output.print_json([each.model_dump(mode="json") for each in watches])
    elif watches:
        rows = [
            (
                each.name,
                each.status,
                each.checked_at and f"{each.checked_at.astimezone():%Y-%m-%d %H:%M}",
                each.last_alert and each.last_alert.run_id,
                one_line(each.fault or each.worksheet, 160),
            )
            for each in watches
        ]
        output.print_table(["name", "status", "checked", "last alert", "condition"], rows, wrapped=["condition"])
    else:
        output.note("There is no watch yet.")


@watch.command()
@with_options(*RUN)
def remove(name: Name, **options: Any) -> None:
    """Stop watching. The runs of its alerts stay."""
    with _copilot(options) as copilot:
        copilot.watches.remove(name)
    output.note(f"Removed {name}.")


@watch.command()
@with_options(*RUN)
def check(as_json: Json = False, **options: Any) -> int:
    """Check every watch on fresh data, with no model. Prints nothing unless one has turned true or has failed."""
    with _copilot(options) as copilot:
        found = stopping.run(_report(copilot.watches, as_json))
        return int(not found.fired and 0 < len(found.failed) >= len(copilot.watches.list()))


async def _report(watches: Watches, as_json: bool) -> Check:
    """Printed inside the block, so that an alert which could not be printed is reported again."""
    async with watches.checking() as found:
        for verb, alerts in (("fired", found.fired), ("failed", found.failed)):
            for alert in alerts:
                heading = f"{alert.name} {verb} at {alert.at.astimezone():%Y-%m-%d %H:%M}"
                text = f"{heading}{f' (run {alert.run_id})' * bool(alert.run_id)}:\n{alert.text}\n"
                output.say(text) if verb == "fired" and not as_json else output.note(text)
        if as_json:
            output.print_json(found.names)
    return found


def _copilot(options: dict[str, Any]) -> Copilot:
    settings_from(options)
    from copilot import Copilot

    return Copilot(**options)
