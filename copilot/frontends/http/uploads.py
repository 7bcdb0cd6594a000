"""Attached files. A request names them by id, so no path of the sender's ever reaches the disk."""

import hashlib
import os
import re
import secrets
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from fastapi import HTTPException
from pydantic import BaseModel

from copilot.settings import Settings

MAX_FILES = 100
MAX_BYTES = 500 * 2**20
ID = re.compile(r"[0-9a-f]{32}")
NAME_LENGTH = 50  # characters of up to four bytes each, within what a file system allows

Kind = Literal["table", "document"]


class Upload(BaseModel):
    id: str
    name: str
    kind: Kind
    size: int


def kinds() -> dict[str, Kind]:
    """By a file's extension. Both readers take .txt, which is mostly prose."""
    from copilot.material import document_readers, tables

    return {**dict.fromkeys(tables.READERS, "table"), **dict.fromkeys(document_readers.READERS, "document")}


class Uploads:
    """A folder for each file, and one for each set of documents that a run has read. The longest unused go first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.home / "uploads"
        self._in_use: Counter[Path] = Counter()

    async def add(self, name: str, chunks: AsyncIterator[bytes]) -> Upload:
        name = _plain_name(name)
        kind = kinds().get(Path(name).suffix)
        if not kind:
            raise HTTPException(415, f"{name} cannot be read. Attach one of: {', '.join(sorted(kinds()))}.")
        home = self._folder / secrets.token_hex(16)
        with self._using([home]):
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                home.mkdir(mode=0o700)
                self._make_room()
                with (home / name).open("wb") as file:
                    async for chunk in chunks:
                        file.write(chunk)
                if not (size := (home / name).stat().st_size):
                    raise HTTPException(400, f"{name} is empty. Send the file's bytes as the request's body.")
                self._make_room()
            except BaseException as error:
                shutil.rmtree(home, ignore_errors=True)
                if isinstance(error, OSError):
                    raise HTTPException(507, f"{name} cannot be stored ({error.strerror}). Free some space.") from None
                raise
        return Upload(id=home.name, name=name, kind=kind, size=size)

    @contextmanager
    def lent(self, ids: Sequence[str]) -> Iterator[tuple[list[Path], Path | None]]:
        """The tables' files and the documents' folder. They stay for as long as the block lasts."""
        files = [self._file(id_) for id_ in dict.fromkeys(ids)]
        tables = [file for file in files if kinds().get(file.suffix) == "table"]
        documents = self._gathered([file for file in files if file not in tables])
        with self._using([*(file.parent for file in files), *filter(None, [documents])]):
            if files:
                self._make_room()
            yield tables, documents

    def _file(self, id_: str) -> Path:
        found = next((self._folder / id_).glob("*"), None) if ID.fullmatch(id_) else None
        if not found:
            raise HTTPException(410, "An attached file is unknown, or has made room for newer ones. Attach it again.")
        found.parent.touch()
        return found

    def _gathered(self, documents: list[Path]) -> Path | None:
        """The same documents get the same folder, so that a follow-up finds them indexed."""
        if len(documents) < 2:
            return documents[0].parent if documents else None
        folder = self._folder / f"set-{hashlib.sha256(repr(sorted(documents)).encode()).hexdigest()[:32]}"
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.touch()
        seen: Counter[str] = Counter()
        for file in sorted(documents):
            seen[file.name.casefold()] += 1
            number = seen[file.name.casefold()]
            copy = folder / (file.name if number == 1 else f"{file.stem} [{number}]{file.suffix}")
            if not copy.exists():
                shutil.copyfile(file, copy)
        return folder

    @contextmanager
    def _using(self, folders: list[Path]) -> Iterator[None]:
        self._in_use += Counter(folders)
        try:
            yield
        finally:
            self._in_use -= Counter(folders)

    def _make_room(self) -> None:
        folders = sorted(filter(Path.is_dir, self._folder.iterdir()), key=os.path.getmtime)
        sizes = {folder: sum(file.stat().st_size for file in folder.iterdir()) for folder in folders}
        unused = [folder for folder in folders if not self._in_use[folder]]
        while len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
            if not unused:
                raise HTTPException(507, "The room for attached files is full, and all are in use. Try again later.")
            self._remove(unused[0])
            del sizes[unused.pop(0)]

    def _remove(self, folder: Path) -> None:
        """With its search index, which holds the documents' text."""
        from copilot.material.document_store import store_path
        from tools_index.embedding import load_embedder

        shutil.rmtree(folder, ignore_errors=True)
        index = store_path(self._settings.home, folder.resolve(), load_embedder(self._settings.embedder).name)
        for file in index.parent.glob(f"{index.name}*"):
            file.unlink(missing_ok=True)


def _plain_name(name: str) -> str:
    """Only a label: it names the table, and stands in the answer's sources."""
    last = Path(re.sub(r"[^\w .,&()+-]", "_", re.split(r"[/\\]", name)[-1]).strip(" .") or "file")
    return last.stem[:NAME_LENGTH] + last.suffix.lower()[:10]
