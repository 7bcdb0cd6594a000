"""Where a batch's results go. An unfinished result never takes the place of a finished one."""

from __future__ import annotations

import hashlib
import io
import os
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from copilot.errors import UsageError
from copilot.frontends.batch.orders import Row
from copilot.runs.database import file_digest
from copilot.runs.export.folder import FIXED_NAMES
from copilot.runs.files import Outputs
from copilot.settings import Settings
from tools_index.home import private_folder


def state_folder(settings: Settings) -> Path:
    return private_folder(settings.home / "batches")


class Delivery:
    """`inputs` are the files that the batch reads besides `--data` and `--docs`."""

    def __init__(self, settings: Settings, inputs: Iterable[Path], out: Path | None, reports: Path | None) -> None:
        self.out, self.reports, self._settings = out, reports, settings
        inputs = [*settings.data, *settings.docs, *inputs]
        self._outputs = Outputs(settings.home, inputs=inputs, force=settings.force)
        self._unforced = Outputs(settings.home, inputs=inputs)  # for a name that the user has not chosen

    def check(self, rows: Iterable[Row]) -> None:
        """Whatever could stop the writing is found now, before anything is spent."""
        if self.out:
            self._outputs.check(self.out)
        if self.reports:
            folders = [self.reports / row.folder for row in rows if not row.fault]
            if taken := next((path for path in [self.reports, *folders] if path.exists() and not path.is_dir()), None):
                raise UsageError(f"{taken} is a file, where a folder is needed. Name another folder with --reports.")
            if self.out and self.out.resolve() in {path.resolve() for path in [self.reports, *folders]}:
                raise UsageError(f"--out {self.out} is a folder of --reports. Name another file.")
            self._outputs.check(*(folder / name for folder in folders for name in FIXED_NAMES))
        for folder in filter(None, [self.out and self.out.parent, self.reports]):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()

    def write(self, content: bytes, *, whole: bool) -> Path:
        """Gives the file written, which is one beside `out` where that must stay as it is."""
        assert self.out
        aside = self.out.with_stem(f"{self.out.stem}.partial")
        if not whole and self.out.exists() and not self._is_partial(self.out):
            outputs, target = self._unforced, self._unforced.free(aside)
        elif self._outputs.free(self.out) != self.out:  # the user has saved a file there meanwhile
            outputs, target = self._unforced, self._unforced.free(self.out)
        else:
            outputs, target = self._outputs, self.out
        with outputs.writing(target) as draft:
            draft.write_bytes(content)
        if not whole:
            self._mark(target).write_text(file_digest(target), encoding="ascii")
            return target
        self._mark(target).unlink(missing_ok=True)
        if self._is_partial(aside) and self._unforced.free(aside) == aside:
            aside.unlink()
            self._mark(aside).unlink()
        return target

    def write_report(self, row: Row, packed: bytes, *, whole: bool) -> Path:
        """Gives the report's folder. Its files refer to each other, so if one name is taken they all go elsewhere."""
        assert self.reports
        with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(io.BytesIO(packed)) as archive:
            archive.extractall(scratch)
            names = sorted(path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file())
            stem = row.folder if whole or not (self.reports / row.folder).exists() else f"{row.folder}.partial"
            for number in count(1):
                folder = self.reports / (f"{stem}-{number}" if number > 1 else stem)
                outputs = self._outputs if folder.name == row.folder else self._unforced
                blocked = any((folder / above).is_file() for name in names for above in name.parents)
                if not blocked and all(outputs.free(folder / name) == folder / name for name in names):
                    break
            for name in names:
                with outputs.writing(folder / name) as draft:
                    draft.write_bytes(Path(scratch, name).read_bytes())
        return folder

    def _is_partial(self, file: Path) -> bool:
        with suppress(OSError, ValueError):
            return self._mark(file).read_text(encoding="ascii") == file_digest(file)
        return False

    def _mark(self, file: Path) -> Path:
        """Holds the hash of what we wrote there, if that was unfinished."""
        name = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:32]
        return state_folder(self._settings) / f"{name}.partial-1"
