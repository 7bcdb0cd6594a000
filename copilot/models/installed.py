"""A `llama-server` that the user has installed. It may be built for this CPU or GPU, which the bundled one is not."""

import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

from copilot.errors import ModelError

VARIABLE = "FINCOPILOT_LLAMA_SERVER"  # a program, or "none" for the bundled llama.cpp
START_SECONDS = 600.0
ASK_SECONDS = 20.0


def installed_server() -> Path | None:
    chosen = os.environ.get(VARIABLE, "").strip()
    if chosen.lower() == "none":
        return None
    if not (found := shutil.which(os.path.expanduser(chosen or "llama-server"))) and chosen:  # noqa: PTH111
        raise ModelError(f"{VARIABLE} names {chosen}, which is no program. Correct it, or set it to none.")
    return Path(found) if found and (chosen or not _is_plain(found)) else None


def _is_plain(program: str) -> bool:
    """Whether it is built for any x86 CPU and finds no GPU. Such a build is many times slower than the bundled one."""

    def said(*arguments: str) -> str:
        done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=ASK_SECONDS)
        return (done.stdout + done.stderr).decode(errors="replace")

    try:
        features = said("-m", os.devnull, "--host", "127.0.0.1", "--port", "0")  # listed before the model fails to load
        if "SSE3 = 1" not in features or "AVX2 = 1" in features:
            return False
        return not re.search(r"^ +(?!BLAS)\w+: .* MiB", said("--list-devices"), re.MULTILINE)
    except (OSError, subprocess.TimeoutExpired):
        return False


class Installed:
    """Raises RuntimeError if it does not come up. Its output goes where ours does."""

    def __init__(
        self,
        program: Path,
        file: Path,
        *,
        key: str,
        port: int,
        context_tokens: int,
        cache_mib: int,
        states: Path | None,
        threads: int,
    ) -> None:
        if not port:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
        flags = {"-m": file, "--alias": file.stem, "--host": "127.0.0.1", "--port": port, "-c": context_tokens}
        flags |= {"-np": 1, "-t": threads, "--poll": 0} | ({"--slot-save-path": states} if states else {})
        # As variables, which an older version ignores, and which keep the key out of the list of processes.
        variables = {"API_KEY": key, "ARG_CACHE_RAM": cache_mib, "ARG_REASONING": "off", "ARG_UI": 0, "ARG_WEBUI": 0}
        try:
            self.process = subprocess.Popen(
                [program, "--jinja", "--no-warmup", *(str(part) for pair in flags.items() for part in pair)],
                stdin=subprocess.DEVNULL,
                env=os.environ | {f"LLAMA_{name}": str(value) for name, value in variables.items()},
            )
        except OSError as error:
            raise RuntimeError(error.strerror) from None
        self.listening_address = f"http://127.0.0.1:{port}"
        self._await_health()

    def _await_health(self) -> None:
        import httpx2

        deadline = time.monotonic() + START_SECONDS
        with httpx2.Client(trust_env=False, timeout=5) as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    if client.get(f"{self.listening_address}/health").is_success:
                        return
                except httpx2.HTTPError:
                    pass  # it is not listening yet
                time.sleep(0.1)
        self.process.kill()
        raise RuntimeError(f"it ended with status {self.process.wait()}")
