"""Keep on disk what the embedded model has made of each role's fixed instructions.

On a few cores, reading the instructions takes longer than the rest of a call, and they are the same in every run.
"""

import asyncio
import hashlib
import json
import logging
import os
import threading
import uuid
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from copilot.models.exchange import Backend, Completion, Message, OnText, Request
from copilot.models.profiles import estimate_prompt
from copilot.models.weights import assets_folder

log = logging.getLogger(__name__)

SHORTEST_TOKENS = 100
DISK_BYTES = 2 * 1024**3
PATIENCE_SECONDS = 1_800


def states_folder(model: Path, program: Path | None = None) -> Path | None:
    """A saved state suits one model file and one version of llama.cpp: the bundled one, or `program`."""
    runtime = f"{program.resolve()} {program.stat().st_mtime_ns}" if program else version("xllamacpp")
    facts = model.stat()
    identity = f"{model.resolve()} {facts.st_size} {facts.st_mtime_ns} {runtime}"
    folder = assets_folder() / "prefixes-1" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder
    return None


class KeptPrefixes:
    """Before a request, loads the state for all but its last message into the server. Failing costs only time."""

    def __init__(self, backend: Backend, root: str, key: str, folder: Path) -> None:
        self._backend, self._root, self._key, self._folder = backend, root, key, folder
        self._turn = threading.Lock()  # not asyncio's, which belongs to one event loop
        self._loaded: Path | None = None

    def allowance(self, request: Request) -> tuple[int, int]:
        return self._backend.allowance(request)

    async def complete(self, request: Request, limit: int, on_draft: OnText | None) -> Completion:
        import httpx2

        while not self._turn.acquire(blocking=False):
            await asyncio.sleep(0.02)
        try:
            previous, self._loaded = self._loaded, None
            try:
                self._loaded = await self._prepare(request.messages[:-1], previous)
            except (httpx2.HTTPError, OSError, KeyError, ValueError) as error:
                log.info("The prompt's prefix is not kept: %s", type(error).__name__)
            return await self._backend.complete(request, limit, on_draft)
        finally:
            self._turn.release()

    async def _prepare(self, prefix: list[Message], loaded: Path | None) -> Path | None:
        if estimate_prompt(prefix) < SHORTEST_TOKENS:
            return None
        # Some templates add today's date, and a state that was saved under another date would be of no use.
        layout = await self._render([("system", "A"), ("user", "B")])
        # A later step or a repair has more messages after the same instructions.
        files = [self._file(layout, prefix[:end]) for end in range(len(prefix), 0, -1)]
        file = next((file for file in files if file.exists()), None)
        if file is None:
            await self._save(prefix, files[0])
            return files[0]
        os.utime(file)
        if file != loaded:
            try:
                await self._post("/slots/0?action=restore", filename=file.name)
            except Exception:
                file.unlink(missing_ok=True)
                raise
        return file

    async def _save(self, prefix: list[Message], file: Path) -> None:
        # Exactly the shared text and no more: a model with recurrent layers cannot rewind a state.
        prompts = [await self._render([*prefix, ("user", last)]) for last in "AB"]
        shared = next((i for i, (a, b) in enumerate(zip(*prompts, strict=True)) if a != b), 0)
        await self._post("/completion", prompt=prompts[0][:shared], n_predict=1, temperature=0)
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        try:
            await self._post("/slots/0?action=save", filename=partial.name)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
        self._prune()

    def _prune(self) -> None:
        kept = 0
        for file in sorted(self._folder.parent.glob("*/*"), key=lambda file: -file.stat().st_mtime):
            kept += file.stat().st_size
            if kept > DISK_BYTES:
                file.unlink()

    def _file(self, layout: str, prefix: list[Message]) -> Path:
        return self._folder / f"{hashlib.sha256(json.dumps([layout, prefix]).encode()).hexdigest()[:32]}.state"

    async def _render(self, messages: list[Message]) -> str:
        turns = [{"role": speaker, "content": text} for speaker, text in messages]
        return str((await self._post("/apply-template", messages=turns))["prompt"])

    async def _post(self, path: str, **body: Any) -> Any:
        import httpx2

        headers = {"Authorization": f"Bearer {self._key}"}
        async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as client:
            return (await client.post(self._root + path, json=body)).raise_for_status().json()
