"""The formats, and writing one of them to a file."""

import importlib
from pathlib import Path

from pydantic_core import to_json

from copilot.answer import Answer
from copilot.errors import CopilotError, UsageError
from copilot.runs.export.charts import pictures
from copilot.runs.export.page import html_page
from copilot.runs.export.private import HOLDS, Discreet
from copilot.runs.export.text import titled_markdown
from copilot.runs.files import Outputs
from copilot.runs.saved import SavedRun
from copilot.settings import stored_options

FORMATS = ("md", "html", "ipynb", "xlsx", "json", "ladybug")
JSON_FORMAT = 2
# These load heavy libraries, so each is imported when its format is asked for.
_WRITERS = {"ipynb": "notebook", "xlsx": "workbook", "ladybug": "graph"}


def export(saved: SavedRun, format: str, out: Path, *, force: bool = False) -> None:
    """`out` is written whole or not at all. Only with `force` does it replace a file that we did not write."""
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}; choose from {', '.join(FORMATS)}.")
    if saved.answer is None:
        run_id = saved.started.run_id
        raise UsageError(f"Run {run_id} has no answer yet. Finish it with `fincopilot runs resume {run_id}`.")
    out = Path(out).expanduser()
    options = stored_options(saved.started.options)
    outputs = Outputs(saved.folder.parents[1], inputs=[*options.get("data", ()), *options.get("docs", ())], force=force)
    try:
        if out.exists() and not out.is_file():
            raise UsageError(f"{out} is not a plain file. Give a file's name, such as answer.{format}.")
        out = out.resolve()
        if out.parent == saved.folder.resolve() and out.suffix in (".db", ".parquet", ".log"):
            raise UsageError(f"{out} could overwrite a part of the run itself. Choose another place.")
        with outputs.writing(out) as draft:
            if format in _WRITERS:
                importlib.import_module(f"{__package__}.{_WRITERS[format]}").write(saved, saved.answer, draft)
            elif format == "json":
                draft.write_bytes(_json(saved, saved.answer))
            elif format == "html":
                draft.write_text(html_page(saved.answer, saved.tables, saved.folder, options), encoding="utf-8")
            else:
                draft.write_text(_markdown(saved, saved.answer, out, outputs), encoding="utf-8")
    except OSError as error:
        raise CopilotError(f"{out} cannot be written ({error.strerror or error}). Choose another place.") from None


def _json(saved: SavedRun, answer: Answer) -> bytes:
    from copilot.runs.export.contents import Contents

    contents, tables = Contents(saved, answer, whole=True), {}
    for name, held in contents.tables.items():
        # A row keeps its place, by which sources name it.
        rows = dict(zip(held.numbers, held.rows.to_pylist(), strict=True))
        tables[name] = {**held.info.model_dump(), "rows": [rows.get(row) for row in range(held.numbers[-1] + 1)]}
    started = contents.discreet.plain(saved.started.model_dump(include={"today", "started_at", "options"}))
    document = {"format": JSON_FORMAT, "holds": HOLDS, **contents.answer.model_dump(), **started, "tables": tables}
    return to_json(document, indent=1, inf_nan_mode="null", bytes_mode="base64") + b"\n"


def _markdown(saved: SavedRun, answer: Answer, out: Path, outputs: Outputs) -> str:
    """Charts go into a folder beside the file."""
    folder, links = out.with_name(f"{out.stem}-charts"), {}
    for number, (path, picture) in enumerate(pictures(answer, saved.folder).items(), 1):
        with outputs.writing(file := outputs.free(folder / f"{number}.png")) as draft:
            draft.write_bytes(picture)
        links[path] = f"{folder.name}/{file.name}"
    return titled_markdown(Discreet(saved.tables, saved.started.options).answer(answer), links)
