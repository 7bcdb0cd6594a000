"""The tree of commands."""

from typing import Annotated

import typer

from copilot.frontends.cli import batch, chat, engine, index, questions, runs, saved, services, tools


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fincopilot {version('fincopilot')}")
        raise typer.Exit


app = typer.Typer(context_settings={"help_option_names": ["--help", "-h"]})


@app.callback()
def fincopilot(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """An analyst you can audit: financial questions answered from OpenBB data, every figure traced."""


for command in (questions.ask, questions.calc, chat.chat, questions.report, questions.research, batch.batch):
    app.command()(command)
groups = {"sheets": saved.sheets, "watch": saved.watch, "tools": tools.app, "index": index.app, "runs": runs.app}
for name, group in (groups | {"engine": engine.app}).items():
    app.add_typer(group, name=name)
for service in (services.serve, services.mcp, services.doctor):
    app.command()(service)
