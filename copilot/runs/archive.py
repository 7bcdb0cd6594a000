"""A run as one ZIP file, to carry it between machines."""

import io
import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from copilot.errors import UsageError
from copilot.runs.database import DATABASE, file_digest, open_to_read
from copilot.runs.saved import DamagedRun, SavedRun, read_run

MAX_BYTES = 4 * 2**30  # unpacked
# No part is empty or begins with a dot, and none holds a backslash or a drive's colon.
_MEMBER = re.compile(r"[^./\\:][^/\\:]*(/[^./\\:][^/\\:]*)*")


def pack(folder: Path) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryDirectory() as scratch:
        # A copy through SQLite holds also what a killed process left in its write-ahead log.
        with closing(open_to_read(folder)) as database, closing(sqlite3.connect(Path(scratch, DATABASE))) as copy:
            database.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        archive.write(Path(scratch, DATABASE), DATABASE)
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if path.is_file() and not path.is_symlink() and _MEMBER.fullmatch(name) and not name.startswith(DATABASE):
                archive.write(path, name)
    return packed.getvalue()


@contextmanager
def unpacked(packed: bytes, parent: Path) -> Iterator[SavedRun]:
    """The run in a hidden folder under `parent`, which is removed unless the caller has moved it."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=".arriving-", dir=parent))
    try:
        yield _extract(packed, folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _extract(packed: bytes, folder: Path) -> SavedRun:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            if strays := [name for name in archive.namelist() if not _MEMBER.fullmatch(name)]:
                raise ValueError(f"{strays[0]!r} does not belong in a run's folder")
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it holds more than {MAX_BYTES // 2**30} GiB")
            archive.extractall(folder)
        saved = read_run(folder)
        for name, stored in saved.hashes.items():
            path = folder / f"{name}.parquet"
            if not path.is_file() or file_digest(path) != stored:
                raise ValueError(f"table {name} is missing or altered")
    except (zipfile.BadZipFile, zlib.error, DamagedRun, ValueError, NotADirectoryError, FileExistsError) as error:
        cause = "its database is missing or damaged" if isinstance(error, DamagedRun) else error
        raise UsageError(f"This is not a whole packed run: {cause}. Pack it again.") from None
    return saved
