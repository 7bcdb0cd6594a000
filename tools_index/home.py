"""Where state lives. All of it is its owner's alone."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

STATE_FOLDERS = ("engine", "runs", "batches", "cache", "documents", "index", "sheets", "uploads", "watches", "written")


def home_folder(chosen: str | Path | None = None) -> Path:
    return Path(chosen or os.environ.get("FINCOPILOT_HOME") or user_data_path("fincopilot")).expanduser()


def private_folder(folder: Path) -> Path:
    """Makes the folder, or closes the one that is there, so that only its owner reaches anything in it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
        folder.chmod(mode & ~0o077)
    return folder


def close_home(home: Path) -> None:
    """Closes the state to other users, also what an earlier release left open.

    A home that cannot be written is reported by whoever needs to write there.
    """
    closed = False
    with suppress(OSError):
        # A folder such as /tmp is everybody's, and so only our folders in it are closed.
        if not (home.is_dir() and home.stat().st_mode & stat.S_ISVTX):
            private_folder(home)
            closed = True
    for name in STATE_FOLDERS:
        with suppress(OSError):
            if not closed or (home / name).is_dir():
                private_folder(home / name)
