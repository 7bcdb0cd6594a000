"""The pictures that an answer may show."""

import base64
from pathlib import Path

from copilot.answer import Answer

_PNG = b"\x89PNG\r\n\x1a\n"


def pictures(answer: Answer, folder: Path | None) -> dict[str, bytes]:
    """By each chart's path. Only a PNG file inside the run's folder counts, whatever a path says."""
    if folder is None:
        return {}
    found = {}
    for chart in answer.charts:
        file = (folder / chart.path).resolve()
        if file.is_relative_to(folder.resolve()) and file.is_file() and (data := file.read_bytes()).startswith(_PNG):
            found[chart.path] = data
    return found


def data_urls(answer: Answer, folder: Path | None) -> dict[str, str]:
    found = pictures(answer, folder)
    return {path: "data:image/png;base64," + base64.b64encode(data).decode() for path, data in found.items()}
