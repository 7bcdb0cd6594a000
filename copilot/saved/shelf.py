"""A folder of worksheets. Each is a text file that `calc --file` runs, with what else is known of it in comments."""

from __future__ import annotations

import builtins
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from copilot.errors import UsageError
from copilot.material.files import Unreadable, check_size, decode
from copilot.runs.files import replacing
from tools_index.home import private_folder

FORMAT = 1
ENDING = ".sheet"
NAME = re.compile(r"\w(?:[\w. -]{0,62}\w)?")
_TITLE = re.compile(r"# fincopilot worksheet, format (\d{1,6})\s*")
_FIELD = re.compile(r"# (question|run_id|assumed|private|data|docs): (.*)")


class SavedSheet(BaseModel):
    name: str
    worksheet: str = ""
    question: str = ""  # that it was planned for
    run_id: str = ""  # that it was saved from
    assumed: list[str] = []  # the assumptions that a model chose
    private: bool = False
    data: list[str] = []
    docs: list[str] = []
    fault: str = ""  # in a list: why its file cannot be read

    @property
    def text(self) -> str:
        known = self.model_dump(include=set(SavedSheet.model_fields) - {"name", "worksheet"}, exclude_defaults=True)
        comments = [f"# {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in known.items()]
        return "\n".join([f"# fincopilot worksheet, format {FORMAT}", *comments, "", self.worksheet, ""])

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """For its run: the files that it was made with, unless `given` has others. A private one stays private."""
        files = {name: paths for name in ("data", "docs") if (paths := given.get(name) or getattr(self, name))}
        return files | ({"private": True} if self.private else {})


class Shelf:
    """`noun` is what a user calls one of its files, and `listing` the command that lists them."""

    def __init__(self, folder: Path, noun: str, listing: str) -> None:
        self.folder, self._noun, self._listing = folder, noun, listing

    def file(self, name: str) -> Path:
        if not NAME.fullmatch(name):
            raise UsageError(
                f"{name[:80]!r} cannot be the name of a {self._noun}. Use up to 64 letters, digits, dots and dashes."
            )
        return self.folder / f"{name}{ENDING}"

    def require_free(self, name: str, force: bool) -> None:
        if self.file(name).exists() and not force:
            raise UsageError(f"There is a {self._noun} named {name} already. Choose another name, or give --force.")

    def put(self, sheet: SavedSheet, force: bool) -> None:
        with self._alone():
            self.require_free(sheet.name, force)
            write(self.file(sheet.name), sheet.text)

    def get(self, name: str) -> SavedSheet:
        file = self._existing(name)
        try:
            check_size(file, 1)
            return _read(name, decode(file.read_bytes())[0])
        except Unreadable as error:
            raise UsageError(f"{file} {error}.") from None
        except OSError as error:
            raise UsageError(f"{file} cannot be read: {error.strerror}.") from None

    def list(self) -> builtins.list[SavedSheet]:
        """One that cannot be read is listed with its fault."""
        found = []
        for name in sorted(filter(NAME.fullmatch, (file.stem for file in self.folder.glob(f"*{ENDING}")))):
            try:
                found.append(self.get(name))
            except UsageError as error:
                found += [SavedSheet(name=name, fault=str(error))] * self.file(name).exists()
        return found

    def delete(self, name: str) -> None:
        self._existing(name).unlink(missing_ok=True)

    def _existing(self, name: str) -> Path:
        if not (file := self.file(name)).exists():
            raise UsageError(f"There is no {self._noun} named {name}. `fincopilot {self._listing}` shows them all.")
        return file

    @contextmanager
    def _alone(self) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(private_folder(self.folder) / ".writing"):
            yield


def write(file: Path, text: str) -> None:
    """Whole or not at all, and on the disk before it returns."""
    with replacing(file) as draft, draft.open("w", encoding="utf-8", errors="replace") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())


def _read(name: str, text: str) -> SavedSheet:
    """A file without the title was written by hand, and is all worksheet."""
    lines, fields = text.replace("\xa0", " ").strip().split("\n"), {}
    if title := _TITLE.fullmatch(lines[0]):
        if int(title[1]) > FORMAT:
            raise Unreadable(f"has format {title[1]}, which needs a newer fincopilot")
        del lines[0]
        while lines and (field := _FIELD.fullmatch(lines[0])):
            fields[field[1]] = field[2]
            del lines[0]
    try:
        known = {key: json.loads(value) for key, value in fields.items()}
        return SavedSheet(name=name, worksheet="\n".join(lines).strip(), **known)
    except (ValidationError, ValueError, RecursionError):
        raise Unreadable("has a damaged comment at its head. Mend or remove that line") from None
