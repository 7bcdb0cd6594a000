"""`index build`, `index update` and `index status`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from copilot.frontends.cli import output
from copilot.frontends.cli.options import INDEX, Json, settings_from, with_options
from copilot.frontends.cli.output import counted

if TYPE_CHECKING:
    from tools_index import IndexChanges

app = typer.Typer(help="Look after the tool index. It is built and updated by itself when needed.")


@app.command()
@with_options(*INDEX)
def build(as_json: Json = False, **options: Any) -> None:
    """Read OpenBB and embed every tool anew."""
    from tools_index import build_index

    _print_changes(build_index(**_place(options), notice=output.note), as_json)


@app.command()
@with_options(*INDEX)
def update(as_json: Json = False, **options: Any) -> None:
    """Embed only what changed in OpenBB, and list the tools added, removed and changed."""
    from tools_index import update_index

    _print_changes(update_index(**_place(options), notice=output.note), as_json)


@app.command()
@with_options(*INDEX)
def status(as_json: Json = False, **options: Any) -> None:
    """Say whether the index is current. Builds nothing."""
    from tools_index import index_status

    found = index_status(**_place(options))
    if as_json:
        output.print_json(asdict(found))
        return
    lines = {
        "State": f"{found.state}. {found.reason}. Run `fincopilot index update`." if found.reason else found.state,
        "Tools": found.tools and f"{found.tools:,}, of which {found.usable:,} are usable with the keys that are set",
        "Missing keys": ", ".join(found.missing_keys),
        "OpenBB core": found.openbb_core,
        "Embedder": found.embedder,
        "Built": found.built_at,
        "File": f"{found.path} (format {found.format})",
        "Problems": " ".join(found.problems),
    }
    output.say("\n".join(f"{title:<13} {text}" for title, text in lines.items() if text))


def _place(options: dict[str, Any]) -> dict[str, Any]:
    return settings_from(options).model_dump(include={"home", "embedder", "openbb_python"})


def _print_changes(changes: IndexChanges, as_json: bool) -> None:
    if as_json:
        output.print_json(asdict(changes))
        return
    kinds = {"added": changes.added, "removed": changes.removed, "changed": changes.changed}
    if len(changes.added) < changes.tools:  # on a first build every tool is new
        for kind, names in kinds.items():
            for name in names:
                output.say(f"{kind:<8}{name}")
    tally = ", ".join(f"{len(names):,} {kind}" for kind, names in kinds.items())
    output.say(f"{counted(changes.tools, 'tool')}: {tally}; {counted(changes.embedded, 'text')} embedded.")
