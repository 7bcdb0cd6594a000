"""One Python's OpenBB: which it is, and what it offers."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools_index.catalogue.fingerprint import fingerprint
from tools_index.spec import ToolError

_HERE = Path(__file__).parent
_SCAN = _HERE / "scan.py"
_SCAN_SECONDS = 900
_HINT = "Point --openbb-python at the python of an environment that has OpenBB."


def child_environment() -> dict[str, str]:
    """The environment for a child in another Python, which must find its own packages and not ours."""
    ours = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
    return {name: value for name, value in os.environ.items() if name not in ours} | {"OPENBB_AUTO_BUILD": "false"}


@dataclass(frozen=True)
class Installation:
    python: Path | None  # None: the one we run in
    fingerprint: list[list[str]]

    @classmethod
    def find(cls, python: str | Path | None = None) -> Installation:
        # Not resolved: a virtual environment's python is a link to one that lacks its packages.
        path = Path(python).expanduser().absolute() if python else None
        found = _fingerprint_of(path) if path else fingerprint()
        if not found:
            raise ToolError(f"OpenBB is not installed for {path or sys.executable}. {_HINT}", "unavailable")
        return cls(path, found)

    @property
    def environment(self) -> str:
        return str(self.python.parent.parent if self.python else sys.prefix)

    @property
    def core_version(self) -> str:
        return next((version for *_, value, version in self.fingerprint if value.startswith("openbb_core.")), "unknown")

    def scan(self, progress: Callable[[int, int], None]) -> dict[str, Any]:
        """Its routes, read in a child process. `progress` is told how many extensions have loaded."""
        total = sum(not value.startswith("openbb_core.") for _, _, value, _ in self.fingerprint)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            result, loaded, errors = (Path(folder, name) for name in ("routes.json", "loaded", "errors"))
            with loaded.open("wb") as stdout, errors.open("wb") as stderr:
                child = subprocess.Popen(
                    [self.python or sys.executable, _HERE / "tether.py", _SCAN, result],
                    stdin=subprocess.PIPE,
                    stdout=stdout,
                    stderr=stderr,
                    env=child_environment() if self.python else None,
                )
            deadline = time.monotonic() + _SCAN_SECONDS
            try:
                while child.poll() is None and time.monotonic() < deadline:
                    progress(min(loaded.read_bytes().count(b"\n"), total - 1), total)
                    time.sleep(0.1)
                finished = child.poll() is not None
            finally:
                child.kill()
                child.communicate()
            if child.returncode or not result.exists():
                lines = errors.read_text(errors="replace").strip().splitlines() or [f"exit status {child.returncode}"]
                cause = lines[-1] if finished else f"it took over {_SCAN_SECONDS} seconds"
                raise ToolError(
                    f"Could not load the OpenBB in {self.environment}: {cause}. Reinstall it.", "unavailable"
                )
            progress(total, total)
            return json.loads(result.read_text(encoding="utf-8"))


def _fingerprint_of(python: Path) -> list[list[str]]:
    command: list[Path] = [python, _HERE / "fingerprint.py"]
    try:
        reply = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True, env=child_environment()
        )
        return json.loads(reply.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        raise ToolError(f"{python} does not run as Python 3.10 or later. {_HINT}", "unavailable") from error
