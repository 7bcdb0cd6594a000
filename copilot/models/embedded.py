"""The embedded model's process, seen from the parent."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from copilot.errors import ModelError
from tools_index import progress

SERVER_KEY = "FINCOPILOT_API_KEY"
# Marks our own server, whose llama.cpp is built with llguidance. A build without it aborts on such a grammar.
TAG = "fincopilot"


class Embedded:
    """Starts at once. Downloading and converting happen in the child too, so that `close` stops them as well."""

    def __init__(self, source: str, context_tokens: int | None) -> None:
        self.key = secrets.token_hex(16)  # other users and web pages can reach loopback too
        self.states: Path | None = None
        # -P: a folder named like a package in the working directory must not be imported.
        command = [sys.executable, "-P", "-m", "copilot.models.server", "--child", str(os.getpid()), f"local:{source}"]
        self._process = subprocess.Popen(
            command + (["--context-tokens", str(context_tokens)] if context_tokens else []),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env={**os.environ, SERVER_KEY: self.key},
            start_new_session=True,  # Ctrl-C in a chat or a notebook ends the question, not the model
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait(self, notice: Callable[[str], None]) -> str:
        """The server's address, once it is ready."""
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                news = json.loads(line) if line.startswith(b'{"') else {}
                if "notice" in news:
                    notice(news["notice"])
                elif "progress" in news:
                    progress.report(*news["progress"])
                elif "error" in news:
                    raise ModelError(news["error"])
                elif "url" in news:
                    self.states = Path(news["states"]) if news["states"] else None
                    return str(news["url"])
        raise ModelError(
            f"The embedded model stopped while starting (status {self._process.wait()}). It may lack memory: "
            "try a smaller one with --model local:OWNER/REPO, or a server with --base-url."
        )

    def close(self) -> None:
        import psutil

        with suppress(psutil.Error):
            for server in psutil.Process(self._process.pid).children() if self.alive else ():  # an installed one
                server.kill()
        self._process.kill()
        self._process.wait()
