"""Where an engine listens. Its socket is named after all that it rests on, so a command finds no outdated one."""

import hashlib
import os
import re
import socket
import sys
from contextlib import chdir, suppress
from pathlib import Path

from copilot.settings import Settings

MODULE = "copilot.frontends.warm.server"
LONGEST_LINE = 2**30
OF_THE_MODEL = {"model", "planner_model", "base_url", "context_tokens", "profile", "price"}
# Variables that differ from one terminal or command to the next, and bear on no run. Any other may hold a key.
_PASSING = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|(NO|FORCE)_COLOR|COLORTERM|WINDOWID|STY|GPG_TTY|PYTEST_CURRENT_TEST"
    r"|(TERM|TMUX|SSH_|XDG_SESSION|ITERM|KITTY|VSCODE|WT_|GNOME_TERMINAL).*"
)


def folder_of(settings: Settings) -> Path:
    return settings.home.absolute() / "engine"


def socket_name(settings: Settings) -> str:
    """Another for other code, packages, models or variables. Relative paths make the working folder count too."""
    here, mask = Path.cwd(), os.umask(0o077)
    os.umask(mask)
    root = Path(__file__).parents[3]
    code = [
        Path(folder, name)
        for package in ("copilot", "tools_index")
        for folder, _, names in os.walk(root / package)
        if "__pycache__" not in folder
        for name in names
    ]
    # Installing or removing a package changes the folder that holds it.
    packages = [Path(place) for place in sys.path if place and Path(place) not in (here, root)]
    weights = [Path(name.removeprefix("local:")) for name in (settings.model, settings.planner_model) if name]
    stamps = sorted((str(path), _changed(path)) for path in (*code, *packages, *weights))
    variables = sorted(pair for pair in os.environ.items() if not _PASSING.fullmatch(pair[0]))
    chosen = settings.model_dump_json(include=OF_THE_MODEL)
    whole = ascii([sys.executable, here, here.stat().st_ino, mask, stamps, variables, chosen])
    return f"{hashlib.sha256(whole.encode()).hexdigest()[:16]}.sock"


def _changed(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return 0


def opened(file: Path, *, listening: bool = False) -> socket.socket:
    """From inside its folder, since a socket's whole path may not be longer than about a hundred bytes."""
    end = socket.socket(socket.AF_UNIX)
    try:
        with chdir(file.parent):
            if listening:
                end.bind(file.name)
                end.listen(socket.SOMAXCONN)
            else:
                end.connect(file.name)
    except OSError:
        end.close()
        raise
    return end
