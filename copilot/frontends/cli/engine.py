"""`engine …`: the process that stays warm between commands."""

from datetime import datetime
from typing import Any

import typer

from copilot.frontends.cli import output
from copilot.frontends.cli.options import GENERAL, Json, settings_from, with_options

app = typer.Typer(help="See or stop the process that keeps the model and the providers warm between commands.")


@app.command()
@with_options(*GENERAL)
def status(as_json: Json = False, **options: Any) -> None:
    """Say whether an engine is running, and what it holds."""
    settings = settings_from(options)
    from copilot.frontends.warm.client import engines

    found = next(iter(engines(settings)), None)
    if as_json:
        output.print_json(found)
    elif found:
        state = f"busy with {output.counted(found['running'], 'run')}"
        output.say(
            f"Process {found['pid']}, since {datetime.fromtimestamp(found['started']):%H:%M:%S}, has served "
            f"{output.counted(found['served'], 'command')}. Model: {found['model']}. "
            f"It is {state if found['running'] else 'idle, and ends in ' + str(found['ends_in']) + ' s'}."
        )
    else:
        output.say("No engine is running." + " --keep-warm is 0, so none will start." * (not settings.keep_warm))


@app.command()
@with_options(*GENERAL)
def stop(**options: Any) -> None:
    """Stop it now. Runs that are under way can be resumed."""
    settings = settings_from(options)
    from copilot.frontends.warm.client import engines

    output.note("The engine has stopped." if engines(settings, stop=True) else "No engine is running.")
