"""llama.cpp as an OpenAI-compatible server on loopback.

`python -m copilot.models.server [MODEL] --port N` keeps a model warm for `--base-url`, behind the key in
FINCOPILOT_API_KEY or a new one. With `--child` it is the process behind the embedded model: it reports in JSON lines
on stdout, and ends when its parent does.
"""

import argparse
import json
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from copilot.errors import ModelError
from copilot.models import weights
from copilot.models.embedded import SERVER_KEY, TAG
from copilot.models.installed import Installed, installed_server
from tools_index import progress

CONTEXT_TOKENS = 16_384  # newer models allow far more, at gigabytes of memory that our prompts never use
PROMPT_CACHE_MIB = 2048
WATCH_SECONDS = 0.25
PROGRESS_SECONDS = 0.5


def bundled(
    file: Path, *, key: str, port: int, context_tokens: int, cache_mib: int, states: Path | None, threads: int
) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.model_alias = {file.stem}
    params.model_tags = {TAG}
    params.hostnames = ["127.0.0.1"]
    params.port = port
    params.api_keys = [key]  # other users and web pages can reach loopback too
    params.n_ctx = context_tokens
    params.n_parallel = 1
    params.cache_ram_mib = cache_mib
    params.slot_save_path = f"{states}{os.sep}" if states else ""
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.ui = params.warmup = False
    params.verbosity = 1
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads = threads
        cpu.poll = 0
    return xllamacpp.Server(params)


def _threads() -> int:
    import psutil

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def _trained_context(file: Path) -> int:
    """Read from the head of the file: the gguf package takes seconds, as it parses the whole vocabulary."""
    with file.open("rb") as stream:
        _, found, rest = stream.read(1 << 20).partition(b".context_length\x04\0\0\0")  # 4 marks a 32-bit number
    return int.from_bytes(rest[:4], "little") if found else CONTEXT_TOKENS


def _end_with(parent: int) -> None:
    """By looking, not by reading a pipe: on Windows a read of stdin that waits holds up other threads' imports."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    _end()


def _end(*_: object) -> None:
    import psutil

    for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
        with suppress(psutil.Error):
            process.kill()


def _passed_on(out: IO[str]) -> progress.Progress:
    """Tells the parent how far a download has got."""
    told = 0.0

    def tell(label: str, done: int, total: int | None) -> None:
        nonlocal told
        if done == total or time.monotonic() - told > PROGRESS_SECONDS:
            told = time.monotonic()
            print(json.dumps({"progress": [label, done, total]}), file=out, flush=True)

    return tell


def _start(options: argparse.Namespace, key: str, report: Callable[..., None]) -> Any:
    if options.port:
        try:
            socket.create_server(("127.0.0.1", options.port)).close()
        except (OSError, OverflowError) as error:
            raise ModelError(f"Port {options.port} cannot be used ({error}). Choose another with --port.") from None
    source = "" if options.model == "local" else options.model.removeprefix("local:")
    file = weights.obtain(source, lambda text: report(notice=text))
    # llama.cpp's OpenMP threads spin while they wait, which starves them and everything else on shared cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    if program := installed_server():
        signal.signal(signal.SIGTERM, _end)
        try:
            return _serve(program, file, options, key, report)
        except ModelError:  # it may be older than the model
            report(notice=f"{program} cannot run {file.name}, so the bundled llama.cpp is used.")
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return _serve(None, file, options, key, report)


def _serve(program: Path | None, file: Path, options: argparse.Namespace, key: str, report: Callable[..., None]) -> Any:
    states = None
    if options.child:
        from copilot.models.prefixes import states_folder

        states = states_folder(file, program)
    # llama.cpp writes to the process's own stdout and stderr; its last words explain a failure.
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        try:
            server = (partial(Installed, program) if program else bundled)(
                file,
                key=key,
                port=options.port,
                context_tokens=options.context_tokens or min(_trained_context(file), CONTEXT_TOKENS),
                cache_mib=options.cache_mib,
                states=states,
                threads=_threads(),
            )
        except RuntimeError as error:
            log.seek(0)
            cause = next(iter(log.read().decode(errors="replace").strip().splitlines()), str(error))[-300:]
            raise ModelError(f"llama.cpp cannot load {file}: {cause}. Delete it or name another model.") from None
    report(url=f"{server.listening_address}/v1", name=file.stem, states=str(states or ""))
    return server


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m copilot.models.server", description="Serve a local model.")
    parser.add_argument("model", nargs="?", default="local", help="local, FILE.gguf or OWNER/REPO[/FILE]")
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    parser.add_argument("--context-tokens", type=int)
    parser.add_argument("--cache-mib", type=int, default=PROMPT_CACHE_MIB, help="memory for prompts already read")
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)  # of the process with this id
    options = parser.parse_args()

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if options.child:
        threading.Thread(target=_end_with, args=[options.child], daemon=True).start()
    out = os.fdopen(os.dup(1 if options.child else 2), "w")
    if options.child:
        progress.WATCHERS.append(_passed_on(out))

    def report(**news: str) -> None:
        text = news.get("notice") or news.get("error") or f"{news['name']} is ready: --base-url {news['url']}"
        print(json.dumps(news) if options.child else text, file=out, flush=True)

    if not (key := os.environ.get(SERVER_KEY, "").strip()):
        key = secrets.token_hex(16)
        report(notice=f"Clients need this server's key: export {SERVER_KEY}={key}")
    try:
        server = _start(options, key, report)  # serves for as long as it is referred to
    except ModelError as error:
        report(error=str(error))
        sys.exit(1)
    except OSError as error:
        report(error=f"The local model cannot be set up: {error}. Check the disk, or set HF_HOME to another folder.")
        sys.exit(1)
    if isinstance(server, Installed):
        sys.exit(server.process.wait() or 1)
    threading.Event().wait()


if __name__ == "__main__":
    main()
