"""Attached files. A request names them by id, so no path of the sender's ever reaches the disk."""

import asyncio
import os
import re
import secrets
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from fastapi import HTTPException
from pydantic import BaseModel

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
    from copilot.material import tables
    from copilot.material.documents import readers

    return {**dict.fromkeys(tables.READERS, "table"), **dict.fromkeys(readers.READERS, "document")}


def ids_in(paths: Iterable[str], folder: Path) -> list[str]:
    """Of the attached files among a run's paths. Release 0.1 named a document by its folder."""
    inside = [path.relative_to(folder.absolute()) for path in map(Path, paths) if folder.absolute() in path.parents]
    return list(dict.fromkeys(path.parts[0] for path in inside if ID.fullmatch(path.parts[0])))


class Uploads:
    """A folder for each file, which never changes. The longest unused go first."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self.folder = home / "uploads"
        self._in_use: Counter[Path] = Counter()

    async def add(self, name: str, chunks: AsyncIterator[bytes]) -> Upload:
        name = _plain_name(name)
        kind = kinds().get(Path(name).suffix)
        if not kind:
            raise HTTPException(415, f"{name} cannot be read. Attach one of: {', '.join(sorted(kinds()))}.")
        home = self.folder / secrets.token_hex(16)
        with self._using([home]):
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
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

    async def copy(self, id_: str, change: Callable[[Path, Path], None]) -> Upload:
        """A new upload. `change` is given its file and the original, and may refuse."""

        async def chunks() -> AsyncIterator[bytes]:
            yield await asyncio.to_thread(original.read_bytes)

        original = self.file(id_)
        with self._using([original.parent]):
            upload = await self.add(original.name, chunks())
            try:
                with self.lent([upload.id]):
                    await asyncio.to_thread(change, self.file(upload.id), original)
            except BaseException:
                self.remove([upload.id])
                raise
        return upload

    @contextmanager
    def lent(self, ids: Sequence[str]) -> Iterator[tuple[list[Path], list[Path]]]:
        """The tables' files and the documents'. They stay for as long as the block lasts."""
        files = [self.file(id_) for id_ in dict.fromkeys(ids)]
        tables = [file for file in files if kinds().get(file.suffix) == "table"]
        for file in files:
            file.parent.touch()
        with self._using([file.parent for file in files]):
            yield tables, [file for file in files if file not in tables]

    def file(self, id_: str) -> Path:
        if not (found := self._found(id_)):
            raise HTTPException(410, "An attached file is unknown, or has made room for newer ones. Attach it again.")
        return found

    def kept(self, ids: Iterable[str]) -> list[Upload]:
        """Those that are still there."""
        files = filter(None, map(self._found, ids))
        return [Upload(id=f.parent.name, name=f.name, kind=kinds()[f.suffix], size=f.stat().st_size) for f in files]

    def remove(self, ids: Iterable[str]) -> None:
        for file in filter(None, map(self._found, ids)):
            if not self._in_use[file.parent]:
                self._remove(file.parent)

    def _found(self, id_: str) -> Path | None:
        return next((self.folder / id_).glob("[!.]*"), None) if ID.fullmatch(id_) else None

    @contextmanager
    def _using(self, folders: list[Path]) -> Iterator[None]:
        self._in_use += Counter(folders)
        try:
            yield
        finally:
            self._in_use -= Counter(folders)

    def _make_room(self) -> None:
        folders = sorted(filter(Path.is_dir, self.folder.iterdir()), key=os.path.getmtime)
        sizes = {folder: sum(file.stat().st_size for file in folder.iterdir()) for folder in folders}
        unused = [folder for folder in folders if not self._in_use[folder]]
        while len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
            if not unused:
                raise HTTPException(507, "The room for attached files is full, and all are in use. Try again later.")
            self._remove(unused[0])
            del sizes[unused.pop(0)]

    def _remove(self, folder: Path) -> None:
        """With its search index, which holds the documents' text."""
        from copilot.material.documents.store import store_path

        for read in [folder, *folder.iterdir()]:
            index = store_path(self._home, read.resolve())
            for file in index.parent.glob(f"{index.name}*"):
                file.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


def _plain_name(name: str) -> str:
    """Only a label: it names the table, and stands in the answer's sources."""
    last = Path(re.sub(r"[^\w .,&()+-]", "_", re.split(r"[/\\]", name)[-1]).strip(" .") or "file")
    return last.stem[:NAME_LENGTH] + last.suffix.lower()[:10]
