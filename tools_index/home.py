"""Where state lives."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home_folder(chosen: str | Path | None = None) -> Path:
    return Path(chosen or os.environ.get("FINCOPILOT_HOME") or user_data_path("fincopilot")).expanduser()
