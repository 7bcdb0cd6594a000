"""Writing a file whole or not at all, and never over the user's own work."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self

from copilot.errors import UsageError
from copilot.runs.database import file_digest
from copilot.settings import Settings
from tools_index.home import private_folder

RECEIPT_FORMAT = 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path`, with its mode and group, if the block ends well."""
    # In a closed folder, so that the new version of a private file is at no time open to others.
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if path.exists():
            if (group := path.stat().st_gid) != draft.stat().st_gid:
                with suppress(PermissionError):
                    shutil.chown(draft, group=group)
            shutil.copymode(path, draft)
        draft.replace(path)


class Outputs:
    """Files outside the state folder. One that is there gives way only if it is as we wrote it, or with `force`.

    An input never gives way. What we wrote is known by a receipt in the state folder, which holds the file's hash.
    """

    def __init__(self, home: Path, *, inputs: Iterable[str | Path] = (), force: bool = False) -> None:
        self._receipts = home / "written"
        self._inputs = [Path(path) for path in inputs]
        self._force = force

    @classmethod
    def of(cls, settings: Settings, *inputs: Path) -> Self:
        """`inputs` are those besides `--data` and `--docs`."""
        return cls(settings.home, inputs=[*settings.data, *settings.docs, *inputs], force=settings.force)

    def check(self, *paths: Path) -> None:
        """Raises UsageError unless each may be written. Call it before any work is done."""
        for path in paths:
            if refusal := self._refusal(path):
                raise UsageError(refusal)

    def free(self, path: Path) -> Path:
        """For a name that was not known before the work: `path`, or a numbered one if that may not be written."""
        names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
        return next(name for name in names if not self._refusal(name))

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Like `replacing`, after the check. Makes the folders above the file, and writes through a link."""
        self.check(path)
        target = _real(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            content = file_digest(draft)
            self.check(path)  # the user may have saved a file there meanwhile
        with suppress(OSError):  # without a receipt, the next write merely asks for --force
            private_folder(self._receipts)
            self._receipt(target).write_text(content, encoding="ascii")

    def _refusal(self, path: Path) -> str | None:
        if not path.exists():
            return None
        if not path.is_file():
            return f"{path} is not a plain file. Name another."
        an_input = f"{path} is an input, and an input is never overwritten. Write to another place."
        if any(given.is_file() and path.samefile(given) for given in self._inputs):
            return an_input
        if self._is_ours(_real(path)):
            return None
        if any(_real(path).is_relative_to(_real(given)) for given in self._inputs):
            return an_input
        if self._force:
            return None
        return (
            f"{path} exists, and fincopilot did not write it or it has been changed since. "
            "Write to another place, or give --force to replace it."
        )

    def _is_ours(self, file: Path) -> bool:
        with suppress(OSError, ValueError):
            return self._receipt(file).read_text(encoding="ascii") == file_digest(file)
        return False

    def _receipt(self, file: Path) -> Path:
        return self._receipts / f"{hashlib.sha256(os.fsencode(file)).hexdigest()[:32]}.v{RECEIPT_FORMAT}"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links
