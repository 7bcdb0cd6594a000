"""Results made ready to be written about: charts are drawn, and everything gets its name."""

import asyncio
import logging
import re
from itertools import count

from copilot.charts.plot import plot_json, plot_of
from copilot.check.shown import Shown, Shows
from copilot.evidence.sources import table_ids
from copilot.plan import Chart
from copilot.runtime.run import Run
from copilot.worksheet.lineage import ranges_of
from copilot.worksheet.present import Picture, Results

log = logging.getLogger(__name__)


async def shown_of(run: Run, results: Results, said: str) -> Shown:
    """`said` is the text whose numbers a writer may repeat: the questions and the worksheet."""
    items: list[Shows] = []
    for item in results.items:
        items += await draw(run, item) if isinstance(item, Picture) else [item]
    return Shown(items, said, run.companies)


async def draw(run: Run, picture: Picture) -> list[Chart]:
    if not (plot := plot_of(picture.values, picture.title)):
        run.notes.append("No chart was drawn: it takes at least two numbers that can be compared.")
        return []
    tables = list(
        dict.fromkeys(name for value in picture.values for read in ranges_of(value.rows) for name in table_ids(read))
    )
    source = "; ".join(
        dict.fromkeys(f"{run.tables[name].info.provider} ({run.tables[name].info.tool})" for name in tables)
    )

    def save() -> str:
        from copilot.charts.drawing import png

        image, folder = png(plot, source, captioned=False), run.folder / "charts"
        folder.mkdir(parents=True, exist_ok=True)
        stem = re.sub(r"[^a-z0-9]+", "-", plot.title.lower())[:60].strip("-") or "chart"
        paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.png" for number in count(1))
        while True:
            try:
                with (path := next(paths)).open("xb") as file:
                    file.write(image)
            except FileExistsError:
                continue
            path.with_suffix(".json").write_bytes(plot_json(plot))
            return f"charts/{path.name}"

    try:
        path = await asyncio.to_thread(save)
    except OSError as error:
        run.gaps.append(f"The chart “{plot.title}” could not be saved: {error.strerror}.")
        return []
    return [Chart(title=plot.title, caption="", source=source, path=path, tables=tables)]
