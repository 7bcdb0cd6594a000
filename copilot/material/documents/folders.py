"""The documents of a file or folder. Each file is read once, and again only when it has changed."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from copilot.errors import CopilotError, UsageError
from copilot.material.documents.parts import Passage
from copilot.material.documents.readers import MAX_FILE_MB, READERS, Pages, read_document
from copilot.material.documents.store import DocumentStore, FileRecord, remove_older, store_path
from copilot.material.files import MEGABYTE, Unreadable, check_size
from tools_index.spec import ToolError

MAX_FILES = 20_000
MAX_FOLDER_MB = 2_000
NAMED = 10  # skipped files that get a notice of their own
KINDS = "PDF, HTML, Markdown, text or Word (.docx)"

Notice = Callable[[str], object]
Progress = Callable[[float, int], object]  # files done, with the share of the current one's pages; files to do


class Source(NamedTuple):
    name: str
    digest: str  # of its content, in hexadecimal
    passages: list[Passage]


class Folder(NamedTuple):
    sources: list[Source]
    unread: dict[str, str]  # file name -> what was not read, as it follows the name: "is scanned: …"


def read_folders(places: Sequence[str | Path], *, home: Path, notice: Notice, progress: Progress) -> Folder:
    sources: dict[str, Source] = {}
    skipped: dict[str, str] = {}
    caveats: dict[str, str] = {}
    for place in places:
        records, found, unlisted = _read_folder(place, home, notice, progress)
        # A file that should have been readable matters more than a picture beside it.
        skipped = {record.name: record.problem for record in records if record.problem} | skipped | unlisted
        caveats |= {record.name: record.caveat for record in records if record.caveat}
        folder = Path(place).expanduser().resolve()
        for source in found:  # two files of one name are told apart by their folders
            name = source.name
            for part in reversed((folder if folder.is_dir() else folder.parent).parts):
                name = f"{_printable(part)}/{name}" if name in sources else name
            sources[name] = source._replace(name=name)
    problems = [f"{name} {cause}." for name, cause in list(skipped.items())[:NAMED]]
    problems += [f"{len(skipped) - NAMED:,} more files."] if len(skipped) > NAMED else []
    if places and not sources:
        raise UsageError(" ".join([f"{' and '.join(map(str, places))} holds no readable {KINDS} file.", *problems]))
    for name, caveat in list(caveats.items())[:NAMED]:
        notice(f"{name} {caveat}.")
    for problem in problems:
        notice(f"Skipped: {problem}")
    return Folder(list(sources.values()), caveats | skipped)


def read_page(data: bytes, digest: str, home: Path) -> tuple[list[Passage], str]:
    """A fetched HTML page, and what of it could not be read. It is kept by its digest, so it is read only once."""
    with closing(DocumentStore(store_path(home, Path("filings")))) as store:
        if digest not in store.files():
            with TemporaryDirectory() as folder:
                (path := Path(folder, "page.html")).write_bytes(data)
                _read(store, FileRecord(digest, "", ""), path, lambda read, total: None)
        if (record := store.files()[digest]).problem:
            store.remove([digest])
            raise ToolError(f"it {record.problem}.", "unavailable")
        return store.passages(digest), record.caveat


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _read_folder(
    given: str | Path, home: Path, notice: Notice, progress: Progress
) -> tuple[list[FileRecord], list[Source], dict[str, str]]:
    root = Path(given).expanduser().resolve()
    if not root.exists():
        raise UsageError(f"The document or folder {given} does not exist. Check the path given to --docs.")
    paths, skipped = list_documents(root)
    path = store_path(home, root)

    def load() -> tuple[list[FileRecord], list[Source]]:
        with closing(DocumentStore(path)) as store:
            _update(store, paths, progress)
            records = sorted(store.files().values())
            return records, [Source(r.name, r.digest, store.passages(r.name)) for r in records if not r.problem]

    try:
        try:
            records, sources = load()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            notice("The index of the documents was damaged, and is being built again.")
            path.unlink(missing_ok=True)
            records, sources = load()
        remove_older(home)
    except (sqlite3.Error, OSError) as error:
        raise CopilotError(
            f"The index of the documents cannot be written in {path.parent} ({error}). "
            "Free some space there, or set FINCOPILOT_HOME to another folder."
        ) from error
    return records, sources, dict(sorted(skipped.items()))


def list_documents(root: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """The files to read, and those that are not, by name. Hidden files and Word's lock files are no documents."""
    paths: dict[str, Path] = {}
    skipped: dict[str, str] = {}
    base = root if root.is_dir() else root.parent

    def name_of(path: Path) -> str:
        return _printable(path.relative_to(base).as_posix())

    def refused(error: OSError) -> None:
        skipped[name_of(Path(error.filename))] = f"cannot be opened ({error.strerror})"

    for folder, folders, files in os.walk(root, onerror=refused) if root.is_dir() else [(str(base), [], [root.name])]:
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for link in filter(Path.is_symlink, (Path(folder, name) for name in folders)):
            skipped[name_of(link)] = "is a link to another folder, which is not followed"
        for path in (Path(folder, name) for name in files if not name.startswith((".", "~$"))):
            if path.suffix.lower() in READERS:
                paths[name_of(path)] = path
            else:
                skipped[name_of(path)] = f"is no {KINDS} file"
        if len(paths) + len(skipped) > MAX_FILES:
            raise UsageError(f"{root} holds more than {MAX_FILES:,} files, which is the limit. Give a smaller folder.")
    sizes = (path.stat().st_size / MEGABYTE for path in paths.values() if os.path.isfile(path))  # noqa: PTH113
    if sum(size for size in sizes if size <= MAX_FILE_MB) > MAX_FOLDER_MB:
        raise UsageError(f"{root} holds more than {MAX_FOLDER_MB:,} MB of documents, the limit. Give a smaller folder.")
    return dict(sorted(paths.items())), skipped


def _update(store: DocumentStore, paths: dict[str, Path], progress: Progress) -> None:
    """Read what is new or changed, and drop what is gone."""
    known = store.files()
    stamps = {name: _stamp(path) for name, path in paths.items()}
    changed = [name for name in paths if name not in known or known[name].stamp != stamps[name]]
    for done, name in enumerate(changed):

        def pages(read: int, total: int, done: int = done) -> None:
            progress(done + read / (total + 1), len(changed))

        _read(store, FileRecord(name, stamps[name], ""), paths[name], pages)
        progress(done + 1, len(changed))
    store.remove(known.keys() - paths.keys())  # last, so that a renamed file is not read again


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _read(store: DocumentStore, record: FileRecord, path: Path, pages: Pages) -> None:
    try:
        check_size(path, MAX_FILE_MB)
        with path.open("rb") as file:
            record = record._replace(digest=hashlib.file_digest(file, "sha256").hexdigest())
        if store.copy(record):
            return
        document = read_document(path, pages)
    except Unreadable as error:
        store.put(record._replace(problem=str(error)), [])
    except OSError as error:  # may pass, so the file is tried again next time
        store.put(FileRecord(record.name, "", "", f"cannot be opened ({error.strerror})"), [])
    else:
        store.put(record._replace(caveat=document.caveat), document.passages)
