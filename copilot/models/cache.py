"""Replies kept by request, for development and benchmarks: set FINCOPILOT_REPLY_CACHE to a folder."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from copilot.models.exchange import Backend, Completion, OnText, Request
from tools_index.home import private_folder

VARIABLE = "FINCOPILOT_REPLY_CACHE"
FORMAT = 1


class ReplyCache:
    def __init__(self, backend: Backend, model: str, folder: Path) -> None:
        self._backend, self._model, self._folder = backend, model, folder

    def allowance(self, request: Request) -> tuple[int, int]:
        return self._backend.allowance(request)

    async def complete(self, request: Request, limit: int, on_draft: OnText | None) -> Completion:
        key = hashlib.sha256(json.dumps([FORMAT, self._model, asdict(request), limit]).encode()).hexdigest()
        file = self._folder / f"{key}.json"
        try:
            completion = Completion(**json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError):
            completion = await self._backend.complete(request, limit, on_draft)
            with suppress(OSError):  # a cache that cannot be written must not lose the reply
                private_folder(self._folder)  # replies quote the user's material
                partial = self._folder / f"{uuid.uuid4().hex}.partial"
                partial.write_text(json.dumps(asdict(completion)))
                partial.replace(file)
            return completion
        if on_draft:
            on_draft(completion.text)
        return completion


def cached(backend: Backend, model: str) -> Backend:
    folder = os.environ.get(VARIABLE)
    return ReplyCache(backend, model, Path(folder).expanduser()) if folder else backend
