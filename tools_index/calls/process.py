"""One worker process, from the parent's side."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from tools_index.catalogue.installation import child_environment

# Loads the worker package under a name of its own, since this project need not be installed where it runs.
_START = """import importlib.util, sys
spec = importlib.util.spec_from_file_location("fincopilot_worker", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("fincopilot_worker.main").main()"""
# A pool of threads in each numeric library costs memory and start-up time, and gains nothing on tables this small.
_LEAN = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2", "OPENBB_AUTO_BUILD": "false"}


@dataclass(frozen=True)
class Launch:
    """How to start a worker."""

    python: str
    folder: Path  # the worker's home lies in here, so the user's OpenBB settings and caches are never written
    recordings: Path | None = None
    offline: bool = False
    keep_home: bool = True  # providers' own caches outlast the worker


class Worker:
    def __init__(self, launch: Launch, extension: str) -> None:
        self.extension = extension
        self.busy = False
        self.started = self.last_used = time.monotonic()
        self.has_answered = False
        home = launch.folder / ("providers" if launch.keep_home else f"scratch-{uuid.uuid4().hex}")
        home.mkdir(parents=True, exist_ok=True)
        self._scratch = None if launch.keep_home else home
        settings = {
            "extension": extension,
            "home": str(home),
            "scratch": not launch.keep_home,
            "recordings": launch.recordings and str(launch.recordings),
            "offline": launch.offline,
        }
        environment = {**(os.environ if launch.python == sys.executable else child_environment()), **_LEAN}
        if launch.offline:  # this would point a provider at its live cache, whatever the home
            environment = {k: v for k, v in environment.items() if not (k.startswith("OPENBB_") and "CACHE" in k)}
        self._process = subprocess.Popen(
            [launch.python, "-c", _START, str(Path(__file__).parent / "worker" / "__init__.py"), json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=home,
            env=environment,
            # Ctrl-C is the parent's to handle. The worker ends by itself when the parent does.
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, message: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        """The reply's header and rows. Raises EOFError if the worker ends, or is killed, first."""
        requests, replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        try:
            requests.write(json.dumps(message, default=str).encode() + b"\n")
            requests.flush()
            header = json.loads(replies.readline())
            lines = replies.read(header["size"])
        except (OSError, ValueError) as error:
            raise EOFError from error
        if len(lines) < header["size"]:
            raise EOFError
        self.has_answered = True
        return header, lines

    def kill(self) -> None:
        """Safe from any thread, and more than once."""
        if self.alive:
            with suppress(OSError):
                if hasattr(os, "killpg"):
                    os.killpg(self.pid, signal.SIGKILL)
                self._process.kill()

    def dispose(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                cast(IO[bytes], pipe).close()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
